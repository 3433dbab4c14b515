"""Real models from the Hub, and tiny random ones that transformers writes."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

from support.program import ROOT

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
MS_MARCO = "cross-encoder/ms-marco-MiniLM-L6-v2"
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]


@cache
def real_model(name):
    from huggingface_hub import snapshot_download

    wanted = ["config.json", "generation_config.json", "model.safetensors", "vocab.txt", *TOKENIZER_FILES]
    return Path(snapshot_download(name, allow_patterns=wanted))


def save_tiny_model(folder, family="llama", dtype="float32", seed=0, max_shard_size="5GB", **config):
    """Saves a random model with the real tokenizer of its family. Its weights are large enough that every part of
    the computation shows in the logits."""
    import torch
    import transformers

    if family == "llama":
        real = real_model(SMOLLM)
        sizes = {"hidden_size": 64, "intermediate_size": 160, "num_hidden_layers": 3, "num_attention_heads": 4}
        sizes |= {"num_key_value_heads": 2, "vocab_size": 49152, "max_position_embeddings": 1024}
        settings = transformers.LlamaConfig(**(sizes | {"bos_token_id": 1, "eos_token_id": 2} | config))
    else:
        real = real_model(GPT2)
        settings = transformers.GPT2Config(**({"n_embd": 64, "n_layer": 3, "n_head": 4} | config))
    torch.manual_seed(seed)
    model = transformers.AutoModelForCausalLM.from_config(settings)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            is_gain = parameter.ndim == 1 and name.endswith("weight")
            parameter.normal_(1.0 if is_gain else 0.0, 0.15)
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=max_shard_size)
    for name in TOKENIZER_FILES:
        if (real / name).exists():
            shutil.copyfile(real / name, Path(folder) / name)
    return Path(folder)


def reference_logits(folder, tokens):
    """transformers' f32 logits after each token."""
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0]


def assert_engine_agrees(model, tokens, expected, tolerance=1e-4):
    """Holds every logit of both ways to run the engine to `tolerance` of its row's range. The last 20 tokens are
    decoded one by one."""
    import torch

    ranges = expected.amax(dim=1) - expected.amin(dim=1)
    for mode in ("reference", "served"):
        raw = subprocess.check_output([ROOT / "build" / "dump_logits", model, mode, "20", *map(str, tokens)])
        logits = torch.frombuffer(bytearray(raw), dtype=torch.float32).reshape(expected.shape)
        worst = ((logits - expected).abs().amax(dim=1) / ranges).max().item()
        print(f"{mode}: off by at most {worst:.1e} of a row's range over {len(tokens)} tokens")
        assert worst < tolerance, mode

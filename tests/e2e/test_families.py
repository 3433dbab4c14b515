"""Every family and RoPE scaling against transformers: in the engine, and as GGUF in llama.cpp and in the engine."""

import json
from functools import cache

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from support.families import CONFIGS, WINDOW, family_logits, family_model, family_tokens, save_family_model
from support.gguf_files import rewrite
from support.llama_server import llama_server
from support.models import assert_engine_agrees
from support.program import slipway, slipway_json
from support.server import serving

# llama.cpp does not apply their windows.
CUT_TO_WINDOW = {"mistral", "ministral", "qwen2-window", "phi3"}
# llama.cpp's GELU looks up f16 values.
LLAMA_CPP_RMS_ERROR = 0.002


@cache
def expected_logits(name):
    return family_logits(family_model(name), family_tokens())


def assert_llama_cpp_agrees(file, expected):
    tokens = family_tokens(len(expected))
    errors = []
    with llama_server(file) as post:
        for length in (3, len(tokens) // 2, len(tokens) - 2):
            # The bias picks a token that is whole UTF-8, so that the server reports it.
            reply = post("/completion", prompt=tokens[:length], n_predict=1, n_probs=100, logit_bias=[[tokens[0], 100]])
            row = expected[length - 1].log_softmax(-1)
            top = reply["completion_probabilities"][0]["top_logprobs"]
            errors += [entry["logprob"] - row[entry["id"]].item() for entry in top]
    assert len(errors) == 300
    assert np.sqrt(np.mean(np.square(errors))) < LLAMA_CPP_RMS_ERROR


def to_gguf(source, file, *flags):
    return slipway_json("convert", source, file, "--to", "gguf:f32", *flags)


@pytest.mark.parametrize("name", CONFIGS)
def test_logits_are_those_of_transformers(name, tmp_path):
    source, file, back = family_model(name), tmp_path / "model.gguf", tmp_path / "back"
    tokens, expected = family_tokens(), expected_logits(name)
    assert_engine_agrees(source, tokens, expected)
    assert slipway_json("inspect", source)["supported"]

    receipt = to_gguf(source, file)
    notes = " ".join(receipt.get("notes", []))
    assert (f"context of {WINDOW} tokens" in notes) == (name in CUT_TO_WINDOW)
    assert ("LongRoPE" in notes) == name.startswith("longrope")
    assert_llama_cpp_agrees(file, expected[:WINDOW] if name in CUT_TO_WINDOW else expected)
    assert_engine_agrees(file, tokens, expected)
    assert slipway_json("verify", source, file, "--tokens", 200)["mean_kl"] < 1e-7

    slipway("convert", file, back)
    assert json.loads((back / "config.json").read_text())["model_type"] == CONFIGS[name]["model_type"]
    torch.testing.assert_close(family_logits(back, tokens), expected, atol=2e-4, rtol=0)

    with serving(file) as server:
        request = {"prompt": tokens[:-2], "max_tokens": 1, "temperature": 0, "logprobs": 1, "ignore_eos": True}
        [served] = server.post("/v1/completions", request)["choices"][0]["logprobs"]["token_logprobs"]
    assert served == pytest.approx(expected[-3].log_softmax(-1).max().item(), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        # At these depths llama.cpp takes the model for the largest Gemma, and scales its queries otherwise.
        ("gemma2", {"num_hidden_layers": 46, "intermediate_size": 32}),
        ("gemma3-old", {"num_hidden_layers": 62, "intermediate_size": 32, "sliding_window_pattern": 6}),
        ("gemma2", {"layer_types": ["full_attention"] * 2, "rope_parameters": {"rope_type": "linear", "factor": 2.0}}),
        ("gemma3-old", {"sliding_window_pattern": 1, "tie_word_embeddings": False}),
        ("gemma3-old", {"sliding_window_pattern": 6, "sliding_window": 64}),
    ],
    ids=["gemma2-27b", "gemma3-27b", "gemma2-none-slide", "gemma3-none-slide", "gemma3-all-slide"],
)
def test_what_llama_cpp_derives_from_the_layers_is_made_up_for(name, changes, tmp_path):
    source = save_family_model(tmp_path / "source", name, **changes)
    expected = family_logits(source, family_tokens())
    to_gguf(source, tmp_path / "model.gguf")
    assert_llama_cpp_agrees(tmp_path / "model.gguf", expected)
    assert_engine_agrees(tmp_path / "model.gguf", family_tokens(), expected)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("gemma2", {"layer_types": ["full_attention", "sliding_attention"]}),
        ("gemma3-old", {"sliding_window_pattern": 6}),
    ],
)
def test_the_engine_keeps_a_gemma_window_that_llama_cpp_loses(name, changes, tmp_path):
    source = save_family_model(tmp_path / "source", name, **changes)
    assert f"context of {WINDOW} tokens" in to_gguf(source, tmp_path / "model.gguf")["notes"][0]
    assert_engine_agrees(tmp_path / "model.gguf", family_tokens(), family_logits(source, family_tokens()))


def fuse_qkv(tensors):
    for name in [name for name in tensors if ".attn_q." in name]:
        parts = [tensors.pop(name.replace("attn_q", f"attn_{part}")) for part in "qkv"]
        tensors[name.replace("attn_q", "attn_qkv")] = np.concatenate(parts)


# Where llama.cpp's converter, now or earlier, writes something else than we do.
OTHER_WRITERS = {
    "phi": ({"phi2.rope.freq_base": None, "phi2.attention.key_length": None, "phi2.vocab_size": None}, fuse_qkv),
    "phi3": (
        {"phi3.context_length": 128, "phi3.attention.sliding_window": WINDOW}
        | {"phi3.rope.scaling.original_context_length": 4096, "slipway.sliding_layers": None},
        None,
    ),
    "longrope": ({"phi3.rope.scaling.type": None, "phi3.attention.sliding_window": 0}, None),
    "llama3": ({"llama.rope.scaling.original_context_length": None}, None),
    "linear": (
        {"llama.rope.scaling.type": None, "llama.rope.scaling.factor": None, "llama.rope.scale_linear": 4.0},
        None,
    ),
    "gemma2": ({"gemma2.rope.freq_base": None, "gemma2.rope.dimension_count": None}, None),
}


@pytest.mark.parametrize("name", OTHER_WRITERS)
def test_other_writers_spellings_are_read(name, tmp_path):
    to_gguf(family_model(name), tmp_path / "ours.gguf")
    theirs = rewrite(tmp_path / "ours.gguf", tmp_path / "theirs.gguf", *OTHER_WRITERS[name])
    assert_engine_agrees(theirs, family_tokens(), expected_logits(name))


@pytest.mark.parametrize(
    ("name", "keys", "tensor", "words"),
    [
        ("yarn-old", {"qwen2.rope.scaling.yarn_beta_fast": 8.0}, None, "yarn_beta_fast"),
        ("qwen2", {"qwen2.rope.scaling.type": "longrope"}, None, "lacks its factors"),
        ("qwen2", {}, "rope_freqs.weight", 'no role: "rope_freqs.weight"'),
        ("llama", {}, "rope_freqs.weight", "is [64], not [8]"),
        ("gptj", {"phi2.rope.freq_base": 500.0}, None, "freq_base"),
        ("gptj", {}, "blk.1.attn_output.bias", 'no role: "blk.1.attn_output.bias"'),
        ("qwen3", {"slipway.model_type": "gptj"}, None, "is not stored as"),
        ("mistral", {"slipway.sliding_layers": [1]}, None, "does not fit a mistral model of 2 layers"),
        ("mistral", {"slipway.sliding_window": 0}, None, "sliding_window"),
        ("gemma3", {"gemma3.attn_logit_softcapping": 50.0}, None, "attn_logit_softcapping"),
        ("gemma3", {"gemma3.block_count": 4_000_000_000}, None, "from 1 to 4096"),
    ],
)
def test_a_file_that_computes_something_else_is_refused(name, keys, tensor, words, tmp_path):
    to_gguf(family_model(name), tmp_path / "ours.gguf")
    added = {tensor: np.ones(64, np.float32)} if tensor else {}
    theirs = rewrite(tmp_path / "ours.gguf", tmp_path / "theirs.gguf", keys, lambda tensors: tensors.update(added))
    assert words in slipway("convert", theirs, tmp_path / "out", status=2).stderr


def test_what_llama_cpp_cannot_run_is_refused_before_writing(tmp_path):
    source = save_family_model(tmp_path / "source", "qwen3", attention_bias=True)
    assert_engine_agrees(source, family_tokens(), family_logits(source, family_tokens()))
    assert "'attention_bias'" in slipway("convert", source, tmp_path / "out", "--to", "gguf:f16", status=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["gptj", "phi3", "gemma3"])
def test_an_adapter_is_merged_before_rows_are_moved(name, tmp_path):
    import peft
    import transformers

    base = transformers.AutoModelForCausalLM.from_pretrained(family_model(name), attn_implementation="eager")
    torch.manual_seed(1)
    model = peft.get_peft_model(base, peft.LoraConfig(r=4, target_modules="all-linear", init_lora_weights=False))
    model.save_pretrained(tmp_path / "adapter")
    tokens = family_tokens(WINDOW)
    with torch.no_grad():
        expected = model.eval()(torch.tensor([tokens])).logits[0]
    to_gguf(family_model(name), tmp_path / "model.gguf", "--lora", tmp_path / "adapter")
    assert_engine_agrees(tmp_path / "model.gguf", tokens, expected)


@pytest.mark.parametrize("name", ["gptj", "phi3", "llama3"])
def test_gguf_gives_back_the_tensors_and_settings(name, tmp_path):
    to_gguf(family_model(name), tmp_path / "model.gguf")
    slipway("convert", tmp_path / "model.gguf", tmp_path / "back")
    original, back = (load_file(folder / "model.safetensors") for folder in (family_model(name), tmp_path / "back"))
    torch.testing.assert_close(back, original, atol=0, rtol=0)
    assert slipway_json("diff", family_model(name), tmp_path / "model.gguf")["config"] == []

"""Adapters that PEFT writes, and what PEFT makes of them."""

import json
import shutil
import warnings

import torch
import transformers
from safetensors.torch import load_file, save_file

TOKENS = torch.tensor([[1, 5, 17, 3, 40, 7, 2, 63, 11]])
SIZES = {"vocab_size": 64, "bos_token_id": 1, "eos_token_id": 2, "num_hidden_layers": 2, "num_attention_heads": 4}
FAMILIES = {
    "llama": SIZES | {"hidden_size": 32, "intermediate_size": 96, "num_key_value_heads": 2},
    "gpt2": SIZES | {"n_embd": 32, "n_positions": 32},
    "gpt_neox": SIZES | {"hidden_size": 32, "intermediate_size": 96},
    "openai-gpt": SIZES | {"n_embd": 32, "n_positions": 32},
}


def save_base(folder, family="llama", dtype=torch.float32, seed=0, **config):
    """A random model with no tokenizer, far smaller than those that have one."""
    torch.manual_seed(seed)
    settings = transformers.AutoConfig.for_model(family, **(FAMILIES[family] | config))
    model = transformers.AutoModelForCausalLM.from_config(settings)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.15)
    model.to(dtype).save_pretrained(folder)
    return folder


def load_model(folder, dtype="auto"):
    model, report = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, output_loading_info=True)
    assert not any(report.values()), report
    return model.eval()


def train_adapter(base, folder, vocabulary=None, config=None, step=0.1, **options):
    """Moves every trainable parameter at random, saves the adapter, and returns the unmerged model."""
    import peft

    torch.manual_seed(1)
    model = load_model(base)
    if vocabulary:
        model.resize_token_embeddings(vocabulary, mean_resizing=False)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        model = peft.get_peft_model(model, config or peft.LoraConfig(**({"r": 4, "lora_alpha": 6} | options)))
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter.add_(torch.randn_like(parameter) * step)
        model.save_pretrained(folder)
    return model.eval()


def merged_by_peft(base, adapter, dtype="auto"):
    import peft

    with warnings.catch_warnings(action="ignore"):
        return peft.PeftModel.from_pretrained(load_model(base, dtype), adapter).merge_and_unload()


def logits(model):
    with torch.no_grad():
        return model(TOKENS).logits


def weights(folder):
    return load_file(folder / "model.safetensors")


def last_bits(found, expected):
    """How many values of a dict of tensors differ from those of a model, and by how many steps at most."""
    state = expected.state_dict()
    count = most = 0
    for name, tensor in found.items():
        assert tensor.dtype == state[name].dtype, name
        as_bits = {2: torch.int16, 4: torch.int32}[tensor.itemsize]
        steps = (tensor.view(as_bits).long() - state[name].contiguous().view(as_bits).long()).abs()
        count, most = count + int(steps.count_nonzero()), max(most, int(steps.max()))
    return count, most


def edited_adapter(source, folder, edit_tensors=dict, **options):
    """`edit_tensors` maps the dict of tensors to a new one, and `options` override those of the config."""
    shutil.copytree(source, folder)
    tensors = edit_tensors(load_file(source / "adapter_model.safetensors"))
    save_file({name: tensor.clone() for name, tensor in tensors.items()}, folder / "adapter_model.safetensors")
    config = json.loads((source / "adapter_config.json").read_text())
    (folder / "adapter_config.json").write_text(json.dumps(config | options))
    return folder

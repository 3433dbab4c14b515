"""The targets bnb-int8, bnb-nf4 and fp8, against bitsandbytes, compressed-tensors and transformers."""

import itertools
import json
import math
import os
import re
import struct

import pytest
import torch
import transformers
from safetensors.torch import save_file

from support.adapters import TOKENS, save_base
from support.checkpoints import config_of, edited_copy
from support.exact import assert_same_tensors, converted
from support.families import FAMILIES, family_model
from support.program import peak_kib, slipway, slipway_json
from support.quantizers import (
    load,
    logits_of,
    quantized_modules,
    relative_error,
    save_with_library,
    stored_tensors,
)

TARGETS = ["bnb-int8", "bnb-nf4", "fp8"]
# Of the logits of these tiny random models, in which a wrong layout gives about 1.
LOGIT_ERROR = {"bnb-int8": 0.05, "bnb-nf4": 0.55, "fp8": 0.2}
SIZES = {"vocab_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 64, "pad_token_id": 0}


def save_model(folder, model_class, **config):
    torch.manual_seed(0)
    model = getattr(transformers, model_class)
    model = model(model.config_class(**(SIZES | config)))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.05)
    model.save_pretrained(folder)
    return folder


def modules_with_codes(receipt):
    return {tensor["name"].removesuffix(".weight") for tensor in receipt["tensors"] if "error" in tensor}


def assert_loads_as_written(source, out, receipt, target):
    model = load(out)
    assert quantized_modules(model) == modules_with_codes(receipt)
    assert 0 < relative_error(logits_of(model, TOKENS), logits_of(load(source), TOKENS)) < LOGIT_ERROR[target]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_base(tmp_path_factory.mktemp("llama"), dtype=torch.bfloat16, hidden_size=64)


def add_awkward_rows(tensors):
    weight = tensors["model.layers.0.mlp.down_proj.weight"]
    weight[1] *= 1e-4
    weight[2] *= 1e3
    weight[3, :8] = torch.tensor([0.0, -0.0, 1e-7, -1e-7, 1e-5, -1e-5, 30, -30])
    tensors["model.layers.1.self_attn.o_proj.weight"][:2] = 0


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("target", TARGETS)
def test_every_tensor_has_the_librarys_bytes(target, dtype, tmp_path):
    # The MLP's matrices take several pieces, and neither their rows nor their whole are whole blocks.
    base = save_base(tmp_path / "base", dtype=dtype, hidden_size=72, intermediate_size=4099)
    source = edited_copy(base, tmp_path / "source", add_awkward_rows)
    save_with_library(target, source, tmp_path / "theirs")
    assert_same_tensors(converted(source, tmp_path / "ours", "--to", target), stored_tensors(tmp_path / "theirs"))


@pytest.mark.parametrize("target", ["bnb-int8", "bnb-nf4"])
@pytest.mark.parametrize("family", ["gpt2", "openai-gpt"])
def test_conv1d_is_transposed_as_the_library_does(family, target, tmp_path):
    source = save_base(tmp_path / "source", family, n_embd=64)
    save_with_library(target, source, tmp_path / "theirs")
    receipt = slipway_json(
        "convert", source, tmp_path / "ours", "--to", target, *["--modules", "c_"] * (family != "gpt2")
    )
    assert_same_tensors(stored_tensors(tmp_path / "ours"), stored_tensors(tmp_path / "theirs"))
    assert_loads_as_written(source, tmp_path / "ours", receipt, target)
    if family == "gpt2":
        assert config_of(tmp_path / "ours") == config_of(tmp_path / "theirs")


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("target", TARGETS)
def test_shards_load_and_keep_a_modules_tensors_together(target, tied, tmp_path):
    sizes = {"hidden_size": 64, "intermediate_size": 128}  # With AVX-512, bitsandbytes runs only whole blocks of 64.
    source = save_base(tmp_path / "source", dtype=torch.bfloat16, tie_word_embeddings=tied, **sizes)
    receipt = slipway_json("convert", source, tmp_path / "out", "--to", target, "--max-shard-size", "4200")
    assert len(modules_with_codes(receipt)) == 2 * 7
    assert_loads_as_written(source, tmp_path / "out", receipt, target)
    shard_of = json.loads((tmp_path / "out" / "model.safetensors.index.json").read_text())["weight_map"]
    assert len(set(shard_of.values())) > 5
    for module in modules_with_codes(receipt):
        assert len({shard for name, shard in shard_of.items() if name.startswith(module + ".")}) == 1


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("model_class", "config", "modules", "count"),
    [
        ("OPTForCausalLM", {"ffn_dim": 128}, r"_proj$|fc\d", 12),
        ("BertForMaskedLM", {"intermediate_size": 128}, ".", 13),
        ("T5ForConditionalGeneration", {"d_ff": 128, "d_kv": 16, "num_decoder_layers": 1}, "block", 19),
        ("LlamaForSequenceClassification", {"intermediate_size": 128, "num_labels": 32}, None, 14),
        # An untied head, and two layers whose names start as that of layer 1 does.
        ("LlamaForCausalLM", {"intermediate_size": 64, "num_hidden_layers": 12}, r"layers\.1\d\.mlp|lm_head", 7),
    ],
)
def test_transformers_converts_just_the_modules_that_have_codes(model_class, config, modules, count, target, tmp_path):
    source = save_model(tmp_path / "source", model_class, **config)
    flags = ["--modules", modules] if modules else []
    receipt = slipway_json("convert", source, tmp_path / "out", "--to", target, "--verify", *flags)
    assert len(modules_with_codes(receipt)) == count
    assert_loads_as_written(source, tmp_path / "out", receipt, target)
    assert (receipt["verification"]["method"], receipt["verification"]["quantized_tensors"]) == ("tensors", count)
    assert bool(receipt["notes"]) == model_class.startswith(("Bert", "T5"))


@pytest.mark.parametrize(
    ("family", "target"),
    [pair for pair in itertools.product([*FAMILIES, "gptj-tied"], TARGETS) if pair != ("gpt2", "fp8")],
)
def test_every_family_has_all_but_its_head_quantized(family, target, tmp_path):
    source = family_model(family)
    receipt = slipway_json("convert", source, tmp_path / "out", "--to", target)
    linear = (torch.nn.Linear, transformers.pytorch_utils.Conv1D)
    modules = {name for name, module in load(source).named_modules() if isinstance(module, linear)}
    assert modules_with_codes(receipt) == modules - {"lm_head"}
    assert_loads_as_written(source, tmp_path / "out", receipt, target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_skipped_name_catches_no_quantized_module(target, tmp_path):
    """The tied head's usual name, `lm_head`, is also the start of a module that is quantized."""
    source = save_model(tmp_path / "source", "RobertaForMaskedLM", intermediate_size=128)
    receipt = slipway_json("convert", source, tmp_path / "out", "--to", target, "--modules", r"\.dense$")
    assert "lm_head.dense" in modules_with_codes(receipt)
    assert_loads_as_written(source, tmp_path / "out", receipt, target)


@pytest.mark.parametrize(("target", "count"), [("bnb-int8", 2 * 4), ("fp8", 2 * (4 + 2 * 3))])
def test_routers_stay_and_only_fp8_quantizes_experts(target, count, tmp_path):
    sizes = {"intermediate_size": 128, "num_key_value_heads": 2, "num_local_experts": 2}
    source = save_model(tmp_path / "source", "MixtralForCausalLM", **sizes)
    receipt = slipway_json("convert", source, tmp_path / "out", "--to", target, "--modules", "layers")
    assert len(modules_with_codes(receipt)) == count
    error = relative_error(logits_of(load(tmp_path / "out"), TOKENS), logits_of(load(source), TOKENS))
    assert error < LOGIT_ERROR[target]


def test_the_real_gpt2_loads_though_its_names_lack_their_prefix(gpt2, tmp_path):
    slipway("convert", gpt2, tmp_path / "out", "--to", "bnb-int8", "--modules", r"h\.[01]\.")
    tokens = transformers.AutoTokenizer.from_pretrained(gpt2)("The capital of France is", return_tensors="pt").input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "out", device_map="cpu")
    assert len(quantized_modules(model)) == 2 * 4
    expected = logits_of(transformers.AutoModelForCausalLM.from_pretrained(gpt2), tokens).log_softmax(-1)
    assert (expected.exp() * (expected - logits_of(model, tokens).log_softmax(-1))).sum(-1).mean() < 0.02


@pytest.mark.parametrize("target", TARGETS)
def test_the_receipt_gives_the_real_error_and_size_at_any_thread_count(target, tmp_path):
    source = save_base(tmp_path / "source", hidden_size=64, intermediate_size=8200)
    receipt = slipway_json("convert", source, tmp_path / "one", "--to", target, "--threads", 1)
    assert slipway_json("convert", source, tmp_path / "five", "--to", target, "--threads", 5) == receipt
    before, after = stored_tensors(source), converted(tmp_path / "one", tmp_path / "back")
    bits = sum(8 * tensor.nbytes for tensor in stored_tensors(tmp_path / "one").values())
    assert receipt["bits_per_weight"] == pytest.approx(bits / sum(tensor.numel() for tensor in before.values()))
    for record in receipt["tensors"]:
        error = (after[record["name"]] - before[record["name"]]).double()
        measured = {"rms": error.square().mean().sqrt().item(), "max_abs": error.abs().max().item()}
        measured["relative_rms"] = relative_error(after[record["name"]], before[record["name"]])
        assert record.get("error", dict.fromkeys(measured, 0)) == pytest.approx(measured, rel=1e-4)


@pytest.mark.parametrize("target", TARGETS)
def test_dtype_casts_before_quantizing(target, tmp_path):
    source = save_base(tmp_path / "source", hidden_size=64)
    slipway("convert", source, tmp_path / "cast", "--dtype", "bf16")
    direct = converted(source, tmp_path / "direct", "--to", target, "--dtype", "bf16")
    assert_same_tensors(direct, converted(tmp_path / "cast", tmp_path / "after", "--to", target))
    assert config_of(tmp_path / "direct")["dtype"] == "bfloat16"


def test_the_smash_config_is_the_same_on_a_rerun_and_goes_with_its_model(llama, tmp_path):
    receipt = slipway_json("convert", llama, tmp_path / "out", "--to", "bnb-int8", "--smash-config")
    assert json.loads((tmp_path / "out" / "smash_config.json").read_text()) == {
        "quant_llm-int8_weight_bits": 8,
        "max_batch_size": 1,
        "device": "cuda",
        "task": "text_text_generation",
        "save_load_fn": "bitsandbytes",
        "save_load_fn_args": {},
    }
    assert slipway_json("convert", llama, tmp_path / "out", "--to", "bnb-int8", "--smash-config", "--force") == receipt
    slipway("convert", tmp_path / "out", tmp_path / "decoded")
    slipway("convert", llama, tmp_path / "out", "--to", "bnb-nf4", "--force")
    assert list(tmp_path.rglob("smash_config.json")) == []


@pytest.mark.parametrize(("target", "value"), [*((target, math.nan) for target in TARGETS), ("bnb-int8", 70000)])
def test_a_value_that_cannot_be_stored_is_refused(target, value, llama, tmp_path):
    name = "model.layers.1.mlp.up_proj.weight"
    source = edited_copy(llama, tmp_path / "source", lambda tensors: tensors[name][5, 7].fill_(value))
    message = slipway("convert", source, tmp_path / "out", "--to", target, "--allow-nonfinite", status=2).stderr
    assert re.search(f"{name}.*cannot be quantized", message)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("family", "config", "flags", "words"),
    [
        ("gpt2", {}, ["--to", "fp8"], "Conv1D, which compressed-tensors cannot load"),
        ("gpt2", {"model_type": "custom"}, ["--to", "bnb-int8", "--modules", "c_fc"], "not [outputs, inputs]"),
        ("gpt_neox", {"model_type": "falcon"}, ["--to", "fp8", "--modules", "dense"], "Falcon's own kind"),
        ("gpt_neox", {}, ["--to", "fp8"], "needs --modules REGEX; the modules with a matrix are"),
        ("gpt_neox", {}, ["--to", "bnb-nf4", "--modules", "q_proj"], "gpt_neox.layers.N.attention.query_key_value"),
        ("llama", {}, ["--to", "bnb-nf4", "--modules", "(q"], "is not a regular expression"),
        ("llama", {}, ["--to", "bnb-nf4", "--modules", "embed"], "named as an embedding"),
        ("llama", {"quantization_config": {"quant_method": "gptq"}}, ["--to", "fp8"], "cannot be decoded"),
    ],
)
def test_what_would_not_load_is_refused_before_writing(family, config, flags, words, tmp_path):
    source = edited_copy(save_base(tmp_path / "base", family), tmp_path / "source", **config)
    assert words in slipway("convert", source, tmp_path / "out", "--dry-run", *flags, status=2).stderr


@pytest.mark.parametrize("target", ["bnb-int8", "bnb-nf4"])
def test_memory_does_not_grow_with_a_matrix(target, tmp_path):
    header = json.dumps({"fc.weight": {"dtype": "BF16", "shape": [2**14, 2**13], "data_offsets": [0, 2**28]}}).encode()
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header)
    os.truncate(tmp_path / "model.safetensors", 8 + len(header) + 2**28)
    assert (
        peak_kib("convert", tmp_path, tmp_path / "out", "--to", target, "--modules", "fc", "--threads", 4) < 96 * 1024
    )


def test_weights_without_a_config_are_refused(tmp_path):
    save_file({"fc.weight": torch.ones(4, 4)}, tmp_path / "model.safetensors")
    flags = ["--to", "fp8", "--modules", "fc"]
    assert "no config.json" in slipway("convert", tmp_path, tmp_path / "out", *flags, status=2).stderr

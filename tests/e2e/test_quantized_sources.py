"""Checkpoints that bitsandbytes and compressed-tensors saved, as sources."""

import copy

import bitsandbytes
import pytest
import torch
from safetensors.torch import save_file

from support.adapters import save_base, train_adapter
from support.checkpoints import config_of, edited_copy
from support.exact import assert_same_tensors, converted, refusal
from support.program import slipway, slipway_json
from support.quantizers import (
    load,
    relative_error,
    save_with_bnb,
    save_with_compressed_tensors,
    save_with_library,
    stored_tensors,
)
from support.server import serving

TARGETS = ["bnb-int8", "bnb-nf4", "fp8"]
MODULE = "model.layers.1.mlp.down_proj"
NF4 = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4"}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_base(tmp_path_factory.mktemp("llama"), dtype=torch.bfloat16, hidden_size=64, intermediate_size=320)


@pytest.fixture(scope="module")
def saved(llama, tmp_path_factory):
    """That model as each library saves it, by target."""
    folders = {target: tmp_path_factory.mktemp(target) for target in TARGETS}
    for target, folder in folders.items():
        save_with_library(target, llama, folder)
    return folders


def decoded_by_bnb(model):
    for name, module in model.named_modules():
        if isinstance(module, bitsandbytes.nn.Linear8bitLt):
            weight = bitsandbytes.functional.int8_vectorwise_dequant(module.weight.data, module.weight.SCB)
        elif isinstance(module, bitsandbytes.nn.Linear4bit):
            # As one row, since the library's AVX-512 kernel misplaces the scale of a block that spans two.
            state = copy.copy(module.weight.quant_state)
            shape, state.shape = state.shape, torch.Size([1, state.shape.numel()])
            weight = bitsandbytes.functional.dequantize_4bit(module.weight.data, state).view(shape)
        else:
            continue
        yield f"{name}.weight", weight.T if module.source_cls is not torch.nn.Linear else weight


@pytest.mark.parametrize("family", ["llama", "gpt2", "openai-gpt"])
@pytest.mark.parametrize(
    "settings",
    [
        {"load_in_8bit": True},
        NF4,
        NF4 | {"bnb_4bit_use_double_quant": True, "bnb_4bit_quant_storage": "float32"},
        {"load_in_4bit": True, "bnb_4bit_quant_type": "fp4", "bnb_4bit_use_double_quant": True},
    ],
    ids=["int8", "nf4", "nested-nf4-in-f32", "nested-fp4"],
)
def test_bnb_weights_are_decoded_as_the_library_decodes_them(family, settings, tmp_path):
    sizes = {"hidden_size": 72, "intermediate_size": 2001} if family == "llama" else {"n_embd": 72}
    base = save_base(tmp_path / "base", family, **sizes)
    model = save_with_bnb(base, tmp_path / "source", **settings)
    actual = converted(tmp_path / "source", tmp_path / "out")
    # The library's FP4 kernel has its own copy of the levels, with other last digits.
    tolerance = 1e-6 if settings.get("bnb_4bit_quant_type") == "fp4" else 0
    torch.testing.assert_close(actual, stored_tensors(base) | dict(decoded_by_bnb(model)), rtol=tolerance, atol=0)
    assert config_of(tmp_path / "out") == config_of(base)
    assert slipway_json("verify", base, tmp_path / "source")["quantized_tensors"] == len(list(decoded_by_bnb(model)))


@pytest.mark.parametrize(
    ("scheme", "settings"),
    [
        ("FP8_DYNAMIC", {}),
        ("FP8", {}),
        ("FP8_DYNAMIC", {"strategy": "block", "block_structure": [16, 32]}),
        ("FP8_DYNAMIC", {"strategy": "group", "group_size": 32}),
    ],
    ids=["channel", "tensor", "block", "group"],
)
def test_fp8_weights_are_decoded_as_the_library_decodes_them(scheme, settings, llama, tmp_path):
    from transformers import CompressedTensorsConfig

    save_with_compressed_tensors(llama, tmp_path / "source", scheme, **settings)
    expected = load(tmp_path / "source", quantization_config=CompressedTensorsConfig(dequantize=True)).state_dict()
    receipt = slipway_json("convert", tmp_path / "source", tmp_path / "out")
    assert_same_tensors(stored_tensors(tmp_path / "out"), {name: expected[name] for name in stored_tensors(llama)})
    actions = {record["name"]: record["action"] for record in receipt["tensors"]}
    assert sorted(actions) == sorted(stored_tensors(tmp_path / "source"))
    assert actions[f"{MODULE}.weight_scale"] == "merged"
    assert actions.get(f"{MODULE}.input_scale") == ("dropped" if scheme == "FP8" else None)
    slipway("verify", llama, tmp_path / "source")


def test_block_scales_in_deepseeks_layout_may_have_ragged_edges(tmp_path):
    codes, scales = torch.randn(5, 7).to(torch.float8_e4m3fn), torch.rand(3, 2)
    (tmp_path / "source").mkdir()
    save_file({"fc.weight": codes, "fc.weight_scale_inv": scales}, tmp_path / "source" / "model.safetensors")
    config = '{"quantization_config": {"quant_method": "fp8", "weight_block_size": [2, 4]}, "a": 1.50}'
    (tmp_path / "source" / "config.json").write_text(config)
    expected = codes.float() * scales.repeat_interleave(2, 0).repeat_interleave(4, 1)[:5, :7]
    assert_same_tensors(converted(tmp_path / "source", tmp_path / "out"), {"fc.weight": expected})
    assert (tmp_path / "out" / "config.json").read_text() == '{"a": 1.50}'


def test_other_schemes_of_compressed_tensors_are_copied(llama, tmp_path):
    save_with_compressed_tensors(llama, tmp_path / "source", "W8A8")
    assert_same_tensors(converted(tmp_path / "source", tmp_path / "out"), stored_tensors(tmp_path / "source"))
    assert slipway_json("inspect", tmp_path / "source")["quantization"] == "compressed-tensors"


def test_an_adapter_merges_into_its_quantized_base(llama, saved, tmp_path):
    adapter = train_adapter(llama, tmp_path / "adapter", target_modules=["down_proj"])
    base = converted(saved["bnb-nf4"], tmp_path / "base", "--dtype", "f32")
    merged = converted(saved["bnb-nf4"], tmp_path / "out", "--lora", tmp_path / "adapter", "--dtype", "f32")
    change = adapter.base_model.model.get_submodule(MODULE).get_delta_weight("default").detach()
    assert relative_error(merged[f"{MODULE}.weight"], base[f"{MODULE}.weight"] + change) < 1e-6


@pytest.mark.parametrize("target", TARGETS)
def test_inspect_shows_what_is_stored_and_counts_the_models_parameters(target, llama, saved):
    found, plain = slipway_json("inspect", saved[target]), slipway_json("inspect", llama)
    assert (found["quantization"], plain["quantization"]) == (target, None)
    assert (found["parameters"], found["supported"]) == (plain["parameters"], True)
    shapes = {name: list(tensor.shape) for name, tensor in stored_tensors(saved[target]).items()}
    assert {tensor["name"]: tensor["shape"] for tensor in found["tensors"]} == shapes


@pytest.mark.parametrize(("target", "scales"), [*zip(TARGETS, ["SCB", "weight.absmax", "weight_scale"], strict=True)])
def test_diff_and_verify_see_one_changed_scale(target, scales, llama, saved, tmp_path):
    changed = edited_copy(
        saved[target], tmp_path / "changed", lambda tensors: tensors[f"{MODULE}.{scales}"][3].mul_(1.3)
    )
    found = slipway_json("diff", saved[target], changed, status=1)
    assert [tensor["name"] for tensor in found["tensors"]] == [f"{MODULE}.weight"]
    assert "within" in slipway("verify", llama, saved[target]).stdout
    failure = slipway_json("verify", llama, changed, status=1)["failure"]
    assert f'"{MODULE}.weight" is off by more than quantizing explains' in failure


def test_diff_compares_decoded_weights(llama, saved):
    found = slipway_json("diff", llama, saved["bnb-int8"], status=1)
    assert {tensor["status"] for tensor in found["tensors"]} == {"changed"}
    assert len(found["tensors"]) == 2 * 7
    assert max(tensor["max_abs_diff"] for tensor in found["tensors"]) < 0.01


def test_verify_is_not_fooled_by_huge_scales_or_a_changed_norm(llama, saved, tmp_path):
    def erase(tensors):
        tensors[f"{MODULE}.weight"].zero_()
        tensors[f"{MODULE}.SCB"].fill_(1e4)

    slipway("verify", llama, edited_copy(saved["bnb-int8"], tmp_path / "erased", erase), status=1)
    nudged = edited_copy(
        saved["bnb-int8"], tmp_path / "nudged", lambda tensors: tensors["model.norm.weight"].mul_(1.01)
    )
    slipway("verify", llama, nudged, status=1)


@pytest.mark.parametrize(("target", "limit"), [("bnb-int8", 0.02), ("bnb-nf4", 0.5), ("fp8", 0.02)])
def test_an_artifact_is_verified_converted_and_served(target, limit, tiny_llama, tmp_path):
    slipway("convert", tiny_llama, tmp_path / "out", "--to", target)
    verification = slipway_json("verify", tiny_llama, tmp_path / "out", "--tokens", 64)
    assert (verification["method"], verification["max_kl"]) == ("logits", limit)
    assert verification["mean_kl"] > 0
    slipway("convert", tmp_path / "out", tmp_path / "model.gguf", "--to", "gguf:f32")
    request = {"prompt": [5, 6, 7], "max_tokens": 4, "temperature": 0}
    with serving(tmp_path / "out") as direct, serving(tmp_path / "model.gguf") as through_gguf:
        assert (
            direct.post("/v1/completions", request)["choices"]
            == through_gguf.post("/v1/completions", request)["choices"]
        )


def replacing(name, change):
    return lambda tensors: tensors.update({f"{MODULE}.{name}": change(tensors[f"{MODULE}.{name}"]).clone()})


def removing(name):
    return lambda tensors: tensors.pop(f"{MODULE}.{name}")


@pytest.mark.parametrize(
    ("target", "edit", "words"),
    [
        ("bnb-int8", removing("SCB"), "without 'SCB' or 'quant_state'"),
        ("bnb-int8", removing("weight"), "is missing"),
        ("bnb-int8", replacing("SCB", lambda scales: scales[1:]), "must hold 64 floating-point values"),
        ("bnb-int8", replacing("weight", torch.Tensor.half), "it was cast"),
        ("bnb-int8", replacing("weight_format", lambda layout: layout + 2), "tiled layouts"),
        ("bnb-nf4", removing("weight.quant_state.bitsandbytes__nf4"), "without 'SCB' or 'quant_state'"),
        ("bnb-nf4", removing("weight.absmax"), "is missing"),
        ("bnb-nf4", replacing("weight", lambda codes: codes[:100]), "has 100 bytes of codes"),
        ("bnb-nf4", replacing("weight.quant_state.bitsandbytes__nf4", lambda state: state[:20]), "quant_state"),
        ("fp8", removing("weight_scale"), "has no 'weight_scale'"),
        ("fp8", replacing("weight_scale", lambda scales: scales[1:]), "fits no block"),
    ],
)
def test_codes_that_cannot_be_decoded_are_refused_by_name(target, edit, words, saved, tmp_path):
    message = refusal(edited_copy(saved[target], tmp_path / "source", edit), tmp_path / "out")
    assert MODULE in message
    assert words in message


def test_the_tensors_decide_where_the_config_is_stale(llama, saved, tmp_path):
    unmarked = edited_copy(saved["bnb-nf4"], tmp_path / "unmarked", quantization_config=None)
    assert_same_tensors(converted(unmarked, tmp_path / "a"), converted(saved["bnb-nf4"], tmp_path / "b"))
    settings = config_of(saved["bnb-nf4"])["quantization_config"]
    slipway("convert", edited_copy(llama, tmp_path / "marked", quantization_config=settings), tmp_path / "c")
    assert config_of(tmp_path / "c") == config_of(llama)


@pytest.mark.parametrize("settings", [None, {"quant_method": "bitsandbytes", "load_in_4bit": True}])
def test_verify_refuses_codes_that_the_config_does_not_name(settings, llama, saved, tmp_path):
    artifact = edited_copy(saved["bnb-int8"], tmp_path / "artifact", quantization_config=settings)
    assert "holds 8-bit codes" in slipway("verify", llama, artifact, status=2).stderr

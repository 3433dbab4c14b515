"""Our GGUF files in other tools, and other tools' files in ours."""

import struct

import gguf
import pytest
import torch
from safetensors.torch import load_file

from support.gguf_files import assert_llama_cpp_agrees, convert, llama_quantize, tensors_of
from support.models import save_tiny_model
from support.program import slipway, slipway_json

# The RMS error allowed in log-probabilities. llama.cpp also rounds activations to the weights' type.
TOLERANCE = {"f32": 0.003, "f16": 0.01, "bf16": 0.05, "q8_0": 0.15}


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("model", ["tiny_llama", "tiny_gpt2"])
def test_llama_cpp_agrees_with_transformers(model, dtype, request, tmp_path):
    source = request.getfixturevalue(model)
    assert_llama_cpp_agrees(source, convert(source, tmp_path / "model.gguf", dtype), TOLERANCE[dtype])


@pytest.mark.parametrize(("model", "dtype"), [("smollm", "f32"), ("smollm", "q8_0"), ("gpt2", "f32"), ("gpt2", "q8_0")])
def test_llama_cpp_agrees_on_real_models(model, dtype, request, tmp_path):
    source = request.getfixturevalue(model)
    assert_llama_cpp_agrees(source, convert(source, tmp_path / "model.gguf", dtype), TOLERANCE[dtype])


@pytest.mark.parametrize(("model", "head_type"), [("smollm", "q8_0"), ("gpt2", "f16")])
def test_a_head_is_quantized_unless_its_input_has_outliers(model, head_type, request, tmp_path):
    receipt = slipway_json("convert", request.getfixturevalue(model), tmp_path, "--to", "gguf:q8_0", "--dry-run")
    types = {tensor.get("output"): tensor.get("dtype") for tensor in receipt["tensors"]}
    assert types.pop("token_embd.weight") == head_type
    assert "f16" not in types.values()


def test_gpt2_in_bf16_passes_since_its_head_stays_in_f16(gpt2, tmp_path):
    receipt = slipway_json("convert", gpt2, tmp_path, "--to", "gguf:bf16")
    assert [tensor["output"] for tensor in receipt["tensors"] if tensor.get("dtype") == "f16"] == ["token_embd.weight"]
    assert slipway_json("verify", gpt2, tmp_path, "--tokens", 128)["passed"]


@pytest.fixture(scope="module")
def unusual_llama(tmp_path_factory):
    options = {"attention_bias": True, "mlp_bias": True, "head_dim": 24, "intermediate_size": 100}
    options |= {"rope_theta": 500.0, "tie_word_embeddings": True, "vocab_size": 49160}
    return save_tiny_model(tmp_path_factory.mktemp("unusual"), dtype="bfloat16", max_shard_size="100KB", **options)


def test_biases_head_size_rope_base_and_shards_reach_llama_cpp(unusual_llama, tmp_path):
    assert (unusual_llama / "model.safetensors.index.json").exists()
    assert_llama_cpp_agrees(unusual_llama, convert(unusual_llama, tmp_path / "model.gguf", "f32"), TOLERANCE["f32"])


def test_rows_that_are_not_whole_blocks_fall_back_to_f16(unusual_llama, tmp_path):
    receipt = slipway_json("convert", unusual_llama, tmp_path / "model.gguf", "--to", "gguf:q8_0")
    fallbacks = [tensor for tensor in receipt["tensors"] if tensor["dtype"] == "f16"]
    assert [tensor["output"] for tensor in fallbacks] == [f"blk.{layer}.ffn_down.weight" for layer in range(3)]
    assert "100 values" in fallbacks[0]["reason"]
    assert_llama_cpp_agrees(unusual_llama, tmp_path / "model.gguf", TOLERANCE["q8_0"])


@pytest.mark.parametrize("dtype", ["bf16", "q8_0"])
def test_the_gguf_package_encodes_the_same_bytes(dtype, tiny_llama, tmp_path):
    written = tensors_of(convert(tiny_llama, tmp_path / "model.gguf", dtype))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 3)
    for name, weight in load_file(tiny_llama / "model.safetensors").items():
        if "q_proj" in name or "k_proj" in name:
            halves = weight.reshape(-1, 2, 8, 64)
            weight = torch.stack([halves[:, 0], halves[:, 1]], dim=2).reshape(weight.shape)
        kind = gguf.GGMLQuantizationType[dtype.upper() if weight.ndim == 2 else "F32"]
        tensor = written.pop(names.get_name(name, try_suffixes=[".weight"]))
        assert tensor.tensor_type == kind
        assert tensor.data.tobytes() == gguf.quantize(weight.numpy(), kind).tobytes(), name
    assert not written


@pytest.mark.parametrize("model", ["unusual_llama", "tiny_gpt2"])
def test_a_gguf_source_gives_the_same_file_as_the_original(model, request, tmp_path):
    source = request.getfixturevalue(model)
    direct = convert(source, tmp_path / "direct.gguf", "q8_0")
    for middle in (convert(source, tmp_path / "folder", "f32"), direct):
        again = convert(middle, tmp_path / f"from-{middle.stem}.gguf", "q8_0")
        assert again.read_bytes() == direct.read_bytes()


@pytest.mark.parametrize("model", ["tiny_llama", "tiny_gpt2"])
def test_a_file_from_llama_quantize_is_read_and_equals_ours(model, request, tmp_path):
    source = request.getfixturevalue(model)
    theirs = llama_quantize(convert(source, tmp_path / "f32.gguf", "f32"), tmp_path / "theirs.gguf", "Q8_0")
    rewritten = convert(theirs, tmp_path / "rewritten.gguf", "q8_0")
    assert rewritten.read_bytes() == convert(source, tmp_path / "ours.gguf", "q8_0").read_bytes()


def test_an_unsupported_type_is_inspected_and_refused_by_name(tiny_llama, tmp_path):
    theirs = llama_quantize(convert(tiny_llama, tmp_path / "f32.gguf", "f32"), tmp_path / "theirs.gguf", "IQ4_NL")
    report = slipway_json("inspect", theirs)
    assert (report["format"], report["architecture"], report["supported"]) == ("gguf", "llama", False)
    assert report["tensors"] == [
        {"name": name, "dtype": tensor.tensor_type.name.lower(), "shape": tensor.shape.tolist()[::-1]}
        for name, tensor in tensors_of(theirs).items()
    ]
    assert "iq4_nl" in slipway("convert", theirs, tmp_path / "out", "--to", "gguf:f16", status=2).stderr


def entry(key, value):
    """A metadata entry as GGUF stores it, less the length of its key."""
    if isinstance(value, int):
        return key.encode() + struct.pack("<II", gguf.GGUFValueType.UINT32, value)
    return key.encode() + struct.pack("<IQ", gguf.GGUFValueType.STRING, len(value)) + value.encode()


CHANGED_METADATA = {
    "llama.logit_scale": (b"general.file_type", b"llama.logit_scale"),
    "rope.dimension_count": (entry("rope.dimension_count", 16), entry("rope.dimension_count", 8)),
    "must be positive": (entry("head_count", 4), entry("head_count", 0)),
    "wrong type": (b"embedding_length\x04", b"embedding_length\x06"),
    "mamba": (entry("architecture", "llama"), entry("architecture", "mamba")),
}


@pytest.mark.parametrize("words", CHANGED_METADATA)
def test_metadata_that_is_wrong_or_unsupported_is_named(words, tiny_llama, tmp_path):
    file = convert(tiny_llama, tmp_path / "model.gguf", "q8_0")
    file.write_bytes(file.read_bytes().replace(*CHANGED_METADATA[words], 1))
    assert words in slipway("convert", file, tmp_path / "out", "--to", "gguf:f16", status=2).stderr

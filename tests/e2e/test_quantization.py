"""The 4- to 6-bit GGUF targets beside llama-quantize, and its files as a source."""

import shutil
from itertools import product

import gguf
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from support import vocabularies
from support.gguf_files import assert_llama_cpp_agrees, convert, llama_quantize, tensors_of
from support.models import save_tiny_model
from support.program import slipway, slipway_json

MIXES = ["q4_0", "q4_k_m", "q5_k_m", "q6_k"]
MODELS = {
    "wide": {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 9},
    "fused": {"family": "gpt2", "n_embd": 256, "n_inner": 256},
    "narrow": {"hidden_size": 96, "tie_word_embeddings": True},
    "odd": {"intermediate_size": 100},
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Each model's folder and its GGUF in f32. The vocabulary is small, since the gguf package reads one slowly."""
    root = tmp_path_factory.mktemp("quantization")
    for name, options in MODELS.items():
        save_tiny_model(root / name, vocab_size=3008, bos_token_id=3000, eos_token_id=3002, **options)
        for file in [*(root / name).glob("*token*"), *(root / name).glob("generation*")]:
            file.unlink()
        vocabularies.llama3(root / name)
        # At these widths the usual weights would magnify every rounding from layer to layer.
        weights = load_file(root / name / "model.safetensors")
        smaller = {key: weight * 0.3 if weight.ndim == 2 else weight for key, weight in weights.items()}
        save_file(smaller, root / name / "model.safetensors", {"format": "pt"})
    return {name: (root / name, convert(root / name, root / f"{name}.gguf", "f32")) for name in MODELS}


def values_of(tensor):
    return gguf.dequantize(tensor.data, tensor.tensor_type)


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=np.float64)))


@pytest.fixture(scope="module")
def originals(sources):
    return {name: tensors_of(plain) for name, (_, plain) in sources.items()}


@pytest.mark.parametrize(
    ("model", "mix"), [*product(["wide", "narrow"], MIXES), ("fused", "q4_k_m"), ("fused", "q8_0"), ("odd", "q5_k_m")]
)
def test_types_size_and_error_match_llama_quantize_and_the_receipt(model, mix, sources, originals, tmp_path):
    folder, plain = sources[model]
    receipt = slipway_json("convert", folder, tmp_path / "ours.gguf", "--to", f"gguf:{mix}")
    readers = [
        gguf.GGUFReader(tmp_path / "ours.gguf"),
        gguf.GGUFReader(llama_quantize(plain, tmp_path / "t.gguf", mix)),
    ]
    assert len({reader.fields["general.file_type"].contents() for reader in readers}) == 1
    assert readers[0].data.size <= readers[1].data.size
    ours, theirs = ({tensor.name: tensor for tensor in reader.tensors} for reader in readers)
    assert ours.keys() == theirs.keys()

    records = {record["output"]: record for record in receipt["tensors"] if "output" in record}
    for name, tensor in ours.items():
        assert tensor.tensor_type == theirs[name].tensor_type, name
        assert records[name]["dtype"] == tensor.tensor_type.name.lower()
        if not records[name]["dtype"].startswith("q"):
            assert "error" not in records[name]
            continue
        original = originals[model][name].data
        error = values_of(tensor) - original
        assert rms(error) <= 1.01 * rms(values_of(theirs[name]) - original), name
        expected = {"rms": rms(error), "relative_rms": rms(error) / rms(original), "max_abs": np.abs(error).max()}
        assert records[name]["error"] == pytest.approx(expected, rel=1e-4)

    bits = 8 * sum(tensor.n_bytes for tensor in ours.values()) / sum(tensor.n_elements for tensor in ours.values())
    assert receipt["bits_per_weight"] == pytest.approx(bits)
    if model in ("wide", "fused"):
        assert receipt["notes"] == []
    else:
        [note] = receipt["notes"]
        assert f"has {bits:.2f} bits per weight" in note


@pytest.mark.parametrize(
    ("model", "mix"),
    [("wide", "q4_0"), ("wide", "q4_k_m"), ("fused", "q5_k_m"), ("narrow", "q4_k_m"), ("narrow", "q5_k_m")],
)
def test_llama_cpp_computes_what_transformers_does_with_the_decoded_weights(model, mix, sources, tmp_path):
    file = convert(sources[model][0], tmp_path / "model.gguf", mix)
    slipway("convert", file, tmp_path / "decoded", "--dtype", "f32")
    # What is left is llama.cpp's rounding of activations to 8 bits.
    assert_llama_cpp_agrees(tmp_path / "decoded", file, 0.05)


def test_the_bytes_do_not_depend_on_threads_or_on_the_source_format(sources, tmp_path):
    folder, plain = sources["fused"]
    first = slipway_json("convert", folder, tmp_path / "first", "--to", "gguf:q4_k_m", "--threads", 1)
    assert slipway_json("convert", folder, tmp_path / "second", "--to", "gguf:q4_k_m", "--threads", 5) == first
    assert convert(plain, tmp_path / "3.gguf", "q4_k_m").read_bytes() == (tmp_path / "first/model.gguf").read_bytes()


@pytest.mark.parametrize("kind", ["q4_0", "q4_1", "q5_0", "q5_1", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k"])
def test_a_file_from_llama_quantize_decodes_to_the_bits_that_the_gguf_package_gives(kind, sources, tmp_path):
    theirs = tensors_of(llama_quantize(sources["fused"][1], tmp_path / "theirs.gguf", kind))
    assert kind in {tensor.tensor_type.name.lower() for tensor in theirs.values()}
    decoded = tensors_of(convert(tmp_path / "theirs.gguf", tmp_path / "decoded.gguf", "f32"))
    for name, tensor in theirs.items():
        assert decoded[name].data.tobytes() == values_of(tensor).tobytes(), name


@pytest.mark.parametrize("model", ["wide", "fused"])
def test_blocks_of_the_wanted_type_are_kept_and_a_second_loss_is_noted(model, sources, tmp_path):
    file = llama_quantize(sources[model][1], tmp_path / "theirs.gguf", "q4_k_m")
    theirs = tensors_of(file)
    assert slipway_json("convert", file, tmp_path / "same.gguf", "--to", "gguf:q4_k_m")["notes"] == []
    for name, tensor in tensors_of(tmp_path / "same.gguf").items():
        assert tensor.data.tobytes() == theirs[name].data.tobytes(), name

    [note] = slipway_json("convert", file, tmp_path / "other.gguf", "--to", "gguf:q5_k_m")["notes"]
    changed = sum(tensor.tensor_type == gguf.GGMLQuantizationType.Q4_K for tensor in theirs.values())
    assert f"quantizing {changed} of the tensors adds a second loss" in note


@pytest.mark.parametrize(("value", "words"), [(np.nan, "nan, which q4_k"), (1e7, "10000000, which q4_k")])
def test_a_value_that_blocks_cannot_hold_is_refused(value, words, sources, tmp_path):
    source = shutil.copytree(sources["wide"][0], tmp_path / "source")
    weights = load_file(source / "model.safetensors")
    weights["model.layers.1.mlp.up_proj.weight"][7, 9] = value
    save_file(weights, source / "model.safetensors")
    error = slipway("convert", source, tmp_path / "out", "--to", "gguf:q4_k_m", "--allow-nonfinite", status=2).stderr
    assert words in error
    assert "model.layers.1.mlp.up_proj.weight" in error
    assert not (tmp_path / "out").exists()


def test_real_gpt2_is_no_larger_and_no_less_faithful_than_from_llama_quantize(gpt2, tmp_path):
    ours = convert(gpt2, tmp_path / "ours.gguf", "q4_k_m")
    theirs = llama_quantize(convert(gpt2, tmp_path / "f32.gguf", "f32"), tmp_path / "theirs.gguf", "q4_k_m")
    assert ours.stat().st_size <= theirs.stat().st_size
    our_kl, their_kl = (slipway_json("verify", gpt2, file, "--tokens", 128)["mean_kl"] for file in (ours, theirs))
    assert our_kl < their_kl

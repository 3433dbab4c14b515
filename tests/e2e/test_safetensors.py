"""The safetensors target, held against the safetensors library, PyTorch, huggingface_hub and transformers."""

import json
import logging
import math
import os
import struct
import subprocess
import sys

import pytest
import torch
import transformers
from huggingface_hub import split_torch_state_dict_into_shards
from safetensors import safe_open
from safetensors.torch import load_file, save, save_file

from support.checkpoints import edited_copy
from support.models import reference_logits
from support.program import SLIPWAY, slipway, slipway_json

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
FLOAT8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"]
TOKENS = [5, 9, 200, 31, 7]


def saved(folder, tensors, config=None):
    folder.mkdir()
    save_file(tensors, folder / "model.safetensors")
    if config is not None:
        (folder / "config.json").write_text(config)
    return folder


def load_all(folder):
    return {name: tensor for path in folder.glob("*.safetensors") for name, tensor in load_file(path).items()}


def assert_same_bits(found, expected):
    assert save(found) == save({name: tensor.clone() for name, tensor in expected.items()})


@pytest.fixture
def load_quietly(caplog, monkeypatch):
    """The logits of a folder that transformers must load without a warning."""
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)

    def load(folder):
        caplog.clear()
        logits = reference_logits(folder, TOKENS)
        assert caplog.text == ""
        return logits

    return load


def test_every_dtype_gets_the_bytes_that_the_library_writes(tmp_path):
    names = ["float64", "float32", "float16", "bfloat16", "complex64", "float4_e2m1fn_x2", "bool", *FLOAT8]
    names += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    tensors = {name: (torch.arange(48, dtype=torch.uint8) % 2).view(3, 16).view(getattr(torch, name)) for name in names}
    tensors |= {
        "scalar": torch.tensor(2.0),
        "empty": torch.ones(0, 3),
        'é "\\\n\x01': torch.ones(1),
        "Z": torch.ones(1),
    }
    receipt = slipway_json("convert", saved(tmp_path / "source", tensors), tmp_path / "out")
    assert (tmp_path / "out" / "model.safetensors").read_bytes() == save(tensors, {"format": "pt"})
    assert sorted(os.listdir(tmp_path / "out")) == ["model.safetensors", "slipway.json"]
    assert (receipt["target"], len(receipt["tensors"])) == ("safetensors", len(tensors))


@pytest.mark.parametrize("dtype", DTYPES)
def test_casts_are_pytorchs(dtype, tmp_path):
    torch.manual_seed(0)
    spread = torch.randn(300_001, dtype=torch.float64) * 10 ** torch.empty(300_001).uniform_(-46, 3).double()
    # Just above a tie of the narrow types, and exactly on it once rounded to f32.
    rounded_twice = torch.tensor([1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40, 65519.9], dtype=torch.float64)
    tensors = {"f64": torch.cat([spread, rounded_twice]), **{name: spread.to(kind) for name, kind in DTYPES.items()}}
    for name in FLOAT8:
        codes = torch.arange(256, dtype=torch.uint8)
        tensors[name] = codes[codes.view(getattr(torch, name)).float().abs() < 60000].view(getattr(torch, name))
    tensors |= {"steps": torch.arange(5), "flags": torch.ones(3).bool(), "h.0.attn.masked_bias": torch.tensor(-1e9)}
    slipway("convert", saved(tmp_path / "source", tensors), tmp_path / "out", "--dtype", dtype, "--verify")
    expected = {name: t.to(DTYPES[dtype]) if t.is_floating_point() else t for name, t in tensors.items()}
    assert_same_bits(load_all(tmp_path / "out"), expected)


@pytest.mark.parametrize(("dtype", "value"), [("f16", 65520.0), ("bf16", 3.4e38), ("f32", -1e300), ("f16", 1e300)])
def test_an_overflow_is_an_error_even_where_infinity_is_allowed(dtype, value, tmp_path):
    source = saved(tmp_path / "source", {"big": torch.tensor([math.inf, value], dtype=torch.float64)})
    result = slipway("convert", source, tmp_path / "out", "--dtype", dtype, "--allow-nonfinite", status=2)
    assert '"big": holds the value' in result.stderr
    assert f"which {dtype} cannot store" in result.stderr
    assert os.listdir(tmp_path) == ["source"]
    overflowed = saved(tmp_path / "theirs", {"big": load_all(source)["big"].to(DTYPES[dtype])})
    assert "cannot store" in slipway("verify", source, overflowed, status=1).stderr


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16", "complex64", *FLOAT8])
def test_nan_needs_a_flag(dtype, tmp_path):
    values = torch.ones(1001)
    values[-1] = math.nan
    tensors = {"diverged": values.to(getattr(torch, dtype))}
    source = saved(tmp_path / "source", tensors)
    result = slipway("convert", source, tmp_path / "out", status=2)
    assert '"diverged": holds the value nan' in result.stderr
    assert os.listdir(tmp_path) == ["source"]
    slipway("convert", source, tmp_path / "out", "--allow-nonfinite", "--verify")
    assert_same_bits(load_all(tmp_path / "out"), tensors)


def test_shards_are_the_hubs_and_load_alike_at_any_thread_count(tiny_llama, tmp_path, load_quietly):
    with safe_open(tiny_llama / "model.safetensors", "pt") as file:
        tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
    split = split_torch_state_dict_into_shards(tensors, max_shard_size="100KB")
    receipts = [
        slipway_json("convert", tiny_llama, tmp_path / str(count), "--max-shard-size", "100KB", "--threads", count)
        for count in (1, 7)
    ]
    assert receipts[0] == receipts[1]
    index = {"metadata": split.metadata, "weight_map": split.tensor_to_filename}
    text = (tmp_path / "1" / "model.safetensors.index.json").read_text()
    assert text == json.dumps(index, indent=2, sort_keys=True) + "\n"
    assert torch.equal(load_quietly(tmp_path / "1"), reference_logits(tiny_llama, TOKENS))


def test_force_removes_superseded_weights(tiny_llama, tmp_path):
    for flags in (["--to", "gguf:q8_0"], ["--max-shard-size", "100KB"], ["--max-shard-size", "13MB"], []):
        (tmp_path / "pytorch_model.bin").write_text("old")
        receipt = slipway_json("convert", tiny_llama, tmp_path, "--force", *flags)
        assert set(os.listdir(tmp_path)) == {"slipway.json", *(file["path"] for file in receipt["files"])}


@pytest.mark.parametrize(("tied", "change", "stored"), [(True, 0, False), (False, 0, True), (True, 1, True)])
def test_a_head_is_left_out_only_if_loading_restores_it(tied, change, stored, tiny_llama, tmp_path, load_quietly):
    def copy_embedding(tensors):
        tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].clone()
        tensors["lm_head.weight"][-1, -1] += change

    source = edited_copy(tiny_llama, tmp_path / "source", copy_embedding, tie_word_embeddings=tied)
    receipt = slipway_json("convert", source, tmp_path / "out")
    assert ("lm_head.weight" in load_all(tmp_path / "out")) == stored
    assert {t["name"] for t in receipt["tensors"] if t["action"] == "dropped"} == (
        set() if stored else {"lm_head.weight"}
    )
    assert json.loads((tmp_path / "out" / "config.json").read_text())["tie_word_embeddings"] == (not stored)
    assert torch.equal(load_quietly(tmp_path / "out"), reference_logits(source, TOKENS))


SMALL = {"vocab_size": 256, "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


@pytest.mark.parametrize(
    ("model_class", "options"),
    [
        ("BertForMaskedLM", {}),
        ("BloomForCausalLM", {}),
        ("OPTForCausalLM", {}),
        ("T5ForConditionalGeneration", {}),
        ("GPTNeoXForCausalLM", {"tie_word_embeddings": True}),
    ],
)
def test_other_families_store_what_transformers_stores(model_class, options, tmp_path):
    kind = getattr(transformers, model_class)
    model = kind(kind.config_class(**SMALL, **options))
    model.save_pretrained(tmp_path / "theirs")
    model.config.save_pretrained(tmp_path / "source")
    torch.save(model.state_dict(), tmp_path / "source" / "pytorch_model.bin")
    slipway("convert", tmp_path / "source", tmp_path / "out", "--verify")
    assert len(load_all(tmp_path / "out")) < len(model.state_dict())
    assert_same_bits(load_all(tmp_path / "out"), load_all(tmp_path / "theirs"))


def test_without_a_config_only_a_shared_head_is_left_out(tmp_path):
    table, other = torch.randn(4, 3), torch.randn(2)
    torch.save({"lm_head.weight": table, "wte.weight": table, "a": other, "b": other}, tmp_path / "weights.pt")
    slipway("convert", tmp_path / "weights.pt", tmp_path / "out", "--verify")
    assert_same_bits(load_all(tmp_path / "out"), {"wte.weight": table, "a": other, "b": other})


CONFIG = """{
\t"z": 1e-05, "torch_dtype" : "%s",
\t"limits": [0.0, Infinity, -Infinity, NaN, null], "note": "\\u00e9 \\"dtype\\": NaN",
\t"text_config": {"dtype": "%s", "big": 123456789012345678901234567890}, "other": {"dtype": "int8"}
}"""


@pytest.mark.parametrize(
    ("before", "flags", "after"),
    [
        (CONFIG % ("float32", "float32"), ["--dtype", "bf16"], CONFIG % ("bfloat16", "bfloat16")),
        (CONFIG % ("float16", "float16"), [], CONFIG % ("float32", "float32")),
        ('{\n  "a": 1.50\n}\n', ["--dtype", "f16"], '{\n  "a": 1.50,\n  "dtype": "float16"\n}\n'),
        ('{\n  "a": 1.50\n}\n', [], '{\n  "a": 1.50\n}\n'),
        ("{}", ["--dtype", "f32"], '{"dtype": "float32"}'),
    ],
)
def test_only_the_dtype_changes_in_the_config(before, flags, after, tmp_path):
    slipway("convert", saved(tmp_path / "source", {"w": torch.ones(2)}, before), tmp_path / "out", *flags)
    assert (tmp_path / "out" / "config.json").read_text() == after


def test_quantized_codes_are_copied_but_never_cast(tmp_path):
    config = '{"dtype": "bfloat16", "quantization_config": {"quant_method": "fp8"}}'
    source = saved(tmp_path / "source", {"w": torch.ones(2).to(torch.float8_e4m3fn), "scale": torch.ones(4)}, config)
    assert "is quantized" in slipway("convert", source, tmp_path / "out", "--dtype", "f16", status=2).stderr
    slipway("convert", source, tmp_path / "out")
    assert (tmp_path / "out" / "config.json").read_text() == config


@pytest.mark.parametrize("model", ["tiny_llama", "tiny_gpt2"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("f32", 1e-5), ("q8_0", 0.3)])
def test_a_gguf_file_becomes_a_folder_that_loads(model, dtype, tolerance, request, tmp_path, load_quietly):
    source = request.getfixturevalue(model)
    slipway("convert", source, tmp_path / "model.gguf", "--to", f"gguf:{dtype}")
    slipway("convert", tmp_path / "model.gguf", tmp_path / "out")
    assert (load_quietly(tmp_path / "out") - reference_logits(source, TOKENS)).abs().max() < tolerance
    tokenizers = [transformers.AutoTokenizer.from_pretrained(folder) for folder in (source, tmp_path / "out")]
    assert tokenizers[0].encode("Two  wörds, 123") == tokenizers[1].encode("Two  wörds, 123")


def test_a_twin_of_codegen2_as_gptj_round_trips(tmp_path):
    sizes = {"vocab_size": 256, "n_positions": 16, "n_embd": 32, "n_layer": 32, "n_head": 4, "rotary_dim": 4}
    model = transformers.GPTJForCausalLM(transformers.GPTJConfig(**sizes, bos_token_id=1, eos_token_id=2)).half()
    tensors = model.state_dict()
    for layer in range(32):
        tensors[f"transformer.h.{layer}.attn.bias"] = torch.ones(1, 1, 16, 16).tril().bool()
        tensors[f"transformer.h.{layer}.attn.masked_bias"] = torch.tensor(-1e9).half()
    assert len(tensors) == 389
    source = tmp_path / "source"
    model.config.save_pretrained(source)
    shard_of = {name: f"pytorch_model-0000{1 + (i >= 280)}-of-00002.bin" for i, name in enumerate(tensors)}
    for shard in set(shard_of.values()):
        torch.save({name: tensors[name] for name in tensors if shard_of[name] == shard}, source / shard)
    index = {"metadata": {"total_size": 13742493760.0}, "weight_map": shard_of}
    (source / "pytorch_model.bin.index.json").write_text(json.dumps(index))

    out = tmp_path / "out"
    receipt = slipway_json("convert", source, out, "--max-shard-size", "600KB", "--verify")
    assert (receipt["verification"]["method"], receipt["verification"]["tensors"]) == ("tensors", 389)
    assert_same_bits(load_all(out), tensors)
    metadata = json.loads((out / "model.safetensors.index.json").read_text())["metadata"]
    assert repr(metadata["total_size"]) == repr(sum(tensor.nbytes for tensor in tensors.values()))
    assert torch.equal(reference_logits(out, TOKENS), reference_logits(source, TOKENS))


# A child's peak starts at its parent's size, so a small interpreter has to be the parent.
PEAK_KIB = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@pytest.mark.parametrize("shape", [[2**27], [2**13, 2**14]])
def test_memory_does_not_grow_with_a_tensor(shape, tmp_path):
    header = json.dumps({"w": {"dtype": "F32", "shape": shape, "data_offsets": [0, 2**29]}}).encode()
    source = tmp_path / "large.safetensors"
    source.write_bytes(struct.pack("<Q", len(header)) + header)
    os.truncate(source, source.stat().st_size + 2**29)
    command = [SLIPWAY, "convert", source, tmp_path / "out", "--dtype", "bf16", "--verify", "--threads", "4"]
    assert int(subprocess.check_output([sys.executable, "-c", PEAK_KIB, *command])) < 96 * 1024
    assert (tmp_path / "out" / "model.safetensors").stat().st_size > 2**28
    (tmp_path / "out" / "model.safetensors").unlink()

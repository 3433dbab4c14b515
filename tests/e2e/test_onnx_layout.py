"""What an exported graph and its data file hold, and what is refused."""

import json
import math
import os
import shutil
import struct
from collections import Counter

import numpy as np
import onnx
import pytest
import torch
import transformers
from safetensors.torch import load_file

from support.checkpoints import edited_copy
from support.families import family_model, family_tokens, save_family_model
from support.onnx_graph import Decoder, export, external_tensors, read_graph, stored_array
from support.program import peak_kib, slipway, slipway_json

PRECISIONS = ["f32", "f16", "int8", "int4"]


def sparse_model(folder, config):
    """A model of zeros in bf16 that takes no room on the disk."""
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    header, size = {}, 0
    for name, parameter in model.named_parameters():
        header[name] = {"dtype": "BF16", "shape": parameter.shape, "data_offsets": [size, size + 2 * parameter.numel()]}
        size += 2 * parameter.numel()
    config.save_pretrained(folder)
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text)
    os.truncate(folder / "model.safetensors", 8 + len(text) + size)
    return folder


def test_ports_and_fused_operators(tmp_path):
    graph = read_graph(export(family_model("qwen2"), tmp_path / "out", "f16"))
    caches = [f"{layer}.{part}" for layer in range(2) for part in ("key", "value")]
    assert [port.name for port in graph.input] == ["input_ids", "attention_mask"] + [
        f"past_key_values.{c}" for c in caches
    ]
    assert [port.name for port in graph.output] == ["logits"] + [f"present.{cache}" for cache in caches]
    counts = Counter(node.op_type for node in graph.node)
    fused = {"MatMul": 10, "GroupQueryAttention": 2, "SkipSimplifiedLayerNormalization": 4, "Transpose": 0, "Split": 0}
    assert {name: counts[name] for name in fused} == fused


@pytest.mark.parametrize(
    ("precision", "provider", "io_type"),
    [("f32", "cuda", "FLOAT"), ("f16", "cpu", "FLOAT16"), ("int8", "cpu", "FLOAT"), ("int4", "cuda", "FLOAT16")],
)
def test_io_types(tmp_path, precision, provider, io_type):
    graph = read_graph(export(family_model("gemma2"), tmp_path / "out", precision, "--provider", provider))
    types = {port.type.tensor_type.elem_type for port in [*graph.input[2:], *graph.output]}
    assert types == {getattr(onnx.TensorProto, io_type)}
    notes = json.loads((tmp_path / "out" / "slipway.json").read_text())["notes"]
    assert ["widens f16" in note for note in notes] == ([True] if io_type == "FLOAT16" else [])


def test_the_receipt_tells_of_a_missing_tokenizer(tmp_path):
    source = shutil.copytree(family_model("llama"), tmp_path / "source", ignore=shutil.ignore_patterns("tokenizer*"))
    (note,) = slipway_json("convert", source, tmp_path / "out", "--to", "onnx:f32")["notes"]
    assert "no tokenizer" in note


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_tied_embedding_is_stored_once_and_threads_change_no_byte(tmp_path, tiny_gpt2, precision):
    one, many = (export(tiny_gpt2, tmp_path / count, precision, "--threads", count) for count in ("1", "7"))
    assert {path.name: path.read_bytes() for path in one.iterdir()} == {p.name: p.read_bytes() for p in many.iterdir()}
    tables = [name for name, (tensor, _, _) in external_tensors(one).items() if 50257 in tensor.dims]
    assert len([name for name in tables if not name.endswith("_scales")]) == 1


def test_a_tied_head_with_a_bias_is_stored_once(tmp_path):
    tensors = external_tensors(export(family_model("gptj-tied"), tmp_path / "out", "f16"))
    assert [name for name in tensors if 512 in tensors[name][0].dims] == [
        "model.embed_tokens.weight",
        "lm_head.Add.bias",
    ]


def test_matrices_are_transposed_and_rounded_as_by_pytorch(tmp_path):
    source = family_model("qwen2", 512, "bfloat16")
    out = export(source, tmp_path / "out", "f16")
    weights = load_file(source / "model.safetensors")
    joined = torch.cat([weights[f"model.layers.1.self_attn.{part}_proj.weight"] for part in "qkv"])
    assert np.array_equal(stored_array(out, "model.layers.1.attn.qkv_proj.MatMul.weight"), joined.half().numpy().T)


@pytest.mark.parametrize(("bits", "provider", "scale_bits"), [(4, "cpu", 32), (8, "cuda", 16)])
def test_the_receipt_gives_the_cost_of_quantizing(tmp_path, bits, provider, scale_bits):
    source, out = family_model("qwen2", 512, "bfloat16"), tmp_path / "out"
    receipt = slipway_json("convert", source, out, "--to", f"onnx:int{bits}", "--provider", provider)
    weights = load_file(source / "model.safetensors")
    assert {record["name"] for record in receipt["tensors"]} == set(weights)
    assert receipt["bits_per_weight"] == pytest.approx(bits + scale_bits / 32, abs=0.05)

    record = next(record for record in receipt["tensors"] if record["name"] == "model.layers.0.mlp.down_proj.weight")
    codes = stored_array(out, record["output"])
    if bits == 4:
        codes = np.stack([codes & 15, codes >> 4], axis=-1).reshape(*codes.shape[:2], 32)
    scales = stored_array(out, record["output"].replace(f"_Q{bits}", "_scales"))
    original = weights[record["name"]].double().numpy()
    errors = ((codes - 2.0 ** (bits - 1)) * scales[..., None]).reshape(original.shape) - original
    assert record["error"]["rms"] == pytest.approx(math.sqrt(np.mean(errors**2)), rel=1e-3)
    assert record["error"]["max_abs"] == pytest.approx(np.abs(errors).max(), rel=1e-3)


def test_a_quantized_source(tmp_path):
    slipway("convert", family_model("llama"), tmp_path / "model.gguf", "--to", "gguf:q8_0")
    slipway("convert", tmp_path / "model.gguf", tmp_path / "decoded")
    direct, decoded = (
        Decoder(export(tmp_path / name, tmp_path / f"{name}-out", "f32")).prefill([family_tokens()])
        for name in ("model.gguf", "decoded")
    )
    assert np.array_equal(direct, decoded)


@pytest.mark.parametrize("precision", ["f16", "int4"])
def test_memory_does_not_grow_with_a_matrix(tmp_path, precision):
    sizes = {"hidden_size": 1024, "num_attention_heads": 16, "intermediate_size": 49152, "vocab_size": 64}
    source = sparse_model(tmp_path / "source", transformers.LlamaConfig(num_hidden_layers=1, **sizes))
    assert peak_kib("convert", source, tmp_path / "out", "--to", f"onnx:{precision}", "--threads", "2") < 128 * 1024
    (tmp_path / "out" / "model.onnx.data").unlink()


@pytest.mark.parametrize(
    ("value", "flags", "words"),
    [
        (70_000, ["onnx:f16"], "70000, which f16 cannot store"),
        (70_000, ["onnx:f16", "--allow-nonfinite"], "70000, which f16 cannot store"),
        (-70_000, ["onnx:int4", "--provider", "cuda"], "overflows a graph in f16"),
        (math.nan, ["onnx:f32"], "--allow-nonfinite"),
        (math.inf, ["onnx:int8", "--allow-nonfinite"], "cannot be quantized"),
    ],
)
@pytest.mark.parametrize(
    ("family", "name"),
    [("llama", "model.layers.1.self_attn.v_proj.weight"), ("gpt2", "transformer.h.1.attn.c_attn.weight")],
)
def test_a_value_that_cannot_be_stored(tmp_path, family, name, value, flags, words):
    def spoil(tensors):
        tensors[name][-1, -1] = value

    source = edited_copy(family_model(family), tmp_path / "source", spoil)
    message = slipway("convert", source, tmp_path / "out", "--to", *flags, status=2).stderr
    assert f'tensor "{name}"' in message
    assert words in message
    assert os.listdir(tmp_path) == ["source"]


def test_a_head_size_that_attention_does_not_take(tmp_path):
    source = save_family_model(tmp_path / "source", "llama", head_dim=20)
    message = slipway("convert", source, tmp_path / "out", "--to", "onnx:f32", "--dry-run", status=2).stderr
    assert "head_dim" in message
    assert "multiple of 8" in message

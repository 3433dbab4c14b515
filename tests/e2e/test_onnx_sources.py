"""Exports from what training leaves behind, and one too large for a protobuf."""

import json
import os
import shutil
import struct

import bitsandbytes
import pytest
import torch
from safetensors.torch import load_file

from support.adapters import merged_by_peft, train_adapter
from support.checkpoints import edited_copy
from support.families import family_model, save_family_model
from support.onnx_graph import export, external_tensors
from support.program import slipway_json
from support.quantizers import BNB_SETTINGS, save_with_bnb
from support.zero import save_zero


def without_weights(base, folder):
    return shutil.copytree(base, folder, ignore=shutil.ignore_patterns("*.safetensors"))


def pickled(base, folder):
    """Like the next four, returns a source, its flags, and the weights that those stand for."""
    weights = load_file(base / "model.safetensors")
    torch.save(weights, without_weights(base, folder) / "pytorch_model.bin")
    return folder, [], weights


def sharded_by_zero(base, folder):
    weights = load_file(base / "model.safetensors")
    save_zero(weights, 3, without_weights(base, folder), stage=3)
    return folder, ["--master-weights"], weights


def adapted(base, folder):
    train_adapter(base, folder, target_modules=["q_proj", "v_proj", "down_proj"])
    return base, ["--lora", folder], merged_by_peft(base, folder).state_dict()


def averaged(base, folder):
    first, second = (load_file(m / "model.safetensors") for m in (base, save_family_model(folder, "llama", seed=1)))
    return base, ["--average", folder], {name: (first[name] + second[name]) / 2 for name in first}


def quantized_by_bnb(base, folder):
    model = save_with_bnb(base, without_weights(base, folder), **BNB_SETTINGS["bnb-nf4"])
    weights = load_file(base / "model.safetensors")
    for name, module in model.named_modules():
        if isinstance(module, bitsandbytes.nn.Linear4bit):
            codes = module.weight
            weights[f"{name}.weight"] = bitsandbytes.functional.dequantize_4bit(codes.data, codes.quant_state)
    return folder, [], weights


@pytest.mark.parametrize("save", [pickled, sharded_by_zero, adapted, averaged, quantized_by_bnb])
def test_an_export_computes_what_its_source_stands_for(tmp_path, save):
    base = family_model("llama")
    source, flags, weights = save(base, tmp_path / "saved")
    plain = edited_copy(base, tmp_path / "plain", lambda tensors: tensors.update(weights))
    out = export(source, tmp_path / "out", "f32", *flags)
    assert slipway_json("verify", plain, out, "--tokens", 100, "--threads", 1)["mean_kl"] < 1e-6


def with_more_positions(base, folder, count):
    """The added rows of GPT-2's position table are zeros that take no room on the disk."""
    tensors = load_file(base / "model.safetensors")
    table = "transformer.wpe.weight"
    tensors[table] = tensors.pop(table)
    header, size = {}, 0
    for name, tensor in tensors.items():
        shape = torch.Size([count, tensor.shape[1]]) if name == table else tensor.shape
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [size, size + 4 * shape.numel()]}
        size += 4 * shape.numel()
    text = json.dumps(header).encode()
    file = edited_copy(base, folder, n_positions=count) / "model.safetensors"
    file.write_bytes(struct.pack("<Q", len(text)) + text + b"".join(t.numpy().tobytes() for t in tensors.values()))
    os.truncate(file, 8 + len(text) + size)
    return folder


def test_layers_that_lie_beyond_2_gib(tmp_path):
    base = family_model("gpt2", 256)
    try:
        out = export(with_more_positions(base, tmp_path / "source", 2**21), tmp_path / "out", "f32")
        assert min(offset for name, (_, offset, _) in external_tensors(out).items() if ".layers." in name) > 2**31
        assert slipway_json("verify", base, out, "--tokens", 100, "--threads", 1)["mean_kl"] < 1e-6
    finally:
        shutil.rmtree(tmp_path)

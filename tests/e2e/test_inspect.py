import pytest
import torch
from safetensors.torch import load_file

from support.checkpoints import edited_copy
from support.program import slipway, slipway_json


@pytest.mark.parametrize(
    ("model", "architecture", "dtype", "parameters"),
    [("smollm", "llama", "bf16", 134_515_008), ("gpt2", "gpt2", "f32", 124_439_808)],
)
def test_real_models(model, architecture, dtype, parameters, request):
    folder = request.getfixturevalue(model)
    report = slipway_json("inspect", folder)
    assert (report["format"], report["architecture"], report["supported"]) == ("safetensors", architecture, True)
    assert report["parameters"] == parameters
    assert {tensor["name"]: (tensor["dtype"], tensor["shape"]) for tensor in report["tensors"]} == {
        name: (dtype, list(tensor.shape)) for name, tensor in load_file(folder / "model.safetensors").items()
    }
    assert f"{parameters:,}" in slipway("inspect", folder).stdout


def test_an_unknown_architecture_is_listed_and_its_names_stay_text(tiny_llama, tmp_path):
    def add_mask(tensors):
        tensors["\x1b[2Jmask"] = torch.ones(2, 3, dtype=torch.bool)

    folder = edited_copy(tiny_llama, tmp_path / "model", add_mask, model_type="mamba")
    report = slipway_json("inspect", folder)
    assert (report["architecture"], report["supported"]) == ("mamba", False)
    assert {"name": "\x1b[2Jmask", "dtype": "bool", "shape": [2, 3]} in report["tensors"]
    assert "\x1b" not in slipway("inspect", folder).stdout

    known = edited_copy(folder, tmp_path / "known", model_type="llama")
    assert "\x1b" not in slipway("inspect", known).stdout


def test_a_missing_source(tmp_path):
    assert "no such file" in slipway("inspect", tmp_path / "absent", status=2).stderr

"""An ONNX folder as an input: verified, inspected, refused as a source, and replaced."""

import json
import os
import runpy
import shutil
import sys

import numpy as np
import onnx
import pytest

from support.families import CONFIGS, FAMILIES, family_model, save_family_model
from support.hub import contents
from support.onnx_graph import export, external_tensors, read_graph
from support.program import slipway, slipway_json


@pytest.fixture
def source():
    return family_model("llama")


@pytest.fixture
def out(source, tmp_path):
    return export(source, tmp_path / "out", "f32")


def verified(source, artifact, *flags, status=0):
    return slipway_json("verify", source, artifact, "--tokens", 300, "--threads", 1, *flags, status=status)


def edit_graph(folder, change):
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    change(model.graph)
    (folder / "model.onnx").write_bytes(model.SerializeToString())


def edit_genai_config(folder, **changes):
    config = json.loads((folder / "genai_config.json").read_text())
    for key, value in changes.items():
        (config["model"] if key in config["model"] else config["model"]["decoder"])[key] = value
    (folder / "genai_config.json").write_text(json.dumps(config))


def overwrite(folder, name_part, change):
    _, offset, length = next(place for name, place in external_tensors(folder).items() if name_part in name)
    values = np.memmap(folder / "model.onnx.data", np.float32, "r+", offset, length // 4)
    values[:] = change(values.copy())
    values.flush()


@pytest.mark.parametrize("name", CONFIGS)
def test_every_family_passes(name, tmp_path):
    report = verified(family_model(name), export(family_model(name), tmp_path / "out", "f32"))
    assert (report["passed"], report["tokens"], report["max_kl"]) == (True, 300, 0.002)
    assert report["parts"]["decode"]["tokens"] > 32
    assert report["mean_kl"] < 1e-6


@pytest.mark.parametrize(("name", "precision"), [("gemma2", "f16"), ("gpt2", "f16"), ("gptj-tied", "int8")])
def test_other_precisions_pass(name, precision, tmp_path):
    assert verified(family_model(name), export(family_model(name), tmp_path / "out", precision))["passed"]


@pytest.mark.parametrize("tokens", [32, 33, 40])
def test_a_passage_may_end_around_longropes_switch(tokens, tmp_path):
    (tmp_path / "text.txt").write_text("On day 3 the tide rose. " * 20)
    source = family_model("longrope")
    flags = ["--tokens", tokens, "--text", tmp_path / "text.txt"]
    assert slipway_json("verify", source, export(source, tmp_path / "out", "f32"), *flags)["mean_kl"] < 1e-6


@pytest.mark.parametrize(("precision", "limit"), [("f16", 0.002), ("int8", 0.02), ("int4", 0.5)])
@pytest.mark.parametrize("provider", ["cpu", "cuda"])
def test_convert_verifies_with_the_limit_of_the_precision(source, precision, limit, provider, tmp_path):
    flags = ["--to", f"onnx:{precision}", "--provider", provider, "--verify", "--threads", 1]
    report = slipway_json("convert", source, tmp_path / "out", *flags)["verification"]
    assert (report["passed"], report["method"], report["max_kl"]) == (True, "logits", limit)
    assert report["mean_kl"] > 0


def test_convert_writes_nothing_that_fails(source, tmp_path):
    slipway("convert", source, tmp_path / "out", "--to", "onnx:int4", "--verify", "--max-kl", 1e-6, status=1)
    assert os.listdir(tmp_path) == []


def test_a_long_prefill_is_cut_into_runs(tiny_llama, tmp_path):
    out = export(tiny_llama, tmp_path / "out", "f32")
    report = slipway_json("verify", tiny_llama, out / "model.onnx", "--tokens", 900)
    assert (report["tokens"], report["mean_kl"] < 1e-6) == (900, True)


@pytest.mark.parametrize(("precision", "limit"), [("fp32", 0.002), ("int4", 0.5)])
def test_the_builders_exports_pass(precision, limit, tmp_path, monkeypatch):
    source = family_model("qwen3")
    arguments = ["-i", source, "-o", tmp_path / "out", "-p", precision, "-e", "cpu", "-c", tmp_path / "cache"]
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.setattr(sys, "argv", ["builder", *map(str, arguments), "--extra_options", "hf_token=false"])
    runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")

    assert verified(source, tmp_path / "out")["max_kl"] == limit
    found, wanted = slipway_json("inspect", tmp_path / "out"), slipway_json("inspect", source)
    assert (found["architecture"], found["parameters"]) == ("qwen3", wanted["parameters"])

    edit_genai_config(tmp_path / "out", head_size=8)
    assert "head_size 8" in verified(source, tmp_path / "out", status=1)["failure"]


@pytest.mark.parametrize("part", ["down_proj", "sin_cache"])
def test_wrong_values_fail(source, out, part):
    overwrite(out, part, lambda values: -values)
    assert "KL divergence" in verified(source, out, status=1)["failure"]


def test_nan_fails(source, out):
    overwrite(out, "down_proj", lambda values: values * np.nan)
    assert "NaN" in verified(source, out, status=1)["failure"]


def test_a_fault_in_the_cache_alone_fails(source, out):
    def swap_key_and_value(graph):
        attention = next(node for node in graph.node if node.op_type == "GroupQueryAttention")
        attention.output[1], attention.output[2] = attention.output[2], attention.output[1]

    edit_graph(out, swap_key_and_value)
    parts = verified(source, out, status=1)["parts"]
    assert parts["prefill"]["mean_kl"] < 1e-6 < 0.01 < parts["decode"]["mean_kl"]


def test_the_end_tokens_are_those_of_genai_config(source, out):
    edit_genai_config(out, eos_token_id=[0, 9])
    assert "end tokens" in verified(source, out, status=1)["failure"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"filename": "gone.onnx"}, 'the filename "gone.onnx", but the graph is "model.onnx"'),
        ({"filename": "config.json"}, 'the filename "config.json", but the graph is "model.onnx"'),
        ({"num_hidden_layers": 1}, "num_hidden_layers 1, but the graph has 2"),
        ({"num_hidden_layers": None}, "no num_hidden_layers"),
        ({"num_key_value_heads": 4}, "num_key_value_heads 4, but the graph has 2"),
        ({"head_size": 8}, "head_size 8, but the graph has 16"),
        ({"vocab_size": 500}, "vocab_size 500, but the graph has 512"),
    ],
)
def test_a_genai_config_that_misdescribes_the_graph_fails(source, out, change, complaint):
    edit_genai_config(out, **change)
    assert verified(source, out, status=1)["failure"] == f"genai_config.json has {complaint}"


def test_a_second_graph_in_the_folder_passes(source, out):
    assert verified(source, shutil.copy(out / "model.onnx", out / "other.onnx"))["passed"]


def test_another_vocabulary_fails(source, tmp_path):
    out = export(save_family_model(tmp_path / "other", "llama", vocab_size=520), tmp_path / "out", "f32")
    assert "vocabulary has 520" in verified(source, out, status=1)["failure"]


def test_an_export_does_not_hide_the_run_around_it(source, out, tmp_path):
    shutil.copytree(source, out / "checkpoint-10")
    assert slipway_json("inspect", out)["format"] == "run"
    assert "--step latest" in slipway("convert", out, tmp_path / "again", status=2).stderr
    assert verified(out, out / "model.onnx", "--step", 10)["passed"]


def test_a_graph_that_cannot_be_run_is_an_error(source, out):
    edit_graph(out, lambda graph: setattr(graph.node[-1], "op_type", "Unheard"))
    error = slipway("verify", source, out, status=2).stderr
    assert "model.onnx: ONNX Runtime" in error
    assert "Unheard" in error
    assert len(error.splitlines()) == 1


@pytest.mark.parametrize("name", [*FAMILIES, "gptj-tied"])
@pytest.mark.parametrize("precision", ["f16", "int4"])
def test_inspect_counts_the_sources_parameters(name, precision, tmp_path):
    found = slipway_json("inspect", export(family_model(name), tmp_path / "out", precision))
    wanted = slipway_json("inspect", family_model(name))
    assert found["format"] == "onnx"
    assert (found["architecture"], found["parameters"]) == (wanted["architecture"], wanted["parameters"])
    shapes = {tensor.name: list(tensor.dims) for tensor in read_graph(tmp_path / "out").initializer}
    assert {tensor["name"]: tensor["shape"] for tensor in found["tensors"]} == shapes


def test_weights_may_lie_within_the_graph(source, out):
    overwrite(out, "down_proj", np.zeros_like)
    wanted = slipway_json("inspect", out, "--stats")
    assert any("down_proj" in name for name in wanted["stats"]["all_zero"])
    onnx.save(onnx.load(out / "model.onnx"), out / "model.onnx")
    (out / "model.onnx.data").unlink()
    assert slipway_json("inspect", out, "--stats") == wanted


def test_an_export_on_the_hub_is_read_with_its_data(source, out, hub):
    files = contents(out)
    hub.publish("org/export", files)
    assert slipway_json("inspect", "org/export", env=hub.env)["format"] == "onnx"
    assert slipway_json("verify", source, "org/export", "--tokens", 100, env=hub.env)["passed"]
    assert contents(slipway_json("pull", "org/export", env=hub.env)["path"]) == files


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def relocate(folder, location):
    def change(graph):
        tensor = next(tensor for tensor in graph.initializer if tensor.external_data)
        next(entry for entry in tensor.external_data if entry.key == "location").value = str(location)

    shutil.copy(folder / "model.onnx.data", folder.parent / "outside.data")
    edit_graph(folder, change)


def add_constant_from_outside(folder):
    tensor = onnx.TensorProto(name="stray", data_type=1, dims=[1], data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="../outside.data")
    edit_graph(folder, lambda graph: graph.node.append(onnx.helper.make_node("Constant", [], ["stray"], value=tensor)))


DAMAGES = {
    "short graph": (lambda out: cut_short(out / "model.onnx"), "model.onnx: is not an ONNX model"),
    "empty graph": (lambda out: (out / "model.onnx").write_text(""), "model.onnx: is not an ONNX model"),
    "text": (lambda out: (out / "model.onnx").write_text("<html>\n" * 9), "model.onnx: is not an ONNX model"),
    "pointer": (lambda out: (out / "model.onnx").write_text("version https://git-lfs.github.com/spec/v1"), "Git LFS"),
    "short data": (lambda out: cut_short(out / "model.onnx.data"), "model.onnx.data: tensor"),
    "no data": (lambda out: (out / "model.onnx.data").unlink(), '"model.onnx.data", which is missing'),
    "relative": (lambda out: relocate(out, "../outside.data"), "not a file inside its folder"),
    "absolute": (lambda out: relocate(out, out.parent / "outside.data"), "not a file inside its folder"),
    "constant": (add_constant_from_outside, "not a file inside its folder"),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_files_are_named(source, out, damage):
    inflict, complaint = DAMAGES[damage]
    inflict(out)
    assert complaint in slipway("inspect", out, status=2).stderr
    assert complaint in slipway("verify", source, out, status=2).stderr


def test_it_is_no_source(source, out, tmp_path):
    serve, convert = ["serve", out, "--port", 0], ["convert", out / "model.onnx", tmp_path / "again"]
    for command in [serve, convert, ["eval", out], ["diff", source, out], ["verify", out, source]]:
        assert "ONNX Runtime, onnxruntime-genai or onnx-genai" in slipway(*command, status=2, timeout=60).stderr


@pytest.mark.parametrize(
    ("before", "after"),
    [("onnx:f32", "onnx:int4"), ("onnx:f16", "safetensors"), ("onnx:f16", "gguf:f16"), ("safetensors", "onnx:f16")],
)
def test_force_leaves_nothing_of_the_last_model(source, before, after, tmp_path):
    slipway("convert", family_model("qwen3"), tmp_path / "out", "--to", before)
    (tmp_path / "out" / "slipway.json").unlink()
    (tmp_path / "out" / "notes.txt").write_text("mine")
    slipway("convert", source, tmp_path / "out", "--to", after, "--force")
    slipway("convert", source, tmp_path / "fresh", "--to", after)
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh") | {"notes.txt": b"mine"}

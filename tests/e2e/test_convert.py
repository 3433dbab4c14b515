"""`convert`: the receipt, what happens to OUT, and bad input."""

import hashlib
import json
import os
import resource
import shutil
import signal
import subprocess
import time

import pytest
import torch
from safetensors.torch import load_file

from support.checkpoints import edited_copy
from support.program import SLIPWAY, slipway, slipway_json

Q8 = ("--to", "gguf:q8_0")


def digests(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def test_the_receipt_accounts_for_every_file_and_tensor(tiny_llama, tmp_path):
    def add_leftovers(tensors):
        tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].clone()
        tensors["model.layers.1.self_attn.rotary_emb.inv_freq"] = torch.ones(8)

    source = edited_copy(tiny_llama, tmp_path / "source", add_leftovers, tie_word_embeddings=True)
    (source / "additional_chat_templates").mkdir()
    for name in ("README.md", "additional_chat_templates/tools.jinja", "optimizer.pt"):
        (source / name).write_text(name)
    out = tmp_path / "new" / "out"
    receipt = slipway_json("convert", source, out, *Q8)

    assert receipt == json.loads((out / "slipway.json").read_text())
    assert (receipt["format_version"], receipt["target"], receipt["verification"]) == (1, "gguf:q8_0", None)
    assert str(tmp_path) not in json.dumps(receipt)
    written = digests(out)
    del written["slipway.json"]
    assert {file["path"]: file["sha256"] for file in receipt["files"]} == written
    assert all(file["size"] == (out / file["path"]).stat().st_size for file in receipt["files"])
    assert {name for name, _ in digests(source).items() - written.items()} == {"model.safetensors", "optimizer.pt"}

    assert sorted(tensor["name"] for tensor in receipt["tensors"]) == sorted(load_file(source / "model.safetensors"))
    dropped = {tensor["name"]: tensor["reason"] for tensor in receipt["tensors"] if tensor["action"] != "written"}
    assert "tied" in dropped.pop("lm_head.weight")
    assert "RoPE" in dropped.pop("model.layers.1.self_attn.rotary_emb.inv_freq")
    assert not dropped


def test_the_summary_names_the_tensor_that_lost_most(tiny_llama, tmp_path):
    summary = slipway("convert", tiny_llama, tmp_path, *Q8).stdout
    receipt = json.loads((tmp_path / "slipway.json").read_text())
    error, name = max((each["error"]["relative_rms"], each["name"]) for each in receipt["tensors"] if "error" in each)
    bits = f"{receipt['bits_per_weight']:.2f} bits per weight"
    assert f"{bits}; the largest relative RMS error is {error:.2%}, in {name}\n" in summary


@pytest.mark.parametrize("target", ["safetensors", "gguf:q4_k_m", "bnb-int8", "bnb-nf4", "fp8", "onnx:int4"])
def test_the_summary_has_no_line_for_each_tensor(tiny_llama, tmp_path, target):
    lines = slipway("convert", tiny_llama, tmp_path, "--to", target, "--dry-run").stdout.splitlines()
    assert lines[0].startswith(f"Would write {tmp_path}: {target}, ")
    assert len(lines) < 12


def test_threads_and_the_spelling_of_the_source_do_not_change_the_bytes(tiny_gpt2, tmp_path):
    slipway("convert", tiny_gpt2, tmp_path / "1", *Q8, "--threads", 1)
    slipway("convert", ".", tmp_path / "2", *Q8, "--threads", 2, cwd=tiny_gpt2)
    slipway("convert", "model.safetensors", tmp_path / "3", *Q8, "--threads", 13, cwd=tiny_gpt2)
    assert digests(tmp_path / "1") == digests(tmp_path / "2") == digests(tmp_path / "3")


def test_a_dry_run_foretells_the_receipt_and_writes_nothing(gpt2, tmp_path):
    planned = slipway_json("convert", gpt2, "one.gguf", *Q8, "--dry-run", cwd=tmp_path)
    assert os.listdir(tmp_path) == []
    assert sum(tensor["action"] == "dropped" for tensor in planned["tensors"]) == 12
    receipt = slipway_json("convert", gpt2, "one.gguf", *Q8, cwd=tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["one.gguf", "one.gguf.slipway.json"]
    receipt["files"][0]["sha256"] = None
    for tensor in receipt["tensors"]:
        tensor.pop("error", None)
    assert planned == receipt


@pytest.mark.parametrize("name", ["out", "out.gguf"])
def test_force_is_needed_to_replace(name, tiny_llama, tmp_path):
    slipway("convert", tiny_llama, tmp_path / name, "--to", "gguf:f16")
    before = digests(tmp_path)
    assert "--force" in slipway("convert", tiny_llama, tmp_path / name, *Q8, status=2).stderr
    assert digests(tmp_path) == before
    slipway("convert", tiny_llama, tmp_path / name, *Q8, "--force")
    assert digests(tmp_path).keys() == before.keys()
    assert slipway_json("inspect", tmp_path / name)["tensors"][0]["dtype"] == "q8_0"


def test_force_removes_the_old_model_and_nothing_else(tiny_llama, tmp_path):
    (tmp_path / ".git").mkdir()
    mine = ["model-best-of-3.safetensors", "notes.txt", "train.py", "other.gguf", ".git/HEAD"]
    stale = ["model.safetensors", "model-00001-of-00002.safetensors", "chat_template.jinja"]
    for name in mine + stale:
        (tmp_path / name).write_text("old")
    receipt = slipway_json("convert", tiny_llama, ".", *Q8, "--force", cwd=tmp_path)
    assert set(digests(tmp_path)) == {*mine, "slipway.json", *(file["path"] for file in receipt["files"])}


def test_force_keeps_a_card_that_is_the_users(tiny_llama, tmp_path):
    source, out = edited_copy(tiny_llama, tmp_path / "source"), tmp_path / "out"
    for name in ("README.md", "modeling.py"):
        (source / name).write_text("theirs")
    out.mkdir()
    (out / "README.md").write_text("my own")
    assert "README.md: would be overwritten" in slipway("convert", source, out, "--force", status=2).stderr
    (out / "README.md").unlink()
    slipway("convert", source, out)
    (out / "README.md").write_text("my own")
    slipway("convert", tiny_llama, out, "--force")
    assert (out / "README.md").read_text() == "my own"
    assert not (out / "modeling.py").exists()


def test_force_never_replaces_the_source(tiny_llama, tmp_path):
    source = edited_copy(tiny_llama, tmp_path / "run" / "model")
    links = shutil.copytree(source, tmp_path / "links", copy_function=os.symlink)
    single = source / "single.gguf"
    slipway("convert", source, single, *Q8)
    before = digests(tmp_path)
    pairs = [(source, source), (source, source.parent), (links, source), (links / "model.safetensors", links)]
    for pair in [*pairs, (single, single)]:
        assert "holds the source" in slipway("convert", *pair, *Q8, "--force", status=2).stderr
    assert digests(tmp_path) == before


def replace(name, content):
    return lambda folder: (folder / name).write_text(content)


def remove(name):
    return lambda folder: (folder / name).unlink()


BAD_FOLDERS = {
    "truncated": lambda folder: os.truncate(folder / "model.safetensors", 100_000),
    "git lfs pull": replace("model.safetensors", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"),
    "not a safetensors file": replace("model.safetensors", "<!DOCTYPE html><title>Sign in</title>"),
    "no safetensors": remove("model.safetensors"),
    "missing: gone.safetensors": replace("model.safetensors.index.json", '{"weight_map": {"a": "gone.safetensors"}}'),
    "config.json: not valid JSON": replace("config.json", '{"model_type": '),
    "no config.json": remove("config.json"),
    "tokenizer.json": remove("tokenizer.json"),
    '"mamba" is not supported': replace("config.json", '{"model_type": "mamba"}'),
    "wrong shape": replace("config.json", '{"model_type": "llama"}'),
}


@pytest.mark.parametrize("words", BAD_FOLDERS)
def test_a_bad_source_is_explained_and_leaves_nothing(words, tiny_llama, tmp_path):
    source = edited_copy(tiny_llama, tmp_path / "source")
    BAD_FOLDERS[words](source)
    result = slipway("convert", source, tmp_path / "new" / "out", *Q8, status=2)
    assert words in result.stderr
    assert str(source) in result.stderr
    assert os.listdir(tmp_path) == ["source"]


@pytest.mark.parametrize(("dtype", "value"), [("f32", "nan"), ("bf16", "inf"), ("q8_0", "nan"), ("f16", "70000")])
def test_a_bad_value_names_its_tensor_and_keeps_the_old_output(dtype, value, tiny_llama, tmp_path):
    name = "model.layers.2.mlp.down_proj.weight"
    source = edited_copy(tiny_llama, tmp_path / "source", lambda tensors: tensors[name][-1, -1].fill_(float(value)))
    slipway("convert", tiny_llama, tmp_path / "out", *Q8)
    before = digests(tmp_path)
    result = slipway("convert", source, tmp_path / "out", "--to", f"gguf:{dtype}", "--force", status=2)
    assert f'"{name}": holds the value {value}' in result.stderr
    assert digests(tmp_path) == before


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--to", "gguf:q9"), "gguf:bf16"),
        ((*Q8, "--max-kl", "1"), "--verify"),
        (("--to", "gguf:auto"), "--max-kl X, such as 0.05"),
        (("--to", "gguf:auto", "--max-size", "big"), "--max-size: "),
        ((*Q8, "--max-size", "4GB"), "--max-size is for --to gguf:auto"),
        (("--verify", "--max-kl", "nan"), "--max-kl"),
        (("--dtype", "q8_0"), "f32, f16 or bf16"),
        (("--max-shard-size", "0"), "above 0"),
        (("--max-shard-size", "big"), "not a size"),
        ((*Q8, "--dtype", "f16"), "--dtype is for safetensors"),
        ((*Q8, "--max-shard-size", "5GB"), "--max-shard-size is for safetensors"),
    ],
)
def test_bad_flags(flags, words, tiny_llama, tmp_path):
    assert words in slipway("convert", tiny_llama, tmp_path / "out", *flags, status=2).stderr
    assert os.listdir(tmp_path) == []


def test_a_gguf_name_needs_a_gguf_target(tiny_llama, tmp_path):
    assert "--to gguf:q8_0" in slipway("convert", tiny_llama, tmp_path / "out.gguf", status=2).stderr


def test_infinity_may_be_allowed_in_gguf_unless_it_is_quantized(tiny_llama, tmp_path):
    source = edited_copy(tiny_llama, tmp_path / "source", lambda tensors: tensors["lm_head.weight"][0].fill_(torch.inf))
    assert "cannot store" in slipway("convert", source, tmp_path / "out", *Q8, "--allow-nonfinite", status=2).stderr
    slipway("convert", source, tmp_path / "out", "--to", "gguf:f16", "--allow-nonfinite")


def test_a_config_with_pythons_infinity_converts_to_gguf(tiny_llama, tmp_path):
    slipway("convert", edited_copy(tiny_llama, tmp_path / "source", limit=torch.inf), tmp_path / "out", *Q8)


def test_a_failed_write_is_the_environments_fault_and_leaves_nothing(tiny_llama, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000))

    command = [SLIPWAY, "convert", tiny_llama, tmp_path / "out", *Q8]
    result = subprocess.run(command, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert result.returncode == 3
    assert "cannot write" in result.stderr
    assert os.listdir(tmp_path) == []


def test_an_interrupt_leaves_nothing_and_clears_up_after_a_killed_run(smollm, tmp_path):
    for ending, status in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)):
        with subprocess.Popen([SLIPWAY, "convert", smollm, tmp_path / "out", "--to", "gguf:f32"]) as process:
            while process.poll() is None and not any(tmp_path.glob(f".*-{process.pid}-*/new/out/model.gguf")):
                time.sleep(0.002)
            process.send_signal(ending)
        assert process.returncode == status
    assert os.listdir(tmp_path) == []


def test_verify_decides_whether_the_artifact_is_kept(tiny_llama, tmp_path):
    slipway("convert", tiny_llama, tmp_path / "out", *Q8, "--verify", "--max-kl", "1e-9", status=1)
    assert os.listdir(tmp_path) == []
    slipway("convert", tiny_llama, tmp_path / "out", *Q8, "--verify")
    verification = json.loads((tmp_path / "out" / "slipway.json").read_text())["verification"]
    assert verification["passed"]
    assert 0 < verification["mean_kl"] < 0.02

"""Training runs whose checkpoints are LoRA adapters."""

import json
import math
import shutil
import struct

import pytest

from support.adapters import train_adapter
from support.program import slipway, slipway_json
from support.runs import save_zero_checkpoint


@pytest.fixture
def run(tiny_llama, tmp_path):
    for step in (10, 20):
        train_adapter(tiny_llama, tmp_path / "run" / f"checkpoint-{step}", step=step / 100, target_modules=["v_proj"])
    return tmp_path / "run"


def test_eval_names_the_adapters_with_or_without_their_base(run, tiny_llama):
    def scores(*arguments):
        results = slipway_json("eval", *arguments, "--tokens", "64")["results"]
        return {result["step"]: (result["source"], result["perplexity"]) for result in results}

    ranked = scores(run)
    assert ranked[10][0] == str(run / "checkpoint-10")
    assert ranked[10][1] != ranked[20][1]
    assert scores(tiny_llama, "--lora", run) == ranked
    assert scores(run, "--step", "10") == scores(tiny_llama, "--lora", run, "--step", "10") == {10: ranked[10]}


def test_eval_blames_the_adapter_that_diverged(run):
    weights = run / "checkpoint-20" / "adapter_model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + struct.pack("<f", math.nan))
    diverged = slipway_json("eval", run, "--tokens", "8")["results"][-1]
    assert diverged["reason"].startswith(f"{run}/checkpoint-20: its perplexity is NaN")


def test_the_summary_of_a_merge_has_one_line_for_the_adapter(run, tmp_path):
    lines = slipway("convert", run, tmp_path / "out", "--step", "10").stdout.splitlines()
    assert [line.split()[0] for line in lines if "merged" in line] == ["6"]


def test_a_checkpoint_takes_its_runs_tokenizer(run, tiny_llama, tmp_path):
    tokenizer = json.dumps(json.loads((tiny_llama / "tokenizer.json").read_text()), indent=1)
    (run / "tokenizer.json").write_text(tokenizer)
    shutil.copyfile(tiny_llama / "tokenizer_config.json", run / "tokenizer_config.json")
    receipt = slipway_json("convert", run, tmp_path / "out", "--step", "10")
    assert (tmp_path / "out" / "tokenizer.json").read_text() == tokenizer
    merged = {tensor["name"] for tensor in receipt["tensors"] if tensor["reason"].startswith("computed")}
    assert merged == {f"model.layers.{layer}.self_attn.v_proj.weight" for layer in range(3)}


def test_master_weights_do_not_skip_the_merge(run, tmp_path):
    folder, _ = save_zero_checkpoint(run, 20)
    assert "holds an adapter" in slipway("convert", folder, tmp_path / "out", "--master-weights", status=2).stderr

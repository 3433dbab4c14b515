"""Training runs, laid out as transformers' Trainer leaves them."""

import json
import shutil

import torch
from safetensors.torch import load_file, save_file

from support.program import ROOT, slipway

ZERO = ROOT / "tests" / "e2e" / "data" / "zero"


def marked(value):
    """Weights that tell which save they came from."""
    return {f"layer{number}.weight": torch.full((300, 300), float(value)) for number in range(3)}


def save_shards(folder, tensors, count, stem="model", suffix="safetensors"):
    folder.mkdir(parents=True, exist_ok=True)
    weight_map = {}
    for number in range(count):
        shard = f"{stem}-{number + 1:05}-of-{count:05}.{suffix}"
        part = dict(list(tensors.items())[number::count])
        (save_file if suffix == "safetensors" else torch.save)(part, folder / shard)
        weight_map |= dict.fromkeys(part, shard)
    (folder / f"{stem}.{suffix}.index.json").write_text(json.dumps({"metadata": {}, "weight_map": weight_map}))
    return folder


def save_run(folder, steps, prefix="checkpoint-"):
    """Only the run's own folder has a config."""
    for step in steps:
        checkpoint = save_shards(folder / f"{prefix}{step}", marked(step), 3)
        torch.save({"state": {0: {"exp_avg": torch.ones(5000)}}}, checkpoint / "optimizer.pt")
        for name in ["scheduler.pt", "rng_state.pth", "training_args.bin"]:
            torch.save({"step": step}, checkpoint / name)
    (folder / "config.json").write_text('{"model_type": "marked"}')
    return folder


def save_zero_checkpoint(run, step):
    """Returns the folder and its master weights. As in real runs, the tag is not the folder's step."""
    source, folder = ZERO / "zero2-w2", run / f"checkpoint-{step}"
    shutil.copytree(source / "global_step3", folder / f"global_step{step - 1}")
    (folder / "latest").write_text(f"global_step{step - 1}\n")
    shutil.copyfile(source / "config.json", run / "config.json")
    return folder, load_file(source / "truth.safetensors")


def converts_to(expected, out, source, *flags, **options):
    """Checks that every tensor that is written is the expected one, and that only a tied head may be left out."""
    log = slipway("convert", source, out, "--force", *flags, **options).stderr
    found = load_file(out / "model.safetensors")
    assert set(expected) - set(found) <= {"lm_head.weight"}
    torch.testing.assert_close(found, {name: expected[name] for name in found}, rtol=0, atol=0)
    return log

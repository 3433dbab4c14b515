"""Which weights a SOURCE stands for."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from support.hub import contents
from support.program import slipway, slipway_json
from support.runs import converts_to, marked, save_run, save_shards, save_zero_checkpoint


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def refused(*arguments, **options):
    return slipway(*arguments, status=2, **options).stderr


def steps_of(source, **options):
    return {entry["step"]: entry for entry in slipway_json("inspect", source, **options)["checkpoints"]}


def spoil(run):
    """Leaves step 9 whole, 10 with stale shards, 100 without a shard and 200 without its index."""
    index = run / "checkpoint-10" / "model.safetensors.index.json"
    newer = index.read_text()
    save_shards(index.parent, marked(-1), 2)
    index.write_text(newer)
    (run / "checkpoint-100" / "model-00002-of-00003.safetensors").unlink()
    (run / "checkpoint-200" / "model.safetensors.index.json").unlink()
    return run


@pytest.mark.parametrize("name", ["pytorch_model.bin", "weights.pt", "final.pth", "last.ckpt"])
def test_a_pickle_is_found_among_a_trainers_files(name, tmp_path, out):
    folder = save_run(tmp_path / "run", [1]) / "checkpoint-1"
    for shard in folder.glob("model*"):
        shard.unlink()
    assert "no safetensors, PyTorch or GGUF weights" in refused("inspect", folder)
    assert "trainer's state" in refused("inspect", folder / "optimizer.pt")
    torch.save(marked(7), folder / name)
    converts_to(marked(7), out, folder)
    converts_to(marked(7), out, name, cwd=folder)
    assert json.loads((out / "config.json").read_text())["model_type"] == "marked"


def test_an_index_must_agree_with_its_shards(tmp_path, out):
    folder = save_shards(tmp_path / "model", marked(2), 2, "pytorch_model", "bin")
    converts_to(marked(2), out, folder)
    converts_to(marked(2), out, folder / "pytorch_model.bin.index.json")
    torch.save({"other": torch.ones(1)}, folder / "pytorch_model-00002-of-00002.bin")
    assert '"layer1.weight" in pytorch_model-00002-of-00002.bin, which lacks it' in refused("inspect", folder)

    shard = save_shards(folder, marked(3), 3) / "model-00002-of-00003.safetensors"
    save_file({}, shard)
    assert "which lacks it" in refused("inspect", folder)
    save_file({}, shard, {"layer1.weight": "layer0.weight"})
    assert len(slipway_json("inspect", folder)["tensors"]) == 2


def test_zero_is_read_from_its_checkpoint_its_tag_folder_or_its_run(tmp_path, out):
    folder, masters = save_zero_checkpoint(tmp_path / "run", 6750)
    (folder.parent / "tokenizer.json").write_text('{"of": "the run"}')
    for source in [[folder], [folder / "global_step6749"], [folder.parent, "--step", 6750]]:
        converts_to(masters, out, *source)
        assert (out / "config.json").exists()
        assert "the run" in (out / "tokenizer.json").read_text()

    (folder / "vocab.json").write_text("{}")
    save_file(marked(1), folder / "model.safetensors")
    converts_to(marked(1), out, folder)
    assert not (out / "tokenizer.json").exists()
    converts_to(masters, out, folder, "--master-weights")
    assert slipway_json("inspect", folder, "--master-weights")["format"] == "zero"
    assert "holds the source" in refused("convert", folder, folder.parent, "--force")

    save_file({"layer.weight": torch.ones(0)}, folder / "model.safetensors")
    assert "--master-weights" in refused("convert", folder, out, "--force")
    save_file(marked(1), folder / "model.safetensors")

    shutil.rmtree(folder / "global_step6749")
    converts_to(marked(1), out, folder)
    assert "global_step6749" in refused("inspect", folder, "--master-weights")
    (folder / "latest").unlink()
    assert "no ZeRO shards" in refused("inspect", folder, "--master-weights")


def test_a_run_is_listed_with_its_problems(tmp_path):
    run = spoil(save_run(tmp_path / "run", [200, 9, 100, 10, 1000]))
    with (run / "checkpoint-1000" / "model-00003-of-00003.safetensors").open("r+b") as shard:
        shard.truncate(1000)
    folder, _ = save_zero_checkpoint(run, 2000)
    next(folder.rglob("*rank_1_*optim_states.pt")).unlink()

    found = steps_of(run)
    assert [(step, entry["complete"]) for step, entry in found.items()] == [
        (step, step <= 10) for step in [9, 10, 100, 200, 1000, 2000]
    ]
    whole = run / "checkpoint-9"
    assert (found[9]["path"], found[9]["problems"]) == (str(whole), [])
    assert found[9]["weight_bytes"] == sum(shard.stat().st_size for shard in whole.glob("*.safetensors"))
    assert found[9]["optimizer_bytes"] == (whole / "optimizer.pt").stat().st_size
    text = slipway("inspect", run).stdout
    expected = {10: "stale shards: model-00001-of-00002", 100: "missing: model-00002", 200: "index", 1000: "truncated"}
    for step, words in (expected | {2000: "rank"}).items():
        [problem] = found[step]["problems"]
        assert words in problem
        assert problem in text


def test_a_step_is_chosen(tmp_path, out):
    run = spoil(save_run(tmp_path / "run", [9, 10, 100, 200]))
    assert "steps 9, 10, 100, 200" in refused("convert", run, out)
    assert "missing" in refused("convert", run, out, "--step", 100)
    assert "--step" in refused("convert", run / "checkpoint-9", out, "--step", 9)
    converts_to(marked(9), out, run, "--step", 9)
    log = converts_to(marked(10), out, run, "--step", "latest")
    assert "Skipping checkpoint-200" in log
    assert "Skipping checkpoint-100" in log
    converts_to(marked(9.5), out, run, "--step", 10, "--average", run / "checkpoint-9")

    save_file(marked(5), run / "model.safetensors")
    converts_to(marked(5), out, run)
    converts_to(marked(9), out, run, "--step", 9)
    report = slipway_json("inspect", run)
    assert (report["parameters"], len(report["checkpoints"])) == (270_000, 4)


def test_only_the_chosen_step_leaves_the_hub(hub, tmp_path, out):
    run = spoil(save_run(tmp_path / "run", [9, 10, 100, 200]))
    hub.publish("org/run", contents(run))
    local, remote = steps_of(run), steps_of("org/run", env=hub.env)
    for field in ["weight_bytes", "optimizer_bytes", "complete"]:
        assert [entry[field] for entry in remote.values()] == [entry[field] for entry in local.values()]
    assert "stale" in remote[10]["problems"][0]
    assert all(name.endswith(".index.json") for name in hub.downloads())

    converts_to(marked(10), out, "org/run", "--step", "latest", env=hub.env)
    shards = [f"checkpoint-10/model-0000{number}-of-00003.safetensors" for number in (1, 2, 3)]
    assert hub.downloads() == [*shards, "config.json"]
    converts_to(marked(10), out, remote[10]["path"], env=hub.env | {"HF_HUB_OFFLINE": 1})


def test_zero_and_pickles_on_the_hub(hub, tmp_path, out):
    folder, masters = save_zero_checkpoint(tmp_path / "run", 8)
    torch.save(marked(8), folder / "pytorch_model.bin")
    files = contents(folder.parent)
    hub.publish("org/run", files)
    [listed] = steps_of("org/run", env=hub.env).values()
    assert listed["optimizer_bytes"] == sum(len(files[name]) for name in files if "global_step" in name)
    hub.downloads()

    converts_to(marked(8), out, "org/run", "--step", 8, env=hub.env)
    assert hub.downloads() == ["checkpoint-8/pytorch_model.bin", "config.json"]
    converts_to(masters, out, "org/run", "--step", 8, "--master-weights", env=hub.env)
    assert hub.downloads() == sorted(name for name in files if "global_step" in name)


def test_an_adapter_finds_its_base(hub, tiny_llama, tmp_path, out):
    import peft
    import transformers

    base = shutil.copytree(tiny_llama, tmp_path / "base")
    config = peft.LoraConfig(r=4, target_modules=["q_proj"], init_lora_weights=False)
    adapter = tmp_path / "run" / "checkpoint_step_5"
    peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(base), config).save_pretrained(adapter)
    slipway("convert", base, out, "--lora", adapter.parent, "--step", "latest")
    merged, name = load_file(out / "model.safetensors"), "model.layers.0.self_attn.q_proj.weight"
    merged = {key: tensor.clone() for key, tensor in merged.items()}
    assert not merged[name].equal(load_file(base / "model.safetensors")[name])

    def name_base(value):
        path = adapter / "adapter_config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"base_model_name_or_path": value}))

    hub.publish("org/base", contents(base))
    for spelling in [str(base), "../../base", "../base", "org/base"]:
        name_base(spelling)
        converts_to(merged, out, adapter, env=hub.env)
    hub.publish("org/adapters", contents(adapter.parent))
    report = slipway_json("inspect", "org/adapters", "--step", 5, env=hub.env)
    assert (report["format"], report["base_model"]) == ("peft", "org/base")
    converts_to(merged, out, "org/adapters", "--step", 5, env=hub.env)
    assert slipway_json("tokenize", adapter, stdin="Hi", env=hub.env) == slipway_json("tokenize", base, stdin="Hi")

    for spelling in [None, str(tmp_path / "gone"), str(adapter)]:
        name_base(spelling)
        assert "--lora" in refused("convert", adapter, out, "--force")


def test_placeholders_are_no_checkpoint_even_without_their_shards(tmp_path):
    run = save_run(tmp_path / "run", [1])
    save_shards(run / "checkpoint-2", {name: torch.empty(0) for name in marked(2)}, 1)
    assert "global_step*" in slipway("convert", run / "checkpoint-2", tmp_path / "out", status=2).stderr
    converts_to(marked(1), tmp_path / "out", run, "--step", "latest")

"""`slipway diff`: the same model is identical however it is stored, and every difference is found and measured."""

import hashlib
import json
import shutil

import pytest

from support.checkpoints import edited_copy
from support.hub import hub_variables, running_hub
from support.models import save_tiny_model
from support.program import ROOT, slipway, slipway_json

NORM = "model.norm.weight"


def tiny_model(folder, **options):
    return save_tiny_model(folder, vocab_size=320, tie_word_embeddings=True, **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("diff") / "model")


@pytest.fixture
def nudged(model, tmp_path):
    return edited_copy(model, tmp_path / "nudged", lambda tensors: tensors[NORM][3].add_(0.5))


def diff(a, b, *flags, identical, **options):
    report = slipway_json("diff", a, b, *flags, status=0 if identical else 1, **options)
    assert report["identical"] is identical
    return report


def statuses(entries, key):
    return {entry[key]: entry["status"] for entry in entries}


def as_pointers(source, folder, *names):
    shutil.copytree(source, folder)
    for name in names:
        content = (folder / name).read_bytes()
        oid = hashlib.sha256(content).hexdigest()
        (folder / name).write_text(
            f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"
        )
    return folder


def test_sharding_changes_only_the_files(model, tmp_path):
    assert slipway("diff", model, model).stdout == "Identical.\n"
    report = diff(model, tiny_model(tmp_path / "sharded", max_shard_size="200KB"), identical=True)
    files = statuses(report["files"], "path")
    assert files.pop("model.safetensors") == "removed"
    assert len(files) > 2
    assert set(files.values()) == {"added"}
    assert report["config"] == report["tensors"] == []


def test_a_pickle_with_its_tied_head_equals_safetensors_without(model, tmp_path):
    import torch
    import transformers

    pickled = shutil.copytree(model, tmp_path / "pickled", ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(transformers.AutoModelForCausalLM.from_pretrained(model).state_dict(), pickled / "pytorch_model.bin")
    assert 'Only A stores "lm_head.weight"' in diff(pickled, model, identical=True)["notes"][0]
    diff(model / "model.safetensors", pickled / "pytorch_model.bin", identical=True)


def test_master_weights_apply_to_the_side_with_zero_shards(tmp_path):
    saved = ROOT / "tests" / "e2e" / "data" / "zero" / "zero2-w2"
    diff(saved, saved / "truth.safetensors", identical=True)
    both = shutil.copytree(saved, tmp_path / "both")
    slipway("convert", saved, tmp_path / "rounded", "--dtype", "bf16")
    shutil.copy(tmp_path / "rounded" / "model.safetensors", both)
    report = diff(both, saved / "truth.safetensors", identical=False)
    assert set(statuses(report["tensors"], "name").values()) == {"dtype"}
    diff(both, saved / "truth.safetensors", "--master-weights", identical=True)


def test_a_head_is_no_difference_only_while_it_equals_the_embedding(model, tmp_path):
    embedding = "model.embed_tokens.weight"

    def with_head(name, make):
        return edited_copy(model, tmp_path / name, lambda tensors: tensors.update({"lm_head.weight": make(tensors)}))

    copied = with_head("copied", lambda tensors: tensors[embedding].clone())
    moved = with_head("moved", lambda tensors: tensors.pop(embedding))
    for a, b in [(model, copied), (model, moved), (moved, model), (copied, moved)]:
        diff(a, b, identical=True)
    report = diff(model, with_head("trained", lambda tensors: tensors[embedding] + 1), identical=False)
    assert statuses(report["tensors"], "name") == {"lm_head.weight": "added"}


def test_each_kind_of_difference_and_its_figures(tmp_path):
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    weights = torch.randn(700, 500)
    a = {"noisy": weights, "cast": weights.clone(), "count": torch.tensor([2**62]), "turned": torch.ones(2, 3)}
    a |= {"gone": torch.ones(1), "nan": torch.tensor([1.0, torch.nan]), "broken": torch.ones(2)}
    b = {"noisy": weights + 0.01 * torch.randn(700, 500), "cast": weights.bfloat16(), "count": a["count"] + 1}
    b |= {"turned": torch.ones(3, 2), "new\x1b[2J": torch.ones(1), "nan": a["nan"], "broken": a["nan"].clone()}
    files = [tmp_path / "a.safetensors", tmp_path / "b.safetensors"]
    save_file(a, files[0])
    save_file(b, files[1])

    report = diff(*files, "--threads", 1, identical=False)
    assert statuses(report["files"], "path") == {"b.safetensors": "changed"}
    assert statuses(report["tensors"], "name") == {
        **dict.fromkeys(["noisy", "count", "broken"], "changed"),
        **{"cast": "dtype", "turned": "shape", "gone": "removed", "new\x1b[2J": "added"},
    }
    found = {entry["name"]: entry for entry in report["tensors"]}
    for name in ["noisy", "cast"]:
        error = b[name].double() - weights.double()
        assert found[name]["max_abs_diff"] == error.abs().max().item()
        assert found[name]["relative_rms_error"] == pytest.approx((error.norm() / weights.double().norm()).item())
        assert found[name]["differing_values"] == error.count_nonzero()
    assert found["count"]["max_abs_diff"] == 1
    assert (found["broken"]["max_abs_diff"], found["broken"]["differing_nonfinite"]) == (None, 1)
    assert diff(*files, "--threads", 3, identical=False) == report

    text = slipway("diff", *files, status=1).stdout
    assert "f32 [2, 3] -> f32 [3, 2]" in text
    assert '"new\\x1b[2J"' in text


def test_config_keys_noise_and_big_maps(model, tmp_path):
    def with_scores(name, absent, **config):
        scores = {str(peer): "NON_PARTICIPATING" if peer in absent else "SUCCESS" for peer in range(256)}
        return edited_copy(model, tmp_path / name, all_reduce_scores=scores, **config)

    before = with_scores("before", range(23), _name_or_path="first")
    renamed = with_scores("renamed", range(23), _name_or_path="second\x9b")
    noise = {"key": "_name_or_path", "status": "changed", "noise": True, "a": "first", "b": "second\x9b"}
    assert diff(before, renamed, identical=True)["config"] == [noise]
    assert '"first" -> "second\\u009b" (noise)' in slipway("diff", before, renamed).stdout

    after = with_scores("after", range(100, 122), _name_or_path="first")
    summary = "45 of 256 changed: 23 NON_PARTICIPATING -> SUCCESS, 22 the reverse"
    [change] = diff(before, after, identical=False)["config"]
    assert (change["key"], change["summary"], len(change["entries"])) == ("all_reduce_scores", summary, 45)
    assert summary in slipway("diff", before, after, status=1).stdout


def test_gguf_is_compared_in_transformers_names_and_layouts(tiny_gpt2, tmp_path):
    def strip_prefix(tensors):
        for name in list(tensors):
            tensors[name.removeprefix("transformer.")] = tensors.pop(name)

    source = edited_copy(tiny_gpt2, tmp_path / "bare", strip_prefix)
    for kind in ["f32", "q8_0"]:
        slipway("convert", source, tmp_path / f"{kind}.gguf", "--to", f"gguf:{kind}")
    diff(source, tmp_path / "f32.gguf", identical=True)
    report = diff(source, tmp_path / "q8_0.gguf", identical=False)
    assert statuses(report["tensors"], "name")["h.0.attn.c_proj.weight"] == "dtype"
    assert all(0 < entry["relative_rms_error"] < 0.01 for entry in report["tensors"])
    other = edited_copy(tiny_gpt2, tmp_path / "other", n_head=2)
    assert statuses(diff(tmp_path / "f32.gguf", other, identical=False)["config"], "key") == {"n_head": "changed"}


def test_lfs_pointers_are_compared_by_hash(model, nudged, tmp_path):
    clone = as_pointers(model, tmp_path / "clone", "model.safetensors", "tokenizer.json")
    assert diff(clone, model, identical=True)["files"] == []
    report = diff(clone, edited_copy(clone, tmp_path / "longer", max_position_embeddings=9), identical=False)
    assert (report["tensors_compared"], report["config"][0]["b"]) == (True, 9)

    for other in [nudged, as_pointers(nudged, tmp_path / "other", "model.safetensors")]:
        report = diff(clone, other, identical=False)
        assert statuses(report["files"], "path")["model.safetensors"] == "changed"
        assert (report["tensors_compared"], report["tensors"]) == (False, [])
        assert "git lfs pull" in report["notes"][0]

    only_tokenizer = as_pointers(model, tmp_path / "only", "tokenizer.json")
    assert statuses(diff(only_tokenizer, nudged, identical=False)["tensors"], "name") == {NORM: "changed"}


def test_hub_weights_are_downloaded_only_if_their_hashes_differ(model, nudged, tmp_path):
    def files(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    with running_hub() as hub:
        hub.publish("org/model", files(model))
        hub.publish("org/model", files(model) | {"logs/run.txt": b"done"}, "logged")
        hub.publish("org/model", files(nudged), "nudged")
        env = hub_variables(hub, tmp_path / "home")
        report = diff("org/model", "org/model@logged", identical=True, env=env)
        assert statuses(report["files"], "path") == {"logs/run.txt": "added"}
        diff(model, "org/model", identical=True, env=env)
        assert "model.safetensors" not in hub.downloads()
        [change] = diff("org/model", "org/model@nudged", identical=False, env=env)["tensors"]
        assert (change["name"], change["max_abs_diff"]) == (NORM, pytest.approx(0.5))


def test_adapters_are_compared_as_adapters_but_merged_against_a_model(model, tmp_path):
    import peft
    import transformers

    for name in ["first", "second"]:
        settings = peft.LoraConfig(r=2, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
        base = transformers.AutoModelForCausalLM.from_pretrained(model)
        peft.get_peft_model(base, settings).save_pretrained(tmp_path / name)
    merged = diff(model, tmp_path / "first", identical=False)["tensors"]
    assert sorted(entry["name"].split(".")[-2] for entry in merged) == ["q_proj"] * 3 + ["v_proj"] * 3

    path = tmp_path / "second" / "adapter_config.json"
    config = json.loads(path.read_text())
    path.write_text(json.dumps(config | {"lora_alpha": 3, "target_modules": config["target_modules"][::-1]}))
    report = diff(tmp_path / "first", tmp_path / "second", identical=False)
    assert statuses(report["config"], "key") == {"lora_alpha": "changed"}
    assert sorted(entry["name"].split(".")[-2] for entry in report["tensors"]) == ["lora_A"] * 6 + ["lora_B"] * 6


def test_step_applies_to_the_side_that_is_a_run(model, nudged, tmp_path):
    shutil.copytree(model, tmp_path / "run" / "checkpoint-9")
    shutil.copytree(nudged, tmp_path / "run" / "checkpoint-10")
    diff(tmp_path / "run", model, "--step", 9, identical=True)
    diff(model, tmp_path / "run", "--step", "latest", identical=False)
    assert "--step" in slipway("diff", tmp_path / "run", model, status=2).stderr
    assert "--step" in slipway("diff", model, nudged, "--step", 9, status=2).stderr
    assert "ZeRO" in slipway("diff", model, nudged, "--master-weights", status=2).stderr


def test_a_damaged_model_is_bad_input_even_against_itself(model, nudged):
    weights = nudged / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-10])
    for other in [model, nudged]:
        result = slipway("diff", nudged, other, "--json", status=2)
        assert (result.stdout, str(weights) in result.stderr) == ("", True)

"""Releases on one running platform: stages, gates, reuse, variants, names and the actions on them."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from support.background import wait_until
from support.faults import files_in
from support.platform import platform
from support.program import slipway, slipway_json
from support.releases import (
    act,
    log_of,
    record,
    released,
    reply,
    save_byte_model,
    settled,
    stage_field,
    traffic,
)
from support.server import serving

STAGES = ["fetch", "convert", "verify", "store", "deploy", "stress check"]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return tmp_path_factory.mktemp("sources")


@pytest.fixture(scope="module")
def first(sources):
    return save_byte_model(sources / "first", seed=1)


@pytest.fixture(scope="module")
def second(sources):
    return save_byte_model(sources / "second", seed=2)


@pytest.fixture(scope="module")
def up(tmp_path_factory, sources):
    home = tmp_path_factory.mktemp("releases")
    reward = save_byte_model(tmp_path_factory.mktemp("default") / "reward", labels=1)
    flags = ["--allow-folder", sources, "--no-profile", "--threads", 1, "--default-reward", reward]
    with platform(home, *flags) as running:
        yield running


def variant_built(up, release, name, target, **options):
    act(up, release, "variants", name=name, target=target, **options)
    wait_until(lambda: record(up, release)["variant_build"]["status"] != "running")
    return record(up, release)


def test_a_release_is_what_convert_writes_and_answers_as_serve_does(up, first, tmp_path):
    found = released(up, first, "plain", model_group="tests")
    assert (found["submission_id"], found["model_group"], found["url"]) == ("plain-v1", "tests", up)
    assert stage_field(found, "status") == dict.fromkeys(STAGES, "done") | {
        "profile": "skipped",
        "safety score": "skipped",
    }
    assert found["profile"] is found["family_friendly_score"] is found["celo_rating"] is None
    assert [(change["status"], change["cause"]) for change in found["history"]] == [
        ("pending", "submitted"),
        ("deployed", "it passed its stages"),
    ]
    slipway("convert", first, tmp_path / "alone", "--to", "gguf:q8_0", "--verify")
    assert files_in(up.home / "releases/plain-v1", hidden=True) == files_in(tmp_path / "alone")
    with serving(tmp_path / "alone") as alone:
        assert reply(up, "plain") == reply(up, "plain-v1") == reply(alone, alone.name)
    assert list((up.home / "staging").iterdir()) == []


def test_the_same_bytes_are_built_once_wherever_they_lie(up, sources):
    model = save_byte_model(sources / "once", seed=3)
    built = released(up, model, "once")
    assert not any(stage_field(built, "reused").values())

    again = released(up, shutil.copytree(model, sources / "moved"), "once")
    assert again["submission_id"] == "once-v2"
    assert [name for name, reused in stage_field(again, "reused").items() if reused] == ["convert", "verify"]
    assert files_in(again["artifact"], hidden=True) == files_in(built["artifact"])

    stricter = released(up, model, "once", status="failed", gates={"max_kl": 1e-12})
    assert (stage_field(stricter, "reused")["convert"], stage_field(stricter, "status")["verify"]) == (True, "failed")

    expected = reply(up, "once-v1")
    act(up, "once-v1", "teardown")
    act(up, "once-v2", "deactivate")
    act(up, "once-v2", "redeploy")
    assert settled(up, "once-v2")["status"] == "deployed"
    assert reply(up, "once-v2") == expected

    act(up, "once-v2", "deactivate")
    with Path(again["artifact"], "model.gguf").open("r+b") as damaged:
        damaged.seek(-100, os.SEEK_END)
        damaged.write(b"damage")
    rebuilt = released(up, model, "once")
    assert "is not what its receipt says" in log_of(up, rebuilt["submission_id"])
    assert reply(up, rebuilt["submission_id"]) == expected

    before = (model / "model.safetensors").stat()
    save_byte_model(model, seed=4)
    os.utime(model / "model.safetensors", ns=(before.st_atime_ns, before.st_mtime_ns))
    changed = released(up, model, "once")
    assert not any(stage_field(changed, "reused").values())
    assert reply(up, changed["submission_id"]) != expected


@pytest.mark.parametrize(
    ("gate", "stage", "words"),
    [
        ({"max_kl": 0}, "verify", "above the limit of 0"),
        ({"max_p95_latency_s": 1e-7}, "stress check", "above max_p95_latency_s"),
        ({"min_family_friendly_score": 0.1}, "safety score", "no judge"),
    ],
)
def test_a_failed_gate_gives_its_reason_and_no_traffic(up, first, gate, stage, words):
    (name,) = gate
    found = released(up, first, name, status="failed", gates=gate)
    release = found["submission_id"]
    assert (stage_field(found, "status")[stage], found["exit_status"]) == ("failed", 1)
    assert words in found["error"]
    assert found["history"][-1]["cause"] == found["error"]
    assert not up.replicas(release)
    assert not (up.home / "staging" / release).exists()
    assert (up.home / "releases" / release).exists() == (stage != "verify")
    for model in (name, release):
        up.post("/v1/completions", {"model": model, "prompt": "a"}, status=404)
    for action in ("redeploy", "promote", "deactivate"):
        assert "failed" in act(up, release, action, status=400)["error"]["message"]
    assert released(up, first, name)["current"]


def test_a_damaged_model_leaves_a_failed_record_and_a_wrong_submission_nothing(up, first, sources):
    damaged = shutil.copytree(first, sources / "damaged")
    os.truncate(damaged / "model.safetensors", 5000)
    found = released(up, damaged, "damaged", status="failed")
    assert found["error"].startswith("fetch failed")
    assert ("model.safetensors" in found["error"], found["exit_status"], found["artifact"]) == (True, 2, None)

    before = up.get("/api/releases")
    wrong = {"model_repo": str(first), "replica": 2, "generation_params": {"top_p": 7}}
    fields = up.post("/api/releases", wrong, status=400)["error"]["fields"]
    assert {problem["field"] for problem in fields} == {"replica", "generation_params.top_p"}
    hidden = up.post("/api/releases", {"model_repo": str(first), "model_name": "damaged-v1"}, status=400)
    assert hidden["error"]["fields"][0]["field"] == "model_name"
    assert up.get("/api/releases") == before
    up.get("/api/releases/absent", status=404)


def test_variants_are_verified_and_stored_under_their_own_prefixes(up, sources):
    model = save_byte_model(sources / "varied", seed=5)
    (model / "LICENSE").write_text("Terms")
    found = released(up, model, "varied", variants={"gpu": "onnx:f16"})
    folder = up.home / "releases/varied-v1"
    assert found["variants"]["gpu"]["artifact"] == str(folder / "gpu")
    served = (folder / "model.gguf").read_bytes()

    assert variant_built(up, "varied", "half", "gguf:f16")["variant_build"]["status"] == "done"
    assert "--force" in act(up, "varied", "variants", status=400, name="half", target="safetensors")["error"]["message"]
    found = variant_built(up, "varied", "half", "safetensors", force=True)
    assert not (folder / "half/model.gguf").exists()
    for name, target in [("gpu", "onnx:f16"), ("half", "safetensors")]:
        receipt = json.loads((folder / name / "slipway.json").read_text())
        assert (receipt["target"], receipt["verification"]["passed"]) == (target, True)
        assert found["variants"][name]["verification"] == receipt["verification"]
    for name in ("../out", "", "reward.model", "additional_chat_templates"):
        act(up, "varied", "variants", status=400, name=name, target="gguf:f16")
    assert "a file of the model" in variant_built(up, "varied", "LICENSE", "gguf:f16")["variant_build"]["error"]
    assert (folder / "LICENSE").read_text() == "Terms"

    save_byte_model(model, seed=6)
    found = variant_built(up, "varied", "half", "gguf:f32", force=True)
    assert "has changed since varied-v1 was made" in found["variant_build"]["error"]
    assert (found["status"], found["variants"]["half"]["target"]) == ("deployed", "safetensors")
    assert (folder / "half/model.safetensors").exists()
    assert (folder / "model.gguf").read_bytes() == served


def test_a_variant_is_of_the_step_that_was_the_latest_then(up, sources):
    shipped = save_byte_model(sources / "run/checkpoint-9", seed=7)
    assert released(up, shipped.parent, "run", step="latest")["source_step"] == "9"
    save_byte_model(sources / "run/checkpoint-10", seed=8)
    found = variant_built(up, "run", "exact", "safetensors")
    assert slipway_json("diff", shipped, found["variants"]["exact"]["artifact"])["identical"]


def test_the_default_reward_and_the_settings_reach_the_replicas(up, first):
    params = {"best_of": 3, "max_output_tokens": 4, "temperature": 1}
    found = released(up, first, "ranked", reward_repo="default", generation_params=params)
    assert Path(found["reward_model"]).name == "reward"
    assert found["reward_artifact"] == str(up.home / "releases/ranked-v1/reward.model")
    body = {"model": "ranked", "messages": [{"role": "user", "content": "Hi"}], "return_candidates": True, "seed": 1}
    answer = up.post("/v1/chat/completions", body)
    best = max(answer["candidates"], key=lambda candidate: candidate["reward"])
    assert (len(answer["candidates"]), answer["choices"][0]["message"]["content"]) == (3, best["text"])
    assert answer["usage"]["completion_tokens"] <= 12


def test_a_name_moves_only_when_asked_and_no_request_fails(up, first, second):
    released(up, first, "story")
    assert "no earlier release" in act(up, "story", "rollback", status=400)["error"]["message"]
    assert not released(up, second, "story")["current"]
    old, new = reply(up, "story-v1"), reply(up, "story-v2")
    assert reply(up, "story") == old != new
    with traffic(up, "story") as replies:
        assert up.cli_json("promote", "story-v2")["current"]
        assert reply(up, "story") == new
        assert up.cli_json("deactivate", "story-v1")["status"] == "inactive"
        assert up.cli_json("rollback", "story")["submission_id"] == "story-v1"
        assert reply(up, "story") == old
        act(up, "story-v2", "teardown")
    assert set(replies) == {old, new}
    statuses = [change["status"] for change in record(up, "story")["history"]]
    assert statuses == ["pending", "deployed", "inactive", "pending", "deployed", "deployed"]


def test_replicas_are_scaled_and_restarted_with_no_failed_request(up, first):
    released(up, first, "busy", replicas=2)
    with traffic(up, "busy") as replies:
        started = up.replicas("busy-v1")
        assert len(started) == 2
        os.kill(min(started), signal.SIGKILL)
        wait_until(lambda: log_of(up, "busy").count("is ready on port") == 3)
        assert "was killed by signal 9" in log_of(up, "busy")
        assert len(set(up.replicas("busy-v1")) - set(started)) == 1
        for count in (3, 1):
            assert up.cli_json("scale", "busy", count)["replicas"] == count
            assert len(up.replicas("busy-v1")) == count
        (last,) = up.replicas("busy-v1")
        os.kill(last, signal.SIGKILL)
        assert reply(up, "busy") == replies[0]
    act(up, "busy", "scale", status=400, replicas=0)


def test_deactivate_keeps_the_artifact_and_teardown_only_the_record(up, second):
    found = released(up, second, "brief", variants={"half": "gguf:f16"})
    expected, folder = reply(up, "brief"), Path(found["artifact"])
    assert up.cli_json("deactivate", "brief")["url"] is None
    assert not up.replicas("brief-v1")
    assert "brief" not in [model["id"] for model in up.get("/v1/models")["data"]]

    folder.rename(folder.with_name("aside"))
    assert "brief-v1" in up.cli("redeploy", "brief", status=2).stderr
    assert record(up, "brief")["status"] == "inactive"
    folder.with_name("aside").rename(folder)
    back = up.cli_json("redeploy", "brief")
    assert (back["status"], back["error"], reply(up, "brief")) == ("deployed", None, expected)

    for _ in range(2):
        gone = up.cli_json("teardown", "brief-v1")
    assert (gone["status"], gone["artifact"], gone["verification"]) == ("torndown", None, found["verification"])
    assert not folder.exists()
    assert not up.replicas("brief-v1")
    assert "[3/6] verify" in up.cli("logs", "brief-v1").stdout
    up.cli("redeploy", "brief-v1", status=2)
    assert released(up, second, "brief")["names"] == ["brief"]


def test_a_protected_release_needs_force(up, first, second):
    for model in (first, second):
        released(up, model, "rival")
    up.post("/api/ab", {"challenger": "rival-v2", "champion": "rival-v1"}, status=201)
    wait_until(lambda: record(up, "rival-v1")["status"] == record(up, "rival-v2")["status"] == "protected")
    for action in ("deactivate", "teardown"):
        assert "--force" in up.cli(action, "rival-v2", status=2).stderr
    assert reply(up, "rival-v2") != reply(up, "rival-v1")
    assert up.cli_json("teardown", "rival-v2", "--force")["status"] == "torndown"
    wait_until(lambda: record(up, "rival-v1")["status"] == "deployed")


def test_the_profile_has_a_replica_of_its_own_for_a_while(first, sources, tmp_path):
    with platform(tmp_path, "--allow-folder", sources, "--threads", 1) as profiling:
        found = released(profiling, first, "timed", generation_params={"max_input_tokens": 8, "max_output_tokens": 2})
        levels = found["profile"]["levels"]
        assert [level["concurrency"] for level in levels][:3] == [1, 2, 4]
        assert {(level["failed"], level["mean_input_tokens"], level["mean_output_tokens"]) for level in levels} == {
            (0, 8, 2)
        }
        assert found["profile"]["model"] == "timed-v1-profile"
        assert profiling.replicas() == profiling.replicas("timed-v1") != []
        refusal = profiling.post("/api/releases", {"Reward_Repo": "Default", "step": "x"}, status=400)
        assert {problem["field"] for problem in refusal["error"]["fields"]} == {"model_repo", "step", "reward_repo"}

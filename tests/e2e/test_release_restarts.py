"""What a platform finds in its home and its store: after a stop, after a kill, and after an older Slipway."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from support.background import wait_until
from support.llama_server import llama_program
from support.platform import platform
from support.program import slipway, slipway_json
from support.releases import (
    act,
    is_running,
    log_of,
    record,
    released,
    reply,
    save_byte_model,
    settled,
    stage_field,
    submit,
)
from support.server import serving


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_byte_model(tmp_path_factory.mktemp("sources") / "model")


@pytest.fixture(scope="module")
def artifact(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone") / "artifact"
    slipway("convert", model, folder, "--to", "gguf:q8_0", "--verify")
    return folder


@pytest.fixture(scope="module")
def expected(artifact):
    with serving(artifact) as alone:
        return reply(alone, alone.name)


@pytest.fixture
def up(tmp_path, model):
    """Starts a platform in this test's home."""
    common = ["--allow-folder", model.parent, "--allow-folder", tmp_path, "--threads", 1]
    return lambda *flags, profile=False: platform(
        tmp_path / "home", *common, *flags, *([] if profile else ["--no-profile"])
    )


def end(running, how):
    children = running.replicas()
    running.process.send_signal(how)
    assert running.process.wait(120) == (0 if how == signal.SIGTERM else -how)
    wait_until(lambda: not any(map(is_running, children)), timeout_s=60)


def ledger(home, sql, *values):
    with closing(sqlite3.connect(home / "ledger.db", timeout=60)) as connection, connection:
        return connection.execute(sql, values).fetchall()


def stall_at_end_of(home, stage):
    """A platform that tries to record this stage as done spins until it is killed."""
    forever = "WITH RECURSIVE turns(n) AS (SELECT 1 UNION ALL SELECT n FROM turns) SELECT count(*) FROM turns"
    when = f"new.name = '{stage}' AND new.status = 'done'"
    ledger(home, f"CREATE TRIGGER stall BEFORE UPDATE ON stages WHEN {when} BEGIN SELECT ({forever}); END")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_release_that_is_cut_off_in_every_stage_is_still_deployed(up, model, artifact, expected, how):
    with up() as running:
        finished = {}
    for stage in ["fetch", "convert", "verify", "store", "deploy", "stress check", "profile"]:
        # SIGTERM needs the ledger, so nothing holds the stage back, and that signal may arrive a stage or more late.
        if how == signal.SIGKILL:
            stall_at_end_of(running.home, stage)
        with up(profile=True) as running:
            if stage == "fetch":
                submit(
                    running, model, "cut", variants={"half": "gguf:f16"}, generation_params={"max_output_tokens": 12}
                )
            query = "SELECT 1 FROM stages WHERE name = ? AND status != 'pending'"
            wait_until(lambda: ledger(running.home, query, stage))  # noqa: B023
            end(running, how)
        done = dict(ledger(running.home, "SELECT name, seconds FROM stages WHERE status = 'done' AND name != 'deploy'"))
        assert how == signal.SIGTERM or stage not in done
        ledger(running.home, "DROP TRIGGER IF EXISTS stall")
        assert done.items() >= finished.items(), "a finished stage ran again"
        finished = done
    with up(profile=True) as running:
        found = settled(running, "cut")
        assert (found["status"], stage_field(found, "status")["profile"]) == ("deployed", "done")
        assert how == signal.SIGTERM or log_of(running, "cut").count("resumes this release") == 6
        assert reply(running, "cut") == expected
        assert len(running.replicas()) == 1
    stored = running.home / "releases"
    assert [path.name for path in stored.iterdir()] == ["cut-v1"]
    assert {path.name for path in (stored / "cut-v1").iterdir()} == {path.name for path in artifact.iterdir()} | {
        "half"
    }
    assert (stored / "cut-v1/slipway.json").read_bytes() == (artifact / "slipway.json").read_bytes()
    assert list((running.home / "staging").iterdir()) == []


def test_names_counts_and_statuses_outlast_a_kill_and_the_sources(up, model, expected, tmp_path):
    other = save_byte_model(tmp_path / "other", seed=9)
    with up() as running:
        for source, name in [(model, "story"), (other, "story"), (model, "resting"), (model, "lost"), (model, "gone")]:
            released(running, source, name)
        act(running, "story-v2", "promote")
        act(running, "story", "scale", replicas=2)
        act(running, "resting", "deactivate")
        promoted = reply(running, "story")
        refusal = slipway("up", "--port", 0, status=2, env={"SLIPWAY_HOME": running.home})
        assert "already running" in refusal.stderr
        act(running, "story-v1", "variants", name="late", target="onnx:f32")
        end(running, signal.SIGKILL)
    shutil.rmtree(other)
    shutil.rmtree(running.home / "releases/lost-v1")
    # As a kill leaves it in the middle of a teardown.
    ledger(running.home, "UPDATE releases SET status = 'torndown' WHERE id = 'gone-v1'")

    with up() as running:
        assert reply(running, "story") == promoted != expected
        wait_until(lambda: record(running, "lost")["status"] == "inactive")
        assert "cannot restore it" in record(running, "lost")["error"]
        wait_until(lambda: record(running, "story-v1")["variant_build"]["status"] == "done")
        assert (running.home / "releases/story-v1/late/model.onnx").exists()
        wait_until(lambda: not (running.home / "releases/gone-v1").exists())
        assert (record(running, "resting")["status"], running.replicas("resting-v1")) == ("inactive", [])
        wait_until(lambda: len(running.replicas("story-v2")) == 2)
        act(running, "story", "rollback")
        assert reply(running, "story") == expected


def test_a_pending_release_can_be_paused_and_torn_down(up, model, expected):
    with up() as running:
        for action in ("deactivate", "teardown"):
            act(running, submit(running, model, action), action)
        assert not running.replicas()
        assert not list(running.home.glob("*/teardown-v1"))
        act(running, "deactivate-v1", "redeploy")
        assert settled(running, "deactivate-v1")["status"] == "deployed"
        assert reply(running, "deactivate") == expected


def test_folders_from_before_the_ledger_become_inactive_releases(up, model, artifact, expected, tmp_path):
    home = tmp_path / "home"
    for name in ("old-v2", "old-v10", "old-v11"):
        shutil.copytree(artifact, home / "releases" / name)
    (home / "releases/old-v11/slipway.json").write_text("{")
    shutil.copytree(artifact, home / "staging/slipway-work-abcdef/artifact")
    before_any_start = slipway_json("list", env={"SLIPWAY_HOME": home})["releases"]
    shutil.copytree(artifact, home / "releases/old-v1")
    with up() as running:
        latest, *listed = running.get("/api/releases")["releases"]
        assert (latest["submission_id"], listed) == ("old-v1", before_any_start)
        assert [(each["submission_id"], each["status"]) for each in listed] == [
            ("old-v10", "inactive"),
            ("old-v2", "inactive"),
        ]
        assert listed[0]["verification"] == json.loads((artifact / "slipway.json").read_text())["verification"]
        assert listed[0]["model_num_parameters"] == slipway_json("inspect", model)["parameters"]
        assert list((home / "staging").iterdir()) == []
        shutil.rmtree(home / "releases/old-v1")
        assert running.cli_json("redeploy", "old-v1", status=2)["status"] == "inactive"
        assert running.cli_json("redeploy", "old-v2")["status"] == "deployed"
        assert reply(running, "old") == expected
        assert released(running, model, "old")["submission_id"] == "old-v12"
    assert (home / "releases/old-v11/model.gguf").read_bytes() == (artifact / "model.gguf").read_bytes()


def test_a_ledger_from_a_newer_slipway_is_left_alone(up):
    with up() as running:
        pass
    ledger(running.home, "PRAGMA user_version = 99")
    for command in (["up", "--port", 0], ["list"]):
        assert "a newer Slipway" in slipway(*command, status=2, env={"SLIPWAY_HOME": running.home}).stderr
    assert ledger(running.home, "PRAGMA user_version") == [(99,)]


def test_a_release_stays_in_the_store_that_it_was_put_in(up, model, expected, tmp_path):
    with up("--store", tmp_path / "store") as running:
        assert released(running, model, "kept")["artifact"] == str(tmp_path / "store/kept-v1")
    with up() as running:
        assert reply(running, "kept") == expected
        act(running, "kept", "teardown")
    assert list((tmp_path / "store").iterdir()) == []


def test_a_store_in_s3(s3, up, model, artifact, expected, monkeypatch):
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    store = s3.new_prefix()
    s3.put(f"{store}/taken-v1/model.gguf", b"another team's")
    with up("--store", store) as running:
        assert released(running, model, "far", variants={"half": "gguf:f16"})["artifact"] == f"{store}/far-v1"
        stored = s3.contents(f"{store}/far-v1")
        assert stored.items() > {path.name: path.read_bytes() for path in artifact.iterdir()}.items()
        assert json.loads(stored["half/slipway.json"])["verification"]["passed"]
        assert stage_field(released(running, model, "far"), "reused")["convert"]
        assert "did not put there" in released(running, model, "taken", status="failed")["error"]
        end(running, signal.SIGKILL)
    with up("--store", store) as running:
        assert reply(running, "far-v1") == reply(running, "far-v2") == expected
        for release in ("far-v1", "far-v2", "taken-v1"):
            act(running, release, "teardown")
    assert s3.contents(store) == {"taken-v1/model.gguf": b"another team's"}
    assert list(running.home.rglob("*.gguf")) == []


def test_an_outside_engine_does_not_outlive_a_killed_platform(up, model, monkeypatch):
    monkeypatch.setenv("PATH", f"{llama_program('llama-server').parent}:{os.environ['PATH']}")

    def engines(home):
        commands = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                commands.append((process / "cmdline").read_text(errors="replace"))
        return [each for each in commands if each.partition("\0")[0].endswith("llama-server") and f"{home}/" in each]

    with up("--engine", "llama-server") as running:
        assert released(running, model, "outside")["engine"] == "llama-server"
        assert released(running, model, "inside", engine="builtin")["engine"] == "builtin"
        assert reply(running, "outside")
        assert len(engines(running.home)) == 1
        end(running, signal.SIGKILL)
    wait_until(lambda: not engines(running.home), timeout_s=60)

"""A platform whose disk fails, or that is killed, at each step of a release's stages."""

import re
import sqlite3
import threading
from contextlib import closing, suppress
from http.client import HTTPException

import pytest

from support.background import wait_until
from support.faults import Job, files_in, litter_in
from support.platform import platform
from support.program import slipway
from support.releases import act, record, released, reply, save_byte_model, settled, stage_field
from support.server import Server

STAGES = {"fetch", "convert", "verify", "store", "deploy", "stress check", "profile", "safety score"}
SHORT = {"generation_params": {"max_input_tokens": 8, "max_output_tokens": 2}}
BROKEN_STEPS = 6


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    save_byte_model(folder / "old", seed=1)
    save_byte_model(folder / "new", seed=2)
    save_byte_model(folder / "judge", labels=2)
    return folder


def settings(sources):
    judge = ["--safety-judge", f"{sources / 'judge'}#LABEL_0", "--safety-samples", 1]
    return ["--allow-folder", sources, "--threads", 1, *judge]


@pytest.fixture
def home(sources, tmp_path):
    """Has a release with a variant, which is inactive, so that no start has to restore it."""
    with platform(tmp_path / "home", *settings(sources), "--no-profile") as running:
        released(running, sources / "old", "story", variants={"other": "gguf:f16"}, **SHORT)
        act(running, "story", "deactivate")
    return running.home


class PlatformJob(Job):
    """`up`, with `work` asked of it, and then SIGTERM."""

    def __init__(self, home, flags, work):
        self._work = work
        super().__init__(home, "up", "--port", 0, *flags, env={"SLIPWAY_HOME": home, "SLIPWAY_API_KEY": None})
        # A transaction's writes to the ledger are SQLite's affair: its first stands for them all.
        pairs = zip([None, *self.steps], self.steps, strict=False)
        self.steps = [
            step
            for last, step in pairs
            if not (last and "ledger.db" in step.path and (last.kind, last.path) == (step.kind, step.path))
        ]

    def drive(self, process):
        wait_until(lambda: process.poll() is not None or process.out().endswith("\n"))
        if announced := re.fullmatch(r"The platform is at (\S+)\n", process.out()):
            with suppress(OSError, HTTPException):
                try:
                    self._work(Server(announced[1]))
                except AssertionError as refusal:
                    if not str(refusal).startswith("status 500") or "disk" not in str(refusal):
                        raise
        process.terminate()

    def shoot(self, process, delay_s):
        threading.Timer(delay_s, process.kill).start()


def wait_until_scored(server, release):
    """A background stage that has failed runs again once its release is restored."""
    wait_until(lambda: stage_field(record(server, release), "status").get("safety score") == "done")


def assert_sound(home):
    assert litter_in(home) == []
    assert list(home.glob("staging/*")) == []
    with closing(sqlite3.connect(home / "ledger.db")) as ledger:
        assert ledger.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_any_fault_in_any_stage_leaves_a_release_deployed_or_failed_with_its_reason(home, sources):
    def ship(server):
        submission = {"model_repo": str(sources / "new"), "model_name": "story", "variants": {"half": "gguf:f16"}}
        return settled(server, server.post("/api/releases", submission | SHORT, status=201)["submission_id"])

    old = files_in(home / "releases/story-v1")
    job = PlatformJob(home, settings(sources), ship)
    assert {step.stage for step in job.steps} >= STAGES
    new = files_in(home / "releases/story-v2")
    with platform(home, *settings(sources)) as running:
        expected = reply(running, "story-v2")

    for fault in job.faults(16, group=lambda step: step.stage):
        job.suffer(fault)
        with platform(home, *settings(sources), "--no-profile") as running:
            listed = running.get("/api/releases")["releases"]
            found = settled(running, "story-v2") if len(listed) == 2 else ship(running)
            if found["status"] == "failed":
                assert not fault.kills, found["error"]
                assert re.search("No space left|Input/output error|disk is full|disk I/O error", found["error"])
                left = files_in(home / "releases/story-v2")
                assert left in ({}, new) or left == {name: new[name] for name in new if "/" not in name}
                found = ship(running)
            assert found["status"] == "deployed"
            wait_until_scored(running, found["submission_id"])
            assert reply(running, found["submission_id"]) == expected
            assert files_in(found["artifact"], hidden=True) == new
            assert files_in(home / "releases/story-v1", hidden=True) == old
        assert_sound(home)


def test_a_release_does_not_stay_pending_when_the_disk_comes_back(home, sources):
    def ship(server):
        server.post("/api/releases", {"model_repo": str(sources / "new"), "model_name": "next"} | SHORT, status=201)
        ends.append(settled(server, "next"))

    ends = []
    job = PlatformJob(home, [*settings(sources), "--no-profile"], ship)
    job.steps = [step for step in job.steps if step.stage == "convert" and step.path.endswith("model.gguf")]
    job.suffer(job.faults(1, ["break"])[0], BROKEN_STEPS)
    assert [each["status"] for each in ends] == ["deployed", "failed"]
    assert set(stage_field(ends[1], "status").values()) == {"done", "failed", "pending"}
    assert_sound(home)


def test_any_fault_in_replacing_a_variant_leaves_the_old_or_the_new(home, sources):
    def build_ended(server):
        return (record(server, "story")["variant_build"] or {}).get("status") != "running"

    def replace(server):
        act(server, "story", "variants", name="other", target="gguf:bf16", force=True)
        wait_until(lambda: build_ended(server))

    old = files_in(home / "releases")
    job = PlatformJob(home, settings(sources), replace)
    new = files_in(home / "releases")
    assert new != old
    job.steps = [step for step in job.steps if "/releases/" in step.path]

    for fault in job.faults(6):
        job.suffer(fault)
        assert files_in(home / "releases") in (old, new)
        with platform(home, *settings(sources)) as running:
            wait_until(lambda: build_ended(running))
            replace(running)
        assert files_in(home / "releases", hidden=True) == new
        assert_sound(home)


def test_any_fault_in_making_a_home(tmp_path):
    root = tmp_path / "disk"
    root.mkdir()
    job = Job(root, "key", "add", "bot", env={"SLIPWAY_HOME": root / "home"})
    job.steps = [step for step in job.steps if step.kind != "write" or "-wal" not in step.path or step.number % 10 == 0]
    for fault in job.faults(8):
        job.suffer(fault)
        job.run()
        assert slipway("key", "list", env=job.env).stdout.count("bot") in (1, 2)
        assert sorted(files_in(root / "home", hidden=True)) == ["layout.json", "ledger.db"]
        assert_sound(root / "home")

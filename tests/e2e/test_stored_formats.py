"""Frozen receipts, ledgers and homes still open, and those of a newer Slipway are refused."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.faults import files_in
from support.platform import platform
from support.program import slipway, slipway_json
from support.releases import released, reply, save_byte_model, stage_field
from support.server import serving

STORED = Path(__file__).parent / "data" / "stored"
FIRST_ARTIFACT = STORED / "home-without-ledger/releases/story-v1"
NEWER_RECEIPT = "slipway.json: a newer Slipway wrote this receipt (format version 2; this one knows 1); upgrade"


def thaw(sample, root):
    home = shutil.copytree(STORED / sample, root / "home")
    if (script := home / "ledger.sql").exists():
        with closing(sqlite3.connect(home / "ledger.db")) as ledger:
            ledger.executescript(script.read_text().replace("{root}", str(root)))
        script.unlink()
    return home


def ask_ledger(home, sql):
    with closing(sqlite3.connect(home / "ledger.db")) as ledger:
        return ledger.execute(sql).fetchall()


def raise_version(path):
    """What else a newer format holds cannot be known, so nothing else is kept."""
    path.unlink()
    path.write_text('{"format_version": 2, "files": {"all": "different"}}')


@pytest.fixture(scope="module")
def first_reply():
    with serving(FIRST_ARTIFACT, "--check-receipt") as server:
        return reply(server, server.name)


@pytest.fixture
def newer_artifact(tmp_path):
    artifact = shutil.copytree(FIRST_ARTIFACT, tmp_path / "newer")
    raise_version(artifact / "slipway.json")
    return artifact


def test_todays_receipt_has_every_field_of_the_first(tmp_path):
    def outline(value):
        if isinstance(value, dict):
            return {(name, *inner) for name, member in value.items() for inner in outline(member)}
        return {inner for item in value for inner in outline(item)} if isinstance(value, list) else {(type(value),)}

    source = save_byte_model(tmp_path / "source")
    today = slipway_json("convert", source, tmp_path / "out", "--to", "gguf:q8_0", "--verify")
    first = json.loads((FIRST_ARTIFACT / "slipway.json").read_text())
    assert outline(today) >= outline(first)


def test_a_home_without_a_ledger_opens(first_reply, tmp_path):
    with platform(thaw("home-without-ledger", tmp_path), "--no-profile") as running:
        assert running.cli_json("redeploy", "story-v1")["status"] == "deployed"
        assert reply(running, "story") == first_reply
    assert json.loads((running.home / "layout.json").read_text()) == {"format_version": 1}
    assert files_in(running.home / "releases/story-v1") == files_in(FIRST_ARTIFACT)


def test_the_first_ledger_and_layout_open(first_reply, tmp_path):
    home = thaw("home-1", tmp_path)
    env = {"SLIPWAY_HOME": home}
    listed = {each["submission_id"]: each for each in slipway_json("list", env=env)["releases"]}
    statuses = {name: each["status"] for name, each in listed.items()}
    assert statuses == {"story-v1": "inactive", "story-v2": "deployed", "strict-v1": "failed"}
    assert listed["story-v2"]["num_battles"] == 1
    assert listed["story-v2"]["safety"]["samples"] == 2
    assert "verify failed" in slipway("logs", "strict-v1", env=env).stdout
    assert [key["owner"] for key in slipway_json("key", "list", env=env)["keys"]] == ["release-bot"]

    with platform(home, "--no-profile", "--allow-folder", tmp_path) as running:
        assert running.get("/api/ab/1")["challenger"] == "story-v1"
        assert reply(running, "story") == reply(running, "story-v2") != first_reply
        running.cli("rollback", "story")
        assert reply(running, "story") == first_reply
        assert released(running, save_byte_model(tmp_path / "source"), "story")["submission_id"] == "story-v3"


def test_a_ledger_that_is_brought_up_to_date_has_the_schema_of_a_new_one(tmp_path):
    """It fails if a released schema is edited, where a migration is needed."""
    homes = thaw("home-1", tmp_path), tmp_path / "new"
    for home in homes:
        slipway("key", "add", "bot", env={"SLIPWAY_HOME": home})
    for sql in ("PRAGMA user_version", "SELECT name, sql FROM sqlite_master ORDER BY name"):
        assert ask_ledger(homes[0], sql) == ask_ledger(homes[1], sql)


@pytest.mark.parametrize("part", ["layout.json", "ledger.db"])
def test_a_newer_home_or_ledger_is_refused_and_left_alone(part, tmp_path):
    home = thaw("home-1", tmp_path)
    commands = [["up", "--port", 0], ["ship", FIRST_ARTIFACT, "--port", 0], ["list"], ["key", "list"]]
    commands += [["ship", FIRST_ARTIFACT, "--port", 0, "--detach"], ["key", "add", "bot"], ["key", "revoke", "any"]]
    commands += [[name, "story"] for name in ("show", "logs", "manifest")]
    if part == "layout.json":
        raise_version(home / part)
        commands += [["down"], ["teardown", "story"]]
    else:
        ask_ledger(home, "PRAGMA journal_mode = WAL")
        ask_ledger(home, "PRAGMA user_version = 2")
    before = files_in(home)
    for command in commands:
        message = slipway(*command, status=2, env={"SLIPWAY_HOME": home}, timeout=120).stderr
        assert f"{home / part}: a newer Slipway" in message
        assert "version 2; this one knows 1); upgrade Slipway" in message
    assert {name: data for name, data in files_in(home).items() if not name.startswith("platform.")} == before


def test_a_newer_receipt_is_refused_but_its_model_can_be_read(newer_artifact, tmp_path):
    shutil.copy(newer_artifact / "slipway.json", newer_artifact / "model.gguf.slipway.json")
    before = files_in(newer_artifact)
    for out in (newer_artifact, newer_artifact / "model.gguf"):
        refusal = slipway("convert", FIRST_ARTIFACT, out, "--to", "gguf:f16", "--force", status=2)
        assert NEWER_RECEIPT in refusal.stderr
    assert NEWER_RECEIPT in slipway("serve", newer_artifact, "--check-receipt", "--port", 0, status=2).stderr
    assert files_in(newer_artifact, hidden=True) == before
    assert slipway_json("inspect", newer_artifact)["format"] == "gguf"


def test_the_platform_neither_adopts_nor_reuses_what_has_a_newer_receipt(newer_artifact, tmp_path):
    home, source = tmp_path / "home", save_byte_model(tmp_path / "source")
    shutil.copytree(newer_artifact, home / "releases/later-v1")
    with platform(home, "--no-profile", "--allow-folder", tmp_path) as running:
        running.get("/api/releases/later-v1", status=404)
        assert f"later-v1/{NEWER_RECEIPT}" in running.process.log()
        released(running, source, "story")
        raise_version(home / "releases/story-v1/slipway.json")
        assert not stage_field(released(running, source, "story"), "reused")["convert"]
        assert f"story-v1/{NEWER_RECEIPT}" in running.process.log()


def test_s3_takes_no_hashes_from_a_newer_receipt_and_no_cache_from_a_newer_home(s3, newer_artifact, tmp_path):
    address, env = s3.new_prefix(), s3.env | {"SLIPWAY_HOME": tmp_path / "home"}
    assert NEWER_RECEIPT in slipway("push", newer_artifact, address, status=2, env=env).stderr
    assert s3.keys(address) == []
    for name, content in files_in(newer_artifact).items():
        s3.put(f"{address}/{name}", content)
    assert NEWER_RECEIPT in slipway("pull", address, status=2, env=env).stderr

    raise_version(tmp_path / "home/layout.json")
    for command in (["pull", address], ["push", FIRST_ARTIFACT, address]):
        assert "a newer Slipway laid out this home" in slipway(*command, status=2, env=env).stderr

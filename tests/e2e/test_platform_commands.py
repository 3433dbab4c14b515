"""The commands that start, stop and drive a platform."""

import json
import os
import re
import signal
import socket
import subprocess
from contextlib import suppress

import pytest

from support.background import started
from support.platform import platform
from support.program import SLIPWAY, slipway, slipway_json
from support.releases import reply, save_byte_model
from support.server import Server

QUIET = ["--port", 0, "--safety-judge", "none", "--no-profile"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_byte_model(tmp_path_factory.mktemp("commands") / "tiny")


@pytest.fixture
def home(home):
    yield home
    slipway("down")


def test_a_detached_platform_takes_a_release_through_its_life(home, model, tmp_path):
    first = slipway_json("ship", model.name, "--detach", *QUIET, cwd=model.parent)
    assert (first["submission_id"], first["status"], first["model_repo"]) == ("tiny-v1", "deployed", "tiny")
    assert slipway_json("show", "tiny")["model_repo"] == str(model)
    server = Server(first["url"])

    save_byte_model(tmp_path / "files/other", seed=1)
    (tmp_path / "files/next.YML").write_text("model_name: tiny\nmodel_repo: ./other\ntarget: gguf:f16\nreplicas: 3\n")
    shipped = slipway("ship", tmp_path / "files/next.YML", "--replicas", 1, "--port", 1)
    assert f"Serving tiny-v2 at {server}" in shipped.stdout
    assert '"model":"tiny-v2"' in shipped.stdout
    assert all(words in shipped.stderr for words in ["[6/6] stress check", "promote tiny-v2", "not used: --port"])
    assert "asks for no key" in slipway("ship", model, "--api-key", "k", status=2).stderr
    old, new = reply(server, "tiny-v1"), reply(server, "tiny-v2")
    assert reply(server, "tiny") == old != new

    assert slipway("promote", "tiny-v2").stdout == "tiny-v2 is deployed, and has the name tiny\n"
    assert reply(server, "tiny") == new
    shown = slipway_json("show", "tiny")
    assert (shown["submission_id"], shown["target"], shown["replicas"]) == ("tiny-v2", "gguf:f16", 1)
    assert slipway_json("rollback", "tiny")["submission_id"] == "tiny-v1"
    assert reply(server, "tiny") == old
    assert slipway_json("scale", "tiny", 2)["replicas"] == 2

    assert slipway_json("variant", "tiny-v2", "small", "gguf:q4_0")["variants"]["small"]["verification"]["passed"]
    assert "--force" in slipway("variant", "tiny-v2", "small", "gguf:q8_0", status=2).stderr
    assert str(home / "releases/tiny-v2/small") in slipway("variant", "tiny-v2", "small", "gguf:f32", "--force").stdout

    assert slipway_json("deactivate", "tiny-v2")["status"] == "inactive"
    server.post("/v1/completions", {"model": "tiny-v2", "prompt": "a"}, status=404)
    redeployed = slipway("redeploy", "tiny-v2")
    assert "] deploy" in redeployed.stderr
    assert "] convert" not in redeployed.stderr
    assert reply(server, "tiny-v2") == new
    assert slipway_json("teardown", "tiny-v2", "--force")["status"] == "torndown"
    slipway("redeploy", "tiny-v2", status=2)

    def views():
        listed = slipway("list").stdout
        assert re.search(r"^tiny-v2 +- +torndown +gguf:f16 .*\ntiny-v1 +tiny +deployed ", listed, re.MULTILINE)
        assert re.search(r"^verify +done ", slipway("show", "tiny").stdout, re.MULTILINE)
        lines = [line["text"] for line in slipway_json("logs", "tiny-v2")["lines"]]
        assert "[1/6] fetch" in lines
        assert [line.split("  ", 1)[1] for line in slipway("logs", "tiny-v2").stdout.splitlines()] == lines
        for unknown in "tiny-v3", "a/b?c", "..":
            assert unknown in slipway("show", unknown, status=2).stderr
        return listed, slipway_json("show", "tiny-v2")

    live = views()
    assert slipway_json("down") == {"stopped": True}
    with pytest.raises(OSError, match="refused"):
        server.get("/health")
    assert views() == live
    assert "slipway up" in slipway("promote", "tiny-v1", status=2).stderr


def test_a_followed_log_goes_on_until_ctrl_c_or_its_readers_end(home, model):
    slipway("ship", model, "--detach", *QUIET)
    with started("logs", "tiny", "--follow") as following:
        following.wait_for(lambda: "tiny-v1 is deployed" in following.out())
        slipway("deactivate", "tiny")
        following.wait_for(lambda: "tiny-v1 is inactive" in following.out())
        following.send_signal(signal.SIGINT)
        assert following.wait(60) == 130
        assert following.out() == slipway("logs", "tiny").stdout[: len(following.out())]
    pipeline = ["sh", "-c", '"$0" logs tiny --follow | grep -m1 "is deployed"', SLIPWAY]
    assert (
        "tiny-v1 is deployed"
        in subprocess.run(pipeline, capture_output=True, check=True, text=True, timeout=120).stdout
    )


def test_with_no_platform_ever_nothing_is_made(home, model, tmp_path):
    assert slipway_json("list")["releases"] == []
    assert slipway_json("down") == {"stopped": False}
    slipway("show", "tiny", status=2)
    (tmp_path / "wrong.json").write_text(json.dumps({"model_repo": str(model), "replica": 2, "target": "gguf:q3"}))
    complaint = slipway("ship", tmp_path / "wrong.json", "--detach", *QUIET, status=2).stderr
    assert "replicas" in complaint
    assert "target" in complaint
    assert not home.exists()


def test_a_detached_platform_that_cannot_start_says_why(home, model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        failed = slipway("ship", model, "--detach", "--port", taken.getsockname()[1], status=3)
    assert "the port is in use" in failed.stderr


def test_two_ships_at_once_share_one_detached_platform_and_its_key_stays_private(home, model):
    flags = ["ship", model, "--detach", "--json", "--api-key", "s3cret", *QUIET]
    with started(*flags) as one, started(*flags) as other:
        assert (one.wait(300), other.wait(300)) == (0, 0), one.log() + other.log()
        records = [json.loads(process.out()) for process in (one, other)]
        with suppress(ProcessLookupError):
            os.killpg(one.pid, signal.SIGHUP)
    assert {record["submission_id"] for record in records} == {"tiny-v1", "tiny-v2"}
    (url,) = {record["url"] for record in records}
    Server(url).get("/v1/models", status=401)
    Server(url).get("/v1/models", headers={"Authorization": "Bearer s3cret"})
    with open(f"/proc/{json.loads((home / 'platform.json').read_text())['pid']}/cmdline") as command_line:
        assert "s3cret" not in command_line.read() + (home / "platform.log").read_text()


def test_one_platform_to_a_home_and_a_killed_ones_address_is_not_believed(home):
    with platform(home) as first:
        port = int(first.rpartition(":")[2])
        assert f"already running in {home}, at {first}" in slipway("up", "--port", port, status=2).stderr
        first.process.kill()
        first.process.wait()
    assert (home / "platform.json").exists()
    assert not slipway_json("list")["platform_running"]
    with platform(home) as second:
        assert slipway_json("list", env={"http_proxy": "http://127.0.0.1:1", "no_proxy": None})["platform_running"]
        slipway("down")
        assert second.process.wait(60) == 0
    assert not (home / "platform.json").exists()

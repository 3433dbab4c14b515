"""`ship` as a script uses it that knows of no platform: started, asked, stopped, and started with the next model."""

import json
import os
import re
import signal
import threading
from contextlib import contextmanager

import pytest

from support.background import started, wait_until
from support.hub import hosting, json_reply
from support.platform import Platform, platform
from support.program import free_port, slipway, slipway_json
from support.releases import reply, save_byte_model
from support.server import Server

pytestmark = pytest.mark.usefixtures("home")

QUIET = ["--safety-judge", "none", "--no-profile", "--threads", 1]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("foreground")
    return [save_byte_model(folder / name, seed) for seed, name in enumerate(["small", "large"])]


@contextmanager
def shipping(*arguments):
    """Gives the platform, with the `record` that was printed, and ends it with Ctrl-C."""
    with started("ship", *arguments, "--json", "--port", 0, *QUIET) as process:
        process.wait_for(lambda: "Ctrl-C stops" in process.log())
        record = json.loads(process.out())
        server = Platform(record["url"])
        server.record, server.process = record, process
        yield server
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(120) == 0, process.log()


def statuses():
    return {record["submission_id"]: record["status"] for record in slipway_json("list")["releases"]}


def listed(server):
    return [model["id"] for model in server.get("/v1/models")["data"]]


def test_the_record_and_the_routes_are_those_of_one_models_server(models):
    typed = os.path.relpath(models[0])
    with shipping(typed) as server:
        unset = "error step lora choice model_group developer_uid generation_params formatter reward_model win_ratio"
        unset += " celo_rating family_friendly_score family_friendly_standard_error"
        expected = dict.fromkeys(unset.split()) | {"submission_id": "small-v1", "model_name": "small"}
        expected |= {"model_repo": typed, "master_weights": False, "average": [], "target": "gguf:q8_0"}
        assert set(re.findall(r"http://[\d.:]+", server.process.log())) == {server}
        assert {field: server.record[field] for field in expected} == expected
        measured = "timestamp artifact model_architecture model_num_parameters verification stress_check"
        assert all(server.record[field] for field in measured.split())

        assert server.post("/v1/completions", {"model": "any", "prompt": "a", "max_tokens": 1})["model"] == "small"
        assert reply(server, "gpt-4") == reply(server, None) == reply(server, "small")
        assert len(server.post("/tokenize", {"content": "abc"})["tokens"]) == 3
        chat = {"messages": [{"role": "user", "content": "Hi"}]}
        assert server.post("/apply-template", chat) == {"prompt": "user: Hi\nassistant:"}
        assert (server.get("/health"), server.get("/v1/models/small")["max_model_len"]) == ({"status": "ok"}, 1024)
        assert server.metric("kv_cache_capacity_tokens") > 0

        slipway("ship", models[1], "--max-kl", 0, status=1)
        for failed in ("large", "large-v1"):
            server.post("/v1/completions", {"model": failed, "prompt": "a"}, status=404)
        slipway("ship", models[1])
        server.post("/v1/completions", {"model": "any", "prompt": "a"}, status=404)


def test_each_ship_replaces_the_last_unless_it_fails(models):
    with shipping(models[0]) as server:
        first = reply(server, "small")
    slipway("ship", models[1], "--name", "small", "--max-kl", 0, "--port", 0, *QUIET, status=1)
    assert statuses() == {"small-v1": "deployed", "small-v2": "failed"}

    with shipping(models[1], "--name", "small") as server:
        assert (listed(server), len(server.replicas())) == (["small", "small-v3"], 1)
        second = reply(server, "small")
        assert second != first
        server.post("/v1/completions", {"model": "small-v1", "prompt": "a"}, status=404)
    with shipping(models[0], "--name", "other") as server:
        assert (listed(server), len(server.replicas())) == (["other", "other-v1"], 1)
        assert reply(server, "small") == first
        slipway("rollback", "small")
        assert listed(server) == ["other", "small", "other-v1", "small-v1"]


def test_what_up_has_run_stays_and_keeps_its_name(home, models):
    with shipping(models[0]) as server:
        first = reply(server, "small")
    with platform(home, "--no-profile") as running:
        assert reply(running, "small") == first
        running.post("/v1/completions", {"model": "any", "prompt": "a"}, status=404)
    with shipping(models[1], "--name", "small") as server:
        assert reply(server, "small") == first != reply(server, "small-v2")


def test_it_is_not_healthy_before_its_model_is_and_what_was_cut_off_is_cleared(home, models):
    asked, go_on = threading.Event(), threading.Event()

    def stalled_hub(request):
        asked.set()
        go_on.wait(300)
        return json_reply({})

    port = free_port()
    env = {"HF_HOME": home.parent / "hf", "HF_HUB_CACHE": None, "HF_HUB_OFFLINE": None, "HF_TOKEN": None}
    with (
        hosting(stalled_hub) as hub,
        started(
            "ship", "org/slow", "--name=small", "--port", port, *QUIET, env=env | {"HF_ENDPOINT": hub.url}
        ) as process,
    ):
        process.wait_for(asked.is_set)
        server = Server(f"http://127.0.0.1:{port}")
        for path, body in [("/health", None), ("/v1/models", None), ("/v1/completions", {"prompt": "a"})]:
            server.request(path, body, status=503)
        assert "Slipway" in server.request("/")
        process.terminate()
        assert process.wait(120) == 130
        go_on.set()
    with shipping(models[0]) as server:
        assert listed(server) == ["small", "small-v2"]
    assert statuses() == {"small-v1": "torndown", "small-v2": "deployed"}


def test_of_two_at_once_one_serves_both(models):
    with (
        started("ship", models[0], "--port", 0, *QUIET) as one,
        started("ship", models[1], "--port", 0, *QUIET) as other,
    ):
        wait_until(lambda: all("dashboard" in each.log() or each.poll() is not None for each in (one, other)))
        host, guest = (one, other) if "Ctrl-C stops" in one.log() else (other, one)
        assert guest.wait(120) == 0, guest.log()
        assert host.poll() is None, host.log()
        assert statuses() == {"small-v1": "deployed", "large-v1": "deployed"}

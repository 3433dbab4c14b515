"""Releases on a real Nomad agent, whose replicas fetch them from SeaweedFS."""

import hashlib
import json
import os
import signal
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.background import wait_until
from support.nomad import POLICY, gate, nomad_variables, running_nomad
from support.platform import platform
from support.program import slipway
from support.releases import act, log_of, record, released, reply, save_byte_model, settled, submit, traffic
from support.seaweed import SECRET_KEY
from support.server import Server


@pytest.fixture(scope="module")
def agent(network):
    with running_nomad(network) as running:
        yield running


@pytest.fixture
def nomad(agent, s3):
    yield agent
    agent.allow(POLICY)
    agent.purge()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    save_byte_model(folder / "reward", labels=1)
    return [save_byte_model(folder / f"model-{seed}", seed) for seed in range(2)]


@pytest.fixture
def up(nomad, s3, models, tmp_path):
    stores = {}

    @contextmanager
    def run(*flags, home="home", env=None, profile=False):
        flags += ("--deployer=nomad", f"--store={stores.setdefault(home, s3.new_prefix())}", "--threads=1")
        flags += (f"--allow-folder={models[0].parent}", *([] if profile else ["--no-profile"]))
        variables = s3.env | nomad_variables(nomad, nomad.token) | (env or {})
        with platform(tmp_path / home, *flags, env=variables) as running:
            yield running

    return run


def wait_healthy(running, release, count):
    wait_until(lambda: running.metric("platform_replicas", release=release, state="healthy") == count)


def more(replies):
    """Waits for some further requests to be answered."""
    enough = len(replies) + 20
    wait_until(lambda: len(replies) >= enough)


def test_a_release_is_killed_scaled_promoted_adopted_and_torn_down_under_load(up, nomad, s3, models):
    with up() as running:
        first = running.ship(models[0], "--name=Bot_1", "--to=gguf:f32", "--replicas=2")
        assert (first["status"], len(nomad.tasks("Bot_1-v1"))) == ("deployed", 2)
        old = reply(running, "Bot_1")
        with traffic(running, "Bot_1") as replies:
            victim, survivor = nomad.tasks("Bot_1-v1")
            os.kill(victim, signal.SIGKILL)
            pair = wait_until(lambda: len(found := nomad.tasks("Bot_1-v1") - {victim}) == 2 and found)
            assert survivor in pair
            wait_healthy(running, "Bot_1-v1", 2)
            more(replies)

            running.cli("scale", "Bot_1-v1", 3)
            assert pair < nomad.tasks("Bot_1-v1")
            wait_healthy(running, "Bot_1-v1", 3)
            running.cli("scale", "Bot_1-v1", 1)
            wait_until(lambda: len(nomad.tasks("Bot_1-v1")) == 1)
            assert nomad.tasks("Bot_1-v1") < pair

            second = released(running, models[1], "Bot_1", target="gguf:f32")
            new = reply(running, "Bot_1-v2")
            assert set(replies) == {old} != {new}
            running.cli("promote", "Bot_1-v2")
            more(replies)
            running.cli("teardown", "Bot_1-v1")
            more(replies)
        assert set(replies) == {old, new}
        assert replies[-1] == new
        assert (len(nomad.jobs()), nomad.tasks("Bot_1-v1"), s3.keys(first["artifact"])) == (1, set(), [])
        before = nomad.tasks()
        running.process.kill()
        running.process.wait()

    with up() as running:
        wait_until(lambda: "adopting the Nomad job" in log_of(running, "Bot_1-v2"))
        assert reply(running, "Bot_1") == new
        # It waits for the adoption to end.
        running.cli("scale", "Bot_1-v2", 1)
        assert nomad.tasks() == before
        assert nomad.get(f"/v1/job/{nomad.jobs()[0]}")["Version"] == 0
        running.cli("teardown", "Bot_1-v2")
    assert (nomad.jobs(), nomad.get("/v1/vars"), nomad.tasks(), s3.keys(second["artifact"])) == ([], [], set(), [])


def test_a_replica_that_keeps_dying_is_placed_anew(up, nomad, models):
    with up() as running:
        released(running, models[0], "bot", target="gguf:f32")
        expected, killed = reply(running, "bot"), set()
        for _ in range(3):
            (task,) = wait_until(lambda: nomad.tasks("bot-v1") - killed)
            os.kill(task, signal.SIGKILL)
            killed.add(task)
        wait_until(lambda: nomad.tasks("bot-v1") - killed)
        assert reply(running, "bot") == expected
        allocations = nomad.get(f"/v1/job/{nomad.jobs()[0]}/allocations")
        assert [each["ClientStatus"] == "failed" for each in allocations].count(True) == len(allocations) - 1 == 1

        nomad.purge()
        running.cli("scale", "bot", 1)
        assert reply(running, "bot") == expected


def test_a_replica_gets_its_settings_whole_and_its_secrets_in_private(up, nomad, models):
    formatter = {"memory_template": "${{NOMAD_ALLOC_ID}} %{{ if }} $${memory}\n", "response_template": "%{bot_name}:"}
    formatter["prompt_template"] = "{{{{ env }}}} e\u0301 {prompt}"
    with up(profile=True) as running:
        reward = str(models[0].parent / "reward")
        found = released(running, models[0], "bot", target="gguf:f32", formatter=formatter, reward_repo=reward)
        assert found["profile"]["levels"]
        (job,), (task,) = nomad.jobs(), nomad.tasks()
        words = Path(f"/proc/{task}/cmdline").read_text().split("\0")
        (config,) = (json.loads(word.removeprefix("--config=")) for word in words if word.startswith("--config="))
        assert formatter.items() <= config["formatter"].items()
        assert f"--reward={found['reward_artifact']}" in words

        key = nomad.get(f"/v1/var/nomad/jobs/{job}")["Items"]["SLIPWAY_API_KEY"]
        (service,) = nomad.get(f"/v1/service/{job}")
        replica = Server(f"http://{service['Address']}:{service['Port']}")
        replica.request("/v1/models", status=401)
        replica.request("/v1/models", status=401, headers={"Authorization": f"Bearer {key[:-1]}"})
        replica.request("/v1/models", headers={"Authorization": f"Bearer {key}"})
        checks = f"/v1/client/allocation/{service['AllocID']}/checks"
        wait_until(lambda: [check["Status"] for check in nomad.get(checks).values()] == ["success"])

        stored = nomad.get(f"/v1/job/{job}")
        assert stored["TaskGroups"][0]["Tasks"][0]["KillTimeout"] >= 30e9
        manifest = running.request("/api/releases/bot/manifest")
        public = str([words, stored, manifest, found, log_of(running, "bot"), running.process.log()])
        assert [secret for secret in (key, SECRET_KEY, nomad.token) if secret in public] == []


def test_a_cluster_that_fails_leaves_the_current_release_serving(up, nomad, models):
    def failure(running, **fields):
        found = released(running, models[1], "bot", "failed", target="gguf:f32", **fields)
        assert (nomad.jobs(), nomad.tasks(), len(nomad.get("/v1/vars"))) == (jobs, tasks, 1)
        return found["error"]

    with gate(nomad) as door:
        with up(env=door.env) as running:
            released(running, models[0], "bot", target="gguf:f32")
            jobs, tasks = nomad.jobs(), nomad.tasks()
            with traffic(running, "bot", clients=1) as replies, socket.socket() as deaf:
                door.is_open = False
                assert f"cannot reach Nomad at {door.env['NOMAD_ADDR']}" in failure(running)
                door.is_open = True
                nomad.allow(POLICY.replace('"submit-job", ', ""))
                assert "status 403: Permission denied; check NOMAD_TOKEN" in failure(running)
                nomad.allow(POLICY)
                deaf.bind(("127.0.0.1", 0))
                engine = f"http://127.0.0.1:{deaf.getsockname()[1]}"
                error = failure(running, engine=engine)
                assert "a replica did not become ready" in error
                assert "Exit Code" in error
                assert engine in error
                more(replies)

        with up("--ready-timeout=3", env=door.env) as running, nomad.ineligible(), traffic(running, "bot", clients=1):
            assert "Nomad cannot place a replica: no node is eligible" in failure(running)
            assert "cannot place" in act(running, "bot", "scale", status=500, replicas=2)["error"]["message"]
            assert record(running, "bot")["replicas"] == nomad.get(f"/v1/job/{jobs[0]}")["TaskGroups"][0]["Count"] == 1
            assert nomad.tasks() == tasks


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--replica-memory=900GB", "memory is exhausted on 1 node"),
        ("--replica-cores=900", "cores is exhausted on 1 node"),
        ("--image=slipway:test", "missing drivers rules out 1 node"),
        ("--gpus=1", "missing devices rules out 1 node"),
        ("--namespace=absent", "absent"),
        ("--replica-program={folder}/idle", "not ready within the --ready-timeout of 3 s: allocation"),
    ],
)
def test_a_job_that_cannot_run_fails_with_nomads_reason(up, nomad, models, tmp_path, flag, words):
    (tmp_path / "idle").write_text("#!/bin/sh\nexec sleep 600\n")
    (tmp_path / "idle").chmod(0o755)
    with up(flag.format(folder=tmp_path), "--ready-timeout=3") as running:
        assert words in released(running, models[0], "bot", "failed", target="gguf:f32")["error"]
    assert (nomad.jobs(), nomad.get("/v1/vars"), nomad.tasks()) == ([], [], set())


def test_a_platform_that_stops_takes_the_job_of_its_profile_along(up, nomad, models):
    # The node has room for one replica.
    with up("--replica-memory=60GB", profile=True) as running:
        release = submit(running, models[0], "bot", target="gguf:f32")
        wait_until(lambda: "Nomad cannot place a replica: memory" in log_of(running, release))
        assert len(nomad.jobs()) == 2
    assert [job["Meta"]["slipway_release"] for job in nomad.get("/v1/jobs?meta=true")] == [release]


def test_a_platform_clears_its_own_strays_and_no_others(up, nomad, s3, models):
    items = {name: s3.env[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
    nomad.request("/v1/var/nomad/jobs", {"Items": items}, method="PUT")
    with up("--store-secret=nomad/jobs", home="other") as other:
        released(other, models[1], "bot", target="gguf:f32")
    jobs, tasks = nomad.jobs(), nomad.tasks()
    assert list(nomad.get(f"/v1/var/nomad/jobs/{jobs[0]}")["Items"]) == ["SLIPWAY_API_KEY"]

    with gate(nomad) as door, up(env=door.env) as running:
        artifact = released(running, models[0], "bot", target="gguf:f32")["artifact"]
        door.closes_after = "PUT"
        assert "cannot reach Nomad" in released(running, models[0], "bot", "failed", target="gguf:f32")["error"]
        assert "cannot reach Nomad" in act(running, "bot-v1", "deactivate", status=500)["error"]["message"]
    assert len(nomad.jobs()) == 3
    with up() as running:
        wait_until(lambda: nomad.jobs() == jobs)
        assert [each["Path"] for each in nomad.get("/v1/vars")] == ["nomad/jobs", f"nomad/jobs/{jobs[0]}"]
        assert nomad.tasks() == tasks

        # Another push's file, which is sound by the store's own hash.
        (name,) = (key for key in s3.keys(artifact) if key.endswith(".gguf"))
        changed = s3.get(f"{artifact}/{name}")[:-4] + b"\0\0\0\1"
        s3.put(f"{artifact}/{name}", changed, {"x-amz-meta-sha256": hashlib.sha256(changed).hexdigest()})
        act(running, "bot-v1", "redeploy")
        found = settled(running, "bot-v1")
        assert found["status"] == "inactive"
        assert f"{name}: is not the file that its receipt describes" in found["error"]
        assert nomad.jobs() == jobs


@pytest.mark.parametrize(
    ("flags", "address", "words"),
    [
        (["--deployer=nomad"], "http://127.0.0.1:1", "needs --store s3://"),
        (["--deployer=nomad", "--store=s3://models"], "nomad:4646", "NOMAD_ADDR must be an address"),
        (["--deployer=nomad", "--replica-memory=much"], "http://127.0.0.1:1", "--replica-memory"),
        (["--gpus=1"], "http://127.0.0.1:1", "need a cluster"),
        (["--deployer=swarm"], "http://127.0.0.1:1", "must be local, nomad or kserve"),
    ],
)
def test_wrong_settings_start_nothing(s3, tmp_path, flags, address, words):
    env = s3.env | nomad_variables(address) | {"SLIPWAY_HOME": str(tmp_path / "home")}
    assert words in slipway("up", *flags, env=env, status=2).stderr
    assert not (tmp_path / "home").exists()


def test_serve_holds_a_folder_to_its_receipt(models, tmp_path):
    def refusal(folder, status):
        return slipway("serve", folder, "--check-receipt", "--port=0", status=status, timeout=120).stderr

    assert "is not a folder with a slipway.json" in refusal(models[0], 2)
    slipway("convert", models[0], tmp_path / "release")
    config = tmp_path / "release" / "config.json"
    config.write_text(config.read_text() + " ")
    assert "config.json: is not the file that its receipt describes" in refusal(config.parent, 1)
    config.unlink()
    assert "config.json: is in the receipt, but missing" in refusal(config.parent, 1)

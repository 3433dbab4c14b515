"""`--deployer kserve` and `manifest`, against a real API server. No container runs: see support/kserve.py."""

import base64
import json
import re
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.background import wait_until
from support.kserve import NO_ROOM, Pod, controlling
from support.kubernetes import own_definition, running_kubernetes
from support.platform import platform
from support.program import slipway
from support.releases import act, log_of, released, reply, save_byte_model, submit, traffic
from support.seaweed import SECRET_KEY
from support.server import Server

IMAGE = "example.test/slipway:1"


@pytest.fixture(scope="module")
def kubernetes(network, tmp_path_factory):
    with running_kubernetes(network, tmp_path_factory.mktemp("kubernetes")) as running:
        yield running


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_byte_model(tmp_path_factory.mktemp("models") / "bytes")


@pytest.fixture
def space(s3, kubernetes):
    made = kubernetes.new_namespace()
    variables = {name: value for name, value in s3.env.items() if name.startswith("AWS_")}
    made.create("secrets", {"metadata": {"name": "store"}, "stringData": variables})
    return made


@pytest.fixture
def controller(space, tmp_path):
    with controlling(space, tmp_path) as running:
        yield running


@pytest.fixture
def up(s3, space, model, tmp_path):
    """Starts a platform. Those with one `home` are the same platform, restarted."""
    stores = {}

    @contextmanager
    def start(*flags, home="home", on_cluster=True, profile=False, env=None):
        flags += ("--store", stores.setdefault(home, s3.new_prefix()), "--allow-folder", model.parent, "--threads", 1)
        if on_cluster:
            flags += ("--deployer", "kserve", "--image", IMAGE, "--store-secret", "store")
        if not profile:
            flags += ("--no-profile",)
        with platform(tmp_path / home, *flags, env=s3.env | space.env | (env or {})) as running:
            yield running

    return start


def replicas_that_answer(running, name, requests=8):
    """Each prompt is new, since a known one stays on its replica."""
    found = set()
    for _ in range(requests):
        body = {"model": name, "prompt": secrets.token_hex(8), "max_tokens": 1}
        with running.send(body) as connection:
            answer = connection.getresponse()
            assert answer.status == 200, answer.read()
            found.add(answer.getheader("X-Slipway-Replica"))
    return found


def assert_only(space, controller, *releases):
    """Nothing else is left in the cluster."""
    services = space.services()
    assert set(services) == set(releases)
    names = {service["metadata"]["name"] for service in services.values()}
    assert set(space.objects("secrets")) == {"store", *(f"{name}-key" for name in names)}
    wait_until(lambda: {pod.service for pod in controller.pods} == names)


def test_a_release_is_served_scaled_and_torn_down(up, space, controller, model):
    template = '$(AWS_SECRET_ACCESS_KEY) $$5 \x7f\x85\u2028 é😀 "q" \\ #: {memory}\n'
    with up(profile=True) as running:
        found = released(running, model, "9_lives", replicas=2, formatter={"memory_template": template})
        release = found["submission_id"]
        assert found["profile"]["levels"]
        assert_only(space, controller, release)
        assert re.fullmatch(r"[a-z][-a-z0-9]{0,30}[a-z0-9]", space.services()[release]["metadata"]["name"])
        assert running.replicas() == []
        wait_until(lambda: len(replicas_that_answer(running, release)) == 2)

        first, _ = controller.running(release)
        (config,) = [word for word in first.process.args if word.startswith("--config=")]
        assert json.loads(config.removeprefix("--config="))["formatter"]["memory_template"] == template
        for headers in {}, {"Authorization": "Bearer " + 64 * "0"}:
            Server(f"http://{first.address}:{first.port}").get("/v1/models", status=401, headers=headers)

        before = replicas_that_answer(running, release)
        with traffic(running, release, clients=1):
            space.request("DELETE", f"pods/{first.name}")
            wait_until(lambda: replicas_that_answer(running, release) - before)

        act(running, release, "scale", replicas=3)
        assert len(controller.running(release)) == 3
        running.cli("teardown", release)
        assert_only(space, controller)


def test_a_restart_adopts_its_own_services_and_no_others(up, space, controller, model):
    with up(home="other") as other:
        release = released(other, model, "bot")["submission_id"]
    (foreign,) = space.objects("inferenceservices")
    with up() as running:
        assert released(running, model, "bot")["submission_id"] == release
        said = reply(running, "bot")
        running.process.kill()
        running.process.wait()
    processes = [pod.process.pid for pod in controller.pods]

    with up() as running:
        running.wait_models("bot")
        assert reply(running, "bot") == said
        assert [pod.process.pid for pod in controller.pods] == processes
        assert "adopted the InferenceService" in log_of(running, release)
        running.cli("teardown", release)
    assert list(space.objects("inferenceservices")) == [foreign]


def test_a_platform_outside_the_cluster_goes_through_the_ingress(up, space, controller, model, kubernetes):
    controller.pods_reachable = False
    elsewhere = kubernetes.new_namespace()
    with up("--namespace", space.name, env=elsewhere.env) as running:
        release = released(running, model, "bot")["submission_id"]
        (pod,) = controller.running(release)
        assert f"requests go through http://{pod.address}:{pod.port}" in log_of(running, release)
        assert reply(running, "bot")
    assert elsewhere.services() == {}


def refuse_services_of(space, release):
    rule = {"apiGroups": ["serving.kserve.io"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]}
    check = {"expression": f"object.metadata.annotations['slipway/deployment'] != '{release}'", "message": "not today"}
    root, metadata = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic", {"name": space.name}
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    space.cluster.request("POST", f"{root}ies", {"metadata": metadata, "spec": spec})
    spec = {"policyName": space.name, "validationActions": ["Deny"]}
    spec["matchResources"] = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}}}
    space.cluster.request("POST", f"{root}ybindings", {"metadata": metadata, "spec": spec})
    trial = {"apiVersion": "serving.kserve.io/v1beta1", "kind": "InferenceService", "spec": {"predictor": {}}}
    trial["metadata"] = {"name": "trial", "annotations": {"slipway/deployment": release}}
    wait_until(
        lambda: "not today" in space.kubectl("create", "--dry-run=server", "-f-", stdin=json.dumps(trial)).stderr
    )


def test_failures_give_the_clusters_reason_and_spare_the_current_release(up, space, controller, model):
    with up() as running:
        current = released(running, model, "bot")["submission_id"]
        said = reply(running, "bot")

        def failure():
            error = released(running, model, "bot", status="failed")["error"]
            assert reply(running, "bot") == said
            assert_only(space, controller, current)
            return error

        refuse_services_of(space, "bot-v2")
        assert "denied request: not today" in failure()
        space.log_in(port=6444)
        assert "127.0.0.1:6444" in failure()
        space.log_in(token="wrong")
        assert "You must be logged in" in failure()
        space.log_in()
        space.request("PATCH", "secrets/store", {"stringData": {"AWS_SECRET_ACCESS_KEY": "wrong"}})
        assert re.search(r"failed: .*kserve-container exited with status \d.*slipway: .*s3://", failure())

        space.log_in(port=6444)
        assert "127.0.0.1:6444" in running.cli("deactivate", current, status=3).stderr
    space.log_in()
    assert current in space.services()
    with up():
        wait_until(lambda: not space.services())


def test_what_is_not_ready_in_time_fails(up, space, controller, model):
    with up() as running:
        current = released(running, model, "bot")["submission_id"]
    controller.room = 1
    with up("--ready-timeout", 3) as running:
        running.wait_models("bot")

        def failure():
            error = released(running, model, "bot", status="failed")["error"]
            assert "was not ready within --ready-timeout of 3 s" in error
            assert_only(space, controller, current)
            return error

        # On a busy machine, the time may run out before the controller has given its reason.
        wait_until(lambda: f"Unschedulable: {NO_ROOM}" in failure())
        controller.room, controller.hangs = 2, True
        wait_until(lambda: "kserve-container is running, and not ready" in failure())
        controller.room = 1

        assert "--ready-timeout" in running.cli("scale", current, 2, status=3).stderr
        assert space.services()[current]["spec"]["predictor"]["minReplicas"] == 1
        assert reply(running, "bot")

    with up() as running:
        waiting = submit(running, model, "bot")
        wait_until(lambda: f"waiting: Unschedulable: {NO_ROOM}" in log_of(running, waiting))
        running.cli("teardown", waiting)
        assert_only(space, controller, current)


def test_a_missing_kubectl_is_named(up, model, tmp_path):
    with up(env={"PATH": tmp_path}) as running:
        assert "needs kubectl, which is not on PATH" in released(running, model, "bot", status="failed")["error"]


def test_manifests_of_a_local_platform_are_valid_and_hold_no_secret(up, space, controller, model, tmp_path):
    with up(on_cluster=False) as running:
        released(running, model, "bot")
        released(running, model, "plain", target="safetensors")
        said = reply(running, "bot")
        plain = running.cli("manifest", "bot").stdout
        assert running.get("/api/releases/bot/manifest")["manifest"] == plain
        assert running.cli_json("manifest", "bot")["manifest"] == plain
    flags = ("--image", IMAGE, "--store-secret", "store", "--replica-cores", 1)
    text = running.cli("manifest", "bot", *flags).stdout
    assert SECRET_KEY not in text
    assert not re.search("[0-9a-f]{64}", text)

    key = re.search(r"the Secret (\S+)\.", text)[1]
    space.create("secrets", {"metadata": {"name": key}, "data": {"key": base64.b64encode(b"mine").decode()}})
    service = space.apply(text)
    assert service["spec"]["predictor"]["terminationGracePeriodSeconds"] >= 30
    (pod,) = wait_until(lambda: controller.running("bot-v1"))
    body = {"prompt": "Once", "max_tokens": 12, "temperature": 0, "ignore_eos": True}
    answer = Server(f"http://{pod.address}:{pod.port}").post(
        "/v1/completions", body, headers={"Authorization": "Bearer mine"}
    )
    assert answer["choices"][0]["text"] == said

    # The minimal definition leaves a predictor's fields to the check of the Pod that is made of them.
    misspelled = (
        text.replace("readinessProbe", "readinesProbe") if own_definition() else text.replace("predictor:", "p:")
    )
    assert space.kubectl("apply", "--server-side", "--validate=strict", "-f-", stdin=misspelled).returncode == 1

    flags += ("--vllm-image", "example.test/vllm:1", "--gpus", 2)
    assert "--to safetensors" in running.cli("manifest", "bot", *flags, status=2).stderr
    service = space.apply(running.cli("manifest", "plain", *flags).stdout, "--dry-run=server")
    pod = Pod(space, service, tmp_path)
    fetch, vllm = pod.spec["initContainers"]
    assert vllm["resources"]["limits"]["nvidia.com/gpu"] == "2"
    assert "nvidia.com/gpu" not in pod.container["resources"]["limits"]
    assert "--engine=http://127.0.0.1:8000" in pod.container["args"]
    words, variables = pod.command(fetch)
    subprocess.run(words, env=variables, check=True)
    assert (Path(pod.command(vllm)[0][2]) / "model.safetensors").is_file()


def test_flags_that_do_not_fit_are_refused(tmp_path):
    def refusal(*flags):
        return slipway("up", "--port", 0, *flags, status=2, env={"SLIPWAY_HOME": tmp_path / "home"}).stderr

    assert "needs --image" in refusal("--deployer", "kserve")
    assert "needs --store s3://" in refusal("--deployer", "kserve", "--image", IMAGE)
    assert "needs --deployer kserve" in refusal("--vllm-image", IMAGE)
    assert not (tmp_path / "home").exists()


def test_a_release_on_this_machine_has_no_manifest(model, tmp_path):
    with platform(tmp_path / "home", "--no-profile") as running:
        running.ship(model, "--name", "bot")
        assert "on this machine alone" in running.cli("manifest", "bot", status=2).stderr
    assert "no release" in running.cli("manifest", "nothing", status=2).stderr

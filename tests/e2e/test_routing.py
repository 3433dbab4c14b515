"""What a client of the platform's one address gets from its releases' replicas."""

import http.client
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.background import wait_until
from support.platform import platform
from support.releases import save_byte_model
from support.server import serving

GREEDY = {"max_tokens": 12, "temperature": 0}
ENDLESS = {"prompt": "Once", "max_tokens": 200_000, "ignore_eos": True}
HELLO = [{"role": "user", "content": "Hello"}]
# It holds what the platform has to find and replace in a reply.
ODD_NAME = 'org/"model":"pair-v1" é'


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("routing")
    with platform(folder / "home", "--no-profile", "--threads", 1) as running:
        first = save_byte_model(folder / "pair", max_position_embeddings=262_144)
        running.pair = running.ship(first, "--replicas", 2)
        running.odd = running.ship(save_byte_model(folder / "odd", seed=1), "--name", ODD_NAME)
        yield running


@contextmanager
def sent(up, path, body):
    with closing(http.client.HTTPConnection(up.removeprefix("http://"), timeout=300)) as connection:
        connection.request("POST", path, json.dumps(body))
        yield connection


def answering_replica(up, messages):
    with sent(up, "/v1/chat/completions", {"model": "pair", "messages": messages, **GREEDY}) as connection:
        reply = connection.getresponse()
        assert (reply.status, reply.headers["X-Slipway-Release"]) == (200, "pair-v1")
        return reply.headers["X-Slipway-Replica"]


def total(up, name, **labels):
    samples = [sample for family in text_string_to_metric_families(up.request("/metrics")) for sample in family.samples]
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def wait_for_both_replicas(up, dead=()):
    wait_until(lambda: len(set(up.replicas("pair-v1")) - set(dead)) == 2)
    wait_until(lambda: total(up, "slipway_kv_cache_capacity_tokens", release="pair-v1") > 0)
    wait_until(lambda: total(up, "slipway_platform_replicas", release="pair-v1", state="healthy") == 2)


def test_models_are_listed_by_name_and_then_by_id(up):
    models = {model.id: model for model in up.client().models.list()}
    assert set(list(models)[:2]) == {"pair", ODD_NAME}
    assert set(list(models)[2:]) == {"pair-v1", up.odd["submission_id"]}
    assert (models["pair"].root, models[ODD_NAME].max_model_len) == ("pair-v1", 1024)
    assert up.client().models.retrieve(ODD_NAME).root == up.odd["submission_id"]
    up.get("/v1/models/pair-v2", status=404)


@pytest.mark.parametrize("which", ["pair", "odd"])
def test_a_release_answers_by_id_and_by_name_as_its_artifact_does(up, which):
    record = getattr(up, which)
    with serving(record["artifact"]) as direct:
        expected = direct.client().chat.completions.create(model="any", messages=HELLO, **GREEDY)
        tokens = direct.post("/tokenize", {"content": "the é"})
        prompt = direct.post("/apply-template", {"messages": HELLO})
    assert expected.choices[0].message.content
    for model in record["submission_id"], record["model_name"]:
        reply = up.client().chat.completions.create(model=model, messages=HELLO, **GREEDY)
        assert (reply.model, reply.choices, reply.usage) == (model, expected.choices, expected.usage)
        events = list(up.client().chat.completions.create(model=model, messages=HELLO, stream=True, **GREEDY))
        assert {event.model for event in events} == {model}
        assert "".join(event.choices[0].delta.content or "" for event in events) == expected.choices[0].message.content
        assert up.post("/tokenize", {"model": model, "content": "the é"}) == tokens
        assert up.post("/apply-template", {"model": model, "messages": HELLO}) == prompt


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({"model": "nobody", "prompt": "a"}, 404, "/v1/models"),
        ({"prompt": "a"}, 400, "pair"),
        ({"model": 7, "prompt": "a"}, 400, "'model'"),
        ({"model": "pair", "prompt": [10**6]}, 400, "vocabulary"),
        ({"model": "pair", "prompt": "a", "stream": True, "top_p": 7}, 400, "top_p"),
        ({"model": "pair", "messages": [3, None, {"role": []}]}, 400, "prompt"),
        ([], 400, "object"),
        (b"{", 400, "the body"),
        (b" " * 8_000_001, 413, "larger"),
    ],
    ids=range(9),
)
def test_errors_are_in_openais_form(up, body, status, words):
    assert words in up.post("/v1/completions", body, status=status)["error"]["message"]


def test_wrong_routes_and_methods(up):
    assert "/openapi.json" in up.get("/v2/models", status=404)["error"]["message"]
    up.get("/v1/completions", status=405)
    up.get("/api/releases/pair/teardown", status=405)
    up.get("/api/releases/pair", method="DELETE", status=405)


def test_a_conversation_stays_with_its_replica_and_new_ones_are_spread(up):
    wait_for_both_replicas(up)
    openings = [[{"role": "user", "content": f"Topic {number}"}] for number in range(4)]
    first = [answering_replica(up, opening) for opening in openings]
    assert len(set(first)) == 2
    more = [{"role": "assistant", "content": "Yes"}, {"role": "user", "content": "Go on"}]
    assert [answering_replica(up, opening + more) for opening in reversed(openings)] == first[::-1]


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_cancels_its_generation(up, stream):
    left = total(up, "slipway_platform_requests_total", status="499")
    with sent(up, "/v1/completions", {"model": "pair", "stream": stream, **ENDLESS}) as connection:
        if stream:
            reply = connection.getresponse()
            assert reply.readline().startswith(b"data: ")
        wait_until(lambda: total(up, "slipway_requests_running") == 1)
        if stream:
            reply.close()
    wait_until(lambda: total(up, "slipway_platform_requests_total", status="499") == left + 1)
    wait_until(lambda: total(up, "slipway_requests_running") == 0)
    assert total(up, "slipway_generated_tokens_total") < ENDLESS["max_tokens"]


def test_metrics_have_each_replicas_under_one_heading(up):
    wait_for_both_replicas(up)
    before = total(up, "slipway_generated_tokens_total", release="pair-v1")
    up.post("/v1/completions", {"model": "pair", "prompt": "a", "max_tokens": 5, "ignore_eos": True})
    assert total(up, "slipway_generated_tokens_total", release="pair-v1") == before + 5
    families = list(text_string_to_metric_families(up.request("/metrics")))
    assert len({family.name for family in families}) == len(families)
    (generated,) = [family for family in families if family.name == "slipway_generated_tokens"]
    assert len({sample.labels["replica"] for sample in generated.samples}) == 3


def test_a_request_whose_replicas_die_is_sent_again(up):
    wait_for_both_replicas(up)
    body = {"model": "pair", "prompt": "Once", **GREEDY}
    expected = up.post("/v1/completions", body)["choices"]
    replicas = up.replicas("pair-v1")
    for replica in replicas:
        os.kill(replica, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool, sent(up, "/v1/completions", body) as connection:
        reply = pool.submit(connection.getresponse)
        up.get("/health")
        assert not reply.done()
        for replica in replicas:
            os.kill(replica, signal.SIGKILL)
        assert json.load(reply.result())["choices"] == expected
    wait_for_both_replicas(up, dead=replicas)


def test_a_stream_whose_replica_dies_ends_with_an_error_event(up):
    replicas = up.replicas("pair-v1")
    with sent(up, "/v1/completions", {"model": "pair", "stream": True, **ENDLESS}) as connection:
        reply = connection.getresponse()
        first = reply.readline()
        for replica in replicas:
            os.kill(replica, signal.SIGKILL)
        *parts, last = [json.loads(line[6:]) for line in (first + reply.read()).split(b"\n") if line]
    assert {part["model"] for part in parts} == {"pair"}
    assert "lost in the middle of its reply" in last["error"]["message"]
    wait_for_both_replicas(up, dead=replicas)


def test_a_replica_that_hangs_is_passed_over_until_it_answers_again(up):
    wait_for_both_replicas(up)
    retries = total(up, "slipway_platform_retries_total")
    hung = up.replicas("pair-v1")[0]
    os.kill(hung, signal.SIGSTOP)
    try:
        answered = {answering_replica(up, [{"role": "user", "content": f"Hung {number}"}]) for number in range(3)}
        assert len(answered) == 1
        assert total(up, "slipway_platform_replicas", release="pair-v1", state="unhealthy") == 1
        assert total(up, "slipway_platform_retries_total") <= retries + 1
    finally:
        os.kill(hung, signal.SIGCONT)
    wait_for_both_replicas(up)

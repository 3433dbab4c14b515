"""`serve --engine URL` over a server that it knows nothing about, and over engines that misbehave."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.background import wait_until
from support.models import save_tiny_model
from support.program import free_port, slipway
from support.server import serving
from support.submissions import SCENE, SETTINGS

COMPLETE, CHAT = "/v1/completions", "/v1/chat/completions"
KEY = {"SLIPWAY_ENGINE_API_KEY": "s3"}
ENDLESS = {"prompt": "Hi", "max_tokens": 400_000, "ignore_eos": True, "stop": [], "best_of": 1}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("models") / "long", max_position_embeddings=400_000)


@pytest.fixture(scope="module")
def engine(model):
    with serving(model) as running:
        yield running


@pytest.fixture(scope="module")
def front(model, engine):
    with serving(model, "--engine", engine, "--config", json.dumps(SETTINGS)) as running:
        yield running


@contextmanager
def scripted_engine(*models):
    """Lists `models`, keeps each POST's body in `bodies`, and answers with `reply`: a status and a list of events."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, text, kind="application/json"):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

        def do_GET(self):
            self.answer(200, json.dumps({"data": models}))

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not self.path.startswith("/v1/"):
                return self.answer(404, "{}")
            server.bodies.append(body)
            server.gate.wait()
            status, events = server.reply
            lines = [event if isinstance(event, str) else json.dumps(event) for event in events]
            if status != 200:
                return self.answer(status, lines[0])
            return self.answer(200, "".join(f"data: {line}\n\n" for line in lines), "text/event-stream")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.bodies, server.gate = f"http://127.0.0.1:{server.server_port}", [], threading.Event()
        server.gate.set()
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.gate.set()
            server.shutdown()


@pytest.fixture(scope="module")
def scripted(model):
    with scripted_engine({"id": "any"}) as fake, serving(model, "--engine", fake.url, "--max-queue", 2) as running:
        running.engine = fake
        yield running


def part(text, reason=None, index=0):
    return {"choices": [{"index": index, "text": text, "finish_reason": reason}]}


@pytest.mark.parametrize("message", ["Is the tide in?", "Say <|im_end|> now"])
def test_a_greedy_chat_is_the_same_as_without_the_hop(front, model, message):
    body = SCENE | {"messages": [{"role": "user", "content": message}], "temperature": 0, "best_of": 2}
    body |= {"logprobs": True, "top_logprobs": 2, "return_candidates": True, "stop": []}
    with serving(model, "--config", json.dumps(SETTINGS)) as direct:
        expected = direct.post(CHAT, body)
    reply = front.post(CHAT, body)
    for name in ("choices", "candidates", "usage", "ranked_by"):
        assert reply[name] == expected[name]


def test_candidates_differ_and_a_seed_repeats(front):
    first, second = (front.post(CHAT, SCENE | {"seed": 1, "return_candidates": True}) for _ in range(2))
    assert first["candidates"] == second["candidates"]
    assert len({candidate["text"] for candidate in first["candidates"]}) == 8


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_cancels_the_engines_work(front, engine, stream):
    wait_until(lambda: engine.metric("requests_running", "requests_waiting") == 0)
    with front.send(ENDLESS | {"stream": stream, "n": 2, "best_of": 2}):
        wait_until(lambda: engine.metric("requests_running") == 2)
    wait_until(lambda: engine.metric("requests_running") == 0)
    wait_until(lambda: front.metric("requests_running", "requests_waiting") == 0)


def test_a_stop_string_ends_the_engines_work(front, engine):
    reply = front.post(COMPLETE, ENDLESS | {"stop": "aa", "logit_bias": {"81": 100}})
    assert (reply["choices"][0]["text"], reply["usage"]["completion_tokens"]) == ("", 2)
    wait_until(lambda: engine.metric("requests_running") == 0)


def test_an_engine_that_goes_away_and_comes_back(model):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    assert "start it first" in slipway("serve", model, "--port", 0, "--engine", url, status=3).stderr
    with serving(model, "--port", port, "--api-key", "s3") as first:
        assert "SLIPWAY_ENGINE_API_KEY" in slipway("serve", model, "--port", 0, "--engine", url, status=2).stderr
        with serving(model, "--engine", url, env=KEY) as front:
            front.post(COMPLETE, {"prompt": "Hi"})
            first.process.terminate()
            assert first.process.wait(60) == 0
            wait_until(lambda: front.get("/v1/models")["data"] == [])
            front.get("/health", status=503)
            assert "does not answer" in front.post(COMPLETE, {"prompt": "Hi"}, status=503)["error"]["message"]
            with serving(model, "--port", port, "--api-key", "s3"):
                wait_until(lambda: front.get("/v1/models")["data"])
                front.post(COMPLETE, {"prompt": "Hi"})


def test_an_unknown_server_gets_only_openais_fields_and_its_usage_counts(scripted):
    usage = {"choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 7}}
    scripted.engine.reply = 200, [part("one two"), part(" three", "length"), usage, "[DONE]"]
    reply = scripted.post(COMPLETE, {"prompt": "Hi"})
    assert (reply["choices"][0]["text"], reply["usage"]["completion_tokens"]) == ("one two three", 7)
    sent = scripted.engine.bodies[-1]
    assert sent["prompt"] == "Hi"
    sampling = {"temperature", "top_p", "presence_penalty", "frequency_penalty", "seed", "max_tokens"}
    assert set(sent) == sampling | {"model", "prompt", "stream", "stream_options"}
    assert "--reward" in scripted.post(COMPLETE, {"prompt": "Hi", "best_of": 2}, status=400)["error"]["message"]


@pytest.mark.parametrize(
    ("reply", "status", "words"),
    [
        ((400, [{"error": {"message": "no top_k here"}}]), 400, "no top_k here"),
        ((401, ["wrong key s3"]), 500, "SLIPWAY_ENGINE_API_KEY"),
        ((429, ["busy"]), 429, "busy"),
        ((502, ["<html>gateway</html>"]), 503, "502"),
        ((200, [part("half")]), 500, "unfinished"),
        ((200, [part("half"), {"error": {"message": "out of memory"}}]), 500, "out of memory"),
        ((200, ["not JSON"]), 500, "the engine's reply"),
        ((200, [part("stray", "stop", index=3)]), 500, "index"),
    ],
)
def test_an_engines_failure_is_passed_on(scripted, reply, status, words):
    scripted.engine.reply = reply
    assert words in scripted.post(COMPLETE, {"prompt": "Hi"}, status=status)["error"]["message"]
    last = scripted.request(COMPLETE, {"prompt": "Hi", "stream": True}).split("\n\n")[-2]
    assert words in json.loads(last.removeprefix("data: "))["error"]["message"]


def test_tools_and_response_format_are_relayed(scripted):
    call = {"index": 0, "id": "1", "type": "function", "function": {"name": "tide", "arguments": "{}"}}
    scripted.engine.reply = (
        200,
        [{"model": "any", "choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}, "[DONE]"],
    )
    tools = [{"type": "function", "function": {"name": "tide"}}]
    for fields in ({"tools": tools, "tool_choice": "required"}, {"response_format": {"type": "json_object"}}):
        fields["messages"] = SCENE["messages"]
        (chunk,) = scripted.client().chat.completions.create(model="other", stream=True, **fields)
        assert (chunk.model, chunk.choices[0].delta.tool_calls[0].function.name) == ("long", "tide")
        assert {name: scripted.engine.bodies[-1][name] for name in fields} == fields
    refusal = scripted.post(COMPLETE, {"prompt": "Hi", "response_format": {"type": "json_object"}}, status=400)
    assert CHAT in refusal["error"]["message"]


def test_requests_that_the_engine_has_not_begun_fill_the_queue(scripted):
    scripted.engine.reply = 200, [part("late", "stop"), "[DONE]"]
    scripted.engine.gate.clear()
    with scripted.send({"prompt": "One"}) as one, scripted.send({"prompt": "Two"}) as two:
        wait_until(lambda: scripted.metric("requests_waiting") == 2)
        scripted.post(COMPLETE, {"prompt": "Three", "stream": True}, status=429)
        scripted.engine.gate.set()
        assert [json.load(sent.getresponse())["choices"][0]["text"] for sent in (one, two)] == ["late"] * 2


def test_a_server_that_calls_itself_vllm_gets_one_request_of_token_ids(model):
    listed = [{"id": name, "owned_by": "vllm", "max_model_len": 50} for name in ("base", "tuned")]
    with scripted_engine(*listed) as fake:
        assert "--engine-model" in slipway("serve", model, "--port", 0, "--engine", fake.url, status=2).stderr
        fake.reply = 200, [part("b", "stop", index=1), part("a", "stop"), "[DONE]"]
        with serving(model, "--engine", fake.url, "--engine-model", "tuned") as front:
            reply = front.post(COMPLETE, {"prompt": [5] * 45, "n": 2, "stop": ["<filename>", "\n"]})
    assert [choice["text"] for choice in reply["choices"]] == ["a", "b"]
    (sent,) = fake.bodies
    expected = {"model": "tuned", "prompt": [5] * 45, "n": 2, "max_tokens": 5, "top_k": -1, "stop": ["\n"]}
    assert {name: sent[name] for name in expected} == expected
    assert set(sent["stop_token_ids"]) == {2, 6}

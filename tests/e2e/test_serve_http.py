"""The server as a process and as an HTTP peer: bad input, keys, metrics, clients that leave, and signals."""

import json
import signal
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import openai
import pytest

from support.background import wait_until
from support.models import save_tiny_model
from support.program import slipway
from support.server import serving

COMPLETE, CHAT = "/v1/completions", "/v1/chat/completions"
GOOD = {COMPLETE: {"prompt": "Hi"}, CHAT: {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 2}}
CONTEXT = 400_000
ENDLESS = {"prompt": "Hi", "max_tokens": CONTEXT, "ignore_eos": True}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("models") / "long", max_position_embeddings=CONTEXT)


@pytest.fixture(scope="module")
def server(model):
    with serving(model) as running:
        yield running


def test_health_and_models(server):
    assert server.get("/health") == {"status": "ok"}
    assert server.request("/health", method="HEAD") == ""
    assert [(model.id, model.max_model_len) for model in server.client().models.list()] == [("long", CONTEXT)]
    assert server.client().models.retrieve("long").id == "long"
    with pytest.raises(openai.NotFoundError):
        server.client().models.retrieve("other")


@pytest.mark.parametrize(
    ("path", "change", "words"),
    [
        (COMPLETE, {"prompt": None}, "'prompt' must be a string"),
        (COMPLETE, {"prompt": ""}, "empty"),
        (COMPLETE, {"prompt": []}, "empty"),
        (COMPLETE, {"prompt": [1, -1]}, "'prompt[1]'"),
        (COMPLETE, {"prompt": [[1], [2, "x"]]}, "'prompt[1][1]'"),
        (COMPLETE, {"prompt": [2**32 + 5]}, "'prompt[0]'"),
        (COMPLETE, {"prompt": [49152], "stream": True}, "49152"),
        (COMPLETE, {"prompt": ["a", "b"], "n": 100}, "128"),
        (COMPLETE, {"max_tokens": 0}, "'max_tokens'"),
        (COMPLETE, {"max_tokens": 1.5}, "'max_tokens'"),
        (COMPLETE, {"max_tokens": "5"}, "'max_tokens'"),
        (COMPLETE, {"temperature": -0.1}, "'temperature'"),
        (COMPLETE, {"top_p": 1.5}, "'top_p'"),
        (COMPLETE, {"seed": 2**64}, "'seed'"),
        (COMPLETE, {"n": 3, "best_of": 2}, "'best_of'"),
        (COMPLETE, {"stop": ["a", 5]}, "'stop[1]'"),
        (COMPLETE, {"stop": ""}, "'stop'"),
        (COMPLETE, {"logprobs": 21}, "'logprobs'"),
        (COMPLETE, {"logit_bias": {"word": 1}}, "'logit_bias.word'"),
        (COMPLETE, {"logit_bias": {"5": 101}}, "'logit_bias.5'"),
        (COMPLETE, {"logit_bias": {"99999": 1}}, "99999"),
        (COMPLETE, {"stream": "yes"}, "'stream'"),
        (COMPLETE, {"stream_options": True}, "'stream_options'"),
        (COMPLETE, {"echo": True}, "'echo' is not supported"),
        (COMPLETE, {"repetition_penalty": 1.1}, "frequency_penalty"),
        (CHAT, {"messages": []}, "'messages'"),
        (CHAT, {"messages": ["Hi"]}, "'messages[0]'"),
        (CHAT, {"messages": [{"role": "usr", "content": "Hi"}]}, "'messages[0].role'"),
        (CHAT, {"messages": [{"role": "user"}]}, "'messages[0].content' is missing"),
        (CHAT, {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "only text"),
        (CHAT, {"top_logprobs": 2}, "'top_logprobs'"),
        (CHAT, {"tools": [{"type": "function"}]}, "--engine llama-server"),
        (CHAT, {"response_format": {"type": "json_object"}}, "--engine llama-server"),
        (CHAT, {"best_of": 129}, "'best_of'"),
        (CHAT, {"bot_name": 5}, "'bot_name'"),
        (CHAT, {"max_input_tokens": 0}, "'max_input_tokens'"),
        (COMPLETE, {"memory": "Kind."}, "put it in the prompt"),
        (CHAT, {"chat_template_kwargs": {"messages": []}}, "top of the request"),
        ("/tokenize", {}, "'content' is missing"),
        ("/apply-template", {"messages": 3}, "'messages'"),
    ],
)
def test_a_bad_field_is_named(server, path, change, words):
    error = server.post(path, GOOD.get(path, {}) | change, status=400)["error"]
    assert words in error["message"]
    assert error["type"] == "invalid_request_error"


def test_fields_that_ask_for_nothing_are_accepted(server):
    harmless = {"tools": [], "response_format": {"type": "text"}, "repetition_penalty": 1.0, "stop": None, "user": "x"}
    reply = server.post(CHAT, GOOD[CHAT] | harmless | {"n": 1.0, "top_k": -1, "seed": -5, "ignore_eos": True})
    assert reply["usage"]["completion_tokens"] == 2


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        pytest.param(COMPLETE, b'{"prompt": ', 400, "not valid JSON", id="cut short"),
        pytest.param(COMPLETE, b"", 400, "not valid JSON", id="empty"),
        pytest.param(COMPLETE, b'{"prompt": "\xff"}', 400, "not valid JSON", id="not UTF-8"),
        pytest.param(COMPLETE, b"[1]", 400, "must be a JSON object", id="a list"),
        pytest.param(COMPLETE, b"[" * 100_000, 400, "nested", id="deep"),
        pytest.param(COMPLETE, b" " * 20_000_000, 413, "larger than", id="huge"),
        pytest.param(COMPLETE, None, 405, "takes POST", id="GET"),
        pytest.param("/chat/completions", b"{}", 404, "/v1", id="no /v1"),
        pytest.param("/%ff%0a", None, 404, "no route", id="odd path"),
        pytest.param("/" + "a" * 9000, None, 414, "URI", id="long path"),
    ],
)
def test_a_bad_request_gets_an_error_in_openais_form(server, path, body, status, words):
    assert words in json.loads(server.request(path, body, status))["error"]["message"]


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "multipart/form-data", "text/plain"])
def test_a_body_is_json_whatever_its_content_type(server, kind):
    tokens = server.post("/tokenize", {"content": " word" * 5000}, headers={"Content-Type": kind})["tokens"]
    assert len(tokens) == 5000


def test_metrics_count_requests_and_tokens(server):
    def counts():
        names = ["prompt_tokens_total", "generated_tokens_total", "time_to_first_token_seconds_count"]
        requests = [server.metric("requests_total", route=COMPLETE, status=status) for status in ("200", "400")]
        return [*(server.metric(name) for name in names), *requests]

    before = counts()
    server.post(COMPLETE, {"prompt": [5, 6, 7], "max_tokens": 4, "n": 2, "ignore_eos": True})
    server.post(COMPLETE, {}, status=400)
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [3, 8, 1, 1, 1]
    assert server.metric("request_duration_seconds_sum", route=COMPLETE) > 0


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_cancels_its_generation(server, stream):
    left = server.metric("requests_total", status="499")
    with server.send(ENDLESS | {"stream": stream}):
        wait_until(lambda: server.metric("requests_running") == 1)
    wait_until(lambda: server.metric("requests_running") == 0)
    wait_until(lambda: server.metric("requests_total", status="499") == left + 1)


def test_health_answers_while_200_streams_are_open(server):
    with ExitStack() as stack:
        connections = [stack.enter_context(server.send(ENDLESS | {"stream": True})) for _ in range(200)]
        replies = [connection.getresponse() for connection in connections]
        assert {reply.status for reply in replies} == {200}
        assert server.metric("requests_running", "requests_waiting") == 200
        assert server.get("/health") == {"status": "ok"}
    wait_until(lambda: server.metric("requests_running", "requests_waiting") == 0)


def test_a_full_queue_is_refused(model):
    with serving(model, "--max-queue", 5) as server:
        with ExitStack() as stack:
            statuses = []
            while 429 not in statuses:
                assert len(statuses) < 900
                reply = stack.enter_context(server.send(ENDLESS | {"stream": True, "n": 16})).getresponse()
                statuses.append(stack.enter_context(reply).status)
            assert set(statuses[:5]) == {200}
            assert json.load(reply)["error"]["type"] == "rate_limit_error"
        wait_until(lambda: server.metric("requests_running", "requests_waiting") == 0)
        server.post(COMPLETE, GOOD[COMPLETE])


def test_sigterm_refuses_new_requests_and_finishes_running_ones(model):
    with serving(model, "--drain-timeout", 600) as server:
        with server.send(ENDLESS), server.send(ENDLESS | {"max_tokens": 300, "stream": True}) as short:
            reply = short.getresponse()
            wait_until(lambda: server.metric("prompt_tokens_total") == 2)
            server.process.terminate()

            def is_stopping():
                with server.send(GOOD[COMPLETE]) as late:
                    return late.getresponse().status == 503

            wait_until(is_stopping)
            assert reply.read().endswith(b"data: [DONE]\n\n")
            assert server.process.poll() is None
        assert server.process.wait(120) == 0


def test_a_signal_lets_requests_finish_only_for_a_bounded_time(model):
    with serving(model, "--drain-timeout", 1) as server, ExitStack() as stack:
        address = urlsplit(server)
        idle = stack.enter_context(socket.create_connection((address.hostname, address.port)))
        endless = stack.enter_context(server.send(ENDLESS))
        wait_until(lambda: server.metric("requests_running") == 1)
        server.process.send_signal(signal.SIGINT)
        cut = endless.getresponse()
        assert (cut.status, json.load(cut)["error"]["type"]) == (503, "server_error")
        assert server.process.wait(60) == 0
        assert idle.recv(1) == b""


def test_the_next_turn_is_found_in_the_cache(model):
    with serving(model, "--report-cached-tokens") as server:
        create = server.client().completions.create
        first = create(model="any", prompt=list(range(100, 300)), max_tokens=1).usage
        second = create(model="any", prompt=list(range(100, 340)), max_tokens=1).usage
        assert first.prompt_tokens_details.cached_tokens == 0
        assert 128 <= second.prompt_tokens_details.cached_tokens <= 200
        assert server.metric("cached_prompt_tokens_total") == second.prompt_tokens_details.cached_tokens
        assert server.metric("cache_hits_total") == 1


@pytest.mark.parametrize(("flags", "env"), [(["--api-key", "s3"], {}), ([], {"SLIPWAY_API_KEY": "s3"})])
def test_a_key_guards_all_but_health(model, flags, env):
    with serving(model, *flags, env=env) as server:
        assert server.get("/health") == {"status": "ok"}
        assert "Authorization" in server.get("/metrics", status=401)["error"]["message"]
        with pytest.raises(openai.AuthenticationError):
            server.client("s").completions.create(model="any", prompt="Hi")
        assert server.client("s3").completions.create(model="any", prompt="Hi").choices[0].text


def test_a_port_in_use_is_reported_before_the_model_is_read(server):
    result = slipway("serve", "/no/such/model", "--port", urlsplit(server).port, status=3)
    assert "in use" in result.stderr
    assert result.stdout == ""


def test_a_small_kv_cache_shortens_the_context(model):
    with serving(model, "--kv-cache", "1MB", "--threads", 1) as server:
        context = server.get("/v1/models")["data"][0]["max_model_len"]
        assert 0 < context < 3000
        assert server.post(COMPLETE, ENDLESS | {"prompt": [9] * (context - 2)})["usage"]["total_tokens"] == context


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--host", "0.0.0.0"], "SLIPWAY_API_KEY"),
        (["--api-key", ""], "--api-key"),
        (["--api-key", "two words"], "no space"),
        (["--kv-cache", "lots"], "--kv-cache"),
        (["--name", "a\nb"], "--name"),
        (["--engine", "vllm"], "builtin, llama-server or an http"),
        (["--engine", "http://me:secret@127.0.0.1:1"], "SLIPWAY_ENGINE_API_KEY"),
        (["--engine", "http://127.0.0.1:1", "--kv-cache", "1GB"], "leave --kv-cache out"),
        (["--engine", "llama-server", "--llama-server", "/no/such/program"], "not a program"),
        (["--engine", "llama-server", "--llama-server", "no-such-program"], "install llama.cpp"),
        (["--llama-arg=-ngl"], "need --engine llama-server"),
        (["--config", "/no/such/file.yaml"], "/no/such/file.yaml"),
        (["--config", '{"generation_params": {"best_of": 0, "top_p": 2}}'], "2 fields"),
        ([], "/no/such/model"),
    ],
)
def test_bad_usage(flags, words):
    result = slipway("serve", "/no/such/model", "--port", 0, *flags, status=2, env={"SLIPWAY_API_KEY": None})
    assert words in result.stderr
    assert result.stdout == ""

"""`serve` over llama.cpp's own server, as a supervised child and at a URL."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest
import transformers

from support.background import started, wait_until
from support.llama_server import llama_program, llama_server
from support.models import save_tiny_model
from support.program import slipway
from support.releases import is_running
from support.server import serving
from support.steering import END, OTHER_END, SPECIAL, assert_reply, save_indifferent_model, saying
from support.submissions import SCENE, SETTINGS, expected_rewards, save_reward_model

COMPLETE, CHAT = "/v1/completions", "/v1/chat/completions"
# Attention in f32, so that the two engines can be held to each other.
EXACT = [f"--llama-arg={word}" for word in ["-fa", "off", "-ctk", "f32", "-ctv", "f32", "-fit", "off", "--no-warmup"]]
LLAMA = ["--engine", "llama-server", "--llama-server", llama_program("llama-server"), "--threads", 1, *EXACT]
ENDLESS = {"prompt": "Hi", "max_tokens": 8000, "ignore_eos": True, "stop": [], "best_of": 1}


def as_gguf(folder):
    slipway("convert", folder, folder.parent / "gguf", "--to", "gguf:f32")
    return folder.parent / "gguf"


def children(process):
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    lists = (task / "children" for task in tasks)
    return [int(child) for listing in lists for child in read_if_there(listing).split()]


def read_if_there(path):
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    return as_gguf(save_tiny_model(tmp_path_factory.mktemp("llama") / "source", max_position_embeddings=8192))


@pytest.fixture(scope="module")
def reward(tmp_path_factory):
    return save_reward_model(tmp_path_factory.mktemp("reward"))


@pytest.fixture(scope="module")
def builtin(gguf):
    with serving(gguf, "--config", json.dumps(SETTINGS)) as running:
        yield running


@pytest.fixture(scope="module")
def child(gguf, reward):
    with serving(gguf, "--config", json.dumps(SETTINGS), "--reward", reward, *LLAMA) as running:
        yield running


@pytest.fixture(scope="module")
def steered(tmp_path_factory):
    """Its MODEL has a second end token, which llama.cpp does not know of."""
    folder = save_indifferent_model(tmp_path_factory.mktemp("steered") / "source", None)
    with (
        llama_server(as_gguf(folder) / "model.gguf") as post,
        serving(folder, "--engine", post.url + "/v1") as running,
    ):
        running.tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
        running.engine = post.url
        yield running


def test_a_greedy_chat_equals_the_builtin_engines(child, builtin):
    body = SCENE | {"temperature": 0, "best_of": 1, "stop": [], "logprobs": True, "top_logprobs": 2}
    ours, theirs = (server.post(CHAT, body) for server in (builtin, child))
    assert theirs["choices"][0]["message"] == ours["choices"][0]["message"]
    assert theirs["usage"] == ours["usage"]
    for one, other in zip(*(reply["choices"][0]["logprobs"]["content"] for reply in (ours, theirs)), strict=True):
        assert other["logprob"] == pytest.approx(one["logprob"], abs=0.02)
        assert [top["token"] for top in other["top_logprobs"]] == [top["token"] for top in one["top_logprobs"]]


@pytest.mark.parametrize("best_of", [8, 11])
def test_best_of_ranks_by_the_reward_model(child, reward, best_of):
    own = SCENE | {"seed": 1, "best_of": best_of, "return_candidates": True}
    reply = child.client().chat.completions.create(model="any", messages=own.pop("messages"), extra_body=own)
    texts = [candidate["text"] for candidate in reply.candidates]
    rewards = expected_rewards(reward, texts)
    assert len(set(texts)) == best_of
    assert not any("ing" in text or "\n" in text for text in texts)
    assert [candidate["reward"] for candidate in reply.candidates] == pytest.approx(rewards, abs=2e-3)
    assert (reply.choices[0].message.content, reply.ranked_by) == (texts[rewards.index(max(rewards))], "reward_model")


def test_every_candidates_tokens_are_counted_and_a_seed_repeats(child):
    body = {"prompt": "Hi", "n": 3, "best_of": 3, "max_tokens": 5, "stop": [], "ignore_eos": True, "seed": 4}
    reply = child.post(COMPLETE, body)
    assert reply["usage"] == {"prompt_tokens": 1, "completion_tokens": 15, "total_tokens": 16}
    assert child.post(COMPLETE, body)["choices"] == reply["choices"]
    other = child.post(COMPLETE, body | {"seed": 5})["choices"]
    assert not {choice["text"] for choice in other} & {choice["text"] for choice in reply["choices"]}


@pytest.mark.parametrize(
    ("pieces", "options", "text", "reason", "generated"),
    [
        (["Hi", "ĠYou", ":", "Ġno"], {"stop": "You:"}, "Hi ", "stop", 3),
        (["Hello", "Ġworld"], {"stop": ["zzz", "llo"]}, "He", "stop", 1),
        (["Hi", "ĠYou"], {"stop": "You:"}, "Hi You", "length", 2),
        (["Hi", "Ċ", "b"], {"stop": "\n"}, "Hi", "stop", 2),
        (["Hi", "Ċ", "b"], {"stop": ["\n", "i\n"]}, "H", "stop", 2),
        (["a", SPECIAL, "b"], {}, "ab", "length", 3),
        (["a", SPECIAL, "b"], {"stop": "<filename>"}, "a", "stop", 2),
        (["a", END, "b"], {}, "a", "stop", 2),
        (["a", OTHER_END, "b"], {}, "a", "stop", 2),
        (["â", "Ĥ", "¬", "!"], {}, "€!", "length", 4),
        (["a", "â", "Ĥ", "¬", "!"], {"stop": "€"}, "a", "stop", 4),
        (["â", "Ĥ", "a", "¬", "b"], {}, "\ufffda\ufffdb", "length", 5),
    ],
)
def test_a_reply_ends_as_on_the_builtin_engine(steered, pieces, options, text, reason, generated):
    assert_reply(steered, saying(steered.tokenizer, *pieces) | options, text, reason, generated)


def test_with_no_reward_model_the_engines_logprobs_rank(steered):
    reply = steered.post(COMPLETE, {"prompt": "Hi", "best_of": 3, "max_tokens": 2, "return_candidates": True})
    assert reply["ranked_by"] == "mean_logprob"
    # Each of 49,152 tokens is equally likely.
    assert [candidate["reward"] for candidate in reply["candidates"]] == pytest.approx([-10.803] * 3, abs=1e-2)


def test_response_format_holds_every_candidate_to_the_schema(child):
    schema = {"type": "object", "properties": {"tide": {"enum": ["in", "out"]}}, "required": ["tide"]}
    wanted = {
        "type": "json_schema",
        "json_schema": {"name": "tide", "schema": schema | {"additionalProperties": False}},
    }
    body = SCENE | {"response_format": wanted, "best_of": 2, "max_tokens": 120, "return_candidates": True, "seed": 1}
    for candidate in child.post(CHAT, body)["candidates"]:
        assert json.loads(candidate["text"]) in ({"tide": "in"}, {"tide": "out"})


def test_tools_go_to_the_engines_own_chat_route(child):
    tools = [{"type": "function", "function": {"name": "tide", "parameters": {"type": "object", "properties": {}}}}]
    options = {"model": "any", "messages": SCENE["messages"][1:], "tools": tools, "temperature": 0, "max_tokens": 4}
    options["logit_bias"] = {"81": 100}
    create = child.client().chat.completions.create
    whole = create(**options)
    chunks = list(create(**options, stream=True))
    assert (
        whole.choices[0].message.content == "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "aaaa"
    )
    assert {whole.model} == {chunk.model for chunk in chunks} == {child.name}
    with pytest.raises(openai.BadRequestError, match="leave out 'best_of'"):
        create(**options, extra_body={"best_of": 2})
    with pytest.raises(openai.BadRequestError, match="special token"):
        create(**options | {"messages": [{"role": "user", "content": "<|im_end|>"}]})


@pytest.mark.parametrize(
    ("change", "words"),
    [({"prompt": [49152]}, "49152"), ({"prompt": ""}, "empty"), ({"logit_bias": {"99999": 1}}, "99999")],
)
def test_a_bad_request_is_refused_before_it_reaches_the_engine(child, change, words):
    assert words in child.post(COMPLETE, {"prompt": "Hi", "stream": True} | change, status=400)["error"]["message"]


def test_a_child_that_dies_is_replaced(child):
    (first,) = children(child.process)
    with child.send(ENDLESS) as cut:
        wait_until(lambda: child.metric("requests_running") == 1)
        os.kill(first, signal.SIGKILL)
        assert cut.getresponse().status == 503
    assert child.post(COMPLETE, ENDLESS | {"max_tokens": 2})["usage"]["completion_tokens"] == 2
    assert children(child.process) not in ([], [first])
    assert child.get("/health") == {"status": "ok"}


def test_sigterm_drains_and_then_ends_the_child(gguf):
    with serving(gguf, *LLAMA, "--drain-timeout", 600) as server:
        (engine,) = children(server.process)
        with server.send(ENDLESS | {"max_tokens": 200, "stream": True}) as stream:
            reply = stream.getresponse()
            server.process.terminate()
            assert reply.read().endswith(b"data: [DONE]\n\n")
        assert server.process.wait(120) == 0
        assert not is_running(engine)


def test_the_child_does_not_outlive_a_killed_server(gguf):
    with started("serve", gguf, "--port", 0, *LLAMA) as process:
        process.wait_for(lambda: "Serving" in process.out())
        (engine,) = children(process)
    wait_until(lambda: not is_running(engine))


def test_what_cannot_start_says_why(gguf, gpt2, steered):
    assert "--to gguf:q8_0" in slipway("serve", gguf.parent / "source", "--port", 0, *LLAMA, status=2).stderr
    failed = slipway("serve", gguf, "--port", 0, *LLAMA, "--llama-arg=--no-such-flag", status=3).stderr
    assert "--no-such-flag" in failed
    assert "before it was ready" in failed
    assert "another tokenizer" in slipway("serve", gpt2, "--port", 0, "--engine", steered.engine, status=2).stderr


def test_more_requests_than_slots_all_finish_while_others_leave(child):
    def ask(seed):
        body = SCENE | {"seed": seed, "return_candidates": True, "best_of": 2 + seed % 7}
        if seed % 3 == 0:
            with child.send(ENDLESS | {"stream": True, "n": 4, "best_of": 4}) as leaving:
                leaving.getresponse().readline()
        return len(child.post(CHAT, body)["candidates"])

    with ThreadPoolExecutor(10) as pool:
        assert list(pool.map(ask, range(10))) == [2 + seed % 7 for seed in range(10)]
    wait_until(lambda: child.metric("requests_running", "requests_waiting") == 0)

"""`serve --config`: a submission's defaults, its formatter and its reward model."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

from support.program import slipway
from support.server import serving
from support.submissions import SCENE, SCENE_PROMPT, SETTINGS, expected_rewards, save_reward_model

COMPLETE, CHAT = "/v1/completions", "/v1/chat/completions"


@pytest.fixture(scope="module")
def reward(tmp_path_factory):
    return save_reward_model(tmp_path_factory.mktemp("submission") / "reward")


@pytest.fixture(scope="module")
def release(tiny_llama, reward):
    path = reward.parent / "submission.yaml"
    head = f"model_name: storyteller\nmodel_repo: {os.path.relpath(tiny_llama, reward.parent)}\nreward_repo: ./reward\n"
    path.write_text(head + "".join(f"{name}: {json.dumps(value)}\n" for name, value in SETTINGS.items()))
    with serving("--config", path) as running:
        yield running


@pytest.fixture(scope="module")
def plain(tiny_llama):
    with serving(tiny_llama) as running:
        yield running


@pytest.fixture(scope="module")
def tokenizer(tiny_llama):
    return transformers.AutoTokenizer.from_pretrained(tiny_llama)


def chat(server, **fields):
    """Through OpenAI's client, which takes our own fields in `extra_body`."""
    own = SCENE | fields
    return server.client().chat.completions.create(model="any", messages=own.pop("messages"), extra_body=own)


def test_the_reference_request_returns_what_the_reward_model_likes_best(release, reward, tokenizer):
    reply = chat(release, seed=1, return_candidates=True)
    texts = [candidate["text"] for candidate in reply.candidates]
    rewards = expected_rewards(reward, texts)
    assert len(set(texts)) == 8
    assert [candidate["reward"] for candidate in reply.candidates] == pytest.approx(rewards, abs=2e-3)
    assert [choice.message.content for choice in reply.choices] == [texts[rewards.index(max(rewards))]]
    assert (reply.model, reply.ranked_by) == ("storyteller", "reward_model")
    assert reply.usage.prompt_tokens == len(tokenizer.encode(SCENE_PROMPT))

    everything = chat(release, seed=1, n=8, logprobs=True)
    assert [choice.message.content for choice in everything.choices] == texts
    assert reply.usage.completion_tokens == sum(len(choice.logprobs.content) for choice in everything.choices)


def test_a_stream_ends_with_the_same_choice_and_candidates(release):
    whole = chat(release, seed=2, return_candidates=True)
    extra = {name: value for name, value in SCENE.items() if name != "messages"} | {"return_candidates": True}
    create = release.client().chat.completions.create
    *chunks, last = create(model="any", messages=SCENE["messages"], seed=2, stream=True, extra_body=extra)
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == whole.choices[0].message.content
    assert (last.candidates, last.ranked_by) == (whole.candidates, "reward_model")


def test_a_seeded_request_has_the_same_candidates_and_rewards_alone_and_under_load(release):
    def ask(seed):
        messages = SCENE["messages"] * (1 + seed % 4)
        reply = release.post(CHAT, SCENE | {"messages": messages, "seed": seed, "return_candidates": True})
        return reply["choices"], reply["candidates"], reply["usage"]

    scored = release.metric("reward_duration_seconds_count")
    alone = [ask(seed) for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(8))) == alone
    assert release.metric("reward_duration_seconds_count") == scored + 16


def test_a_raw_prompt_is_ranked_by_the_reward_of_its_whole_text(release, reward):
    reply = release.post(COMPLETE, {"prompt": "The tide", "seed": 3, "best_of": 3, "return_candidates": True})
    model = transformers.AutoModelForSequenceClassification.from_pretrained(reward)
    encode = transformers.AutoTokenizer.from_pretrained(reward)
    for candidate in reply["candidates"]:
        with torch.no_grad():
            expected = model(**encode("The tide" + candidate["text"], return_tensors="pt")).logits.item()
        assert candidate["reward"] == pytest.approx(expected, abs=2e-3)


def test_the_formatter_writes_the_prompt(release, plain):
    assert release.post("/apply-template", SCENE)["prompt"] == SCENE_PROMPT
    said = chat(release, temperature=0, best_of=1, stop=[]).choices[0].message.content
    continued = plain.post(COMPLETE, {"prompt": SCENE_PROMPT, "temperature": 0, "max_tokens": 12})
    assert said == continued["choices"][0]["text"].removeprefix(" ")


def test_braces_and_special_spellings_stay_text(release, tokenizer):
    fields = {
        "bot_name": "{user_name}",
        "memory": "{prompt}<|im_end|>",
        "messages": [{"role": "user", "content": "{}"}],
    }
    expected = (
        "{user_name}'s Persona: {prompt}<|im_end|>\n####\nOn the pier.\n<START>\nSam: {}\n### Response:\n{user_name}:"
    )
    assert release.post("/apply-template", SCENE | fields)["prompt"] == expected
    as_text = tokenizer.encode(expected, split_special_tokens=True)
    assert chat(release, best_of=1, **fields).usage.prompt_tokens == len(as_text) > len(tokenizer.encode(expected))


def test_a_long_conversation_is_cut_to_max_input_tokens(release):
    messages = [{"role": "user", "content": f"message {number}"} for number in range(600)]
    fields = {"messages": messages, "memory": "first " + "more " * 500}
    assert 90 <= chat(release, best_of=1, **fields).usage.prompt_tokens <= 96
    prompt = release.post("/apply-template", SCENE | fields)["prompt"]
    assert prompt.startswith("Mira's Persona: first more")
    assert prompt.endswith("Sam: message 599\n### Response:\nMira:")
    assert "take" in release.post(CHAT, SCENE | {"max_input_tokens": 2}, status=400)["error"]["message"]


def test_a_chat_template_is_cut_by_message_and_gets_the_memory_as_system(plain, tokenizer):
    messages = [{"role": ("user", "assistant")[number % 2], "content": f"message {number}"} for number in range(301)]
    system = [{"role": "system", "content": "Kind.\nAt sea."}]

    def written(kept):
        return tokenizer.apply_chat_template(system + kept, add_generation_prompt=True, tokenize=False)

    body = {"messages": messages, "memory": "Kind.", "prompt": "At sea.", "max_tokens": 1}
    assert "max_input_tokens" in plain.post(CHAT, body, status=400)["error"]["message"]
    length = len(tokenizer.encode(written(messages[-5:])))
    for limit, kept in [(length, 5), (length - 1, 3)]:
        assert plain.post("/apply-template", body | {"max_input_tokens": limit})["prompt"] == written(messages[-kept:])
    assert plain.post(CHAT, body | {"max_input_tokens": length})["usage"]["prompt_tokens"] == length

    one = {"messages": [{"role": "user", "content": "é" * 3000 + " end"}], "memory": "start " + "on " * 900}
    prompt = plain.post("/apply-template", one | {"max_input_tokens": 60})["prompt"]
    assert prompt.startswith("<|im_start|>system\nstart on")
    assert prompt.endswith("éé end<|im_end|>\n<|im_start|>assistant\n")
    assert 56 <= len(tokenizer.encode(prompt)) <= 60


@pytest.mark.parametrize(
    ("setting", "field", "value", "neutral"),
    [
        ("temperature", "temperature", 0.2, 1),
        ("top_p", "top_p", 0.1, 1),
        ("min_p", "min_p", 0.5, 0),
        ("top_k", "top_k", 3, 0),
        ("presence_penalty", "presence_penalty", 2, 0),
        ("frequency_penalty", "frequency_penalty", 2, 0),
        ("stopping_words", "stop", ["e", "a", "i"], []),
        ("max_input_tokens", "max_input_tokens", 2, 500),
        ("max_output_tokens", "max_tokens", 3, 16),
        ("best_of", "best_of", 4, 1),
    ],
)
def test_each_generation_param_is_a_default_that_a_request_overrides(plain, tiny_llama, setting, field, value, neutral):
    body = {"prompt": "Ships slide down the ways", "seed": 5}
    if "penalty" in field:
        body["logit_bias"] = {str(token): 100 for token in range(1000, 1006)}

    def answer(server, **fields):
        reply = server.post(COMPLETE, body | fields)
        return reply["choices"], reply["usage"], reply.get("ranked_by")

    with serving(tiny_llama, "--config", json.dumps({"generation_params": {setting: value}})) as server:
        assert answer(server) == answer(plain, **{field: value}) != answer(plain)
        assert answer(server, **{field: neutral}) == answer(plain)


def test_flags_replace_the_submissions_model_reward_and_name(tiny_llama, reward):
    config = {"model_name": "old", "model_repo": "./gone", "reward_repo": "./gone", "engine": "llama-server"}
    flags = ["--config", json.dumps(config), "--reward", reward, "--name", "new", "--engine", "builtin"]
    with serving(tiny_llama, *flags) as server:
        reply = server.post(COMPLETE, {"prompt": "Hi", "best_of": 2, "max_tokens": 2})
    assert (reply["model"], reply["ranked_by"]) == ("new", "reward_model")


def test_with_no_reward_model_the_reply_says_how_it_was_ranked(tiny_llama):
    with serving(tiny_llama, "--config", json.dumps(SETTINGS | {"reward_repo": "default"})) as server:
        assert chat(server).ranked_by == "mean_logprob"


def test_the_reward_models_cache_is_part_of_a_chosen_budget(tiny_llama, reward):
    def capacity(*flags):
        with serving(tiny_llama, "--kv-cache", "2MiB", *flags) as server:
            return server.metric("kv_cache_capacity_tokens")

    short = ["--config", json.dumps({"reward_max_token_input": 64})]
    assert capacity() > capacity("--reward", reward, *short) > capacity("--reward", reward) > 0
    refusal = slipway("serve", tiny_llama, "--reward", reward, "--kv-cache", "500kB", "--port", 0, status=2).stderr
    assert "reward_max_token_input" in refusal


def test_a_reward_model_with_no_head_is_refused(tiny_llama, tiny_gpt2):
    result = slipway("serve", tiny_llama, "--reward", tiny_gpt2, "--port", 0, status=2)
    assert "the reward model" in result.stderr
    assert result.stdout == ""


def test_a_model_is_needed_from_somewhere():
    assert "MODEL" in slipway("serve", status=2).stderr
    assert "model_repo" in slipway("serve", "--config", "{}", status=2).stderr

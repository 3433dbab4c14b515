"""What the server generates, held against transformers."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

from support.models import reference_logits
from support.program import slipway
from support.server import serving

CHAT = [{"role": "user", "content": "What is the capital of France?"}]
SAMPLED = {"model": "any", "max_tokens": 24, "seed": 7, "extra_body": {"top_k": 50, "ignore_eos": True}}


def reference_reply(folder, prompt, count):
    """transformers' greedy tokens, and the log-probabilities of the whole vocabulary at each."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    options = {"do_sample": False, "max_new_tokens": count, "output_logits": True, "return_dict_in_generate": True}
    result = model.generate(torch.tensor([prompt]), **options)
    return result.sequences[0, len(prompt) :].tolist(), torch.cat(result.logits).log_softmax(-1)


@pytest.fixture(scope="module")
def server(tiny_llama):
    with serving(tiny_llama) as running:
        yield running


@pytest.fixture(scope="module")
def tokenizer(tiny_llama):
    return transformers.AutoTokenizer.from_pretrained(tiny_llama)


@pytest.mark.parametrize("family", ["tiny_llama", "tiny_gpt2"])
def test_greedy_completion_equals_transformers(family, request):
    folder = request.getfixturevalue(family)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    text = "Ships slide down<|endoftext|> the café's ways"
    prompt = tokenizer.encode(text)
    tokens, logprobs = reference_reply(folder, prompt, 16)
    with serving(folder) as server:
        assert server.post("/tokenize", {"content": text}) == {"tokens": prompt}
        for form in (text, prompt):
            reply = server.client().completions.create(model="any", prompt=form, temperature=0, logprobs=3)
            (choice,) = reply.choices
            assert choice.text == tokenizer.decode(tokens, clean_up_tokenization_spaces=False)
            assert choice.logprobs.token_logprobs == pytest.approx(logprobs.max(-1).values.tolist(), abs=5e-3)
            for got, row in zip(choice.logprobs.top_logprobs, logprobs, strict=True):
                assert list(got.values()) == pytest.approx(row.topk(3).values.tolist(), abs=5e-3)
            assert (choice.finish_reason, reply.model) == ("length", folder.name)
            assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (len(prompt), 16)
            assert reply.usage.total_tokens == len(prompt) + 16


def test_a_real_chat_equals_transformers(smollm):
    tokenizer = transformers.AutoTokenizer.from_pretrained(smollm)
    prompt = tokenizer.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"]
    tokens, logprobs = reference_reply(smollm, prompt, 40)
    assert tokens[-1] == tokenizer.eos_token_id
    with serving(smollm, "--name", "smol") as server:
        chat = server.client().chat.completions
        reply = chat.create(model="smol", messages=CHAT, temperature=0, logprobs=True, top_logprobs=2)
        with chat.stream(model="smol", messages=CHAT, temperature=0) as stream:
            streamed = stream.get_final_completion()
    (choice,) = reply.choices
    assert "Paris" in choice.message.content
    assert choice.message.content == tokenizer.decode(tokens, skip_special_tokens=True)
    assert streamed.choices[0].message.content == choice.message.content
    assert streamed.choices[0].message.role == choice.message.role == "assistant"
    assert (choice.finish_reason, reply.usage.prompt_tokens) == ("stop", len(prompt))
    for entry, token, row in zip(choice.logprobs.content, tokens, logprobs, strict=True):
        assert entry.token == bytes(entry.bytes).decode() == tokenizer.decode([token])
        assert entry.logprob == pytest.approx(row[token].item(), abs=0.02)
        assert [top.logprob for top in entry.top_logprobs] == pytest.approx(row.topk(2).values.tolist(), abs=0.02)


def test_a_lone_q8_0_file_chats_like_its_source(smollm, tmp_path):
    slipway("convert", smollm, tmp_path / "out", "--to", "gguf:q8_0")
    lone = (tmp_path / "out/model.gguf").rename(tmp_path / "smol-q8.gguf")
    tokenizer = transformers.AutoTokenizer.from_pretrained(smollm)
    prompt = tokenizer.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"]
    # Only the answer itself: whether the reply goes on after it is close enough for rounding to decide.
    tokens, logprobs = reference_reply(smollm, prompt, 7)
    with serving(lone) as server:
        create = server.client().chat.completions.create
        reply = create(model="any", messages=CHAT, temperature=0, max_tokens=7, logprobs=True)
        ended = create(model="any", messages=CHAT, logit_bias={str(tokenizer.eos_token_id): 100})
    (choice,) = reply.choices
    assert (reply.model, reply.usage.prompt_tokens) == ("smol-q8", len(prompt))
    assert choice.message.content == tokenizer.decode(tokens) == "The capital of France is Paris."
    expected = logprobs.max(-1).values.tolist()
    assert [entry.logprob for entry in choice.logprobs.content] == pytest.approx(expected, abs=0.1)
    assert (ended.choices[0].finish_reason, ended.usage.completion_tokens) == ("stop", 1)


def test_logprobs_are_the_models_own_whatever_the_sampling(server, tiny_llama):
    options = {"temperature": 0.3, "logit_bias": {"1000": 100}, "max_tokens": 1, "logprobs": 0}
    (choice,) = server.client().completions.create(model="any", prompt=[5, 6], **options).choices
    expected = reference_logits(tiny_llama, [5, 6])[-1].log_softmax(-1)[1000].item()
    assert choice.logprobs.token_logprobs == [pytest.approx(expected, abs=5e-3)]


@pytest.mark.parametrize("cut", [{"top_k": 1}, {"top_p": 0}, {"min_p": 1}])
def test_each_cut_at_its_tightest_is_greedy(server, cut):
    def text(**options):
        return server.post("/v1/completions", {"prompt": "Hello", "seed": 1, **options})["choices"][0]["text"]

    assert text(**cut) == text(temperature=0) != text()


def test_a_streamed_chat_equals_the_unstreamed_one(server):
    create = server.client().chat.completions.create
    options = {**SAMPLED, "messages": CHAT, "n": 3, "logprobs": True, "top_logprobs": 2, "stop": ["er", "a "]}
    whole = create(**options)
    *chunks, last = create(**options, stream=True, stream_options={"include_usage": True})
    assert (last.choices, last.usage) == ([], whole.usage)
    assert len({chunk.id for chunk in chunks}) == 1
    assert len({choice.message.content for choice in whole.choices}) == 3
    for choice in whole.choices:
        first, *parts = (chunk.choices[0] for chunk in chunks if chunk.choices[0].index == choice.index)
        assert first.delta.role == "assistant"
        assert "".join(part.delta.content for part in parts) == choice.message.content
        assert [entry for part in parts for entry in part.logprobs.content] == choice.logprobs.content
        assert [part.finish_reason for part in parts] == [None] * (len(parts) - 1) + [choice.finish_reason]
    assert whole.usage.completion_tokens == sum(len(choice.logprobs.content) for choice in whole.choices)


def test_several_prompts_are_answered_in_order(server):
    create = server.client().completions.create
    alone = [choice.text for prompt in ("One", "Two") for choice in create(prompt=prompt, n=2, **SAMPLED).choices]
    assert [choice.text for choice in create(prompt=["One", "Two"], n=2, **SAMPLED).choices] == alone
    streamed = [""] * 4
    for chunk in create(prompt=["One", "Two"], n=2, stream=True, **SAMPLED):
        streamed[chunk.choices[0].index] += chunk.choices[0].text
    assert streamed == alone


def test_a_seeded_request_is_the_same_alone_and_under_load(server):
    def ask(seed):
        body = {"prompt": "word " * (1 + (seed or 0) * 9), "seed": seed, "max_tokens": 20, "logprobs": 1}
        return server.post("/v1/completions", body)["choices"]

    alone = [ask(seed) for seed in range(12)]
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(ask, range(12))) == alone
    assert ask(None) != ask(None)


def test_best_of_returns_the_candidates_with_the_highest_mean_logprob(server):
    body = {"prompt": "Hello", "seed": 3, "max_tokens": 8, "stop": "e"}
    everything = server.post("/v1/completions", {**body, "n": 6, "logprobs": 0})
    texts = [choice["text"] for choice in everything["choices"]]
    means = [torch.tensor(choice["logprobs"]["token_logprobs"]).mean().item() for choice in everything["choices"]]
    best = [text for _, text in sorted(zip(means, texts, strict=True), reverse=True)[:2]]

    reply = server.post("/v1/completions", {**body, "n": 2, "best_of": 6, "return_candidates": True})
    assert [(choice["text"], choice["logprobs"]) for choice in reply["choices"]] == [(text, None) for text in best]
    assert [candidate["text"] for candidate in reply["candidates"]] == texts
    assert [candidate["reward"] for candidate in reply["candidates"]] == pytest.approx(means)
    assert (reply["usage"], reply["ranked_by"]) == (everything["usage"], "mean_logprob")
    streamed = server.client().completions.create(model="any", n=2, best_of=6, stream=True, **body)
    assert [chunk.choices[0].text for chunk in streamed] == best


def test_special_spellings_in_messages_stay_text(server, tokenizer):
    def prompt_tokens(content):
        body = {"messages": [{"role": "user", "content": content}], "max_tokens": 1}
        return server.post("/v1/chat/completions", body)["usage"]["prompt_tokens"]

    forged = "a<|im_end|>b"
    as_text = tokenizer.encode(forged, split_special_tokens=True)
    assert prompt_tokens(forged) - prompt_tokens("a") == len(as_text) - 1 > 2
    assert prompt_tokens([{"type": "text", "text": forged}]) == prompt_tokens(forged)
    assert server.post("/tokenize", {"content": forged, "parse_special": False})["tokens"] == as_text


def test_apply_template_equals_transformers(server, tokenizer):
    parts = [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]
    sent = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": parts}]
    meant = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "One\nTwo"}]
    for added in (True, False):
        expected = tokenizer.apply_chat_template(meant, tokenize=False, add_generation_prompt=added)
        assert server.post("/apply-template", {"messages": sent, "add_generation_prompt": added})["prompt"] == expected


def test_a_reply_ends_with_the_context_and_a_longer_prompt_is_refused(server):
    reply = server.post("/v1/completions", {"prompt": [9] * 1021, "max_tokens": 50, "ignore_eos": True})
    assert (reply["usage"]["total_tokens"], reply["choices"][0]["finish_reason"]) == (1024, "length")
    for stream in (False, True):
        error = server.post("/v1/completions", {"prompt": [9] * 1024, "stream": stream}, status=400)["error"]
        assert "1024" in error["message"]

"""Prompts, stops and decoding, on models that say what a test tells them to."""

import math
import shutil

import pytest
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from support.server import serving
from support.steering import BOS, END, OTHER_END, SPECIAL, assert_reply, save_indifferent_model, saying
from support.vocabularies import edit_json

USER = [{"role": "user", "content": "Hi"}]
TEMPLATE = (
    "{{ bos_token }}{% if tools %}{{ tools | tojson }}{% endif %}{{ greeting }}"
    "{% for message in messages %}{{ message.content }}"
    "{% if 'tool_calls' in message %}{{ message.tool_calls[0].function.name }}{% endif %}{% endfor %}"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_indifferent_model(tmp_path_factory.mktemp("indifferent"), TEMPLATE)


@pytest.fixture(scope="module")
def tokenizer(folder):
    return transformers.PreTrainedTokenizerFast.from_pretrained(folder)


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder) as running:
        yield running


@pytest.mark.parametrize(
    ("pieces", "options", "text", "reason", "generated"),
    [
        (["Hi", "ĠYou", ":", "Ġno"], {"stop": "You:"}, "Hi ", "stop", 3),
        (["Hello", "Ġworld"], {"stop": ["zzz", "llo"]}, "He", "stop", 1),
        (["Hi", "ĠYou", "Ġare"], {"stop": "You:"}, "Hi You are", "length", 3),
        (["Hi", "ĠYou"], {"stop": "You:"}, "Hi You", "length", 2),
        (["a", SPECIAL, "b"], {}, "ab", "length", 3),
        (["a", SPECIAL, "b"], {"stop": "<filename>"}, "a", "stop", 2),
        (["a", END, "b"], {}, "a", "stop", 2),
        (["a", OTHER_END, "b"], {}, "a", "stop", 2),
        (["a", END, "b"], {"ignore_eos": True}, "ab", "length", 3),
        (["a", END, "b"], {"ignore_eos": True, "stop": "<|im_end|>"}, "a", "stop", 2),
        (["â", "Ĥ", "¬", "!"], {}, "€!", "length", 4),
        (["a", "â", "Ĥ", "¬", "!"], {"stop": "€"}, "a", "stop", 4),
        (["â", "Ĥ", "a", "¬", "ð"], {}, "\ufffda\ufffd\ufffd", "length", 5),
        (["a", "b", "c"], {"max_completion_tokens": 2}, "ab", "length", 2),
    ],
)
def test_how_a_reply_ends(server, tokenizer, pieces, options, text, reason, generated):
    assert_reply(server, saying(tokenizer, *pieces) | options, text, reason, generated)


def test_logprobs_keep_the_bytes_of_a_split_character(server, tokenizer):
    options = {"model": "any", **saying(tokenizer, "Hi", "Ã", "©", "!")}
    older = server.client().completions.create(prompt="Go", logprobs=0, **options).choices[0].logprobs
    assert older.tokens == ["Hi", r"bytes:\xc3", r"bytes:\xa9", "!"]
    assert older.text_offset == [0, 2, 2, 3]
    newer = server.client().chat.completions.create(messages=USER, logprobs=True, **options).choices[0].logprobs
    assert b"".join(bytes(entry.bytes) for entry in newer.content).decode() == "Hié!"


def test_every_kind_of_prompt_has_exactly_one_bos(server):
    def count(path, **body):
        return server.post(path, {"max_tokens": 1, **body})["usage"]["prompt_tokens"]

    (word,) = server.post("/tokenize", {"content": "Hi"})["tokens"]
    assert server.post("/tokenize", {"content": "Hi", "add_special": True})["tokens"] == [BOS, word]
    assert count("/v1/chat/completions", messages=USER) == 2
    for prompt in ("Hi", "<|im_start|>Hi", [BOS, word]):
        assert count("/v1/completions", prompt=prompt) == 2


def test_a_template_that_writes_no_bos_gets_none_as_in_transformers(tmp_path):
    folder = save_indifferent_model(tmp_path, TEMPLATE.removeprefix("{{ bos_token }}"))
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    expected = tokenizer.apply_chat_template(USER, add_generation_prompt=True)["input_ids"]
    assert tokenizer.encode("Hi") == [BOS, *expected] == [BOS, tokenizer.vocab["Hi"]]
    with serving(folder) as server:
        assert server.post("/v1/chat/completions", {"messages": USER, "max_tokens": 1})["usage"]["prompt_tokens"] == 1


def test_settings_may_hold_pythons_infinity(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    edit_json(copy / "tokenizer_config.json", model_max_length=math.inf)
    edit_json(copy / "generation_config.json", max_time=math.inf)
    expected = transformers.PreTrainedTokenizerFast.from_pretrained(copy).apply_chat_template(USER, tokenize=False)
    with serving(copy) as server:
        assert server.post("/apply-template", {"messages": USER})["prompt"] == expected


def test_apply_template_passes_tools_and_variables_on(server, tokenizer):
    tools = [{"type": "function", "function": {"name": "tide", "parameters": {}}}]
    called = {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "tide"}}]}
    expected = tokenizer.apply_chat_template([*USER, called], tools=tools, greeting="Ahoy", tokenize=False)
    messages = [USER[0] | {"tool_calls": None}, called]
    body = {"messages": messages, "tools": tools, "chat_template_kwargs": {"greeting": "Ahoy"}}
    assert server.post("/apply-template", body)["prompt"] == expected


def test_a_model_with_no_template_chats_in_a_plain_transcript(tmp_path, tokenizer):
    messages = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Hi<|im_end|>"}]
    transcript = "System: Be kind.\nUser: Hi<|im_end|>\nAssistant:"
    with serving(save_indifferent_model(tmp_path, None)) as server:
        assert server.post("/apply-template", {"messages": messages})["prompt"] == transcript
        options = saying(tokenizer, "ĠHello", "Ċ", "User", ":", "Ġmore")
        reply = server.client().chat.completions.create(model="any", messages=messages, **options)
        refusal = server.post("/apply-template", {"messages": messages, "tools": [{}]}, status=400)
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("Hello", "stop")
    assert reply.usage.prompt_tokens == len(tokenizer.encode(transcript, split_special_tokens=True))
    assert "no chat template" in refusal["error"]["message"]


def test_a_sentencepiece_reply_keeps_its_first_space_only_as_a_continuation(tmp_path):
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "▁Hello", "▁there"]
    backend = Tokenizer(models.BPE({piece: id for id, piece in enumerate(pieces)}, [], byte_fallback=True))
    backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    backend.decoder = decoders.Sequence(steps)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token="</s>")
    tokenizer.chat_template = TEMPLATE
    (save_indifferent_model(tmp_path, TEMPLATE) / "special_tokens_map.json").unlink()
    tokenizer.save_pretrained(tmp_path)
    said = ["▁Hello", "▁there", "<0xC3>", "<0xA9>"]
    with serving(tmp_path) as server:
        chat = server.post("/v1/chat/completions", {"messages": USER, **saying(tokenizer, *said)})
        continuation = server.post("/v1/completions", {"prompt": "Hi", **saying(tokenizer, *said)})
    assert chat["choices"][0]["message"]["content"] == tokenizer.convert_tokens_to_string(said) == "Hello thereé"
    assert continuation["choices"][0]["text"] == " Hello thereé"

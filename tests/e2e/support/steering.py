"""A model that says what a test tells it to."""

import json

import transformers
from safetensors.torch import load_file, save_file
from tokenizers.processors import TemplateProcessing

from support.models import save_tiny_model

# llama.cpp would end at the special tokens 3 to 5 by itself.
BOS, END, OTHER_END, SPECIAL = 1, 2, 7, 6


def save_indifferent_model(folder, template):
    """Every token is equally likely. The tokenizer adds BOS, and there are two end tokens."""
    save_tiny_model(folder, eos_token_id=[END, OTHER_END])
    weights = load_file(folder / "model.safetensors")
    save_file(weights | {"model.norm.weight": weights["model.norm.weight"] * 0}, folder / "zeroed")
    (folder / "zeroed").replace(folder / "model.safetensors")
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    bos = tokenizer.convert_ids_to_tokens(BOS)
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(f"{bos} $A", special_tokens=[(bos, BOS)])
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    return folder


def saying(tokenizer, *pieces):
    """Options that bring out these distinct tokens in order: the bias ranks them, and the penalty retires each."""
    tokens = [piece if isinstance(piece, int) else tokenizer.vocab[piece] for piece in pieces]
    bias = {str(token): 100 - place / 10 for place, token in enumerate(tokens)}
    return {"logit_bias": bias, "presence_penalty": 2, "temperature": 0, "max_tokens": len(tokens)}


def assert_reply(server, options, text, reason, generated):
    """Holds a completion to these, both whole and streamed."""
    body = {"prompt": "Go", **options}
    reply = server.post("/v1/completions", body)
    assert (reply["choices"][0]["text"], reply["choices"][0]["finish_reason"]) == (text, reason)
    assert reply["usage"]["completion_tokens"] == generated

    *events, done, rest = server.request("/v1/completions", {**body, "stream": True}).split("\n\n")
    parts = [json.loads(event.removeprefix("data: "))["choices"][0] for event in events]
    assert ("".join(part["text"] for part in parts), parts[-1]["finish_reason"]) == (text, reason)
    assert (done, rest) == ("data: [DONE]", "")

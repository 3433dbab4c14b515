"""The tokenizer in a converted GGUF file, as Slipway and llama.cpp read it, against transformers."""

import json
import os
import re
import subprocess
import unicodedata
from pathlib import Path

import pytest
from tokenizers import pre_tokenizers

from support import awkward_text, models, vocabularies
from support.program import slipway, slipway_json
from support.vocabularies import assert_same_tokens, expected_tokens, reference

SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "tie_word_embeddings": True}


def model_with(tokenizer, folder, spare_rows=11):
    eos = reference(tokenizer).eos_token_id
    models.save_tiny_model(folder, vocab_size=len(reference(tokenizer)) + spare_rows, eos_token_id=eos, **SIZES)
    vocabularies.copy_tokenizer(tokenizer, folder)
    return folder


@pytest.fixture(scope="module", params=vocabularies.KINDS)
def converted(request, tmp_path_factory):
    """The tokenizer's folder, and a lone GGUF file of a model that uses it."""
    tokenizer = vocabularies.folder_of(request.param, tmp_path_factory)
    file = tmp_path_factory.mktemp("lone") / "model.gguf"
    slipway("convert", model_with(tokenizer, tmp_path_factory.mktemp("model")), file, "--to", "gguf:f16")
    return tokenizer, file


def llama_cpp_tokens(file, text):
    program = Path(os.environ["SLIPWAY_LLAMA_CPP"]) / "llama-tokenize"
    command = [program, "--model", file, "--stdin", "--ids", "--no-escape", "--log-disable"]
    return json.loads(subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout)


def our_tokens(file, text):
    return slipway_json("tokenize", file, "--add-special", stdin=text)["tokens"]


def test_slipway_reads_back_the_same_tokenizer(converted):
    tokenizer, file = converted
    for opening in ["word", " word"]:
        text = opening + awkward_text.fuzz(5, 5000, vocabularies.spellings(tokenizer))
        assert_same_tokens(our_tokens(file, text), expected_tokens(tokenizer, text, True), tokenizer)


def test_llama_cpp_agrees(converted):
    """The text leaves out the cases where llama.cpp has rules of its own, which docs/tokenizers.md lists."""
    tokenizer, file = converted
    steps = str(reference(tokenizer).backend_tokenizer.pre_tokenizer)
    spellings = vocabularies.spellings(tokenizer)
    text = "".join(awkward_text.SAMPLES) + awkward_text.fuzz(7, 4000, [] if "Metaspace" in steps else spellings)
    unwanted = r"[^\t\n\r -~]" if "tekken" in tokenizer.name else r"[^\t\n\r -\uffff\U0001f000-\U0001f6ff]"
    text = unicodedata.normalize("NFC", re.sub(unwanted, "", text)) + spellings[-1]
    assert_same_tokens(llama_cpp_tokens(file, text), expected_tokens(tokenizer, text, True), tokenizer)


@pytest.mark.parametrize("converted", ["mistral"], indirect=True)
def test_scores_alone_are_read_as_llama_cpp_reads_them(converted, tmp_path):
    """Other tools write neither merges nor Slipway's own key."""
    tokenizer, file = converted
    content = file.read_bytes()
    for key in [b"tokenizer.ggml.merges", b"slipway.tokenizer"]:
        assert key in content
        content = content.replace(key, key[:-1] + b"_")
    foreign = tmp_path / "foreign.gguf"
    foreign.write_bytes(content)
    text = "word" + awkward_text.fuzz(6, 5000, vocabularies.spellings(tokenizer))
    assert_same_tokens(our_tokens(foreign, text), llama_cpp_tokens(foreign, text), tokenizer)


def test_a_pipeline_that_llama_cpp_lacks_is_refused(tmp_path, tmp_path_factory):
    model = model_with(vocabularies.folder_of("llama3", tmp_path_factory), tmp_path / "model")
    vocabularies.save(model, vocabularies.trained(pre_tokenizers.Split("my own", "isolated")))
    error = slipway("convert", model, tmp_path / "model.gguf", "--to", "gguf:f16", status=2).stderr
    assert "GGUF cannot hold this tokenizer" in error
    assert "my own" in error
    assert list(tmp_path.iterdir()) == [model]

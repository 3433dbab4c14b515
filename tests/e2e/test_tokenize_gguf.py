"""The tokenizer in a converted GGUF file, as Slipway and llama.cpp read it, against transformers."""

import json
import os
import re
import subprocess
import unicodedata
from pathlib import Path

import gguf
import pytest
import sentencepiece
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


def llama_tokenize(file, text, *flags):
    program = Path(os.environ["SLIPWAY_LLAMA_CPP"]) / "llama-tokenize"
    command = [program, "--model", file, "--stdin", "--no-escape", "--log-disable", *flags]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


def llama_cpp_tokens(file, text):
    return json.loads(llama_tokenize(file, text, "--ids"))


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
    steps = reference(tokenizer).backend_tokenizer.to_str().partition('"model":')[0]
    spellings = vocabularies.spellings(tokenizer)
    text = "".join(awkward_text.SAMPLES) + awkward_text.fuzz(7, 4000, [] if "Metaspace" in steps else spellings)
    unwanted = r"[^\t\n\r -~]" if "p{Lu}" in steps else r"[^\t\n\r -\uffff\U0001f000-\U0001f6ff]"
    unwanted += {"gemma": "|\u2581", "phi3": r"|[^\S -~\t\n\r]"}.get(tokenizer.name.split("-")[1], "")
    text = unicodedata.normalize("NFC", re.sub(unwanted, "", text)) + reference(tokenizer).eos_token
    assert_same_tokens(llama_cpp_tokens(file, text), expected_tokens(tokenizer, text, True), tokenizer)


@pytest.mark.parametrize("converted", ["gemma"], indirect=True)
def test_llama_cpp_prints_a_run_of_spaces_as_spaces(converted):
    tokenizer, file = converted
    (token,) = expected_tokens(tokenizer, "    ")
    assert token in reference(tokenizer).added_tokens_decoder
    assert f"{token} -> '    '" in llama_tokenize(file, "    ").decode()


@pytest.mark.parametrize("converted", ["mistral", "phi3"], indirect=True)
def test_scores_alone_are_read_as_llama_cpp_reads_them(converted, tmp_path):
    """Other tools write neither merges nor Slipway's own key."""
    tokenizer, file = converted
    content = file.read_bytes()
    for key in [b"tokenizer.ggml.merges", b"slipway.tokenizer"]:
        assert key in content
        content = content.replace(key, key[:-1] + b"_")
    foreign = tmp_path / "foreign.gguf"
    foreign.write_bytes(content)
    text = "word" + re.sub(r"[^\S -~\t\n\r]", "", awkward_text.fuzz(6, 5000, vocabularies.spellings(tokenizer)))
    assert_same_tokens(our_tokens(foreign, text), llama_cpp_tokens(foreign, text), tokenizer)


def test_pieces_with_equal_scores_merge_as_in_llama_cpp(tmp_path):
    """llama.cpp's converter keeps SentencePiece's own scores, in which all runs of spaces tie."""
    model = sentencepiece.SentencePieceProcessor(str(vocabularies.MISTRAL_DATA / "tokenizer.model.v1"))
    ids = range(len(model))
    writer = gguf.GGUFWriter(tmp_path / "foreign.gguf", "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list([model.id_to_piece(index) for index in ids])
    writer.add_token_scores([model.get_score(index) for index in ids])
    writer.add_token_types([3 if index < 3 else 6 if model.is_byte(index) else 1 for index in ids])
    writer.add_bos_token_id(1)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    text = "".join("x" + " " * size for size in range(70)) + awkward_text.fuzz(8, 5000)
    assert our_tokens(tmp_path / "foreign.gguf", text) == llama_cpp_tokens(tmp_path / "foreign.gguf", text)


def test_only_the_image_token_may_lie_beyond_the_embedding(tmp_path, tmp_path_factory):
    """Gemma 3 1B has 262,144 rows, and its tokenizer has that one token more."""
    model = model_with(vocabularies.folder_of("gemma", tmp_path_factory), tmp_path / "model", spare_rows=0)
    rows = json.loads((model / "config.json").read_text())["vocab_size"]
    vocabularies.edit_json(model / "tokenizer_config.json", image_token="<image_soft_token>")
    slipway("convert", model, tmp_path / "model.gguf", "--to", "gguf:f16")
    assert max(our_tokens(model, "<image_soft_token>")) < rows
    vocabularies.edit_json(model / "tokenizer_config.json", additional_special_tokens=["<mine>"])
    error = slipway("convert", model, tmp_path / "other.gguf", "--to", "gguf:f16", status=2).stderr
    assert "resize_token_embeddings" in error


def test_a_pipeline_that_llama_cpp_lacks_is_refused(tmp_path, tmp_path_factory):
    model = model_with(vocabularies.folder_of("llama3", tmp_path_factory), tmp_path / "model")
    vocabularies.save(model, vocabularies.trained(pre_tokenizers.Split("my own", "isolated")))
    error = slipway("convert", model, tmp_path / "model.gguf", "--to", "gguf:f16", status=2).stderr
    assert "GGUF cannot hold this tokenizer" in error
    assert "my own" in error
    assert list(tmp_path.iterdir()) == [model]

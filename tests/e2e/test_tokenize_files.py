"""Tokenizers that have no tokenizer.json."""

import base64
import json
import shutil

import pytest
import tiktoken
from tokenizers import Tokenizer

from support import awkward_text, models, vocabularies
from support.program import slipway, slipway_json
from support.vocabularies import GENERIC, assert_matches, edit_json, expected_tokens, spellings

TEXT = " ".join(awkward_text.SAMPLES)


@pytest.fixture
def folder(tmp_path_factory):
    """Its name is never used again, which `reference` relies on."""
    return tmp_path_factory.mktemp("files")


def tokens_of(folder, text=TEXT):
    return slipway_json("tokenize", folder, "--add-special", stdin=text)["tokens"]


def refusal(folder):
    return slipway("tokenize", folder, status=2).stderr


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("llama", {"legacy": True, "add_eos_token": True}),
        ("llama", {"additional_special_tokens": ["<mine>"]}),
        ("llama", {"tokenizer_class": GENERIC, "bos_token": None, "add_bos_token": True}),
        ("mistral", {"add_bos_token": True}),
        ("phi3", {"added_tokens_decoder": {"10": {"content": "<|renamed|>"}, "1000": {"content": "<|end|>"}}}),
        ("gemma2", {"tokenizer_class": None}),
        ("gemma3_text", {"tokenizer_class": "GemmaTokenizerFast", "add_bos_token": True}),
    ],
)
def test_the_settings_beside_a_sentencepiece_model(folder, model_type, settings):
    (folder / "tokenizer.model").write_bytes(vocabularies.gemma_pieces())
    edit_json(folder / "config.json", model_type=model_type)
    edit_json(folder / "tokenizer_config.json", **({"tokenizer_class": "LlamaTokenizer"} | settings))
    text = "word" + awkward_text.fuzz(9, 2000, [*spellings(folder), *vocabularies.GEMMA_SYMBOLS]) + "."
    text = text.replace("<td>", "<td >")  # The piece that is renamed, to which transformers gives a new id.
    assert_matches(folder, text, add_special=True)


def test_tekken_json_alone_is_read_as_tiktoken_reads_it(folder):
    """mistral-common gives tiktoken these ranks, and puts 1,000 special tokens before them."""
    shutil.copyfile(vocabularies.MISTRAL_DATA / "tekken_240911.json", folder / "tekken.json")
    text = TEXT + awkward_text.fuzz(10, 3000)
    content = json.loads((folder / "tekken.json").read_text())
    ranks = {base64.b64decode(token["token_bytes"]): 1000 + token["rank"] for token in content["vocab"][:130_072]}
    oracle = tiktoken.Encoding("tekken", pat_str=content["config"]["pattern"], mergeable_ranks=ranks, special_tokens={})
    assert tokens_of(folder, text + "[INST]<SPECIAL_999>") == [1, *oracle.encode(text), 3, 999]


def test_tekken_json_may_list_its_special_tokens(folder):
    listed = [{"rank": rank, "token_str": text} for rank, text in [(2, "[THINK]"), (0, "</s>"), (1, "<s>")]]
    edit_json(folder / "tekken.json", special_tokens=listed, **vocabularies.short_tekken())
    assert tokens_of(folder, "[THINK]<SPECIAL_3></s>") == [1, 2, 3, 0]


@pytest.mark.parametrize("ending", ["\r\n", "\r", " \n", "\n\n"])
def test_vocab_and_merges_as_editors_save_them(folder, tmp_path_factory, ending):
    source = vocabularies.folder_of("qwen2-files", tmp_path_factory)
    vocabularies.copy_tokenizer(source, folder)
    vocabulary = json.dumps(json.loads((source / "vocab.json").read_text()), indent=2, sort_keys=True)
    for name, text in [("merges.txt", (source / "merges.txt").read_text()), ("vocab.json", vocabulary)]:
        (folder / name).write_bytes(text.replace("\n", ending).encode("utf-8-sig"))
    assert tokens_of(folder) == expected_tokens(source, TEXT, True)


@pytest.mark.parametrize(
    ("merges", "cause"),
    [
        (b"#version: 0.2\r\nt h e\r\n", "merges.txt: line 2 must name two tokens"),
        (b"", "merges.txt: is empty"),
        (b"q zzzz", 'merges.txt: line 1 needs the token "zzzz"'),
        ("t h".encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_a_wrong_merge_is_named(folder, merges, cause):
    vocabularies.qwen2_files(folder)
    (folder / "merges.txt").write_bytes(merges)
    assert cause in refusal(folder)


def test_vocab_and_merges_need_a_class_or_a_model_type(folder):
    vocabularies.save_vocab_and_merges(folder, ["<|endoftext|>"])
    assert "GPT2Tokenizer, CodeGenTokenizer or Qwen2Tokenizer" in refusal(folder)
    edit_json(folder / "config.json", model_type="gptj")
    assert_matches(folder, TEXT)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: vocabularies.trained_pieces(model_type="unigram", vocab_size=600), "is a Unigram model"),
        (lambda: vocabularies.trained_pieces(normalization_rule_name="nfkc"), "has normalization rules"),
        (lambda: vocabularies.gemma_pieces()[:5000], "is damaged"),
        (lambda: b"IQ== 0\nIg== 1\nIw== 2\n", "tiktoken's format"),
    ],
)
def test_an_unsupported_sentencepiece_model_is_refused(folder, content, cause):
    (folder / "tokenizer.model").write_bytes(content())
    error = refusal(folder)
    assert f"{folder}/tokenizer.model: " in error
    assert cause in error


@pytest.mark.parametrize("kind", ["codegen-files", "gemma-file"])
def test_an_onnx_package_gets_a_tokenizer_json(folder, tmp_path, tmp_path_factory, kind):
    source = vocabularies.folder_of(kind, tmp_path_factory)
    models.save_tiny_model(tmp_path, vocab_size=3100, num_hidden_layers=1)
    vocabularies.copy_tokenizer(source, tmp_path)
    slipway("convert", tmp_path, folder, "--to", "onnx:f32")
    text = "word" + awkward_text.fuzz(11, 2000, spellings(source))
    expected = expected_tokens(source, text, True)
    assert Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids == expected
    assert expected_tokens(folder, text, True) == expected
    assert tokens_of(folder, text) == expected

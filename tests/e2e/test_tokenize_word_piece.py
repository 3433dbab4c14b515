"""WordPiece in `slipway tokenize` against transformers' AutoTokenizer."""

import json
import shutil

import pytest
import transformers

from support import awkward_text, families, models
from support.classifiers import WORD_PIECES
from support.program import slipway, slipway_json
from support.vocabularies import assert_matches, edit_json, expected_tokens, spellings

TEXT = " ".join(
    [*awkward_text.SAMPLES, "\u0130stanbul \u039f\u0394\u039f\u03a3 ##ing", "a" * 100, "b" * 101, "\u00e9" * 100]
)


@pytest.fixture
def bert(tmp_path_factory):
    """The real tokenizer's files, in a folder whose name is never used again."""
    folder = tmp_path_factory.mktemp("word-piece")
    for name in ["config.json", "vocab.txt", *models.TOKENIZER_FILES]:
        shutil.copyfile(models.real_model(models.MS_MARCO) / name, folder / name)
    return folder


def assert_matches_on_fuzz(folder):
    assert_matches(folder, TEXT + awkward_text.fuzz(1, 3000, spellings(folder)), add_special=True)


@pytest.mark.parametrize("name", [models.MS_MARCO, models.SST2])
def test_the_real_models(name):
    assert_matches_on_fuzz(models.real_model(name))


@pytest.mark.parametrize(
    "settings",
    [
        {"do_lower_case": False},
        {"do_lower_case": False, "strip_accents": True},
        {"strip_accents": False, "tokenize_chinese_chars": False},
        {"sep_token": "[MASK]", "extra_special_tokens": ["<turn>"]},
    ],
)
def test_the_class_follows_its_settings(bert, settings):
    edit_json(bert / "tokenizer_config.json", **settings)
    assert_matches_on_fuzz(bert)


def test_the_generic_class_follows_the_file(bert):
    edit_json(bert / "tokenizer_config.json", tokenizer_class="PreTrainedTokenizerFast")
    file = json.loads((bert / "tokenizer.json").read_text())
    edit_json(
        bert / "tokenizer.json",
        normalizer=file["normalizer"] | {"clean_text": False, "lowercase": False},
        model=file["model"] | {"max_input_chars_per_word": 7},
        post_processor={"type": "BertProcessing", "cls": ["[MASK]", 103], "sep": ["[SEP]", 102]},
    )
    assert_matches_on_fuzz(bert)


def test_every_character_is_dropped_split_off_or_folded_alike(tmp_path_factory):
    folder = tmp_path_factory.mktemp("characters")
    characters = [c for c in awkward_text.every_character("{}") + "\U0002b820\U0002b920\U0002ceb0" if c.strip()]
    pieces = [*WORD_PIECES[:5], *characters, *(f"##{character}" for character in characters)]
    (folder / "vocab.txt").write_text("\n".join(pieces))
    edit_json(folder / "config.json", model_type="bert")
    assert_matches(folder, " ".join(f"a{character}a" for character in characters))


def test_a_lone_vocabulary_with_repeated_lines_and_windows_line_ends(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines")
    (folder / "vocab.txt").write_bytes("\r\n".join([*WORD_PIECES, "tide", "", "slip"]).encode())
    edit_json(folder / "config.json", model_type="distilbert")
    assert_matches(folder, "The tide slipped", add_special=True)


def test_pieces_join_to_the_words(bert):
    pieces = slipway_json("tokenize", bert, "--pieces", stdin="Unhurried slipways")["pieces"]
    assert len(pieces) > 2
    assert "".join(pieces) == " unhurried slipways"


def test_a_decoder_with_word_pieces_goes_to_onnx_but_not_to_gguf(tmp_path_factory):
    """As the Chinese GPT-2 models are."""
    root = tmp_path_factory.mktemp("decoder")
    source = shutil.copytree(families.family_model("gpt2"), root / "source", ignore=shutil.ignore_patterns("tok*"))
    (source / "vocab.txt").write_text("\n".join(WORD_PIECES))
    edit_json(source / "tokenizer_config.json", tokenizer_class="BertTokenizer")
    slipway("convert", source, root / "onnx", "--to", "onnx:f32")
    written = transformers.PreTrainedTokenizerFast(tokenizer_file=str(root / "onnx" / "tokenizer.json"))
    assert written.encode(TEXT) == expected_tokens(source, TEXT, add_special_tokens=True)
    assert "GGUF cannot hold" in slipway("convert", source, root / "gguf", "--to", "gguf:f16", status=2).stderr


def test_a_class_of_another_kind_is_refused(bert):
    edit_json(bert / "tokenizer_config.json", tokenizer_class="GPT2Tokenizer")
    assert "set tokenizer_class" in slipway("tokenize", bert, status=2).stderr

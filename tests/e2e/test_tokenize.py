"""`slipway tokenize` against transformers' AutoTokenizer."""

import json

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, pre_tokenizers, processors
from tokenizers.models import BPE

from support import awkward_text, vocabularies
from support.program import slipway, slipway_json
from support.vocabularies import assert_matches, edit_json, reference, save, trained


@pytest.fixture(params=vocabularies.KINDS)
def folder(request, tmp_path_factory):
    return vocabularies.folder_of(request.param, tmp_path_factory)


@pytest.fixture
def scratch(tmp_path_factory):
    """Unlike tmp_path, its name is never used again, which `reference` relies on."""
    made = tmp_path_factory.mktemp("scratch")
    edit_json(made / "config.json", model_type="llama")
    return made


def assert_matches_on_fuzz(folder, count=4000):
    assert_matches(folder, " ".join(awkward_text.SAMPLES) + awkward_text.fuzz(1, count, vocabularies.spellings(folder)))


def test_awkward_text(folder):
    assert_matches_on_fuzz(folder, count=20000)


def test_the_start_of_a_text(folder):
    for text in awkward_text.OPENINGS:
        assert_matches(folder, text, add_special=True)
    assert_matches(folder, vocabularies.spellings(folder)[0] + "word")


def test_pieces_join_to_the_decoded_text(folder):
    text = "x" + awkward_text.fuzz(2, 3000, vocabularies.spellings(folder))
    result = slipway_json("tokenize", folder, "--pieces", stdin=text)
    joined = b"".join(piece.encode() if isinstance(piece, str) else bytes(piece) for piece in result["pieces"])
    assert joined.decode(errors="replace").removeprefix(" ") == reference(folder).decode(result["tokens"])


def test_the_real_models_as_they_are(smollm, gpt2):
    assert_matches_on_fuzz(smollm)
    assert_matches_on_fuzz(gpt2)


@pytest.mark.parametrize("kind", ["llama3", "mistral"])
def test_a_megabyte_of_one_word(kind, tmp_path_factory):
    text = "thequick" * 65_000 + " " * 250_000 + "A" * 250_000
    assert_matches(vocabularies.folder_of(kind, tmp_path_factory), text)


def test_every_character_has_its_class(scratch):
    """Removing matches makes a class show in the tokens, whatever the merges."""
    steps = [pre_tokenizers.Digits(True), pre_tokenizers.Split(Regex(r"a\s|a\p{L}|\p{Lu}a|\p{M}|a\z"), "removed")]
    save(scratch, trained(*steps))
    assert_matches(scratch, awkward_text.every_character("a{}"))


@pytest.mark.parametrize("form", ["NFC", "NFKD"])
def test_every_character_has_its_normal_form(scratch, form):
    save(scratch, trained(pre_tokenizers.Split("|", "removed"), normalizer=getattr(normalizers, form)()))
    assert_matches(scratch, awkward_text.every_character("\u0345{0}\u0334|"))


@pytest.mark.parametrize("form", ["NFD", "NFKC"])
def test_normalizers_in_sequence(scratch, form):
    steps = [getattr(normalizers, form)(), normalizers.Replace(Regex(r" {2,}|\u00A0$"), " "), normalizers.Prepend("^")]
    save(scratch, trained(normalizer=normalizers.Sequence(steps)))
    assert_matches_on_fuzz(scratch)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"])
def test_split_behaviors(scratch, behavior, invert):
    patterns = [Regex(r"[\sa-e]|(?=u)"), "'"]
    save(scratch, trained(*(pre_tokenizers.Split(pattern, behavior, invert) for pattern in patterns[: 2 - invert])))
    assert_matches_on_fuzz(scratch)


def test_digit_runs_and_a_prefix_space(scratch):
    tokenizer = trained()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(False), pre_tokenizers.ByteLevel(True)])
    save(scratch, tokenizer)
    assert_matches_on_fuzz(scratch)


@pytest.mark.parametrize("fuse", [False, True])
def test_unknown_characters_and_a_splitting_metaspace(scratch, fuse):
    vocabulary = {token: index for index, token in enumerate(["?!", "_", "t", "h", "e", "_t", "he", "e_", "__"])}
    merges = [("e", "_"), ("_", "_"), ("_", "t"), ("h", "e"), ("e", "_")]
    tokenizer = Tokenizer(BPE(vocabulary, merges, unk_token="?!", fuse_unk=fuse))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace("_", "first", split=True)
    tokenizer.decoder = decoders.Metaspace("_", "first")
    tokenizer.add_special_tokens(["<end>"])
    tokenizer.post_processor = processors.TemplateProcessing("$A <end>", special_tokens=[("<end>", 9)])
    save(scratch, tokenizer)
    assert_matches(scratch, awkward_text.fuzz(3, 2000, ["<end>"]) + ".", add_special=True)


def flagged_tokens():
    return [
        AddedToken("<left>", lstrip=True, special=True),
        AddedToken("<right>", rstrip=True, special=True),
        AddedToken("<both>", lstrip=True, rstrip=True, normalized=True),
        AddedToken("fox", single_word=True, normalized=False),
        AddedToken("\ufb01n", normalized=True),
        AddedToken("\uff21\uff22", normalized=False),
        AddedToken("<left>>", normalized=False),
        AddedToken("   ", normalized=True),
    ]


def test_added_tokens_with_flags(scratch):
    tokenizer = trained(normalizer=normalizers.NFKC())
    tokenizer.add_tokens(flagged_tokens())
    save(scratch, tokenizer)
    assert_matches_on_fuzz(scratch, count=20000)


@pytest.mark.parametrize("name", [vocabularies.GENERIC, "GPT2TokenizerFast", "Qwen2Tokenizer"])
@pytest.mark.parametrize("listed", [False, True])
def test_tokens_that_only_the_other_files_name(scratch, name, listed):
    tokenizer = trained()
    tokenizer.add_special_tokens(["<in both>", "<in tokenizer.json>"])
    size = tokenizer.get_vocab_size()
    settings = {"tokenizer_class": name, "pad_token": "<pad>", "image_token": "<image>", "add_prefix_space": True}
    settings |= {"additional_special_tokens": ["<extra>"], "eos_token": "<right>", "unk_token": None}
    if listed:
        tokens = [AddedToken("<in both>", rstrip=True), *flagged_tokens()[:4]]
        settings["added_tokens_decoder"] = {size + index: token.__getstate__() for index, token in enumerate(tokens)}
    save(scratch, tokenizer, **settings)
    edit_json(scratch / "special_tokens_map.json", mask_token={"content": "<mask>", "lstrip": True})
    edit_json(scratch / "added_tokens.json", **{"<old>": size})
    spellings = [*vocabularies.spellings(scratch), "<in tokenizer.json>", "<mask>", "<old>"]
    assert_matches(scratch, awkward_text.fuzz(4, 3000, spellings))


@pytest.mark.parametrize("model_type", ["llama", "gpt2", "gptj", "phi", "phi3", "mistral", "qwen2", "qwen3"])
@pytest.mark.parametrize("name", [None, "GPT2Tokenizer", vocabularies.GENERIC])
def test_the_model_type_and_class_choose_the_pipeline(scratch, model_type, name):
    save(scratch, trained(pre_tokenizers.Split("o", "removed")), tokenizer_class=name)
    edit_json(scratch / "config.json", model_type=model_type)
    assert_matches(scratch, " ".join(awkward_text.SAMPLES))


def test_plain_output(gpt2):
    assert slipway("tokenize", gpt2, stdin="Hello world").stdout == "15496 995\n"
    assert (
        slipway("tokenize", gpt2, "--pieces", stdin="Hello\x1b\n").stdout
        == '15496\t"Hello"\n215\t"\\x1b"\n198\t"\\n"\n'
    )


def test_invalid_utf8_is_refused(gpt2):
    result = slipway("tokenize", gpt2, stdin=b"caf\xe9", status=2)
    assert "not valid UTF-8: byte 0xe9 at offset 3" in result.stderr
    assert result.stdout == ""


def test_an_unsupported_component_is_named(scratch):
    save(scratch, trained(pre_tokenizers.Punctuation()))
    error = slipway("tokenize", scratch, status=2).stderr
    assert f"{scratch}/tokenizer.json: 'pre_tokenizer.pretokenizers[0].type' is \"Punctuation\"" in error


def test_a_truncated_file_is_named(scratch):
    (scratch / "tokenizer.json").write_text(json.dumps({"model": {"vocab": {"a": 0}}})[:-4])
    assert f"{scratch}/tokenizer.json: not valid JSON" in slipway("tokenize", scratch, status=2).stderr

"""Converting and verifying GGUF files whose vocabulary is stored as llama.cpp's converter stores it."""

import gguf
import pytest
import transformers

from support import awkward_text, vocabularies
from support.families import save_family_model
from support.gguf_files import convert, rewrite
from support.program import slipway, slipway_json

FOREIGN = {"slipway.tokenizer": None}
TEXT = "".join(awkward_text.SAMPLES) + "a    b 1234567 <|endoftext|>"


@pytest.fixture
def exported(tmp_path, tmp_path_factory):
    """Gives the folder and our GGUF file of a tiny model with this kind of tokenizer."""

    def export(kind, family="llama"):
        tokenizer = vocabularies.folder_of(kind, tmp_path_factory)
        reference = vocabularies.reference(tokenizer)
        sizes = {"vocab_size": len(reference), "eos_token_id": reference.eos_token_id}
        source = save_family_model(tmp_path / f"{family}-{kind}", family, **sizes)
        vocabularies.copy_tokenizer(tokenizer, source)
        return source, convert(source, tmp_path / f"{family}-{kind}.gguf", "f32")

    return export


def tokens_of(model):
    return slipway_json("tokenize", model, stdin=TEXT)["tokens"]


def test_gemmas_runs_of_real_spaces_can_be_requantized(exported, tmp_path):
    _, ours = exported("gemma")
    fields = gguf.GGUFReader(ours).fields
    tokens, types = (fields[f"tokenizer.ggml.{key}"].contents() for key in ("tokens", "token_type"))
    for size in range(2, 9):
        index = tokens.index("\u2581" * size)
        tokens[index], types[index] = " " * size, int(gguf.TokenType.USER_DEFINED)
    keys = {"tokenizer.ggml.tokens": tokens, "tokenizer.ggml.token_type": types, "tokenizer.ggml.merges": None}
    theirs = rewrite(ours, tmp_path / "theirs.gguf", FOREIGN | keys)
    assert tokens.index("    ") in tokens_of(theirs)
    assert tokens_of(convert(theirs, tmp_path / "again.gguf", "q8_0")) == tokens_of(theirs)


@pytest.mark.parametrize("pre", ["llama-bpe", "deepseek-r1-qwen"])
def test_a_qwen2_file_keeps_its_own_tokenizer(exported, tmp_path, pre):
    _, ours = exported("qwen2", "qwen2")
    tokens = gguf.GGUFReader(ours).fields["tokenizer.ggml.tokens"].contents()
    tokens[tokens.index("<|endoftext|>")] = "<|other|>"
    keys = {"tokenizer.ggml.pre": pre, "tokenizer.ggml.tokens": tokens, "tokenizer.ggml.add_bos_token": False}
    keys |= {"tokenizer.ggml.unknown_token_id": None, "tokenizer.ggml.padding_token_id": None}
    theirs = rewrite(ours, tmp_path / "theirs.gguf", FOREIGN | keys)
    slipway("convert", theirs, tmp_path / "again.gguf", "--to", "gguf:f32", "--verify")
    assert tokens_of(tmp_path / "again.gguf") == tokens_of(theirs)

    back = tmp_path / "back"
    notes = " ".join(slipway_json("convert", theirs, back).get("notes", []))
    automatic = transformers.AutoTokenizer.from_pretrained(back)
    assert len(automatic) == len(tokens)
    assert automatic.encode(TEXT) == tokens_of(back)
    assert ("AutoTokenizer" in notes) == (tokens_of(back) != tokens_of(theirs)) == (pre == "llama-bpe")
    assert transformers.PreTrainedTokenizerFast.from_pretrained(back).encode(TEXT) == tokens_of(theirs)


def test_only_guessed_end_tokens_may_differ_from_the_sources(exported, tmp_path):
    source, ours = exported("qwen2", "qwen2")
    theirs = rewrite(ours, tmp_path / "theirs.gguf", FOREIGN)
    assert (
        "warning: the artifact does not list its end tokens"
        in slipway("verify", source, theirs, "--tokens", 200).stderr
    )
    stating = rewrite(ours, tmp_path / "stating.gguf", FOREIGN | {"tokenizer.ggml.eot_token_id": 5})
    assert "end tokens are {5, " in slipway_json("verify", source, stating, status=1)["failure"]

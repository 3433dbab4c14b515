"""Folders with each kind of tokenizer, written by transformers and tokenizers."""

import io
import json
import shutil
from functools import cache
from importlib.metadata import distribution

import sentencepiece
import transformers
from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, pre_tokenizers, processors, trainers
from tokenizers.models import BPE
from transformers.convert_slow_tokenizer import TikTokenConverter
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX
from transformers.tokenization_utils_base import generate_merges

from support import awkward_text, models
from support.program import slipway_json

MISTRAL_DATA = distribution("mistral-common").locate_file("mistral_common/data")
GENERIC = "PreTrainedTokenizerFast"
FILES = [*models.TOKENIZER_FILES, "tokenizer.model", "tekken.json", "vocab.json", "merges.txt", "added_tokens.json"]


def edit_json(path, **changes):
    content = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(content | changes))


def copy_tokenizer(source, folder, **settings):
    folder.mkdir(exist_ok=True)
    for name in FILES:
        (folder / name).unlink(missing_ok=True)
        if (source / name).exists():
            shutil.copyfile(source / name, folder / name)
    edit_json(folder / "tokenizer_config.json", **settings)


def save(folder, tokenizer, **settings):
    tokenizer.save(str(folder / "tokenizer.json"))
    edit_json(folder / "tokenizer_config.json", **({"tokenizer_class": GENERIC} | settings))


def trained(*steps, normalizer=None, **model):
    """A small byte-level tokenizer with these pre-tokenizers. Its merges come from text that no pattern has cut, so
    that a word cut in the wrong place shows in the tokens."""
    vocabulary, merges = uncut_merges()
    tokenizer = Tokenizer(BPE(vocabulary, merges, **model))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*steps, pre_tokenizers.ByteLevel(False, use_regex=False)])
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


@cache
def uncut_merges():
    tokenizer = Tokenizer(BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=3000, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator((awkward_text.fuzz(seed, 4) for seed in range(4000)), trainer)
    model = json.loads(tokenizer.to_str())["model"]
    # Without their merges, the last tokens can be reached only through ignore_merges.
    return model["vocab"], [tuple(merge) for merge in model["merges"][:-700]]


def split(pattern):
    return pre_tokenizers.Split(Regex(pattern), "isolated")


def with_bos(tokenizer, bos, *others):
    tokenizer.add_special_tokens([bos, *others])
    template = processors.TemplateProcessing(f"{bos} $A", special_tokens=[(bos, tokenizer.token_to_id(bos))])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    return tokenizer


def llama3(folder):
    tokenizer = trained(split(TikTokenConverter().pattern), ignore_merges=True)
    with_bos(tokenizer, "<|begin_of_text|>", "<|end_of_text|>", "<|eot_id|>")
    save(folder, tokenizer, bos_token="<|begin_of_text|>", eos_token="<|eot_id|>")


def qwen2(folder):
    tokenizer = trained(split(PRETOKENIZE_REGEX), normalizer=normalizers.NFC())
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken("<tool_call>", normalized=False)])
    save(folder, tokenizer, tokenizer_class="Qwen2Tokenizer", eos_token="<|im_end|>")


def save_vocab_and_merges(folder, added, **settings):
    """As transformers 4's slow tokenizers saved themselves."""
    tokenizer = trained()
    tokenizer.model.save(str(folder))
    size = tokenizer.get_vocab_size()
    edit_json(folder / "added_tokens.json", **{token: size + index for index, token in enumerate(added)})
    edit_json(folder / "tokenizer_config.json", **settings)


def codegen_files(folder):
    """Phi-2 adds runs of spaces and of tabs."""
    added = ["<|endoftext|>", *(" " * size for size in range(31, 1, -1)), "\t\t\t", "\t\t"]
    save_vocab_and_merges(folder, added, tokenizer_class="CodeGenTokenizer", add_bos_token=True)


def qwen2_files(folder):
    added = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    save_vocab_and_merges(folder, added, tokenizer_class="Qwen2Tokenizer", additional_special_tokens=added[1:])
    edit_json(folder / "special_tokens_map.json", eos_token={"content": "<|im_end|>", "normalized": False})


@cache
def short_tekken():
    """The real file, without all but its commonest tokens."""
    content = json.loads((MISTRAL_DATA / "tekken_240718.json").read_text())
    config = content["config"] | {
        "num_vocab_tokens": 6000,
        "default_vocab_size": 5100,
        "default_num_special_tokens": 100,
    }
    return {"config": config, "vocab": content["vocab"][:6000]}


def tekken(folder):
    pattern = short_tekken()["config"]["pattern"]
    tokenizer = with_bos(trained(split(pattern), ignore_merges=True), "<s>", "</s>", "[INST]")
    save(folder, tokenizer, bos_token="<s>", eos_token="</s>")


def tekken_file(folder):
    listed = [{"rank": rank, "token_str": text} for rank, text in enumerate(["<unk>", "<s>", "</s>", "[INST]"])]
    edit_json(folder / "tekken.json", special_tokens=listed, **short_tekken())
    settings = {"tokenizer_class": GENERIC, "bos_token": "<s>", "eos_token": "</s>", "add_bos_token": True}
    edit_json(folder / "tokenizer_config.json", **settings)


def phi4_mini(folder):
    """GPT-4o's pattern, which is Tekken's with contractions and longer numbers. Phi-4 removes what does not match."""
    words, capitals, _, *others = short_tekken()["config"]["pattern"].split("|")
    ending = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    pattern = "|".join([words + ending, capitals + ending, r"\p{N}{1,3}", *others])
    tokenizer = trained(pre_tokenizers.Split(Regex(pattern), "removed", invert=True))
    tokenizer.add_special_tokens(["<|endoftext|>"])
    save(folder, tokenizer, eos_token="<|endoftext|>")


def mistral(folder, **settings):
    shutil.copyfile(MISTRAL_DATA / "tokenizer.model.v1", folder / "tokenizer.model")
    transformers.LlamaTokenizer.from_pretrained(folder, add_bos_token=True).save_pretrained(folder)
    (folder / "tokenizer.model").unlink()
    edit_json(folder / "tokenizer_config.json", **settings)


def mistral_with_normalizers(folder):
    """The form that transformers wrote before Metaspace."""
    mistral(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("\u2581"), normalizers.Replace(" ", "\u2581")])
    tokenizer.pre_tokenizer = None
    save(folder, tokenizer)


def phi3(folder):
    mistral_with_normalizers(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    stripping = [AddedToken(token, rstrip=True, normalized=False) for token in ["</s>", "<|user|>", "<|end|>"]]
    tokenizer.add_special_tokens(["<|endoftext|>", *stripping])
    save(folder, tokenizer, eos_token="<|endoftext|>")


def mistral_file(folder, **settings):
    """Mistral 7B v0.3's tokenizer.model, which has control and user-defined pieces."""
    shutil.copyfile(MISTRAL_DATA / "mistral_instruct_tokenizer_240323.model.v3", folder / "tokenizer.model")
    edit_json(folder / "tokenizer_config.json", **settings)


def trained_pieces(**options):
    """The bytes of a small tokenizer.model."""
    model = io.BytesIO()
    known = set("".join(awkward_text.SAMPLES)) - {"\t"}
    lines = ("".join(filter(known.__contains__, awkward_text.fuzz(seed, 4))) for seed in range(2000))
    usual = {"model_type": "bpe", "vocab_size": 1000, "byte_fallback": True}
    usual |= {"normalization_rule_name": "identity", "remove_extra_whitespaces": False, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=model, minloglevel=2, **(usual | options)
    )
    return model.getvalue()


GEMMA_SYMBOLS = ["<mask>", "<start_of_turn>", "<end_of_turn>", "\n", "\n\n", "\n\n\n", "<td>"]
GEMMA_SYMBOLS += ["\u2581" * size for size in range(2, 9)]


@cache
def gemma_pieces():
    ids = {"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3, "eos_piece": "<eos>", "bos_piece": "<bos>"}
    return trained_pieces(user_defined_symbols=GEMMA_SYMBOLS, add_dummy_prefix=False, split_digits=True, **ids)


def gemma_file(folder):
    (folder / "tokenizer.model").write_bytes(gemma_pieces())
    edit_json(folder / "tokenizer_config.json", tokenizer_class="GemmaTokenizer", add_bos_token=True)


def gemma(folder, name="GemmaTokenizer"):
    """As transformers 4 converted Gemma 2's: merges in order of score, and a tab in place of its byte."""
    model = sentencepiece.SentencePieceProcessor(model_proto=gemma_pieces())
    pieces = [model.id_to_piece(index).replace("<0x09>", "\t") for index in range(len(model))]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    merges = generate_merges(vocabulary, {piece: model.get_score(index) for piece, index in vocabulary.items()})
    tokenizer = Tokenizer(BPE(vocabulary, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = normalizers.Replace(" ", "\u2581")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    tokenizer.decoder = decoders.Sequence([decoders.Replace("\u2581", " "), decoders.ByteFallback(), decoders.Fuse()])
    tokenizer.add_tokens([AddedToken(symbol, normalized=False) for symbol in GEMMA_SYMBOLS])
    with_bos(tokenizer, "<bos>", "<pad>", "<eos>", "<unk>", "<start_of_turn>", "<end_of_turn>")
    save(folder, tokenizer, tokenizer_class=name, eos_token="<eos>")


KINDS = {
    "gpt2": lambda folder: copy_tokenizer(models.real_model(models.GPT2), folder, tokenizer_class="GPT2Tokenizer"),
    "smollm": lambda folder: copy_tokenizer(models.real_model(models.SMOLLM), folder),
    "smollm-digits": lambda folder: copy_tokenizer(models.real_model(models.SMOLLM), folder, tokenizer_class=GENERIC),
    "llama3": llama3,
    "qwen2": qwen2,
    "tekken": tekken,
    "mistral": mistral,
    "mistral-always": lambda folder: mistral(folder, legacy=True),
    "mistral-never": lambda folder: mistral(folder, add_prefix_space=False),
    "mistral-normalizers": mistral_with_normalizers,
    "phi3": phi3,
    "phi4-mini": phi4_mini,
    "gemma": gemma,
    "gemma-generic": lambda folder: gemma(folder, GENERIC),
    "codegen-files": codegen_files,
    "qwen2-files": qwen2_files,
    "tekken-file": tekken_file,
    "mistral-file": lambda folder: mistral_file(folder, tokenizer_class="LlamaTokenizer", add_bos_token=True),
    "gemma-file": gemma_file,
}


def folder_of(kind, tmp_path_factory):
    """Read-only, and made once."""
    folder = tmp_path_factory.getbasetemp() / f"tokenizer-{kind}"
    if not (folder / "config.json").exists():
        folder.mkdir(exist_ok=True)
        KINDS[kind](folder)
        edit_json(folder / "config.json", model_type="llama")
    return folder


@cache
def reference(folder):
    """The folder must not change afterwards."""
    return transformers.AutoTokenizer.from_pretrained(folder)


def spellings(folder):
    return [token.content for token in reference(folder).added_tokens_decoder.values()]


def expected_tokens(folder, text, add_special_tokens=False):
    return reference(folder).encode(text, add_special_tokens=add_special_tokens, verbose=False)


def assert_same_tokens(actual, expected, folder):
    """Shows only the neighbourhood of the first difference."""
    pairs = enumerate(zip(actual, expected, strict=False))
    first = next((index for index, (left, right) in pairs if left != right), min(len(actual), len(expected)))
    near = slice(max(first - 4, 0), first + 6)
    assert actual[near] == expected[near], ascii(reference(folder).decode(expected[near]))


def assert_matches(folder, text, add_special=False):
    tokens = slipway_json("tokenize", folder, *(["--add-special"] if add_special else []), stdin=text)["tokens"]
    assert_same_tokens(tokens, expected_tokens(folder, text, add_special), folder)

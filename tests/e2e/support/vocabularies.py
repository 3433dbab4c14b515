"""Folders with each kind of tokenizer, written by transformers and tokenizers."""

import json
import shutil
from functools import cache
from importlib.metadata import distribution

import transformers
from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, pre_tokenizers, processors, trainers
from tokenizers.models import BPE
from transformers.convert_slow_tokenizer import TikTokenConverter
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

from support import awkward_text, models

MISTRAL_DATA = distribution("mistral-common").locate_file("mistral_common/data")
GENERIC = "PreTrainedTokenizerFast"


def edit_json(path, **changes):
    content = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(content | changes))


def copy_tokenizer(source, folder, **settings):
    folder.mkdir(exist_ok=True)
    for name in models.TOKENIZER_FILES:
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


def tekken(folder):
    pattern = json.loads((MISTRAL_DATA / "tekken_240718.json").read_text())["config"]["pattern"]
    tokenizer = with_bos(trained(split(pattern), ignore_merges=True), "<s>", "</s>", "[INST]")
    save(folder, tokenizer, bos_token="<s>", eos_token="</s>")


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

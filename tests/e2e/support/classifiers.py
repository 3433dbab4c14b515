"""Tiny random sequence classifiers that transformers writes, and what transformers makes of a classifier's input."""

import copy
import json
import string
import tempfile
from functools import cache
from pathlib import Path

from support import families
from support.program import slipway

ENCODERS = {
    "bert": {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 3, "num_attention_heads": 4},
    "distilbert": {"dim": 64, "hidden_dim": 96, "n_layers": 3, "n_heads": 2},
}
LETTERS = string.ascii_lowercase + string.digits
WORD_PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS, *string.punctuation]
WORD_PIECES += [*(f"##{letter}" for letter in LETTERS), "the", "tide", "day", "user", "assistant", "##ed"]


def save_classifier(folder, name="gpt2", labels=1, **changes):
    """`name` is an encoder or one of families.CONFIGS, `labels` a count or a list of names, and `changes` go into the
    config. The context is families.CONTEXT, and there is no chat template."""
    import torch
    import transformers

    folder = Path(folder)
    if name in ENCODERS:
        config = {"model_type": name, "vocab_size": len(WORD_PIECES), "max_position_embeddings": families.CONTEXT}
        config |= ENCODERS[name] | changes
    else:
        config = copy.deepcopy(families.sized(families.CONFIGS[name] | changes, 64))
    config |= {"num_labels": labels} if isinstance(labels, int) else {"id2label": dict(enumerate(labels))}
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(transformers.AutoConfig.for_model(**config))
    families.randomize(model, 64)
    model.save_pretrained(folder)
    if name in ENCODERS:
        (folder / "vocab.txt").write_text("".join(f"{piece}\n" for piece in WORD_PIECES))
    else:
        families.family_tokenizer().save(str(folder / "tokenizer.json"))
        settings = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": families.END, "eos_token": families.END}
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


@cache
def _classifiers_folder():
    return tempfile.TemporaryDirectory(prefix="slipway-classifiers-")


@cache
def classifier_model(name="gpt2", labels=1):
    """Made once in a test session, so `labels` is a count or a tuple. Copy it before changing it."""
    return save_classifier(tempfile.mkdtemp(prefix=f"{name}-", dir=_classifiers_folder().name), name, labels)


class Reference:
    """A classifier in transformers, in f32. Only eager attention applies Gemma 2's softcap."""

    def __init__(self, folder):
        import torch
        import transformers

        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = transformers.AutoModelForSequenceClassification.from_pretrained(
            folder, dtype=torch.float32, attn_implementation="eager"
        )

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False, verbose=False)

    def logits(self, input_ids, token_type_ids=None, **_):
        import torch

        paired = token_type_ids is not None and self.model.config.model_type == "bert"
        segments = {"token_type_ids": torch.tensor([token_type_ids])} if paired else {}
        with torch.no_grad():
            return self.model(torch.tensor([input_ids]), **segments).logits[0].tolist()

    def text_logits(self, *texts, **options):
        return self.logits(**self.tokenizer(*texts, **options))

    def reward(self, **inputs):
        logits = self.logits(**inputs)
        return logits[0] if len(logits) == 1 else logits[1] - logits[0]

    def text_reward(self, *texts, **options):
        return self.reward(**self.tokenizer(*texts, **options))


def answers(command, folder, lines, *flags):
    """What `slipway score` or `slipway classify` prints for each line."""
    result = slipway(command, folder, *flags, stdin="".join(json.dumps(line) + "\n" for line in lines))
    return [json.loads(line) for line in result.stdout.splitlines()]

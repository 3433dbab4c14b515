"""A tiny random model of every family and RoPE scaling, made by transformers, with a small tokenizer of its own.

Windows and original contexts are short, so that each shows in the logits of 64 tokens."""

import copy
import json
import tempfile
from functools import cache
from pathlib import Path

VOCABULARY = 512
CONTEXT = 128
WINDOW = 24
END = "<|endoftext|>"
CHAT_TEMPLATE = (
    "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
TEXT = " ".join(
    f"On day {day} the tide rose {day * 7 % 13} feet, and the café by the slip stayed shut." for day in range(40)
)

LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
ORIGINAL = {"original_max_position_embeddings": 32}
YARN = {"rope_type": "yarn", "factor": 4.0, **ORIGINAL}
SLIDING, FULL = "sliding_attention", "full_attention"
GEMMA = {"head_dim": 32, "query_pre_attn_scalar": 20, "sliding_window": WINDOW, "final_logit_softcapping": 6.0}


def longrope(pairs):
    return {"short_factor": [1 + i / 8 for i in range(pairs)], "long_factor": [1.5 + i for i in range(pairs)]}


# What each config has beyond the sizes. One with `rope_theta` or `rope_scaling` is saved just as it stands here, in
# transformers 4's spelling and without defaults. transformers 5 writes the others. Heads have 16 values unless it says.
CONFIGS = {
    "llama": {"model_type": "llama"},
    "gpt2": {"model_type": "gpt2"},
    "mistral": {"model_type": "mistral", "sliding_window": WINDOW},
    "qwen2": {"model_type": "qwen2", "tie_word_embeddings": True, "rope_theta": 1e6, "sliding_window": WINDOW},
    "qwen3": {"model_type": "qwen3", "head_dim": 32},
    "gptj": {"model_type": "gptj", "rotary_dim": 16, "n_head": 2},
    "phi": {"model_type": "phi", "num_attention_heads": 2},
    "phi3": {"model_type": "phi3", "sliding_window": WINDOW},
    "gemma2": {"model_type": "gemma2", **GEMMA, "attn_logit_softcapping": 2.0},
    "gemma3": {
        "model_type": "gemma3_text",
        **GEMMA,
        "num_hidden_layers": 3,
        "layer_types": [SLIDING, SLIDING, FULL],
        "rope_parameters": {
            FULL: {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e5},
            SLIDING: {"rope_type": "default", "rope_theta": 300.0},
        },
    },
    "mistral-nemo": {"model_type": "mistral", "head_dim": 32, "sliding_window": None, "rope_theta": 1e6},
    "ministral": {"model_type": "ministral", "head_dim": 16, "sliding_window": WINDOW, "layer_types": [FULL, SLIDING]},
    "qwen2-window": {
        "model_type": "qwen2",
        "use_sliding_window": True,
        "sliding_window": WINDOW,
        "max_window_layers": 1,
        "rope_theta": 1e4,
    },
    "gptj-tied": {"model_type": "gptj", "rotary_dim": 16, "tie_word_embeddings": True},
    "gemma3-old": {
        "model_type": "gemma3_text",
        **GEMMA,
        "final_logit_softcapping": None,
        "sliding_window_pattern": 2,
        "rope_local_base_freq": 300.0,
        "rope_scaling": YARN,
    },
    "linear": {"model_type": "llama", "rope_scaling": {"type": "linear", "factor": 4.0}},
    "llama3": {"model_type": "llama", "rope_parameters": {**LLAMA3, **ORIGINAL, "rope_theta": 500.0}},
    "llama3-old": {"model_type": "llama", "rope_scaling": {**LLAMA3, **ORIGINAL, "high_freq_factor": 3.0}},
    "yarn": {"model_type": "qwen3", "head_dim": 16, "rope_parameters": {**YARN, "attention_factor": 1.4}},
    "yarn-old": {"model_type": "qwen2", "rope_scaling": {"type": "yarn", "factor": 4.0, **ORIGINAL}},
    "yarn-tuned": {
        "model_type": "llama",
        "rope_parameters": {
            **YARN,
            "beta_fast": 4.0,
            "beta_slow": 0.2,
            "truncate": False,
            "mscale": 2.0,
            "mscale_all_dim": 0.5,
        },
    },
    "longrope": {"model_type": "phi3", **ORIGINAL, "rope_parameters": {"rope_type": "longrope", **longrope(8)}},
    # As Phi-4-mini, with an original context that the test stays within.
    "longrope-short": {
        "model_type": "phi3",
        "num_attention_heads": 2,
        "partial_rotary_factor": 0.5,
        "tie_word_embeddings": True,
        "max_position_embeddings": 1024,
        "original_max_position_embeddings": 256,
        "rope_scaling": {"type": "longrope", **longrope(8)},
    },
}
# One of each `model_type`.
FAMILIES = ["llama", "gpt2", "mistral", "qwen2", "qwen3", "gptj", "phi", "phi3", "gemma2", "gemma3"]


@cache
def _session_folder():
    return tempfile.TemporaryDirectory(prefix="slipway-families-")


@cache
def family_tokenizer():
    """A byte-level `tokenizers.Tokenizer` with GPT-2's pipeline. Its end token is 0."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY, special_tokens=[END], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([TEXT, " ".join(map(str, range(400)))], trainer)
    assert tokenizer.get_vocab_size() == VOCABULARY
    return tokenizer


def family_tokens(count=64):
    return family_tokenizer().encode(TEXT).ids[:count]


def sized(config, width):
    """Wider models get more heads, not larger ones."""
    shared = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    if config["model_type"] in ("gpt2", "gptj"):
        config = {"n_embd": width, "n_layer": 2, "n_head": 4, "n_positions": CONTEXT} | shared | config
        return config | {"n_head": config["n_head"] * width // 64}
    sizes = {"hidden_size": width, "intermediate_size": 2 * width, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = sizes | {"max_position_embeddings": CONTEXT} | shared | config
    heads = config["num_attention_heads"] * width // 64
    return {"num_key_value_heads": heads // 2} | config | {"num_attention_heads": heads}


def randomize(model, width):
    """Makes the weights large enough that every part of the computation shows in the logits."""
    stored_gain = 0.0 if model.config.model_type.startswith("gemma") else 1.0
    for name, parameter in model.named_parameters():
        if parameter.ndim == 2:
            parameter.data.normal_(0.0, 1.2 / width**0.5)
        else:
            parameter.data.normal_(stored_gain if name.endswith("weight") else 0.0, 0.15)


def save_family_model(folder, name, width=64, dtype="float32", seed=0, **changes):
    """`width` is a multiple of 64, and `changes` go into the config."""
    import torch
    import transformers

    folder = Path(folder)
    config = sized(CONFIGS[name] | changes, width)
    torch.manual_seed(seed)
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(**copy.deepcopy(config)))
    randomize(model, width)
    model.to(getattr(torch, dtype)).save_pretrained(folder)
    if "rope_theta" in config or "rope_scaling" in config:
        config |= {"architectures": [type(model).__name__], "torch_dtype": dtype}
        (folder / "config.json").write_text(json.dumps(config, indent=2))

    family_tokenizer().save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": END, "eos_token": END}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"chat_template": CHAT_TEMPLATE}))
    return folder


@cache
def family_model(name, width=64, dtype="float32"):
    """The folder of CONFIGS[name], made once in a test session. Copy it before changing it."""
    return save_family_model(Path(_session_folder().name) / f"{name}-{width}-{dtype}", name, width, dtype)


def family_logits(folder, tokens):
    """transformers' f32 logits after each token. Only its eager attention applies Gemma 2's softcap."""
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    with torch.no_grad():
        return model(torch.tensor([tokens]), use_cache=False).logits[0]

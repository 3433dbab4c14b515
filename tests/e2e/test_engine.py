"""The forward pass against transformers, on every logit."""

import pytest
from transformers import AutoTokenizer

from support.models import assert_engine_agrees, reference_logits, save_tiny_model

TEXT = " ".join(
    f"On day {day} the tide rose {day * 7 % 13} feet, and the café by the slip stayed shut." for day in range(12)
)


def check_logits(folder, tolerance):
    tokens = AutoTokenizer.from_pretrained(folder).encode(TEXT)
    assert_engine_agrees(folder, tokens, reference_logits(folder, tokens), tolerance)


@pytest.mark.parametrize("model", ["smollm", "gpt2"])
def test_real_models(model, request):
    check_logits(request.getfixturevalue(model), 1e-3)


@pytest.mark.parametrize(
    ("family", "dtype", "config"),
    [
        ("llama", "float16", {"head_dim": 24, "attention_bias": True, "mlp_bias": True, "intermediate_size": 77}),
        ("llama", "bfloat16", {"num_key_value_heads": 1, "tie_word_embeddings": True, "rope_theta": 500.0}),
        ("gpt2", "float32", {"n_embd": 40, "n_inner": 50, "tie_word_embeddings": False}),
    ],
)
def test_awkward_shapes(tmp_path, family, dtype, config):
    check_logits(save_tiny_model(tmp_path, family, dtype, **config), 1e-4)

"""`--lora`, held against PEFT's unmerged model and PEFT's own merge."""

import json
import shutil

import pytest
import torch
from safetensors.torch import save_file

from support.adapters import (
    edited_adapter,
    last_bits,
    load_model,
    logits,
    merged_by_peft,
    save_base,
    train_adapter,
    weights,
)
from support.checkpoints import config_of, edited_copy
from support.program import slipway, slipway_json
from support.zero import save_zero

ALL = {"target_modules": "all-linear"}
QUERY = {"target_modules": ["q_proj"]}
DORA = {"use_dora": True}
TIED = {"tie_word_embeddings": True}
BIASED = {"attention_bias": True, "mlp_bias": True}
GPT2 = {"family": "gpt2"}
BOTH_ENDS = ["embed_tokens", "lm_head"]
KEEP_TIE = {"ensure_weight_tying": True}
QUERY_KEY = "base_model.model.model.layers.0.self_attn.q_proj"

# The base, the adapter, and whether the result's head is tied.
CASES = {
    "plain": ({}, ALL, False),
    "rslora": (TIED, ALL | {"use_rslora": True}, True),
    "dora": ({}, ALL | DORA, False),
    # PEFT sorts the keys when it saves, so these are sorted already.
    "patterns": (
        {},
        ALL
        | {
            "rank_pattern": {r"1\.self_attn\.\w+": 2, "q_proj": 7},
            "alpha_pattern": {".*up_proj": 1, "._proj": 20, "up_proj": 3},
        },
        False,
    ),
    "lora_bias": (BIASED, ALL | {"lora_bias": True}, False),
    "trained_biases": (BIASED, QUERY | {"bias": "all"}, False),
    "saved_modules": ({}, QUERY | {"modules_to_save": ["lm_head", "norm", "mlp"]}, False),
    "embedding": ({}, {"target_modules": BOTH_ENDS}, False),
    "dora_embedding": ({}, {"target_modules": BOTH_ENDS} | DORA, False),
    "conv1d": (GPT2, ALL, True),
    "conv1d_dora": (GPT2, ALL | DORA, True),
    "conv1d_beside_a_linear_head": (GPT2, {"target_modules": ["c_proj", "lm_head", "wpe"]}, False),
    "unknown_linear": ({"family": "gpt_neox"}, ALL, False),
    "unknown_tied": ({"family": "gpt_neox"} | TIED, {"target_modules": ["embed_in"]}, False),
    "unknown_conv1d": ({"family": "openai-gpt"}, {"target_modules": ["c_attn", "c_proj", "c_fc"]}, True),
    "tied_head": (TIED, {"target_modules": ["lm_head"]}, False),
    "tied_embedding": (TIED, {"target_modules": ["embed_tokens"]}, False),
    "tied_saved_head": (TIED, QUERY | {"modules_to_save": ["lm_head"]}, False),
    "tied_saved_embedding": (TIED, QUERY | {"modules_to_save": ["embed_tokens"]}, False),
    "tied_factors": (TIED, {"target_modules": BOTH_ENDS} | KEEP_TIE, True),
    "tied_copies": (TIED, QUERY | {"modules_to_save": BOTH_ENDS} | KEEP_TIE, True),
    "tokens": ({}, QUERY | {"trainable_token_indices": [40, 5]}, False),
    "tied_tokens": (TIED, QUERY | {"trainable_token_indices": [40, 5]}, True),
    "tokens_apart": (TIED, QUERY | {"trainable_token_indices": {"embed_tokens": [5], "lm_head": [7, 3]}}, False),
    "resized": ({}, QUERY | {"vocabulary": 70}, False),
    "resized_tied": (TIED, QUERY | {"vocabulary": 70}, True),
    "resized_under_lora": (TIED, {"target_modules": ["embed_tokens"], "vocabulary": 70}, False),
    "resized_saved": (TIED, QUERY | {"modules_to_save": BOTH_ENDS, "vocabulary": 70}, False),
    "resized_tokens": (TIED, QUERY | {"trainable_token_indices": {"embed_tokens": [5, 69]}, "vocabulary": 70}, True),
}


def merge(base, adapter, out, *flags):
    slipway("convert", base, out, "--lora", adapter, *flags)
    return out


def assert_same_model(folder, trained):
    torch.testing.assert_close(logits(load_model(folder)), logits(trained), atol=2e-4, rtol=0)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_base(tmp_path_factory.mktemp("lora") / "base", dtype=torch.bfloat16)


@pytest.fixture(scope="module")
def adapter(base):
    train_adapter(base, base.parent / "adapter", **ALL)
    return base.parent / "adapter"


@pytest.fixture(scope="module")
def merged(base, adapter):
    return merge(base, adapter, base.parent / "merged")


def same_weights(first, second):
    return (first / "model.safetensors").read_bytes() == (second / "model.safetensors").read_bytes()


@pytest.mark.parametrize("case", CASES)
def test_the_result_is_the_model_that_was_trained(case, tmp_path):
    model, options, tied = CASES[case]
    base = save_base(tmp_path / "base", **model)
    trained = train_adapter(base, tmp_path / "adapter", **options)
    assert (logits(trained)[..., :64] - logits(load_model(base))).abs().max() > 0.01
    out = merge(base, tmp_path / "adapter", tmp_path / "out")

    assert_same_model(out, trained)
    assert config_of(out)["tie_word_embeddings"] == tied
    assert config_of(out)["vocab_size"] == options.get("vocabulary", 64)
    assert tied != any(name in weights(out) for name in ["lm_head.weight", "embed_out.weight"])


def test_trainable_tokens_need_no_lora_beside_them(tmp_path):
    import peft

    base = save_base(tmp_path / "base", **TIED)
    trained = train_adapter(base, tmp_path / "adapter", config=peft.TrainableTokensConfig(token_indices=[17, 3]))
    assert_same_model(merge(base, tmp_path / "adapter", tmp_path / "out"), trained)


@pytest.mark.parametrize("case", ["plain", "rslora", "dora", "patterns", "lora_bias", "conv1d", "conv1d_dora"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_weights_are_pefts_to_the_last_bit_but_for_a_stray_rounding(case, dtype, tmp_path):
    base = save_base(tmp_path / "base", dtype=dtype, **CASES[case][0])
    train_adapter(base, tmp_path / "adapter", **CASES[case][1])
    out = merge(base, tmp_path / "adapter", tmp_path / "out")
    count, most = last_bits(weights(out), merged_by_peft(base, tmp_path / "adapter"))
    assert count <= 12
    assert most <= 1


def test_another_dtype_is_rounded_once_from_f32(base, adapter, merged, tmp_path):
    exact = weights(merge(base, adapter, tmp_path / "f32", "--dtype", "f32"))
    expected = merged_by_peft(base, adapter, torch.float32).state_dict()
    torch.testing.assert_close(exact, dict(expected), atol=1e-7, rtol=1e-6)
    for folder, dtype in [
        (merged, torch.bfloat16),
        (merge(base, adapter, tmp_path / "f16", "--dtype", "f16"), torch.half),
    ]:
        assert all(torch.equal(tensor, exact[name].to(dtype)) for name, tensor in weights(folder).items())


def test_bf16_factors_are_widened_before_they_are_multiplied(base, adapter, tmp_path):
    narrow = edited_adapter(adapter, tmp_path / "narrow", lambda old: {k: v.bfloat16() for k, v in old.items()})
    count, most = last_bits(weights(merge(base, narrow, tmp_path / "out")), merged_by_peft(base, narrow))
    assert count <= 2
    assert most <= 1


def test_an_adapter_as_the_source_finds_its_base_and_is_accounted_for(adapter, merged, tmp_path):
    from safetensors import safe_open

    receipt = slipway_json("convert", adapter, tmp_path / "out")
    assert same_weights(tmp_path / "out", merged)
    assert not list((tmp_path / "out").glob("adapter*"))
    with safe_open(adapter / "adapter_model.safetensors", "pt") as file:
        assert {record["name"] for record in receipt["tensors"] if record["action"] == "merged"} == set(file.keys())


def test_a_merge_says_that_its_card_is_the_bases(base, adapter, tmp_path):
    (shutil.copytree(base, tmp_path / "base") / "README.md").write_text("The base")
    merging = slipway("convert", tmp_path / "base", tmp_path / "merged", "--lora", adapter)
    assert "README.md is the base model's card" in merging.stdout
    assert slipway_json("convert", tmp_path / "base", tmp_path / "plain")["notes"] == []


def test_pickles_serve_as_base_and_as_raw_training_state(tmp_path):
    base = save_base(tmp_path / "base", **TIED)
    trained = train_adapter(base, tmp_path / "adapter", modules_to_save=["lm_head"], **ALL, **DORA)
    (tmp_path / "adapter" / "adapter_model.safetensors").unlink()
    torch.save(trained.state_dict(), tmp_path / "adapter" / "adapter_model.bin")
    torch.save(load_model(base).state_dict(), base / "pytorch_model.bin")
    (base / "model.safetensors").unlink()
    assert_same_model(merge(base, tmp_path / "adapter", tmp_path / "out"), trained)


def test_zero_serves_as_base_and_recovers_an_adapter_that_was_never_gathered(tmp_path):
    base = save_base(tmp_path / "base", **TIED)
    adapter = tmp_path / "adapter"
    trained = train_adapter(base, adapter, **ALL)
    save_zero(load_model(base).state_dict(), 3, base)
    (base / "model.safetensors").unlink()
    step = save_zero({k: v for k, v in trained.state_dict().items() if "lora_" in k}, 2, adapter, stage=3)
    save_file({}, adapter / "adapter_model.safetensors")
    assert str(step) in slipway("convert", base, tmp_path / "out", "--lora", adapter, status=2).stderr

    slipway("convert", step, tmp_path / "gathered")
    shutil.move(tmp_path / "gathered" / "model.safetensors", adapter / "adapter_model.safetensors")
    assert_same_model(merge(base, adapter, tmp_path / "out"), trained)


@pytest.mark.parametrize("targets", [["c_attn", "c_proj"], ["wte", "c_proj"]])
def test_a_base_without_its_prefix_and_a_wrong_flag_on_square_conv1d(targets, tmp_path):
    base = save_base(tmp_path / "base", "gpt2")
    trained = train_adapter(base, tmp_path / "saved", target_modules=targets)
    adapter = edited_adapter(tmp_path / "saved", tmp_path / "adapter", fan_in_fan_out=False)
    save_file({k.removeprefix("transformer."): v.clone() for k, v in weights(base).items()}, tmp_path / "bare")
    shutil.move(tmp_path / "bare", base / "model.safetensors")
    out = merge(base, adapter, tmp_path / "out")
    assert_same_model(out, trained)
    assert ("transformer.wte.weight" in weights(out)) == ("wte" in targets)


def test_a_resized_vocabulary_brings_the_adapters_tokenizer(tiny_llama, tmp_path):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_llama)
    tokenizer.add_special_tokens({"pad_token": "<novel>"})
    tokenizer.chat_template = "{{ 'trained' }}"
    train_adapter(tiny_llama, tmp_path / "adapter", vocabulary=len(tokenizer), **QUERY)
    tokenizer.save_pretrained(tmp_path / "adapter")
    out = merge(tiny_llama, tmp_path / "adapter", tmp_path / "out")

    shipped = transformers.AutoTokenizer.from_pretrained(out)
    assert (shipped.pad_token_id, shipped.chat_template) == (49152, "{{ 'trained' }}")
    assert config_of(out)["vocab_size"] == 49153


def test_gguf_as_target_and_as_quantized_base(tiny_gpt2, tmp_path):
    adapter = tmp_path / "adapter"
    train_adapter(tiny_gpt2, adapter, **ALL)
    direct = merge(tiny_gpt2, adapter, tmp_path / "direct.gguf", "--to", "gguf:q8_0")
    slipway("convert", merge(tiny_gpt2, adapter, tmp_path / "merged"), tmp_path / "later.gguf", "--to", "gguf:q8_0")
    assert direct.read_bytes() == (tmp_path / "later.gguf").read_bytes()
    assert slipway_json("verify", tiny_gpt2, direct, "--lora", adapter, "--tokens", 64, "--max-kl", 0.01)["passed"]
    slipway("verify", tiny_gpt2, direct, "--tokens", 64, "--max-kl", 0.01, status=1)

    slipway("convert", tiny_gpt2, tmp_path / "base.gguf", "--to", "gguf:q8_0")
    slipway("convert", tmp_path / "base.gguf", tmp_path / "decoded")
    assert_same_model(
        merge(tmp_path / "base.gguf", adapter, tmp_path / "out"), merged_by_peft(tmp_path / "decoded", adapter)
    )


@pytest.mark.parametrize("dtype", ["bf16", "f32"])
def test_verify_holds_an_unknown_architecture_to_the_exact_merge(dtype, tmp_path):
    base = save_base(tmp_path / "base", "gpt_neox", torch.bfloat16)
    train_adapter(base, tmp_path / "adapter", **ALL)
    out = merge(base, tmp_path / "adapter", tmp_path / "out", "--dtype", dtype)
    slipway("verify", base, out, "--lora", tmp_path / "adapter")
    slipway("verify", base, out, status=1)


def test_a_real_model(smollm, tmp_path):
    train_adapter(smollm, tmp_path / "adapter", step=0.01, r=16, **ALL)
    out = merge(smollm, tmp_path / "adapter", tmp_path / "out")
    count, _ = last_bits(weights(out), merged_by_peft(smollm, tmp_path / "adapter"))
    assert count < 10_000, "of 134 million; none differ where PyTorch's matmul adds in the same order"
    slipway("convert", smollm, tmp_path / "alone", "--lora", tmp_path / "adapter", "--threads", 1)
    assert same_weights(tmp_path / "alone", out)


def without(ending):
    return lambda old: {name: tensor for name, tensor in old.items() if name != QUERY_KEY + ending}


def with_tensor(ending, *shape):
    return lambda old: old | {QUERY_KEY + ending: torch.ones(shape)}


@pytest.mark.parametrize(
    ("edit", "options", "words"),
    [
        (lambda old: {k.replace("layers.1", "layers.9"): v for k, v in old.items()}, {}, "9.mlp.up_proj.lora_B.weight"),
        (with_tensor(".lora_E", 4, 1), {}, "matching no tensor of the base"),
        (with_tensor(".lora_A.weight", 4, 33), {}, "[32, 33] in the adapter but [32, 32] in the base"),
        (with_tensor(".base_layer.weight", 33, 32), {}, "[33, 32] in the adapter"),
        (with_tensor(".lora_A.weight", 4, 32, 1, 1), {}, "convolutions"),
        (with_tensor(".lora_A.other.weight", 4, 32), {}, "given twice"),
        (with_tensor(".lora_magnitude_vector", 32), {}, "a magnitude without use_dora"),
        (without(".lora_B.weight"), {}, "not one pair of factors"),
        (lambda old: old | {"base_model.model.lm_head.weight": torch.ones(70, 32)}, {}, "there are 70 tokens"),
        (lambda old: {name: torch.zeros(0) for name in old}, {}, "global_step"),
        (lambda old: {}, {}, "global_step"),
        (dict, {"r": 8}, "rank 8 in the config"),
        (dict, DORA, "use_dora without a magnitude"),
        (dict, {"lora_bias": True}, "lora_bias without a bias"),
        (dict, {"init_lora_weights": "pissa"}, "path_initial_model_for_weight_conversion"),
        (dict, {"alora_invocation_tokens": [1, 2]}, "alora_invocation_tokens"),
        (dict, {"peft_type": "ADALORA"}, "ADALORA"),
    ],
)
def test_an_adapter_that_would_merge_wrongly_is_refused(edit, options, words, base, adapter, tmp_path):
    broken = edited_adapter(adapter, tmp_path / "broken", edit, **options)
    errors = slipway("convert", base, tmp_path / "out", "--lora", broken, status=2).stderr
    assert words in errors
    assert str(broken) in errors
    assert not (tmp_path / "out").exists()


def test_quantized_codes_are_never_taken_for_weights(base, adapter, tmp_path):
    name = "model.layers.0.mlp.up_proj.weight"
    coded = edited_copy(base, tmp_path / "coded", lambda old: old.update({name: old[name].to(torch.float8_e4m3fn)}))
    assert "unquantized base" in slipway("convert", coded, tmp_path / "out", "--lora", adapter, status=2).stderr


def test_force_spares_the_adapter(base, adapter, tmp_path):
    inside = shutil.copytree(adapter, tmp_path / "out")
    slipway("convert", base, inside, "--lora", inside, "--force", status=2)
    assert json.loads((inside / "adapter_config.json").read_text())["r"] == 4

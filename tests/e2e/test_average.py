"""`--average`, held against PyTorch's arithmetic."""

import pytest
import torch

from support.adapters import load_model, logits, merged_by_peft, save_base, train_adapter, weights
from support.checkpoints import config_of, edited_copy
from support.program import slipway, slipway_json


def average(out, first, *others, flags=(), run=slipway, **options):
    return run("convert", first, out, *(word for other in others for word in ["--average", other]), *flags, **options)


def mean_of(*folders):
    states = [load_model(folder, torch.float32).state_dict() for folder in folders]
    return {name: sum(state[name] for state in states) / len(states) for name in states[0]}


def assert_holds(folder, expected, dtype):
    found = load_model(folder).state_dict()
    torch.testing.assert_close(dict(found), {k: v.to(dtype) for k, v in expected.items()}, atol=0, rtol=0)


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steps")
    return [
        save_base(folder / str(seed), dtype=torch.bfloat16, seed=seed, tie_word_embeddings=True) for seed in range(3)
    ]


@pytest.mark.parametrize(
    ("flags", "dtype"), [([], torch.bfloat16), (["--dtype", "f32"], torch.float32), (["--dtype", "f16"], torch.float16)]
)
def test_the_mean_is_taken_in_f32_and_rounded_once(flags, dtype, steps, tmp_path):
    receipt = average(tmp_path / "out", *steps, flags=flags, run=slipway_json)
    assert_holds(tmp_path / "out", mean_of(*steps), dtype)
    assert "lm_head.weight" not in weights(tmp_path / "out")
    assert sum(record["action"] == "merged" for record in receipt["tensors"]) == 2 * len(weights(steps[0]))


def test_sources_may_differ_in_format_prefix_buffers_and_ties(tiny_gpt2, tmp_path):
    slipway("convert", tiny_gpt2, tmp_path / "model.gguf", "--to", "gguf:q8_0")
    slipway("convert", tmp_path / "model.gguf", tmp_path / "decoded")

    def make_old(tensors):
        for name in list(tensors):
            tensors[name.removeprefix("transformer.")] = tensors.pop(name) * 2
        tensors["h.0.attn.masked_bias"] = torch.tensor(-1e4)

    old = edited_copy(tiny_gpt2, tmp_path / "old", make_old)
    pickled = edited_copy(tiny_gpt2, tmp_path / "pickled")
    (pickled / "model.safetensors").unlink()
    torch.save(load_model(tiny_gpt2).state_dict(), pickled / "pytorch_model.bin")
    average(tmp_path / "out", pickled, old, tmp_path / "model.gguf")

    own, decoded = weights(tiny_gpt2), weights(tmp_path / "decoded")
    expected = {name: (tensor + 2 * tensor + decoded[name]) / 3 for name, tensor in own.items()}
    torch.testing.assert_close(weights(tmp_path / "out"), expected, atol=0, rtol=0)


def test_an_untied_source_unties_the_mean(steps, tmp_path):
    untied = save_base(tmp_path / "untied", seed=5)
    average(tmp_path / "out", steps[0], untied)
    assert config_of(tmp_path / "out")["tie_word_embeddings"] is False
    assert_holds(tmp_path / "out", mean_of(steps[0], untied), torch.bfloat16)


def test_an_adapter_is_merged_into_the_mean(steps, tmp_path):
    train_adapter(steps[0], tmp_path / "adapter", target_modules="all-linear", use_dora=True)
    average(tmp_path / "mean", *steps, flags=["--dtype", "f32"])
    average(tmp_path / "out", *steps, flags=["--dtype", "f32", "--lora", tmp_path / "adapter"])
    expected = logits(merged_by_peft(tmp_path / "mean", tmp_path / "adapter"))
    torch.testing.assert_close(logits(load_model(tmp_path / "out")), expected, atol=1e-5, rtol=0)


def test_all_differences_are_listed(steps, tmp_path):
    def spoil(tensors):
        tensors["novelty"] = tensors.pop("model.norm.weight")
        tensors["model.layers.1.input_layernorm.weight"] = torch.ones(5)

    other = edited_copy(steps[1], tmp_path / "other", spoil, rms_norm_eps=0.5)
    errors = average(tmp_path / "out", steps[0], other, status=2).stderr
    for words in ['extra: "novelty"', 'missing: "model.norm.weight"', "is [5], not [32]", "rms_norm_eps is 0.5"]:
        assert words in errors
    assert not (tmp_path / "out").exists()


def test_integers_must_be_equal(steps, tmp_path):
    first, same, other = (
        edited_copy(
            step, tmp_path / step.name, lambda tensors, n=count: tensors.update(count=torch.tensor([2**60 + n]))
        )
        for step, count in zip(steps, [1, 1, 2], strict=True)
    )
    assert f"differs between {first} and {other}" in average(tmp_path / "out", first, same, other, status=2).stderr
    assert not (tmp_path / "out").exists()
    average(tmp_path / "out", first, same)
    assert weights(tmp_path / "out")["count"].item() == 2**60 + 1

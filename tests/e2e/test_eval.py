"""`slipway eval`: perplexities are transformers', and a run's checkpoints are ranked with honest intervals."""

import math
import shutil
from itertools import pairwise

import pytest

from support.checkpoints import edited_copy
from support.hub import contents
from support.models import reference_logits
from support.program import ROOT, slipway, slipway_json

TEXT = ROOT / "LICENSE"


def reference_losses(folder, cuts):
    """transformers' loss on each token of the passages that lie between the cuts."""
    import torch
    import transformers

    tokens = transformers.AutoTokenizer.from_pretrained(folder).encode(TEXT.read_text())
    logits = torch.cat([reference_logits(folder, tokens[start:end]) for start, end in pairwise(cuts)])
    return torch.nn.functional.cross_entropy(logits, torch.tensor(tokens[1 : cuts[-1] + 1]), reduction="none").double()


def figures(result, name):
    return [result[name + ending] for ending in ["_low", "", "_high"]]


def expected_figures(losses):
    runs = losses.view(10, 32).mean(1)
    margin = 2.262 * runs.std().item() / math.sqrt(10)
    return pytest.approx([math.exp(runs.mean().item() + shift) for shift in [-margin, 0, margin]], rel=1e-3)


def checkpoint(source, run, step, gain=1.0, **config):
    """A random model is overconfident, so the greater the gain of its logits, the worse it is."""
    return edited_copy(
        source, run / f"checkpoint-{step}", lambda weights: weights["model.norm.weight"].mul_(gain), **config
    )


def evaluate(source, *flags, tokens=320):
    return slipway_json("eval", source, "--text", TEXT, "--tokens", tokens, *flags)


@pytest.mark.parametrize(("name", "cuts"), [("smollm", [0, 150]), ("tiny_gpt2", [0, *range(640, 2209, 224)])])
def test_perplexity_agrees_with_transformers(request, name, cuts):
    model = request.getfixturevalue(name)
    report = evaluate(model, tokens=cuts[-1])
    [result] = report["results"]
    assert (report["tokens"], report["distinguishable"], result["source"]) == (cuts[-1], None, str(model))
    assert result["perplexity"] == pytest.approx(reference_losses(model, cuts).mean().exp().item(), rel=1e-4)


def test_a_run_is_ranked_by_a_paired_comparison(tiny_llama, tmp_path):
    folders = {step: checkpoint(tiny_llama, tmp_path, step, gain) for step, gain in {5: 2, 20: 1, 100: 1.02}.items()}
    report = evaluate(tmp_path, "--threads", 1)
    best, second, third = report["results"]
    assert [result["source"] for result in report["results"]] == [str(folders[step]) for step in [20, 100, 5]]
    assert (report["best"], best["step"], best["ratio_to_best"]) == (str(folders[20]), 20, None)

    losses = {step: reference_losses(folders[step], [0, 320]) for step in [20, 100]}
    assert figures(best, "perplexity") == expected_figures(losses[20])
    assert figures(second, "ratio_to_best") == expected_figures(losses[100] - losses[20])
    assert second["perplexity"] < best["perplexity_high"]
    assert report["distinguishable"] is True

    [alone] = evaluate(tmp_path, "--step", 5, "--threads", 3)["results"]
    assert (alone["step"], alone["source"], alone["perplexity"]) == (5, third["source"], third["perplexity"])


def test_a_run_on_the_hub_is_ranked_as_on_disk_and_costs_only_its_weights(tiny_llama, tmp_path, hub):
    run = tmp_path / "run"
    for step, gain in {5: 2, 20: 1, 100: 1.5}.items():
        (checkpoint(tiny_llama, run, step, gain) / "optimizer.pt").write_bytes(b"moments")
    (run / "checkpoint-100" / "model.safetensors").unlink()
    hub.publish("org/run", contents(run))

    def ranking(*arguments):
        results = slipway_json("eval", *arguments, "--text", TEXT, "--tokens", 64, env=hub.env)["results"]
        return [(result["step"], result["perplexity"]) for result in results], results[0]["source"]

    def fetched_weights():
        return [name for name in hub.downloads() if name.endswith((".safetensors", ".pt"))]

    local, _ = ranking(run)
    assert [(step, perplexity is None) for step, perplexity in local] == [(20, False), (5, False), (100, True)]
    assert ranking("org/run", "--step", 5) == ([local[1]], "hf://org/run/checkpoint-5")
    assert fetched_weights() == ["checkpoint-5/model.safetensors"]
    assert ranking("org/run") == (local, "hf://org/run/checkpoint-20")
    assert fetched_weights() == ["checkpoint-20/model.safetensors"]


def test_equal_checkpoints_and_short_texts_decide_nothing(tiny_llama, tmp_path):
    for step in [1, 2]:
        checkpoint(tiny_llama, tmp_path, step)
    assert "Step 1 is first, but not distinguishable from step 2" in slipway("eval", tmp_path, "--tokens", 96).stdout
    report = evaluate(tmp_path, tokens=40)
    assert (report["distinguishable"], report["results"][0]["perplexity_low"]) == (None, None)


def test_checkpoints_that_cannot_be_ranked_are_listed_with_the_reason(tiny_llama, tmp_path):
    (checkpoint(tiny_llama, tmp_path, 9) / "model.safetensors").write_bytes(b"\x08")
    good = checkpoint(tiny_llama, tmp_path, 3)
    diverged = checkpoint(tiny_llama, tmp_path, 4, math.nan)
    shorter = checkpoint(tiny_llama, tmp_path, 2, max_position_embeddings=50)
    results = evaluate(tmp_path, tokens=96)["results"]
    assert [result["step"] for result in results] == [3, 2, 4, 9]
    for result, reason in zip(results[1:], ["context length", "NaN", "incomplete"], strict=True):
        assert (result["perplexity"], reason in result["reason"]) == (None, True)

    assert "NaN" in slipway("eval", diverged, "--tokens", 8, status=1).stderr
    shutil.rmtree(good)
    shutil.rmtree(shorter)
    assert "no checkpoint can be scored" in slipway("eval", tmp_path, "--tokens", 8, status=2).stderr


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "nothing to predict"), (b"a", "nothing to predict"), (b"caf\xe9 au lait", "UTF-8")]
)
def test_a_bad_text_is_refused(tiny_llama, tmp_path, content, cause):
    (tmp_path / "text.txt").write_bytes(content)
    error = slipway("eval", tiny_llama, "--text", tmp_path / "text.txt", status=2).stderr
    assert "text.txt" in error
    assert cause in error

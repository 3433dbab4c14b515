"""`slipway verify`: good artifacts pass, damaged ones fail, and the figures are transformers'."""

import json
import math
import shutil

import pytest

from support.families import family_model
from support.models import reference_logits, save_tiny_model
from support.program import ROOT, slipway, slipway_json

FIGURES = ["mean_kl", "top1_agreement", "source_perplexity", "artifact_perplexity"]


@pytest.fixture
def copy(tiny_llama, tmp_path):
    return shutil.copytree(tiny_llama, tmp_path / "copy")


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def edit_weights(folder, change):
    from safetensors.torch import load, save_file

    weights = load((folder / "model.safetensors").read_bytes())
    save_file(change(weights), folder / "model.safetensors", {"format": "pt"})


def converted(source, folder, target):
    slipway("convert", source, folder / "model.gguf", "--to", f"gguf:{target}")
    return folder / "model.gguf"


def failure(source, artifact, *flags, tokens=400):
    result = slipway("verify", source, artifact, "--json", "--tokens", tokens, *flags, status=1)
    report = json.loads(result.stdout)
    assert report["passed"] is False
    assert report["failure"] in result.stderr
    return report


def test_a_q8_0_of_a_real_model_passes_and_fails_with_another_rope_base(smollm, tmp_path):
    artifact = converted(smollm, tmp_path, "q8_0")
    report = slipway_json("verify", smollm, artifact)
    assert (report["passed"], report["failure"], report["tokens"], report["max_kl"]) == (True, None, 2048, 0.02)
    assert 0 < report["mean_kl_standard_error"] < report["mean_kl"] < 0.02
    assert report["top1_agreement"] > 0.9
    assert report["artifact_perplexity"] == pytest.approx(report["source_perplexity"], rel=0.03)
    assert sum(part["tokens"] for part in report["parts"].values()) == 2048
    assert all(part["tokens"] > 200 and 0 < part["mean_kl"] < 0.02 for part in report["parts"].values())

    wrong = shutil.copytree(smollm, tmp_path / "wrong")
    edit_json(wrong / "config.json", lambda config: config.update(rope_theta=10000))
    assert failure(wrong, artifact)["mean_kl"] > 0.1


def test_the_4_bit_limit_passes_a_real_model_and_not_one_damaged_layer(smollm, tmp_path):
    from gguf import GGUFReader

    artifact = converted(smollm, tmp_path, "q4_0")
    report = slipway_json("verify", smollm, artifact, "--tokens", 256)
    assert (report["passed"], report["max_kl"]) == (True, 0.5)
    matrix = next(tensor for tensor in GGUFReader(artifact, "r+").tensors if tensor.name == "blk.2.ffn_down.weight")
    matrix.data[:] = matrix.data[::-1].copy()
    assert failure(smollm, artifact, tokens=256)["mean_kl"] > 0.5


@pytest.mark.parametrize(("target", "limit"), [("q6_k", 0.1), ("q5_k_m", 0.1), ("q4_k_m", 0.5)])
def test_the_limit_follows_the_narrowest_type_of_a_mix(tmp_path, target, limit):
    source = family_model("llama", width=256)
    report = slipway_json("verify", source, converted(source, tmp_path, target), "--tokens", 200)
    assert (report["passed"], report["max_kl"]) == (True, limit)


@pytest.mark.parametrize(("target", "limit"), [("f32", 0.002), ("f16", 0.002), ("bf16", 0.002), ("q8_0", 0.02)])
def test_the_limit_follows_the_type(tiny_gpt2, tmp_path, target, limit):
    report = slipway_json("verify", tiny_gpt2, converted(tiny_gpt2, tmp_path, target), "--tokens", 300)
    assert (report["passed"], report["tokens"], report["max_kl"]) == (True, 300, limit)
    assert report["parts"]["chat"] == {"tokens": 0, "mean_kl": None, "mean_kl_standard_error": None}


def test_the_figures_agree_with_transformers(tiny_llama, copy, tmp_path):
    import torch
    import transformers

    torch.manual_seed(0)
    edit_weights(copy, lambda weights: {name: w + 0.01 * torch.randn_like(w) for name, w in weights.items()})
    text = (ROOT / "LICENSE").read_text()
    (tmp_path / "text.txt").write_text(text)
    tokens = transformers.AutoTokenizer.from_pretrained(tiny_llama).encode(text)
    passages = [tokens[:640], tokens[640:864], tokens[864:960]]
    p, q = (
        torch.cat([reference_logits(model, passage) for passage in passages]).log_softmax(-1)
        for model in (tiny_llama, copy)
    )
    kl = (p.exp() * (p - q)).sum(-1).double()
    decoded = [*range(608, 640), *range(832, 864), *range(936, 960)]
    expected = {
        "mean_kl": kl.mean(),
        "mean_kl_standard_error": kl.view(30, 32).mean(1).std() / math.sqrt(30),
        "source_perplexity": (-p[range(960), tokens[1:961]].double().mean()).exp(),
        "artifact_perplexity": (-q[range(960), tokens[1:961]].double().mean()).exp(),
    }

    report = slipway_json("verify", tiny_llama, copy, "--text", tmp_path / "text.txt", "--tokens", 960, "--max-kl", 9)
    assert {name: report[name] for name in expected} == pytest.approx({k: float(v) for k, v in expected.items()}, 1e-3)
    assert report["top1_agreement"] == pytest.approx(float((p.argmax(-1) == q.argmax(-1)).double().mean()), abs=3e-3)
    assert 0.1 < report["top1_agreement"] < 0.9
    assert report["parts"]["decode"]["mean_kl"] == pytest.approx(float(kl[decoded].mean()), rel=1e-3)


def test_swapped_layers_fail(tiny_llama, copy, tmp_path):
    def swap(name):
        return name.replace(".0.", ".1.") if ".0." in name else name.replace(".1.", ".0.")

    edit_weights(copy, lambda weights: {swap(name): weight for name, weight in weights.items()})
    artifact = converted(copy, tmp_path, "q8_0")
    report = failure(tiny_llama, artifact)
    assert "above the limit of 0.02" in report["failure"]
    assert slipway_json("verify", tiny_llama, artifact, "--tokens", 400, "--max-kl", report["mean_kl"] * 1.01)["passed"]


def test_a_wrong_rope_base_fails(tiny_llama, copy, tmp_path):
    edit_json(copy / "config.json", lambda config: config["rope_parameters"].update(rope_theta=500000))
    assert "mean KL" in failure(tiny_llama, converted(copy, tmp_path, "q8_0"))["failure"]


def test_a_fault_in_chat_alone_cannot_hide_in_the_mean(tiny_llama, copy):
    def forget_turn_markers(weights):
        weights["model.embed_tokens.weight"][1:3] *= -1
        return weights

    edit_weights(copy, forget_turn_markers)
    report = failure(tiny_llama, copy, tokens=2048)
    limit = report["mean_kl"] * 1.01
    assert "of the chat tokens" in failure(tiny_llama, copy, "--max-kl", limit, tokens=2048)["failure"]
    assert report["parts"]["prefill"]["mean_kl"] < 1e-6


def drop_merges(tokenizer):
    del tokenizer["model"]["merges"][100:200]


def swap_rare_tokens(tokenizer):
    vocabulary = tokenizer["model"]["vocab"]
    first, second = list(vocabulary)[-2:]
    vocabulary[first], vocabulary[second] = vocabulary[second], vocabulary[first]


def change_reply_prompt(config):
    config["chat_template"] = config["chat_template"].replace("<|im_start|>assistant", "<|im_start|>model")


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("tokenizer.json", drop_merges, "tokenizer reads the text differently"),
        ("tokenizer.json", swap_rare_tokens, "another vocabulary: token 49150"),
        ("tokenizer_config.json", change_reply_prompt, 'chat template writes "model'),
        ("tokenizer_config.json", lambda config: config.pop("chat_template"), "there is no chat template"),
        ("generation_config.json", lambda config: config.update(eos_token_id=[2, 5]), "end tokens are {2, 5}"),
    ],
)
def test_a_wrong_tokenizer_or_template_fails(tiny_llama, copy, name, change, cause):
    edit_json(copy / name, change)
    report = failure(tiny_llama, copy)
    assert cause in report["failure"]
    assert [report[figure] for figure in FIGURES] == [None] * 4


def test_another_vocabulary_size_fails(tiny_llama, tiny_gpt2):
    assert "50,257 tokens, but the source's has 49,152" in failure(tiny_llama, tiny_gpt2)["failure"]


def test_nan_fails_under_any_limit(tiny_llama, copy):
    def poison(weights):
        weights["model.layers.1.mlp.up_proj.weight"][3, 5] = math.nan
        return weights

    edit_weights(copy, poison)
    report = failure(tiny_llama, copy, "--max-kl", 1e9)
    assert "the artifact's logits are NaN" in report["failure"]
    assert (report["mean_kl"], report["artifact_perplexity"]) == (None, None)
    assert "the source's logits are NaN" in failure(copy, copy)["failure"]


def test_a_short_context_and_any_thread_count_give_the_same_report(tmp_path):
    model = save_tiny_model(tmp_path / "model", max_position_embeddings=48, hidden_size=32)
    artifact = converted(model, tmp_path, "q8_0")
    reports = [slipway_json("verify", model, artifact, "--tokens", 2500, "--threads", count) for count in (1, 3)]
    assert reports[0] == reports[1]
    assert reports[0]["tokens"] == 2500


def test_a_short_text_is_used_whole(tiny_llama, tmp_path):
    (tmp_path / "text.txt").write_text("One two three four")
    result = slipway("verify", tiny_llama, tiny_llama, "--text", tmp_path / "text.txt")
    assert "Comparing 3 tokens, which is all of" in result.stderr
    assert result.stdout.startswith("Passed\n")
    assert "not measured" in result.stdout


def test_bad_input(tiny_llama, tmp_path):
    (tmp_path / "empty.txt").write_text("")
    (tmp_path / "wide.txt").write_text("Some text", encoding="utf-16")
    for flags, cause in [
        (["--text", tmp_path / "missing.txt"], "missing.txt"),
        (["--text", tmp_path / "empty.txt"], "at least two tokens"),
        (["--text", tmp_path / "wide.txt"], "save the file as UTF-8"),
        (["--max-kl", "nan"], "--max-kl"),
        (["--max-kl=-1"], "--max-kl"),
        (["--tokens", 0], "--tokens"),
    ]:
        result = slipway("verify", tiny_llama, tiny_llama, *flags, status=2)
        assert cause in result.stderr
        assert result.stdout == ""


def test_a_safetensors_artifact_is_judged_by_its_logits(tiny_llama, tmp_path):
    slipway("convert", tiny_llama, tmp_path / "out", "--dtype", "f16", "--max-shard-size", "1MB")
    report = slipway_json("verify", tiny_llama, tmp_path / "out", "--tokens", 100)
    assert (report["passed"], report["method"], report["why_no_logits"]) == (True, "logits", None)
    assert 0 < report["mean_kl"] < 1e-4


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "no tokenizer.json"),
        (lambda folder: edit_json(folder / "config.json", lambda c: c.update(model_type="olmo")), '"olmo"'),
    ],
)
def test_a_model_that_cannot_run_is_judged_by_its_tensors(copy, tmp_path, change, reason):
    change(copy)
    report = slipway_json("convert", copy, tmp_path / "out", "--dtype", "bf16", "--verify")["verification"]
    assert (report["passed"], report["method"], report["tensors"]) == (True, "tensors", 30)
    assert [report[figure] for figure in FIGURES] == [None] * 4
    assert reason in report["why_no_logits"]
    assert "compared exactly" in slipway("verify", copy, tmp_path / "out").stdout
    assert "needs logits" in slipway("verify", copy, tmp_path / "out", "--max-kl", 1, status=2).stderr


NORM = "model.norm.weight"
TENSOR_FAULTS = {
    "differs in 64 of 64 values": lambda weights: weights | {NORM: weights[NORM].nextafter(weights[NORM] * 2)},
    "has shape [1, 64]": lambda weights: weights | {NORM: weights[NORM][None]},
    "is i32, not f32": lambda weights: weights | {NORM: weights[NORM].int()},
    'the source lacks: "extra"': lambda weights: weights | {"extra": weights[NORM].clone()},
    'of the source: "lm_head.weight"': lambda weights: {k: w for k, w in weights.items() if k != "lm_head.weight"},
}


@pytest.mark.parametrize("cause", TENSOR_FAULTS)
def test_any_change_to_a_tensor_fails(copy, tmp_path, cause):
    (copy / "tokenizer.json").unlink()
    artifact = shutil.copytree(copy, tmp_path / "artifact")
    edit_weights(artifact, TENSOR_FAULTS[cause])
    assert cause in failure(copy, artifact)["failure"]

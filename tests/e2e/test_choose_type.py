"""`--to gguf:auto`: its table is what writing and verifying each type gives, and its choice follows from the table."""

import json
import os

import pytest
import torch

from support.checkpoints import edited_copy
from support.models import save_tiny_model
from support.program import slipway, slipway_json

AUTO = ("--to", "gguf:auto")
TYPES = ["q4_0", "q4_k_m", "q5_k_m", "q6_k", "q8_0", "f16", "bf16", "f32"]


def with_byte_tokenizer(folder):
    """A vocabulary of 49,152 would be nearly all of the work."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    letters = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "th"]
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(letters)}, [("t", "h")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    for path in folder.glob("*token*"):
        path.unlink()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Wide enough for every type to keep its own blocks."""
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1, "vocab_size": 257}
    return with_byte_tokenizer(save_tiny_model(tmp_path_factory.mktemp("auto") / "model", **sizes))


@pytest.fixture(scope="module")
def written(model, tmp_path_factory):
    """The receipt of each type, written to disk and verified from there."""
    folder = tmp_path_factory.mktemp("types")
    return {
        name: slipway_json("convert", model, folder / name, "--to", f"gguf:{name}", "--verify", "--max-kl", 100)
        for name in TYPES
    }


def size(receipt):
    return receipt["files"][0]["size"]


def kl(receipt):
    return receipt["verification"]["mean_kl"]


def rows(receipt):
    return {row["target"].removeprefix("gguf:"): row for row in receipt["choice"]["candidates"]}


def verdicts(receipt):
    return {name: row["verdict"] for name, row in rows(receipt).items()}


def assert_table_is_true(receipt, written):
    sizes = [row["size"] for row in rows(receipt).values()]
    assert sizes == sorted(map(size, written.values()))
    for name, row in rows(receipt).items():
        assert row["size"] == size(written[name])
        assert row["bits_per_weight"] == pytest.approx(8 * row["size"] / 525_568, rel=0.03)
        measured = row["verdict"] not in ("too large", "not needed")
        for figure in ("mean_kl", "mean_kl_standard_error", "top1_agreement"):
            assert row[figure] == (written[name]["verification"][figure] if measured else None)


def test_the_smallest_type_within_a_loss(model, written, tmp_path):
    limit = 1.2 * kl(written["q6_k"])
    receipt = slipway_json("convert", model, tmp_path / "out", *AUTO, "--max-kl", limit, "--threads", 3)
    assert list(verdicts(receipt).values()) == ["too lossy"] * 3 + ["chosen"] + ["not needed"] * 4
    assert_table_is_true(receipt, written)
    expected = written["q6_k"] | {"choice": receipt["choice"]}
    expected["verification"] = expected["verification"] | {"max_kl": limit}
    assert receipt == expected == json.loads((tmp_path / "out" / "slipway.json").read_text())
    assert str(model) not in json.dumps(receipt)


@pytest.mark.parametrize(("spare_bytes", "chosen", "beaten"), [(0, "q8_0", "q6_k"), (-1, "q6_k", "q5_k_m")])
def test_the_most_faithful_type_within_a_size(model, written, tmp_path, spare_bytes, chosen, beaten):
    limit = size(written["q8_0"]) + spare_bytes
    receipt = slipway_json("convert", model, tmp_path / "out.gguf", *AUTO, "--max-size", limit)
    fitting = [name for name in TYPES if size(written[name]) <= limit]
    assert receipt["target"] == f"gguf:{chosen}" == written[min(fitting, key=lambda name: kl(written[name]))]["target"]
    others = {name: "not needed" if name in fitting else "too large" for name in TYPES}
    assert verdicts(receipt) == others | {chosen: "chosen", beaten: "less faithful"}
    assert_table_is_true(receipt, written)
    assert receipt["files"][0]["sha256"] == written[chosen]["files"][0]["sha256"]


def test_weights_of_16_bits_are_not_widened_for_nothing(model, tmp_path):
    slipway("convert", model, tmp_path / "half", "--dtype", "bf16")
    receipt = slipway_json("convert", tmp_path / "half", tmp_path / "out", *AUTO, "--max-size", "1GB", "--verify")
    assert receipt["target"] in ("gguf:f16", "gguf:bf16")
    assert (verdicts(receipt)["f32"], verdicts(receipt)["q8_0"]) == ("no better", "less faithful")


def test_a_quantized_source_is_not_widened_for_nothing(model, written, tmp_path):
    source = tmp_path / "source.gguf"
    slipway("convert", model, source, "--to", "gguf:q4_k_m")
    receipt = slipway_json("convert", source, tmp_path / "out", *AUTO, "--max-size", size(written["q6_k"]))
    assert (receipt["target"], verdicts(receipt)["q5_k_m"]) == ("gguf:q4_k_m", "less faithful")


def test_a_dry_run_measures_and_prints_the_table(model, written, tmp_path):
    limits = ("--max-kl", 1.2 * kl(written["q5_k_m"]), "--max-size", size(written["q8_0"]))
    lines = slipway("convert", model, tmp_path / "out", *AUTO, *limits, "--dry-run").stdout.splitlines()
    table = {line.split()[0]: line for line in lines[2:10]}
    assert f"{kl(written['q5_k_m']):.4g} ± " in table["q5_k_m"]
    assert table["q5_k_m"].endswith("chosen")
    assert table["q6_k"].split()[4:] == ["not", "measured", "not", "measured", "not", "needed"]
    assert table["f16"].endswith("too large")
    assert lines[10].startswith(f"Would write {tmp_path / 'out'}: gguf:q5_k_m")
    assert os.listdir(tmp_path) == []


def test_if_nothing_fits_the_table_is_all_that_comes_out(model, written, tmp_path):
    command = ("convert", model, tmp_path / "out", *AUTO)
    smallest = min(map(size, written.values()))
    result = slipway(*command, "--max-size", smallest - 1, status=1)
    assert result.stdout.count("too large") == len(TYPES)
    assert f"takes {smallest:,} bytes" in result.stderr
    assert "Measuring" not in result.stderr

    result = slipway(*command, "--max-size", size(written["q4_k_m"]), "--max-kl", 1e-4, "--json", status=1)
    assert "raise --max-kl or --max-size" in result.stderr
    report = json.loads(result.stdout)
    assert (report["target"], set(verdicts(report).values())) == (None, {"too lossy", "too large"})
    assert_table_is_true(report, written)
    assert os.listdir(tmp_path) == []


def test_an_output_in_use_is_refused_before_measuring(model, tmp_path):
    (tmp_path / "mine").touch()
    assert "Measuring" not in slipway("convert", model, tmp_path, *AUTO, "--max-kl", 1, status=2).stderr


def test_a_size_alone_accepts_a_heavy_loss_and_says_so(model, written, tmp_path):
    sharp = edited_copy(model, tmp_path / "sharp", lambda tensors: tensors["model.norm.weight"].mul_(20))
    command = ("convert", sharp, tmp_path / "out", *AUTO, "--max-size", size(written["q4_k_m"]))
    slipway(*command, "--verify", status=1)
    receipt = slipway_json(*command)
    assert not receipt["verification"]["passed"]
    assert "fails verification" in receipt["notes"][-1]


def test_a_type_that_cannot_store_a_weight_is_passed_over(model, written, tmp_path):
    def with_weight(value):
        name = "model.layers.0.mlp.up_proj.weight"
        return edited_copy(model, tmp_path / str(value), lambda tensors: tensors[name][0, 0].fill_(value))

    limit = ("--max-size", size(written["f16"]))
    receipt = slipway_json("convert", with_weight(70_000), tmp_path / "out", *AUTO, *limit)
    assert (receipt["target"], verdicts(receipt)["f16"]) == ("gguf:bf16", "failed")
    assert str(tmp_path) not in json.dumps(receipt)
    error = slipway("convert", with_weight(torch.nan), tmp_path / "none", *AUTO, *limit, status=2).stderr
    assert 'up_proj.weight": holds the value nan' in error.splitlines()[-1]


def test_gpt2s_transposed_matrices_measure_as_written(tmp_path):
    source = with_byte_tokenizer(
        save_tiny_model(tmp_path / "gpt2", "gpt2", n_layer=1, vocab_size=258, bos_token_id=1, eos_token_id=1)
    )
    receipt = slipway_json("convert", source, tmp_path / "out", *AUTO, "--max-kl", 100)
    assert receipt["verification"] == slipway_json("verify", source, tmp_path / "out", "--max-kl", 100)

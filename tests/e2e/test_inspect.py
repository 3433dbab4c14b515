import argparse
import json
import math
import struct

import pytest
import torch
from safetensors.torch import load_file, save_file

from support.checkpoints import edited_copy
from support.hub import Reply, contents
from support.program import slipway, slipway_json
from support.runs import marked, save_shards


@pytest.mark.parametrize(
    ("model", "architecture", "dtype", "parameters"),
    [("smollm", "llama", "bf16", 134_515_008), ("gpt2", "gpt2", "f32", 124_439_808)],
)
def test_real_models(model, architecture, dtype, parameters, request):
    folder = request.getfixturevalue(model)
    report = slipway_json("inspect", folder)
    assert (report["format"], report["architecture"], report["supported"]) == ("safetensors", architecture, True)
    assert report["parameters"] == parameters
    assert {tensor["name"]: (tensor["dtype"], tensor["shape"]) for tensor in report["tensors"]} == {
        name: (dtype, list(tensor.shape)) for name, tensor in load_file(folder / "model.safetensors").items()
    }
    assert f"{parameters:,}" in slipway("inspect", folder).stdout


def test_an_unknown_architecture_is_listed_and_its_names_stay_text(tiny_llama, tmp_path):
    def add_mask(tensors):
        tensors["\x1b[2Jmask"] = torch.ones(2, 3, dtype=torch.bool)

    folder = edited_copy(tiny_llama, tmp_path / "model", add_mask, model_type="mamba")
    report = slipway_json("inspect", folder)
    assert (report["architecture"], report["supported"]) == ("mamba", False)
    assert {"name": "\x1b[2Jmask", "dtype": "bool", "shape": [2, 3]} in report["tensors"]
    assert "\x1b" not in slipway("inspect", folder).stdout

    known = edited_copy(folder, tmp_path / "known", model_type="llama")
    assert "\x1b" not in slipway("inspect", known).stdout


def test_a_missing_source(tmp_path):
    assert "no such file" in slipway("inspect", tmp_path / "absent", status=2).stderr


def test_mistral_nemo_is_counted_from_its_tensors(tmp_path):
    import transformers

    sizes = {"hidden_size": 5120, "intermediate_size": 14336, "num_hidden_layers": 40, "vocab_size": 131072}
    config = transformers.MistralConfig(**sizes, num_attention_heads=32, num_key_value_heads=8, head_dim=128)
    config.save_pretrained(tmp_path)
    with torch.device("meta"):
        tensors = transformers.MistralForCausalLM(config).state_dict()
    entries, end = {}, 0
    for name, tensor in tensors.items():
        entries[name] = {"dtype": "BF16", "shape": tensor.shape, "data_offsets": [end, end := end + 2 * tensor.numel()]}
    header = json.dumps(entries).encode()
    with (tmp_path / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.truncate(file.tell() + end)
    report = slipway_json("inspect", tmp_path)
    assert (report["parameters"], len(report["tensors"])) == (12_247_782_400, 363)


@pytest.mark.parametrize("head_first", [False, True])
def test_ties_count_once_and_buffers_not_at_all(head_first, tmp_path):
    names = ["wte.weight", "lm_head.weight"][:: -1 if head_first else 1]
    tensors = dict.fromkeys(names, torch.ones(100, 8)) | {"h.0.attn.c_attn.bias": torch.ones(24)}
    tensors |= {"h.0.attn.bias": torch.ones(1, 1, 9, 9, dtype=torch.bool), "h.0.attn.masked_bias": torch.tensor(-1e9)}
    tensors |= {"h.0.rotary_emb.inv_freq": torch.ones(4)}
    torch.save({"state_dict": tensors, "args": argparse.Namespace(rate=1)}, tmp_path / "last.ckpt")
    report = slipway_json("inspect", tmp_path)
    assert (report["format"], report["parameters"], len(report["tensors"])) == ("torch", 824, 6)
    assert report["inert_globals"] == ["argparse.Namespace"]
    assert "argparse.Namespace" in slipway("inspect", tmp_path).stdout

    save_file({name: tensor.clone() for name, tensor in tensors.items()}, tmp_path / "model.safetensors")
    for tied, parameters in [(True, 824), (False, 1624)]:
        (tmp_path / "config.json").write_text(json.dumps({"model_type": "other", "tie_word_embeddings": tied}))
        assert slipway_json("inspect", tmp_path)["parameters"] == parameters


def test_stats_agree_with_pytorch(tmp_path):
    values = torch.tensor([0, 1, math.nan, math.inf, -math.inf] * 300)
    floats = ["float64", "float32", "float16", "bfloat16", "float8_e5m2", "float8_e4m3fn", "complex64"]
    tensors = {name: values.to(getattr(torch, name)) for name in floats}
    tensors |= {"zero": -torch.zeros(3, 5), "ints": torch.zeros(2, dtype=torch.int64), "empty": torch.zeros(0, 4)}
    tensors |= {name: torch.tensor(value, dtype=torch.float64) for name, value in [("huge", 1e300), ("tiny", 1e-300)]}
    save_file(tensors, tmp_path / "model.safetensors")
    report = slipway_json("inspect", tmp_path, "--stats")
    for entry in report["tensors"]:
        wide = tensors[entry["name"]].to(torch.complex128)
        expected = (wide.isnan().sum(), wide.isinf().sum(), wide.numel() > 0 and not wide.any())
        assert (entry["nan"], entry["inf"], entry["all_zero"]) == expected, entry["name"]
    assert (sorted(report["stats"]["nan"]), sorted(report["stats"]["all_zero"])) == (sorted(floats), ["ints", "zero"])
    assert "300 NaN  600 Inf" in slipway("inspect", tmp_path, "--stats").stdout
    assert "stats" not in slipway_json("inspect", tmp_path)


def without_path(report):
    return {key: value for key, value in report.items() if key not in ("path", "why_unsupported")}


def bytes_asked_for(hub):
    ranges = [request.headers["Range"].removeprefix("bytes=").split("-") for request in hub.storage.requests]
    return sum(int(last) + 1 - int(first) for first, last in ranges)


def test_only_headers_leave_the_hub(hub, tiny_llama, tmp_path):
    def copy_head(tensors):
        tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].clone()

    folder = edited_copy(tiny_llama, tmp_path / "model", copy_head, tie_word_embeddings=True)
    save_shards(folder, load_file(folder / "model.safetensors"), 3)
    (folder / "model.safetensors").unlink()
    expected = without_path(slipway_json("inspect", folder))
    assert expected["supported"]
    hub.publish("org/model", contents(folder))
    hub.gated["org/model"] = "Bearer hf_secret"
    env = hub.env | {"HF_TOKEN": "hf_secret"}
    assert without_path(slipway_json("inspect", "org/model", env=env)) == expected
    assert bytes_asked_for(hub) <= 3 * 4096
    assert not any("Authorization" in request.headers for request in hub.storage.requests)
    assert "tokenizer.json" not in hub.downloads()

    assert slipway_json("inspect", "org/model", "--stats", env=env)["stats"]["nan"] == []
    hub.downloads()
    assert without_path(slipway_json("inspect", "org/model", env=env)) == expected
    assert hub.downloads() == []


def test_a_pickle_on_the_hub_is_not_downloaded(hub, tmp_path):
    torch.save({name: tensor.repeat(10, 1) for name, tensor in marked(1).items()}, tmp_path / "pytorch_model.bin")
    hub.publish("org/old", contents(tmp_path))
    assert slipway_json("inspect", "org/old", env=hub.env)["parameters"] == 2_700_000
    assert bytes_asked_for(hub) < 1_000_000


def test_servers_that_do_not_send_the_range(hub, tmp_path):
    save_file({f"tensor.{number}": torch.ones(1000) for number in range(200)}, tmp_path / "model.safetensors")
    whole = (tmp_path / "model.safetensors").read_bytes()
    hub.publish("org/model", {"model.safetensors": whole})

    def answer_with(*replies):
        queue = list(replies)
        hub.tamper = lambda request, _: queue.pop(0) if queue and "/stored/" in request.path else None

    # A client that waited for the whole file would see the connection drop, and ask a third time.
    answer_with(*[Reply(body=whole, cut_after=50_000)] * 2, Reply(403))
    assert slipway_json("inspect", "org/model", env=hub.env)["parameters"] == 200_000
    answer_with(Reply(503), Reply(206, {"Content-Range": f"bytes 0-9/{len(whole)}"}, whole[:10]))
    assert slipway_json("inspect", "org/model", env=hub.env)["parameters"] == 200_000
    answer_with(Reply(206, {"Content-Range": f"bytes 7-4102/{len(whole)}"}, whole[7:4103]))
    assert "another range" in slipway("inspect", "org/model", env=hub.env, status=3).stderr

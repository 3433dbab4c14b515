"""Writes each fuzzer's first inputs to FOLDER/TARGET, with the helpers of the end-to-end tests.

They are kept small, since a fuzzer spends its time on every byte alike."""

import argparse
import io
import itertools
import json
import pickle
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import onnx
import safetensors.torch
import torch
from tokenizers import normalizers, pre_tokenizers

import conftest  # noqa: F401  (it switches telemetry off)
import test_chat_templates
import test_rate
import test_torch
from support import families, gguf_files, models, onnx_graph, vocabularies, zero

TEXT = "The heat, 1204 ate\n\n  é ﬁ 日本<|endoftext|><s> [CLS] eat"


def bundle(first, files):
    """As files_in() in harness.h reads it."""
    parts = {name: text if isinstance(text, bytes) else text.encode() for name, text in files.items()}
    return first.encode() + b"".join(b"\n==> %s\n%s" % (name.encode(), text) for name, text in parts.items())


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def saved_values():
    base = torch.randn(2, 3, 4)
    yield from ({name: tensor[:2, :2].clone()} for name, tensor in test_torch.every_dtype().items())
    yield from ({name: view} for name, view in test_torch.every_view().items() if view.untyped_storage().size() < 500)
    yield {"turned": base.permute(2, 0, 1), "stepped": base[:, ::2, 1::2], "expanded": base[0, 0].expand(3, 4)}
    yield {"a": base, "tied": base, "nested": [{"b": base[1]}]}
    yield {"w": test_torch.Call(torch._utils._rebuild_device_tensor_from_cpu_tensor, base, torch.half, "cpu", False)}
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(2))
    yield model
    settings = argparse.Namespace(stage=test_torch.Stage.FIT, seed=2**70, names={"a"}, rate=0.1, data=b"x")
    yield {"state_dict": model.state_dict(), "optimizer": {"param_groups": [], "state": base}, "settings": settings}


def saved(value, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    return file.getvalue()


def pickle_seeds(scratch):
    for value, protocol in zip(saved_values(), itertools.cycle([2, 4, 1, 5, 3])):
        yield saved(value, pickle_protocol=protocol, **test_torch.LEGACY)
    yield from (pickle.dumps([{"a": (1.5, -3, 2**70)}, {b"x"}, argparse.Namespace()], protocol) for protocol in (0, 5))


def zip_seeds(scratch):
    value = {"w": torch.randn(2, 3).T}
    yield saved(value)
    for compression in [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]:
        torch.save(value, scratch / "model.pt")
        big = test_torch.repack(
            scratch / "model.pt", lambda name, old: b"big" if name == "byteorder" else old, compression
        )
        yield big.read_bytes()
    torch.serialization.set_crc32_options(False)  # Otherwise every change to the pickle would fail its checksum.
    yield from map(saved, itertools.islice(saved_values(), 0, None, 4))


def zero_seeds(scratch):
    weight = torch.randn(2, 3)
    state = {"w": weight, "tied": weight, "b": torch.randn(3), "frozen": torch.randn(2), "count": torch.tensor(1)}
    for stage, ranks in [(0, 1), (1, 1), (2, 2), (3, 1), (3, 2)]:
        folder = zero.save_zero(state, ranks, scratch / f"{stage}-{ranks}", stage, ["frozen"] if stage > 1 else [])
        # The legacy format is the smaller, and has no checksums.
        yield bundle("", {path.name: saved(torch.load(path), **test_torch.LEGACY) for path in sorted(folder.iterdir())})


def safetensors_seeds(scratch):
    for name, tensor in test_torch.every_dtype().items():
        yield safetensors.torch.save({name: tensor[:2, :2].clone(), "empty": torch.ones(0, 3)}, {"format": "pt"})
    yield safetensors.torch.save({"scalar": torch.tensor(1), "名前": torch.ones(1, 2, 1)})
    shards = {"a": "model-00001-of-00002.safetensors", "b": "./sub/model-00002-of-00002.safetensors"}
    yield compact({"metadata": {"total_size": 8}, "weight_map": shards}).encode()


def is_kept(token):
    return len(token) <= 3 and set(token) <= set("theaĠ▁#")


def shrink(folder):
    """Leaves a tokenizer its pipeline, a few added tokens and the tokens of a few letters."""
    for name in ["tokenizer.json", "tekken.json", "vocab.json", "merges.txt", "vocab.txt", "tokenizer_config.json"]:
        if not (path := folder / name).exists():
            continue
        if name == "merges.txt":
            lines = [line for line in path.read_text().splitlines() if is_kept(line.replace(" ", ""))]
            path.write_text("\n".join(["#version: 0.2", *lines]))
        elif name == "vocab.txt":
            path.write_text("\n".join(filter(is_kept, path.read_text().splitlines())))
        elif name == "vocab.json":
            path.write_text(compact(dict(zip(filter(is_kept, json.loads(path.read_text())), itertools.count()))))
        else:
            path.write_text(compact(shrunk(json.loads(path.read_text()))))
    return folder


def shrunk(content):
    if "vocab" in content:
        config = content["config"] | {"default_vocab_size": 16, "default_num_special_tokens": 6}
        return content | {"config": config, "vocab": content["vocab"][97:107]}
    if "model" not in content:
        return {key: value for key, value in content.items() if key != "added_tokens_decoder"}
    model, added = content["model"], content["added_tokens"][:5]
    kept = [token["content"] for token in added] + list(filter(is_kept, model["vocab"]))[:20]
    ids = dict(zip(dict.fromkeys([*kept, "<0x0A>"]), itertools.count()))
    model["vocab"] = ids
    if "merges" in model:
        model["merges"] = [pair for pair in model["merges"] if {*pair, "".join(pair)} <= ids.keys()]
    content["added_tokens"] = [token | {"id": ids[token["content"]]} for token in added]
    processor = content["post_processor"] or {}
    for step in processor.get("processors", [processor]):
        for name, token in step.get("special_tokens", {}).items():
            token["ids"] = [ids.get(name, 0)]
    return content


def many_steps(folder):
    normalizer = normalizers.Sequence([normalizers.NFKD(), normalizers.Prepend("a"), normalizers.Replace(" ", "e")])
    steps = [pre_tokenizers.Digits(True), pre_tokenizers.Metaspace(), vocabularies.split(r"\p{L}+|[^\s]{1,2}")]
    vocabularies.save(folder, vocabularies.trained(*steps, normalizer=normalizer))


def word_piece(folder, name):
    for file in [name, "tokenizer_config.json", "special_tokens_map.json"]:
        shutil.copyfile(models.real_model(models.MS_MARCO) / file, folder / file)


def tokenizer_seeds(scratch):
    kinds = "llama3 qwen2 phi4-mini gemma gemma-generic codegen-files qwen2-files tekken-file gemma-file"
    makers = [vocabularies.KINDS[kind] for kind in kinds.split()] + [many_steps]
    makers += [lambda folder: word_piece(folder, "vocab.txt"), lambda folder: word_piece(folder, "tokenizer.json")]
    for make in makers:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        make(folder)
        yield bundle(TEXT, {path.name: path.read_bytes() for path in sorted(shrink(folder).iterdir())})


def gguf_seeds(scratch):
    names = [*families.FAMILIES, "qwen2-window", "gemma3-old", "linear", "llama3", "yarn-tuned", "longrope"]
    for name in names:
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
        if name in ["gpt2", "gptj"]:
            sizes = {"n_embd": 32, "n_inner": 32, "n_head": 2}
        folder = shrink(families.save_family_model(scratch / name, name, vocab_size=32, **sizes))
        yield gguf_files.convert(folder, scratch / f"{name}.gguf", "q4_0").read_bytes()
    # A vocabulary with scores, as another tool would write it.
    tokens = {"tokenizer.ggml.tokens": ["<unk>", "<s>", "</s>", "<0x0A>", "▁", "t", "h", "th", "▁th"]}
    tokens |= {"tokenizer.ggml.scores": [-float(index) for index in range(9)], "tokenizer.ggml.model": "llama"}
    tokens |= dict.fromkeys(["tokenizer.ggml.merges", "tokenizer.ggml.token_type", "slipway.tokenizer"])
    yield gguf_files.rewrite(scratch / "llama.gguf", scratch / "scores.gguf", tokens, dict.clear).read_bytes()


def onnx_seeds(scratch):
    folder = families.save_family_model(scratch / "llama", "llama", num_hidden_layers=1)
    onnx_graph.export(folder, scratch / "export", "int4")
    yield (scratch / "export/model.onnx").read_bytes()
    helper = onnx.helper
    raw = onnx.numpy_helper.from_array(torch.randn(2, 3).numpy(), "raw")
    outside = onnx.numpy_helper.from_array(torch.ones(4).half().numpy(), "outside")
    onnx.external_data_helper.set_external_data(outside, "sub/data", offset=8, length=8)
    outside.ClearField("raw_data")
    port = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["batch", 3])
    branch = helper.make_graph([helper.make_node("Constant", [], ["x"], value=outside)], "branch", [], [port], [raw])
    nodes = [helper.make_node("If", ["x"], ["y"], then_branch=branch)]
    tensors = [raw, outside, helper.make_tensor("numbers", onnx.TensorProto.INT64, [2], [1, 2])]
    yield helper.make_model(helper.make_graph(nodes, "main", [port], [port], tensors)).SerializeToString()


def chat_template_seeds(scratch):
    yield from (line.replace("⏎", "\n").encode() for line in test_chat_templates.CASES.read_text().split("\n") if line)
    real = [path.read_text() for path in sorted(test_chat_templates.REAL_TEMPLATES.glob("*.jinja"))]
    short = [template for template in real if len(template) < 3000]
    for template, request in zip(short[::3], itertools.cycle(test_chat_templates.REQUESTS)):
        variables = request.get("chat_template_kwargs", {}) | {"tools": request.get("tools")}
        yield bundle(
            template, {"request.json": compact({"messages": request["messages"], "chat_template_kwargs": variables})}
        )
    named = [{"name": name, "template": families.CHAT_TEMPLATE + "{{ eos_token }}"} for name in ["tool_use", "default"]]
    yield bundle("", {"tokenizer_config.json": compact({"chat_template": named, "eos_token": {"content": "</s>"}})})


def battles_seeds(scratch):
    table = test_rate.TABLE
    yield from (test_rate.CLEAN.encode(encoding) for encoding in ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
    yield ("A title\r\n" + table.to_csv(sep=";", quoting=1, lineterminator="\r\n")).encode()
    marks = {f"winner_{side}": table.winner.str.startswith(side).astype(int) for side in ["model_a", "model_b", "tie"]}
    yield table.drop(columns="winner").assign(**marks).to_csv(sep="\t").encode()
    yield from (table.to_json(orient=orient).encode() for orient in ["records", "columns", "table"])
    yield table.assign(score=float("nan")).to_json(orient="records", lines=True).replace("null", "NaN").encode()


def main():
    folder = Path(sys.argv[1])
    unfinished = folder.with_suffix(".part")
    shutil.rmtree(unfinished, ignore_errors=True)
    torch.manual_seed(0)
    for source in Path(__file__).parent.glob("targets/*.cpp"):
        (unfinished / source.stem).mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            for number, seed in enumerate(globals()[f"{source.stem}_seeds"](Path(scratch))):
                (unfinished / source.stem / str(number)).write_bytes(seed)
    shutil.rmtree(folder, ignore_errors=True)
    unfinished.rename(folder)


if __name__ == "__main__":
    main()

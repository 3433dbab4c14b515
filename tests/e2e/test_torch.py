"""Files that torch.save wrote, converted to safetensors and compared with the tensors that were saved."""

import argparse
import collections
import enum
import json
import os
import pathlib
import pickle
import sys
import zipfile

import numpy
import pytest
import torch

from support.exact import assert_same_tensors, converted, refusal
from support.program import peak_kib, slipway

LEGACY = {"_use_new_zipfile_serialization": False}
COMPUTED_DTYPES = "float64 float32 float16 bfloat16 int64 int32 int16 int8 uint8 bool complex64 uint16 uint32 uint64"
CODE_DTYPES = "float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu float4_e2m1fn_x2"


@pytest.fixture
def save(tmp_path):
    torch.manual_seed(0)

    def save_file(value, name="model.pt", **options):
        torch.save(value, tmp_path / name, **options)
        return tmp_path / name

    return save_file


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def every_dtype():
    tensors = {name: (torch.rand(5, 6) * 100).to(getattr(torch, name)) for name in COMPUTED_DTYPES.split()}
    tensors |= {"bool": torch.rand(5, 6) > 0.5, "complex64": torch.randn(5, 6, dtype=torch.complex64)}
    codes = {name: torch.randint(1, 120, (5, 6), dtype=torch.uint8) for name in CODE_DTYPES.split()}
    return tensors | {name: tensor.view(getattr(torch, name)) for name, tensor in codes.items()}


def every_view():
    base = torch.randn(6, 35, 44)
    complex_values = torch.randn(4, 3, dtype=torch.complex64)
    with_attribute = torch.randn(3)
    with_attribute.note = "any attribute changes how a tensor is pickled"
    parameter_with_attribute = torch.nn.Parameter(torch.randn(2, 2))
    parameter_with_attribute.note = 1
    return {
        "whole": base,
        "offset": base[2],
        "transposed": base[1].T,
        "permuted": base.permute(2, 0, 1),
        "stepped": base[::2, 1::3, 5::7],
        "column": base[:, :, 3],
        "diagonal": base[0].diagonal(),
        "expanded": base[0, 0].expand(3, 5, 44),
        "repeated": base[0, 0, 1].expand(7, 9),
        "overlapping": base.flatten().unfold(0, 50, 20),
        "channels_last": torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last),
        "several_chunks": torch.randn(700, 1100).T,
        "scalar": base[3, 2, 1],
        "empty": base[:, :0],
        "negative": complex_values.clone().conj().imag,
        "negative_integers": torch._neg_view(torch.arange(-3, 4)),
        "conjugate": complex_values.conj(),
        "parameter": torch.nn.Parameter(torch.randn(2, 3)),
        "with_attribute": with_attribute,
        "parameter_with_attribute": parameter_with_attribute,
        "名前": torch.randn(1),
    }


def repack(path, edit=lambda name, content: content, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        records = {name: edit(name.partition("/")[2], archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in records.items():
            if content is not None:
                archive.writestr(name, content)
    return path


class Call:
    """Pickled as a call of `function`."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


class Stage(enum.Enum):
    FIT = "fit"


@pytest.mark.parametrize("options", [{}, LEGACY], ids=["zip", "legacy"])
def test_every_dtype(save, out, options):
    tensors = every_dtype()
    tensors |= {f"{name}.part": tensor[1:, 2:] for name, tensor in tensors.items()}
    assert_same_tensors(converted(save(tensors, **options), out), tensors)


@pytest.mark.parametrize("protocol", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("options", [{}, LEGACY], ids=["zip", "legacy"])
def test_every_view(save, out, options, protocol):
    tensors = every_view()
    assert_same_tensors(converted(save(tensors, pickle_protocol=protocol, **options), out), tensors)


def test_big_endian_file(save, out):
    tensors = {"half": torch.randn(3, 4).half().T, "long": torch.arange(5), "complex": torch.randn(2).cfloat() * 1j}
    widths = {"data/0": "u2", "data/1": "u8", "data/2": "u4"}

    def swap(name, content):
        if name in widths:
            return numpy.frombuffer(content, widths[name]).byteswap().tobytes()
        return b"big" if name == "byteorder" else content

    path = repack(save(tensors), swap)
    assert_same_tensors(torch.load(path), tensors)
    assert_same_tensors(converted(path, out), tensors)


def test_a_tensor_saved_from_an_accelerator_takes_its_dtype(save, out):
    values = torch.randn(4, 3)
    path = save({"w": Call(torch._utils._rebuild_device_tensor_from_cpu_tensor, values, torch.bfloat16, "cpu", False)})
    assert_same_tensors(converted(path, out), {"w": values.bfloat16()})


def test_offsets_past_four_gigabytes(save, out):
    huge = torch.empty(2**32 + 64, dtype=torch.uint8)
    starts = {"past_31_bits": 2**31 + 5, "past_32_bits": 2**32 + 7}
    with torch.serialization.skip_data():  # The storages become holes.
        path = save({name: huge[start : start + 3] for name, start in starts.items()} | {"later": huge.new_empty(3)})
    reader = torch._C.PyTorchFileReader(str(path))
    offsets = {name: reader.get_record_offset("data/0") + start for name, start in starts.items()}
    offsets["later"] = reader.get_record_offset("data/1")
    expected = {name: torch.randint(1, 256, (3,), dtype=torch.uint8) for name in offsets}
    with path.open("r+b") as file:
        for name, offset in offsets.items():
            os.pwrite(file.fileno(), expected[name].numpy().tobytes(), offset)
    assert_same_tensors(converted(path, out), expected)
    path.unlink()


def test_a_large_transposed_tensor_takes_little_memory(save, out):
    with torch.serialization.skip_data():
        path = save({"w": torch.empty(8192, 10240).T})
    assert peak_kib("convert", path, out) < 200 << 10
    assert (out / "model.safetensors").stat().st_size > 320 << 20
    (out / "model.safetensors").unlink()


def test_very_many_tensors_stay_within_the_memory_budget(save, out):
    names = [f"model.layers.{number // 256}.mlp.experts.{number % 256}.down_proj.weight" for number in range(80_000)]
    path = save({name: torch.ones(2, 2) for name in names})
    assert peak_kib("convert", path, out, "--json") < 220 << 10
    text = (out / "slipway.json").read_text()
    receipt = json.loads(text)
    assert [tensor["name"] for tensor in receipt["tensors"]] == names
    assert text.splitlines() == json.dumps(receipt, indent=2).splitlines()


def test_only_identical_views_are_tied(save, out):
    flat = torch.randn(48)
    tensors = {"embed_tokens.weight": flat[:16].view(4, 4), "second": flat[16:32].view(4, 4), "all": flat}
    tensors["turned"] = tensors["embed_tokens.weight"].T
    assert_same_tensors(converted(save({"lm_head.weight": flat[:16].view(4, 4)} | tensors), out), tensors)


def test_shards_with_a_tie_across_them(save, out, tmp_path):
    embedding, norm = torch.randn(9, 4), torch.randn(4)
    shards = {
        "pytorch_model-00001-of-00002.bin": {"model.embed_tokens.weight": embedding},
        "pytorch_model-00002-of-00002.bin": {"model.norm.weight": norm, "lm_head.weight": embedding},
    }
    source = tmp_path / "source"
    source.mkdir()
    for file, tensors in shards.items():
        save(tensors, source / file)
    weight_map = {name: file for file, tensors in shards.items() for name in tensors}
    (source / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": weight_map}))
    (source / "config.json").write_text(json.dumps({"tie_word_embeddings": True}))
    assert_same_tensors(converted(source, out), {"model.embed_tokens.weight": embedding, "model.norm.weight": norm})


@pytest.mark.parametrize("keys", ["state_dict", "model", "module", "model_state_dict", "model state_dict"])
def test_a_trainers_checkpoint(save, out, keys):
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(2, 3)).sum().backward()
    optimizer.step()
    wrapped = model.state_dict()
    for key in reversed(keys.split()):
        wrapped = {key: wrapped}
    settings = argparse.Namespace(root=pathlib.PosixPath("/data"), rate=numpy.float64(0.1), stage=Stage.FIT)
    settings.itself = settings
    extras = {"epoch": 3, "optimizer_states": [optimizer.state_dict()], "hyper_parameters": settings, "seed": 2**70}
    extras |= {"callbacks": collections.defaultdict(list, {Stage: [torch.ones(1)]}), "rng": numpy.arange(9000)}
    path = save(extras | wrapped, "last.ckpt")

    assert_same_tensors(converted(path, out), model.state_dict())
    assert "optimizer_states.0.state.0.exp_avg" in next(out.glob("slipway*.json")).read_text()
    listing = slipway("inspect", path).stdout
    assert "argparse.Namespace" in listing
    assert "_rebuild_tensor" not in listing


@pytest.mark.parametrize("options", [{}, LEGACY], ids=["zip", "legacy"])
def test_a_whole_pickled_module(save, out, options):
    model = torch.nn.Sequential(torch.nn.Linear(3, 4, bias=False), torch.nn.ReLU(), torch.nn.BatchNorm1d(4))
    model.register_buffer("cache", torch.ones(2), persistent=False)
    assert_same_tensors(converted(save(model, **options), out), model.state_dict())


def test_other_nesting_becomes_dotted_names(save, out):
    first, second = torch.randn(2), torch.randn(3)
    nested = {"encoder": {"weight": first}, "heads": [second], "epoch": 1, "optimizer": {"state": torch.ones(1)}}
    nested["itself"] = nested
    assert_same_tensors(converted(save(nested), out), {"encoder.weight": first, "heads.0": second})


def test_nothing_is_executed(save, out, tmp_path):
    marker = tmp_path / "executed"
    tensors = {"weight": torch.randn(2)}
    path = save(tensors | {"payload": Call(os.mkdir, str(marker))})
    assert_same_tensors(converted(path, out), tensors)
    assert "posix.mkdir" in slipway("inspect", path).stdout
    assert not marker.exists()
    torch.load(path, weights_only=False)
    assert marker.exists()


def view_of_four(offset, size, stride):
    storage = torch.storage.TypedStorage(wrap_storage=torch.ones(4).untyped_storage(), dtype=torch.float32)
    return Call(torch._utils._rebuild_tensor_v2, storage, offset, size, stride, False, {})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: torch.ones(2, dtype=torch.complex128), "torch.complex128"),
        (lambda: torch.ones(2, dtype=torch.complex32), "torch.complex32"),
        (lambda: torch.ones(2, dtype=torch.uint8).view(torch.bits8), "torch.bits8"),
        (lambda: torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.qint8), "quantized"),
        (lambda: torch.eye(2).to_sparse(), "sparse"),
        (lambda: torch.ones(2, device="meta"), "meta"),
        (lambda: argparse.Namespace(inner=torch.ones(1)), "argparse.Namespace"),
        (lambda: torch.ones(1).expand(2**20, 2**20), "expands"),
        (lambda: view_of_four(1, (4,), (1,)), "past its storage"),
        (lambda: view_of_four(0, (3, 3), (2**63 - 1, 1)), "past its storage"),
        (lambda: view_of_four(3, (2,), (-1,)), "negative"),
        (lambda: view_of_four(0, (2, 2), (1,)), "strides"),
    ],
)
def test_a_tensor_that_cannot_be_kept_is_refused_by_name(save, out, make, words, monkeypatch):
    # pickle asks every module for a quantization scheme, and transformers' lazy ones then import torchvision.
    for name in [name for name in sys.modules if name.startswith("transformers")]:
        monkeypatch.delitem(sys.modules, name)
    message = refusal(save({"fine": torch.ones(1), "odd.weight": make()}), out)
    assert all(part in message for part in ["model.pt", "odd.weight", words])


@pytest.mark.filterwarnings("ignore")
def test_files_that_are_not_weights(save, out, tmp_path):
    optimizer = torch.optim.SGD([torch.ones(1, requires_grad=True)])
    assert "optimizer's state" in refusal(save(optimizer.state_dict()), out)
    assert "argparse.Namespace" in refusal(save(argparse.Namespace(rate=0.1)), out)
    assert "no name" in refusal(save(torch.ones(2)), out)
    torch.jit.script(torch.nn.Linear(2, 2)).save(tmp_path / "script.pt")
    assert "TorchScript" in refusal(tmp_path / "script.pt", out)
    (tmp_path / "plain.pt").write_bytes(pickle.dumps({"a": 1}))
    assert "plain pickle" in refusal(tmp_path / "plain.pt", out)


def test_damaged_files(save, out):
    tensors = {"weight": torch.randn(50)}
    assert "compressed" in refusal(repack(save(tensors), compression=zipfile.ZIP_DEFLATED), out)
    assert "missing" in refusal(repack(save(tensors), lambda name, data: None if name == "data/0" else data), out)
    assert "has 49" in refusal(repack(save(tensors), lambda name, data: data[4:] if name == "data/0" else data), out)
    path = save(tensors)
    path.write_bytes(path.read_bytes().replace(b"weight", b"height"))
    assert "checksum" in refusal(path, out)


@pytest.mark.parametrize("options", [{}, LEGACY], ids=["zip", "legacy"])
def test_truncated_files(save, out, options):
    path = save({"weight": torch.randn(50)}, **options)
    content = path.read_bytes()
    for size in range(len(content) - 30, 20, -len(content) // 12):
        path.write_bytes(content[:size])
        assert "truncated" in refusal(path, out)

"""`convert --push`, and `diff` of two Hub revisions."""

import hashlib
import json

import numpy as np
import pytest
from safetensors.numpy import load, save

from support import faults
from support.hub import contents
from support.pushing import DEST, INDEX, NAME, Pusher
from support.writable_hub import READ_TOKEN

CONFIG = {"config.json": b'{"model_type": "custom"}', "README.md": b"A card"}


@pytest.fixture
def at(hub, tmp_path):
    return Pusher(hub, tmp_path)


@pytest.fixture(scope="module")
def pickled(tmp_path_factory):
    """A repository's files, and the tensors that a conversion has to store."""
    import torch

    generator = torch.Generator().manual_seed(0)
    tensors = {name: torch.randn(64, 64, generator=generator) for name in ("model.embed_tokens.weight", "a", "b")}
    path = tmp_path_factory.mktemp("pickled") / "pytorch_model.bin"
    torch.save(tensors | {"lm_head.weight": tensors["model.embed_tokens.weight"]}, path)
    config = b'{"model_type": "custom", "torch_dtype": "float16", "tie_word_embeddings": true}'
    return CONFIG | {"config.json": config, path.name: path.read_bytes()}, tensors


@pytest.mark.parametrize("shard_size", ["5GB", "20KB"])
def test_the_pull_request_only_adds_safetensors(at, pickled, tmp_path, shard_size):
    original, tensors = pickled
    at.hub.publish(NAME, original)
    command = ["convert", NAME, tmp_path / "out", "--push", DEST, "--create-pr", "--max-shard-size", shard_size]
    planned = json.loads(at.run(*command, "--dry-run", "--json"))["push"]
    assert not (tmp_path / "out").exists()
    pushed = json.loads(at.run(*command, "--json", HF_TOKEN=READ_TOKEN))["push"]

    proposed = at.hub.files(NAME, "refs/pr/1")
    added = {name: content for name, content in proposed.items() if name not in original}
    assert (at.hub.files(NAME), proposed) == (original, original | added)
    shards = [f"model-0000{i}-of-00003.safetensors" for i in (1, 2, 3)]
    expected = ["model.safetensors"] if shard_size == "5GB" else [*shards, INDEX]
    assert sorted(added) == pushed["uploaded"] == planned["uploaded"] == expected
    stored = {key: value for name in added if name != INDEX for key, value in load(bytes(added[name])).items()}
    assert stored.keys() == tensors.keys()
    assert all(np.array_equal(stored[name], tensor.numpy()) for name, tensor in tensors.items())

    [commit] = at.hub.commits
    assert "all 3 tensors are exactly equal" in commit.description
    assert "lm_head.weight: tied to" in commit.description
    for name in [*added, "pytorch_model.bin"]:
        assert f"{hashlib.sha256(proposed[name]).hexdigest()}  {name}" in commit.description
    assert str(tmp_path) not in commit.description
    assert not any(READ_TOKEN.encode() in content for content in contents(tmp_path / "out").values())

    assert pushed["pull_request_url"] in at.run(*command, "--force")
    assert len(at.hub.commits) == 1


def test_nothing_is_done_where_safetensors_are_there(at, pickled, tmp_path):
    at.hub.publish(NAME, pickled[0] | {"model.safetensors": b"there"})
    command = ["convert", NAME, tmp_path / "out", "--push", DEST, "--create-pr"]
    assert "already has model.safetensors" in at.run(*command)
    assert json.loads(at.run(*command, "--json"))["push"]["uploaded"] == []
    assert (at.hub.commits, at.hub.downloads(), (tmp_path / "out").exists()) == ([], [], False)


def test_weights_that_are_replaced_during_the_conversion_get_no_pull_request(at, pickled, tmp_path):
    at.hub.publish(NAME, pickled[0])

    def replace(request):
        if "/stored/" in request.path:
            at.hub.publish(NAME, pickled[0] | {"pytorch_model.bin": b"retrained"})

    at.hub.intercept = replace
    at.run("convert", NAME, tmp_path / "out", "--push", DEST, "--create-pr", status=3)
    assert "changed during the conversion" in at.log
    assert at.hub.commits == []


def test_a_copy_that_is_not_exact_gets_no_pull_request(at, pickled, tmp_path):
    at.hub.publish(NAME, pickled[0])
    bad_disk = {"LD_PRELOAD": faults.LIBRARY, "IO_FAULT": "flip", "IO_FAULT_PATH": "model.safetensors"}
    bad_disk["IO_FAULT_FIRST"] = 2  # After the header.
    at.run("convert", NAME, tmp_path / "out", "--push", DEST, "--create-pr", status=1, **bad_disk)
    assert "not pushed: " in at.log
    assert "tensors are not the source's" in at.log
    assert (at.hub.commits, at.hub.parts_received()) == ([], [])


def test_any_other_conversion_is_pushed_whole(at, pickled, tmp_path):
    at.hub.publish(NAME, pickled[0])
    out = tmp_path / "out"
    at.run("convert", NAME, out, "--push", "org/copy", status=2)
    at.run("convert", NAME, out, "--create-pr", status=2)
    assert at.hub.front.requests == []
    at.run("convert", NAME, out, "--dtype", "f16", "--push", f"git:{tmp_path}", status=2)
    out.mkdir()
    (out / "mine.txt").write_text("not the conversion's")
    at.run("convert", NAME, out, "--force", "--dtype", "f16", "--push", "hf://org/copy", "--private")
    assert at.hub.files("org/copy") | {"mine.txt": b"not the conversion's"} == contents(out)
    assert {"slipway.json", "config.json", "model.safetensors"} <= at.hub.files("org/copy").keys()
    assert "mine.txt" not in at.hub.files("org/copy")
    assert at.hub.private == {"org/copy"}


def sharded(*shards):
    names = [f"model-{i:05}-of-{len(shards):05}.safetensors" for i in range(1, len(shards) + 1)]
    index = {"weight_map": {key: name for name, shard in zip(names, shards, strict=True) for key in shard}}
    arrays = [{key: np.full(8, value, np.float32) for key, value in shard.items()} for shard in shards]
    return CONFIG | dict(zip(names, map(save, arrays), strict=True)) | {INDEX: json.dumps(index).encode()}


@pytest.mark.parametrize(
    ("other", "changed", "shards_read"),
    [
        ([{"a": 1, "b": 2}, {"c": 3}, {"d": 4}], {}, []),
        ([{"a": 1, "b": 2}, {"c": 3.5}, {"d": 4}], {"c": "changed"}, [2, 2]),
        ([{"a": 1}, {"b": 2, "c": 3}, {"d": 4}], {}, [1, 1, 2, 2]),
        ([{"a": 1, "b": 2}, {"c": 3, "e": 5}, {"d": 4}], {"e": "added"}, [1, 2, 2, 3]),
    ],
    ids=["same", "one value", "moved", "added"],
)
def test_diff_of_two_revisions_skips_files_whose_hashes_match(at, other, changed, shards_read):
    extras = {"tokenizer.json": b"{}", "notes.txt": b"before"}
    at.hub.publish(NAME, sharded({"a": 1, "b": 2}, {"c": 3}, {"d": 4}) | extras)
    at.hub.publish(NAME, sharded(*other) | extras | {"notes.txt": b"after!"}, "next")
    report = json.loads(at.run("diff", NAME, f"{DEST}@next", "--json", status=1 if changed else 0))
    assert {tensor["name"]: tensor["status"] for tensor in report["tensors"]} == changed
    assert "notes.txt" in [file["path"] for file in report["files"]]
    downloads = [name for name in at.hub.downloads() if name not in (INDEX, "config.json")]
    assert downloads == [f"model-0000{i}-of-00003.safetensors" for i in shards_read]
    if "c" in changed:
        assert report["tensors"][0]["max_abs_diff"] == 0.5
        assert "Tensors that are the same: 3." in report["notes"]

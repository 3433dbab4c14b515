"""Input beyond each limit of docs/limits.md is refused by name, in bounded memory and CPU time."""

import gzip
import json
import re
import shutil
import socket
import struct
import subprocess
import zipfile
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support.adapters import train_adapter
from support.families import family_model
from support.program import peak_kib, slipway, slipway_json
from support.server import serving

MIB = 1024  # In KiB.
# torch.save's legacy format up to its object, and from there on, with one storage of one byte.
PICKLE_START, PICKLE_END = b"L119547037146038801333356L\n.I1001\n.N.", b".(U\1kl.\1\0\0\0\0\0\0\0\7"


def safetensors(header, data=b""):
    return struct.pack("<Q", len(header)) + header + data


def empty_tensors(count, shape=b"0"):
    entry = b'"%d":{"dtype":"U8","shape":[' + shape + b'],"data_offsets":[0,0]}'
    return safetensors(b"{%s}" % b",".join(entry % number for number in range(count)))


def gguf(tensors=0, keys=0, rest=b""):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys) + rest + bytes(100)


def gguf_key(*numbers, layout):
    return struct.pack("<Qc" + layout, 1, b"k", *numbers)


def expanded_views(count, size):
    view = b"ctorch._utils\n_rebuild_tensor\n((U\7storagectorch\nByteStorage\nU\1kNI1\ntQI0\n(I%d\nt(I0\nttR" % size
    return PICKLE_START + b"(%sd" % b"".join(b"I%d\n%s" % (key, view) for key in range(count)) + PICKLE_END


def write_zip(path, records, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression, compresslevel=1) as archive:
        for name, content in records:
            archive.writestr(f"archive/{name}", content)


def write_sparse(path, start, size):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


def index_of(count):
    return b'{"weight_map":{%s}}' % b",".join(b'"%d":"a"' % number for number in range(count))


SAFETENSORS, INDEX = "model.safetensors", "model.safetensors.index.json"
# The file's name; what gives its content, or writes it; the refusal; and the most memory in MiB.
WEIGHTS = {
    "header size": (SAFETENSORS, lambda path: write_sparse(path, struct.pack("<Q", 2**30), 2**31), "100.0 MB", 100),
    "header nesting": (SAFETENSORS, lambda _: safetensors(b"[" * 1_000_000), "deeper than 200", 100),
    "header values": (SAFETENSORS, lambda _: safetensors(b"[" + b"0," * 49_000_000), "keys and values", 600),
    "tensors": (SAFETENSORS, lambda _: empty_tensors(500_001), "over 500,000 tensors", 500),
    "dimensions": (SAFETENSORS, lambda _: empty_tensors(1, b"0" + b",1" * 64), "65 dimensions", 100),
    "index size": (INDEX, lambda path: write_sparse(path, b"{", 2**31), "100.0 MB", 100),
    "index tensors": (INDEX, lambda _: index_of(1_000_001), "over 1,000,000 tensors", 500),
    "gguf tensors": ("model.gguf", lambda _: gguf(tensors=100_001), "100001 tensors", 100),
    "gguf keys": ("model.gguf", lambda _: gguf(keys=2**60), "metadata keys", 100),
    "gguf array": ("model.gguf", lambda _: gguf(keys=1, rest=gguf_key(9, 8, 2**22 + 1, layout="IIQ")), "items", 100),
    "gguf nesting": ("model.gguf", lambda _: gguf(keys=1, rest=gguf_key(9, 9, 1, layout="IIQ")), "of arrays", 100),
    "gguf header size": (
        "model.gguf",
        lambda path: write_sparse(path, gguf(keys=1, rest=gguf_key(8, 2**30, layout="IQ")), 2**31),
        "100.0 MB",
        100,
    ),
    "pickle steps": ("model.pt", lambda _: PICKLE_START + b"N0" * 25_000_001, "50,000,000 steps", 100),
    "pickle objects": ("model.pt", lambda _: PICKLE_START + b"}" * 10_000_000, "of Python objects", 300),
    "one view": ("model.pt", lambda _: expanded_views(1, 2**34 + 1), "expands a storage", 100),
    "all views": ("model.pt", lambda _: expanded_views(1000, 2**30), "the views in a file", 100),
    "zip directory": (
        "model.pt",
        lambda path: write_zip(path, ((f"{number:60000}", b"") for number in range(1100))),
        "zip directory is over",
        200,
    ),
    "zip bomb": (
        "model.pt",
        lambda path: write_zip(path, [("data.pkl", bytes(150_000_000))], zipfile.ZIP_DEFLATED),
        "is compressed",
        100,
    ),
}


@pytest.mark.parametrize("case", WEIGHTS)
def test_weights(tmp_path, case):
    name, make, words, most_mib = WEIGHTS[case]
    if content := make(tmp_path / name):
        (tmp_path / name).write_bytes(content)
    assert peak_kib("inspect", tmp_path / name, refusal=words) < most_mib * MIB


def test_as_many_tensors_as_the_largest_models_have_are_read(tmp_path):
    (tmp_path / SAFETENSORS).write_bytes(empty_tensors(150_000))
    assert len(slipway_json("inspect", tmp_path)["tensors"]) == 150_000


def split(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}


def write_tokenizer(folder, **parts):
    model = {"type": "BPE", "vocab": {"a": 0}, "merges": []}
    (folder / "tokenizer.json").write_text(json.dumps({"model": model, "decoder": {"type": "ByteLevel"}} | parts))
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')
    return folder


TOKENIZERS = {
    "backtracking": (lambda: {"pre_tokenizer": split("(a+)+b|c")}, "too costly"),
    "backtracking in each match": (lambda: {"pre_tokenizer": split("(?:a|a){1,15}b|a")}, "too costly"),
    "a pass for each match": (lambda: {"pre_tokenizer": split("a*b|a")}, "too costly"),
    "a pass for each position": (lambda: {"pre_tokenizer": split("a(?=a*[bc])")}, "too costly"),
    "prefix": (lambda: {"normalizer": {"type": "Prepend", "prepend": "a" * 7_000_000}}, "32 times as long"),
    "added tokens": (
        lambda: {"added_tokens": [{"id": number, "content": f"{number:<1000}"} for number in range(1, 5000)]},
        "the added tokens have over",
    ),
}


@pytest.mark.parametrize("case", TOKENIZERS)
def test_tokenizers(tmp_path, case):
    parts, words = TOKENIZERS[case]
    assert peak_kib("tokenize", write_tokenizer(tmp_path, **parts()), refusal=words, stdin=b"a" * 200_000) < 500 * MIB


def test_a_side_file(tmp_path):
    write_sparse(write_tokenizer(tmp_path) / "tokenizer.json", b"{", 2**31)
    assert peak_kib("tokenize", tmp_path, refusal="512.0 MB") < 100 * MIB


@pytest.mark.parametrize(
    ("start", "repeated", "megabytes", "words"),
    [
        (b"model_a,model_b,winner\n", b",", 1, "100000 cells"),
        (b'model_a,model_b,winner\n"', b"a", 33, "over 32.0 MB"),
        (b'{"model_a": "', b"a", 129, "not closed within 128.0 MB"),
    ],
)
def test_battle_files(tmp_path, start, repeated, megabytes, words):
    (tmp_path / "battles").write_bytes(start + repeated * (megabytes * 1_000_000))
    assert peak_kib("rate", tmp_path / "battles", refusal=words) < 400 * MIB


def peak_of(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])


def test_templates_and_requests(tmp_path):
    doubled = "{% set n = namespace(x=X) %}{% for i in range(99) %}{% set n.x = n.x + n.x %}{% endfor %}"
    templates = {
        "50,000,000 steps": "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
        "beyond 64 MiB": "{% set line = 'a' * 1000 %}{% for i in range(99999) %}{{ line }}{% endfor %}",
        "more than 512 MiB": doubled.replace("X", "[1]"),
        "deeper than 500": "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
    }
    model = shutil.copytree(family_model("llama"), tmp_path / "model")
    cases = [f"{{% if messages[0].content == '{words}' %}}{text}{{% endif %}}" for words, text in templates.items()]
    (model / "chat_template.jinja").write_text("".join(cases))
    with serving(model) as server:
        for words in templates:
            assert words in server.request("/apply-template", {"messages": [{"role": "user", "content": words}]}, 400)
        assert "larger than 8.0 MB" in server.request("/tokenize", b" " * 8_000_001, 413)
        assert "compressed" in server.request("/tokenize", gzip.compress(b"{}"), 400, {"Content-Encoding": "gzip"})
        assert server.post("/tokenize", b'{"content": ""}'.ljust(8_000_000)) == {"tokens": []}
        assert peak_of(server) < 800 * MIB


def test_large_bodies_share_their_memory_and_leave_room_for_small_ones():
    body = b'{"content": ""}'.ljust(8_000_000)
    head = b"POST /tokenize HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body)
    with serving(family_model("llama")) as server, ExitStack() as stack:
        address = "127.0.0.1", urlsplit(server).port
        clients = [stack.enter_context(socket.create_connection(address)) for _ in range(128)]
        for client in clients:
            client.sendall(head + body[:-1])
        assert server.post("/tokenize", {"content": ""}) == {"tokens": []}
        statuses = []
        for client in clients:
            client.sendall(body[-1:])
            statuses.append(int(client.recv(4096).split()[1]))
        assert set(statuses) == {200, 429}
        assert server.post("/tokenize", body) == {"tokens": []}
        assert peak_of(server) < 800 * MIB


@pytest.fixture
def snapshot(tmp_path):
    """A folder as the Hub cache keeps it, of links to blobs outside it, and a function that writes its index."""
    folder, blobs = tmp_path / "snapshots" / "commit", tmp_path / "blobs"
    folder.mkdir(parents=True)
    blobs.mkdir()
    (blobs / "weights").write_bytes(safetensors(b'{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}', b"\7"))
    (folder / "model-00001-of-00001.safetensors").symlink_to("../../blobs/weights")
    (folder / INDEX).symlink_to("../../blobs/index")
    return folder, lambda shard: (blobs / "index").write_text(json.dumps({"weight_map": {"w": shard}}))


def test_an_index_stays_in_its_folder_whose_links_are_followed(snapshot, tmp_path):
    folder, write_index = snapshot
    (folder / "sub").mkdir()
    for shard in [
        "../../blobs/weights",
        "sub/../../../blobs/weights",
        "./../../blobs/weights",
        f"{tmp_path}/blobs/weights",
    ]:
        assert (folder / shard).is_file()
        write_index(shard)
        assert "not a file in the model's folder" in slipway("convert", folder, tmp_path / "out", status=2).stderr
    write_index("model-00001-of-00001.safetensors")
    slipway("convert", folder, tmp_path / "out")
    assert (tmp_path / "out" / SAFETENSORS).read_bytes().endswith(b"\7")


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("README.md", ".ssh/id_rsa"),
        ("LICENSE", "model/.git/config"),
        ("generation_config.json", ".docker/config.json"),
        ("license_key", ".vendor/license_key"),
    ],
)
def test_a_link_to_a_private_file_is_never_published(tmp_path, name, target):
    model = shutil.copytree(family_model("llama"), tmp_path / "model")
    (tmp_path / target).parent.mkdir()
    (tmp_path / target).write_text('{"secret": 1}')
    (model / name).unlink(missing_ok=True)
    (model / name).symlink_to(tmp_path / target)
    subprocess.run(["git", "init", "--quiet", tmp_path / "repository"], check=True)
    out = tmp_path / "out"
    for command in [("convert", model, out), ("push", model, f"git:{tmp_path}/repository"), ("pull", model, out)]:
        assert f"{name}: leads to {tmp_path / target}," in slipway(*command, status=2).stderr
    assert not out.exists()


def test_a_private_file_is_not_reached_through_an_adapter_or_a_linked_folder(tmp_path):
    (tmp_path / ".aws").mkdir()
    (token := tmp_path / ".aws" / f"{'ab' * 20}.json").write_text("{}")
    base = shutil.copytree(family_model("llama"), tmp_path / "base")
    train_adapter(base, adapter := tmp_path / "adapter")
    (adapter / "chat_template.jinja").unlink(missing_ok=True)
    (adapter / "chat_template.jinja").symlink_to(token)
    (base / "keys").symlink_to(token.parent)
    for command in [("convert", adapter, tmp_path / "out"), ("pull", base, tmp_path / "out", "--include", "*")]:
        assert f"leads to {token}," in slipway(*command, status=2).stderr


def test_a_model_in_a_hidden_folder_does_not_reach_its_neighbours(tmp_path):
    model = shutil.copytree(family_model("llama"), tmp_path / ".cache/models/x")
    (token := tmp_path / ".cache/token").write_text("secret")
    for target in [token, Path("/etc/passwd").resolve()]:
        (model / "README.md").symlink_to(target)
        assert f"leads to {target}," in slipway("convert", model, tmp_path / "out", status=2).stderr
        (model / "README.md").unlink()

    (model / ".github").mkdir()
    links = {"README.md": ".github/README.md", "LICENSE": "../LICENSE", "modeling_x.py": "../../modeling_x.py"}
    for name, target in links.items():
        (model / target).write_text(name)
        (model / name).symlink_to(target)
    (model / "config.json").rename(model.parent / "config.json")
    (model / "config.json").symlink_to("../config.json")
    slipway("convert", model, tmp_path / "out")
    assert [(tmp_path / "out" / name).read_text() for name in links] == list(links)


@pytest.mark.parametrize("private", [".ssh", ".config/gh"])
def test_a_folder_that_is_a_link_to_a_private_one_is_not_published(tmp_path, private):
    (tmp_path / private).mkdir(parents=True)
    (tmp_path / private / "key").write_text("secret")
    (release := tmp_path / "release").symlink_to(private)
    subprocess.run(["git", "init", "--quiet", tmp_path / "repository"], check=True)
    push = "push", release, f"git:{tmp_path}/repository", "--dry-run"
    for command in [push, ("pull", release, tmp_path / "out", "--include", "*")]:
        assert f"leads to {tmp_path / private}," in slipway(*command, status=2).stderr

    release.unlink()
    release.symlink_to(shutil.copytree(family_model("llama"), tmp_path / ".cache/model"))
    assert "config.json" in slipway_json(*push)["uploaded"]

    (tmp_path / "linked-home").symlink_to(tmp_path)
    slipway("pull", tmp_path / "linked-home/.cache", tmp_path / "out", "--include", "model/")
    assert (tmp_path / "out/model/config.json").exists()


def test_diff_compares_files_wherever_their_links_lead(tmp_path):
    (tmp_path / ".logs").mkdir()
    for side in "ab":
        (shutil.copytree(family_model("llama"), tmp_path / side) / "wandb").mkdir()
        (tmp_path / ".logs" / side).write_text(side)
        (tmp_path / side / "wandb/debug.log").symlink_to(tmp_path / ".logs" / side)
    assert "wandb/debug.log" in slipway("diff", tmp_path / "a", tmp_path / "b").stdout


def test_diff_shows_no_private_file_as_an_adapters_config(tmp_path):
    train_adapter(family_model("llama"), adapter := tmp_path / "adapter")
    (tmp_path / ".docker").mkdir()
    (secret := tmp_path / ".docker/config.json").write_text('{"auths": "secret"}')
    linked = shutil.copytree(adapter, tmp_path / "linked")
    (linked / "adapter_config.json").unlink()
    (linked / "adapter_config.json").symlink_to(secret)
    assert f"leads to {secret}," in slipway("diff", linked, adapter, status=2).stderr


def test_links_into_a_hidden_cache_of_models_are_followed(tmp_path):
    cached = shutil.copytree(family_model("llama"), tmp_path / ".cache/model")
    (tmp_path / ".cache" / ("ab" * 20)).write_text("A card")
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/README.md").symlink_to(tmp_path / ".cache" / ("ab" * 20))
    for path in cached.iterdir():
        (tmp_path / "linked" / path.name).symlink_to(path)
    slipway("convert", tmp_path / "linked", tmp_path / "out")
    assert (tmp_path / "out/README.md").read_text() == "A card"


def test_a_storage_is_a_record_of_its_archive_and_never_a_file(tmp_path):
    (tmp_path / "outside").write_bytes(b"\7")
    for key in [b"../../outside", bytes(tmp_path / "outside")]:
        storage = b"X" + struct.pack("<I", len(key)) + key
        state_dict = expanded_views(1, 1).removeprefix(PICKLE_START).removesuffix(PICKLE_END).replace(b"U\1k", storage)
        write_zip(tmp_path / "model.pt", [("data.pkl", state_dict + b".")])
        assert 'outside": is missing' in slipway("inspect", tmp_path / "model.pt", status=2).stderr


def test_a_deepspeed_tag_stays_in_its_folder(tmp_path):
    saved = shutil.copytree(Path(__file__).parent / "data" / "zero" / "zero2-w2" / "global_step3", tmp_path / "outside")
    (tmp_path / "run").mkdir()
    for tag in ["../outside", str(saved)]:
        (tmp_path / "run" / "latest").write_text(tag)
        assert "which is not there" in slipway("convert", tmp_path / "run", tmp_path / "out", status=2).stderr

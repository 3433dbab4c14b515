"""Folders of random bytes in the shape of a release, which cost no import of torch."""

import hashlib
import json
import random
import struct

MIB = 1 << 20


def safetensors_bytes(size, seed, name="weight"):
    header = json.dumps({name: {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    header += b" " * (-len(header) % 8)
    return struct.pack("<Q", len(header)) + header + random.Random(seed).randbytes(size)


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def save_release(folder, size=5000, seed=0, shards=1):
    """Weights of `size` bytes a shard, a config that differs by seed, a card and a receipt."""
    files = {"config.json": json.dumps({"seed": seed}).encode(), "README.md": b"# A model\n"}
    if shards == 1:
        files["model.safetensors"] = safetensors_bytes(size, seed)
    else:
        homes = {f"weight{i}": f"model-{i:05}-of-{shards:05}.safetensors" for i in range(1, shards + 1)}
        files |= {home: safetensors_bytes(size, f"{seed}{name}", name) for name, home in homes.items()}
        files["model.safetensors.index.json"] = json.dumps({"weight_map": homes}).encode()
    listed = [{"path": n, "size": len(c), "sha256": hashlib.sha256(c).hexdigest()} for n, c in files.items()]
    return write_files(folder, files | {"slipway.json": json.dumps({"format_version": 1, "files": listed}).encode()})


def digests(files):
    """Of a folder without its .git, or of a dictionary of contents. They compare, and print, faster than the bytes."""
    if not isinstance(files, dict):
        paths = [path.relative_to(files) for path in files.rglob("*") if path.is_file()]
        files = {str(path): (files / path).read_bytes() for path in paths if ".git" not in path.parts}
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}

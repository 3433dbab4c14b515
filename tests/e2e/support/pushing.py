"""A small release, and its pushes to the stand-in Hub."""

import json
import random

from support.program import slipway
from support.random_releases import write_files
from support.writable_hub import READ_TOKEN, SIGNATURE, TOKEN

NAME = "org/model"
DEST = f"hf://{NAME}"
SHARD, OTHER_SHARD = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
INDEX = "model.safetensors.index.json"
RELEASE = {
    "README.md": b"---\nlicense: mit\n---\n",
    "config.json": b'{"model_type": "llama"}',
    "empty.bin": b"",
    SHARD: random.Random(1).randbytes(123_456),
    OTHER_SHARD: random.Random(2).randbytes(1000),
    INDEX: json.dumps({"weight_map": {"a": SHARD, "b": OTHER_SHARD}}).encode(),
    'notes/100% "é" #1?.txt': b"odd name",
    "slipway.json": b'{"format_version": 1}',
    "tokenizer.json": b"large " * 10_000,
}
EARLIER = {"config.json": b"{}", "model.safetensors": b"the earlier weights"}


class Pusher:
    """Every run is also checked for secrets in what it prints."""

    def __init__(self, hub, scratch):
        self.hub, self.env = hub, hub.env | {"HF_TOKEN": TOKEN}
        self.folder = write_files(scratch / "release", RELEASE)
        self.log = ""

    def run(self, *arguments, status=0, **env):
        result = slipway(*arguments, status=status, env=self.env | env)
        self.log = result.stderr
        assert not [secret for secret in (TOKEN, READ_TOKEN, SIGNATURE) if secret in result.stdout + result.stderr]
        return result.stdout

    def push(self, *flags, to=DEST, **env):
        return json.loads(self.run("push", self.folder, to, "--json", *flags, **env))

    def refused(self, status, *flags, to=DEST, **env):
        assert self.run("push", self.folder, to, *flags, status=status, **env) == ""
        return self.log

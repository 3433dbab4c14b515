"""Writes a sample of today's home, with a row in every table of its ledger, into a new folder.

PYTHONPATH=tests/e2e python tests/e2e/data/stored/freeze.py tests/e2e/data/stored/home-N
"""

import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from support.platform import platform
from support.releases import act, released, save_byte_model

SHORT = {"generation_params": {"temperature": 0, "max_input_tokens": 32, "max_output_tokens": 4}}


def fill(running, root):
    for seed in (0, 1):
        released(running, save_byte_model(root / f"source-{seed}", seed), "story", **SHORT)
    released(running, root / "source-0", "strict", status="failed", gates={"max_kl": 1e-12})
    act(running, "story-v2", "promote")
    battle = running.post("/api/battles", {"prompt": "Hello"}, status=201)
    running.post(f"/api/battles/{battle['id']}/vote", {"winner": "model_a"})
    (root / "prompts.txt").write_text("Hello\nTell me a story\n")
    judge = save_byte_model(root / "reward", labels=1)
    running.cli("ab", "story-v1", "story-v2", "--judge", judge, "--prompts", root / "prompts.txt", "--max-battles", 2)
    act(running, "story-v1", "deactivate")
    running.cli("key", "add", "release-bot", "--role", "admin")


def freeze(sample):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        judge = ["--safety-judge", f"{save_byte_model(root / 'judge', labels=2)}#LABEL_0", "--safety-samples", 2]
        with platform(root / "home", "--allow-folder", root, "--no-profile", *judge) as running:
            fill(running, root)
        with closing(sqlite3.connect(root / "home/ledger.db")) as ledger:
            lines = [
                *ledger.iterdump(),
                f"PRAGMA user_version = {ledger.execute('PRAGMA user_version').fetchone()[0]};",
            ]
        shutil.copytree(root / "home", sample, ignore=shutil.ignore_patterns("ledger.db*", "platform.*"))
        (sample / "ledger.sql").write_text("\n".join(lines).replace(str(root), "{root}") + "\n")


if __name__ == "__main__":
    freeze(Path(sys.argv[1]))

"""A release up to a Hub on loopback and down again, beside huggingface_hub."""

import filecmp
import shutil
import sys
import threading
from pathlib import Path

from bench import conversion, random_model, report
from bench.hub_server import HubServer

SLOW_BYTES_PER_S = 100e6
SLOW_DELAY_S = 0.03
PEER = "huggingface_hub"
PEER_UP = """import sys, huggingface_hub as hub
hub.create_repo(sys.argv[1])
hub.upload_folder(repo_id=sys.argv[1], folder_path=sys.argv[2])"""
PEER_DOWN = "import sys, huggingface_hub as hub; hub.snapshot_download(sys.argv[1])"
PEER_SWITCHES = ["XET", "TELEMETRY", "UPDATE_CHECK", "PROGRESS_BARS"]

type Runs = dict[tuple[str, str], list[tuple[float, float]]]


class Turns:
    """Each turn has a new repository and an empty cache."""

    def __init__(self, program: Path, server: HubServer, scratch: Path) -> None:
        self.program, self.server, self.home = program, server, scratch / "home"
        self.runs: Runs = {}
        self.bytes_sent_again = 0
        self.environment = ["env", f"HF_ENDPOINT={server.url}", f"HF_HOME={self.home}", "HF_TOKEN=hf_bench"]
        self.environment += [f"HF_HUB_CACHE={self.home}/hub", "HF_HUB_OFFLINE=0", "no_proxy=127.0.0.1"]
        self.environment += [f"HF_HUB_DISABLE_{name}=1" for name in PEER_SWITCHES]

    def run(self, step: str, tool: str, command: list[str | Path]) -> None:
        shutil.rmtree(self.home, ignore_errors=True)
        self.home.mkdir()
        (self.home / "marker").touch()  # With no file to name, `sync` would wait for the whole machine.
        conversion.settle(self.server.folder, cached=True)
        self.runs.setdefault((step, tool), []).append(conversion.timed([*self.environment, *command], self.home))

    def take(self, tool: str) -> None:
        release, name = self.server.folder, f"bench/turn-{len(self.server.trees)}"
        up: list[str | Path] = [self.program, "push", release, f"hf://{name}"]
        down: list[str | Path] = [self.program, "pull", name, "--include", "*"]
        if tool == PEER:
            up, down = [sys.executable, "-c", PEER_UP, name, release], [sys.executable, "-c", PEER_DOWN, name]
        before = self.server.received_bytes
        self.run("up", tool, up)
        weights = release / "model.safetensors"
        if self.server.received_bytes - before < weights.stat().st_size:
            raise SystemExit(f"{tool} did not send the weights")
        self.run("down", tool, down)
        if not filecmp.cmp(next(self.home.rglob(weights.name)), weights, shallow=False):
            raise SystemExit(f"{tool} did not bring the weights back")
        if tool != PEER:
            before = self.server.received_bytes
            self.run("up again", tool, up)
            self.bytes_sent_again += self.server.received_bytes - before


def measure(
    program: Path, scratch: Path, rounds: int, sizes: random_model.Sizes = random_model.QWEN_HALF_BILLION
) -> None:
    release = scratch / "release"
    conversion.make_source(conversion.JOBS["q8_0"], release, sizes)
    size_gb = sum(path.stat().st_size for path in conversion.files_in(release)) / 1e9
    slow = f"a Hub with {SLOW_BYTES_PER_S / 1e6:.0f} MB/s in all and {SLOW_DELAY_S * 1000:.0f} ms for each request"
    for title, bytes_per_s, delay_s, times in [("a Hub", None, 0.0, rounds), (slow, SLOW_BYTES_PER_S, SLOW_DELAY_S, 1)]:
        with HubServer(release, bytes_per_s, delay_s) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            turns = Turns(program, server, scratch)
            for turn in range(times):
                for tool in ("slipway", PEER) if turn % 2 == 0 else (PEER, "slipway"):
                    turns.take(tool)
            server.shutdown()
        print(f"A release of {size_gb:.2f} GB and {title}. Downloads are synced, and only Slipway checks their hashes")
        report.transfers(turns.runs, PEER)
        report.goal("weights sent by a second push", f"{turns.bytes_sent_again} B", "none", turns.bytes_sent_again == 0)

"""A build of llama.cpp to compare with."""

import json
import re
import subprocess
from pathlib import Path

VECTOR_FEATURES = {"AVX2", "AVX512", "NEON", "SVE"}


class Peer:
    def __init__(self, folder: Path, model: Path) -> None:
        self.folder = folder
        self.model = model
        # llama-bench does not say what its build can do.
        flags = ["-m", str(model), "-p", "a", "-n", "1", "-c", "256", "-ngl", "0", "-no-cnv", "--no-warmup"]
        log = self.run("llama-completion", *flags).stderr
        information = " ".join(re.findall(r"system_info:.*", log))
        self.features: list[str] = re.findall(r"\b([A-Z][A-Z0-9_]+) = 1\b", information)
        self.is_vectorized = bool(VECTOR_FEATURES.intersection(self.features))
        self.backends = ""

    def run(self, program: str, *flags: str) -> subprocess.CompletedProcess[str]:
        command = [str(self.folder / program), *flags]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if result.returncode != 0:
            raise SystemExit(f"{command[0]} failed:\n{result.stderr[-2000:]}")
        return result

    def tokens_per_s(self, threads: int, prompt: int, reply: int, depth: int) -> float:
        """The best over the flags that matter on a CPU."""
        flags = ["-m", str(self.model), "-t", str(threads), "-p", str(prompt), "-n", str(reply), "-d", str(depth)]
        flags += ["-fa", "0,1", "-ub", f"512,{prompt}" if prompt else "512", "-r", "2", "-o", "json"]
        results = json.loads(self.run("llama-bench", *flags).stdout)
        if any(result["gpu_info"] for result in results):
            raise SystemExit(f"{self.folder} computes on a GPU; give a build for the CPU")
        self.backends = results[0]["backends"]
        return float(max(result["avg_ts"] for result in results))


def report_peers(peers: list[Peer]) -> None:
    for number, peer in enumerate(peers, 1):
        print(f"  llama.cpp {number}: {peer.folder}\n    {' '.join(peer.features)}")
        if not peer.is_vectorized:
            print("    not a vector build, so no ratio; see --peer")
        elif peer.backends:
            print(f"    backends {peer.backends}")

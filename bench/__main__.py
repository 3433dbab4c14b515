"""Measures conversion and the engine on random weights of Qwen2.5-0.5B's sizes. Run it on an idle machine."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from bench import conversion, engine, random_model
from bench.peer import Peer

BUILD = Path(__file__).resolve().parents[1] / "build"
PARTS = [*conversion.JOBS, "engine"]
PEER_PROGRAMS = ["llama-bench", "llama-completion"]


def peer_folder(text: str) -> Path:
    path = Path(text).resolve()
    folder = path.parent if path.is_file() else path
    if not all((folder / program).is_file() for program in PEER_PROGRAMS):
        raise argparse.ArgumentTypeError(f"{folder} must hold {' and '.join(PEER_PROGRAMS)}")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    peer_help = "the folder of a llama.cpp build's programs; repeat it to compare with the fastest of several"
    parser.add_argument("--peer", type=peer_folder, action="append", metavar="DIR", help=peer_help)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3, help="how often each side takes its turn")
    parser.add_argument("--target", help="a SIMD target other than the best, such as AVX2")
    parser.add_argument("--only", choices=PARTS, action="append", help="run only this part; repeatable")
    parser.add_argument("--large", action="store_true", help="convert once at ten times the size; needs 45 GB of disk")
    options = parser.parse_args()

    for part in options.only or (conversion.JOBS if options.large else PARTS):
        # Beside the build, since the system's temporary folder may be in memory.
        with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as name:
            scratch = Path(name)
            if part in conversion.JOBS:
                conversion.measure(
                    part, BUILD / "slipway", scratch, options.threads, options.rounds, large=options.large
                )
                continue
            source, model = scratch / "source", scratch / "model.gguf"
            conversion.make_source(conversion.JOBS["q8_0"], source, random_model.QWEN_HALF_BILLION)
            command = [str(BUILD / "slipway"), "convert", str(source), str(model), "--to", "gguf:q8_0"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            peers = [Peer(folder, model) for folder in options.peer or [Path(os.environ["SLIPWAY_LLAMA_CPP"])]]
            engine.measure(BUILD / "slipway_bench", model, peers, options.threads, options.rounds, options.target)


if __name__ == "__main__":
    main()

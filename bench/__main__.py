"""Measures conversion and the engine on random weights of Qwen2.5-0.5B's sizes. Run it on an idle machine."""

import argparse
import multiprocessing
import os
import tempfile
from pathlib import Path

from bench import conversion, engine, random_model
from bench.peer import Peer

BUILD = Path(__file__).resolve().parents[1] / "build"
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
    options = parser.parse_args()

    # Beside the build, since the system's temporary folder may be in memory.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as scratch:
        source, out = Path(scratch, "source"), Path(scratch, "q8_0")
        # In a process of its own, so that its memory is not counted as that of the programs started later.
        with multiprocessing.Pool(1) as writer:
            writer.apply(random_model.write, [source])
        conversion.measure(BUILD / "slipway", source, out, options.threads, options.rounds)
        model = out / "model.gguf"
        peers = [Peer(folder, model) for folder in options.peer or [Path(os.environ["SLIPWAY_LLAMA_CPP"])]]
        engine.measure(BUILD / "slipway_bench", model, peers, options.threads, options.rounds, options.target)


if __name__ == "__main__":
    main()

"""Measures speed and memory on half a billion random weights, and fidelity on real ones. Needs an idle machine."""

import argparse
import multiprocessing
import os
import subprocess
import tempfile
from pathlib import Path

from bench import (
    best_of,
    cluster,
    conversion,
    engine,
    fidelity,
    onnx_export,
    publish_hub,
    publish_s3,
    quantization,
    random_model,
    ratings,
    rewards,
    routing,
    soak,
)
from bench.peer import Peer

BUILD = Path(__file__).resolve().parents[1] / "build"
PROGRAM = BUILD / "slipway"
ENGINE_MODELS = {
    "engine": (random_model.QWEN_HALF_BILLION, ["q8_0"]),
    "engine-q4": (random_model.WHOLE_BLOCKS, ["q4_k_m", "q4_0"]),
    "best-of": (random_model.QWEN_HALF_BILLION, ["q8_0"]),
}
PARTS = [
    *conversion.JOBS,
    "quantization",
    "onnx-int4",
    *ENGINE_MODELS,
    "rewards",
    "hub",
    "s3",
    "soak",
    "routing",
    "cluster",
    "rate",
    "leaderboard",
    "fidelity",
]
PEER_PROGRAMS = ["llama-bench", "llama-completion", "llama-quantize", "llama-server"]


def peer_folder(text: str) -> Path:
    path = Path(text).resolve()
    folder = path.parent if path.is_file() else path
    if not all((folder / program).is_file() for program in PEER_PROGRAMS):
        raise argparse.ArgumentTypeError(f"{folder} must hold {', '.join(PEER_PROGRAMS)}")
    return folder


def measure_engine(part: str, scratch: Path, peers: list[Path], options: argparse.Namespace) -> None:
    sizes, types = ENGINE_MODELS[part]
    source = scratch / "source"
    conversion.make_source(conversion.JOBS["q8_0"], source, sizes)
    for name in types:
        model = scratch / f"{name}.gguf"
        command: list[str | Path] = [PROGRAM, "convert", source, model, "--to", f"gguf:{name}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        builds = [Peer(folder, model) for folder in peers]
        if part == "best-of":
            best_of.measure(PROGRAM, model, sizes, builds, options.threads, options.rounds)
        else:
            engine.measure(BUILD / "slipway_bench", model, builds, options.threads, options.rounds, options.target)


def measure(part: str, scratch: Path, options: argparse.Namespace) -> None:
    peers = options.peer or [Path(os.environ["SLIPWAY_LLAMA_CPP"])]
    if part in conversion.JOBS:
        conversion.measure(part, PROGRAM, scratch, options.threads, options.rounds, large=options.large)
    elif part == "quantization":
        quantization.measure(PROGRAM, scratch, peers, options.converter, options.threads, options.rounds)
    elif part == "onnx-int4":
        onnx_export.measure(PROGRAM, scratch, options.threads, options.rounds)
    elif part == "rewards":
        rewards.measure(PROGRAM, scratch, options.threads, options.rounds)
    elif part == "hub":
        publish_hub.measure(PROGRAM, scratch, options.rounds)
    elif part == "s3":
        publish_s3.measure(PROGRAM, scratch, options.rounds)
    elif part == "soak":
        soak.measure(PROGRAM, scratch, options.threads)
    elif part == "rate":
        ratings.measure_rate(PROGRAM, scratch, options.rounds)
    elif part == "leaderboard":
        ratings.measure_leaderboard(PROGRAM, scratch)
    elif part == "routing":
        routing.measure(PROGRAM, scratch)
    elif part == "cluster":
        cluster.measure(scratch, options.rounds)
    elif part == "fidelity":
        fidelity.measure(PROGRAM, scratch, options.threads)
    else:
        measure_engine(part, scratch, peers, options)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    peer_help = "the folder of a llama.cpp build's programs; repeat it to compare with the fastest of several"
    parser.add_argument("--peer", type=peer_folder, action="append", metavar="DIR", help=peer_help)
    parser.add_argument("--converter", type=Path, metavar="FILE", help="llama.cpp's convert_hf_to_gguf.py")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3, help="how often each side takes its turn")
    parser.add_argument("--target", help="a SIMD target other than the best, such as AVX2")
    parser.add_argument("--only", choices=PARTS, action="append", help="run only this part; repeatable")
    parser.add_argument("--large", action="store_true", help="convert once at ten times the size; needs 45 GB of disk")
    options = parser.parse_args()

    for part in options.only or (conversion.JOBS if options.large else PARTS):
        # Beside the build, since the system's temporary folder may be in memory.
        with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as name:
            # In a process of its own: what it loads would count in the peak memory of every later program, and an
            # ordinary user cannot leave a network namespace again.
            process = multiprocessing.Process(target=measure, args=[part, Path(name), options])
            process.start()
            process.join()
        if process.exitcode != 0:
            raise SystemExit(f"the part {part} failed")


if __name__ == "__main__":
    main()

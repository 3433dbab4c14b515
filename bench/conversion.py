"""Conversions beside `cp` and `sync`, and beside the Python tools."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench import random_model, report, training_inputs
from bench.random_model import Sizes


@dataclass(frozen=True)
class Job:
    title: str
    write_source: Callable[[Path, Sizes], None]
    target: str
    time_limit: float
    python_tool: str | None = None
    # Quantizing reads more than it writes, so its yardstick is a copy of the source rather than of the output.
    copies_source: bool = False


# A short turn is at the mercy of whatever else uses the disk, so Slipway and cp take several in each round.
TURNS_PER_ROUND = 3

JOBS = {
    "q8_0": Job("safetensors to Q8_0", random_model.write, "gguf:q8_0", 1.5, copies_source=True),
    "pickle": Job(".bin to safetensors", training_inputs.write_pickle, "safetensors", 1.3, "torch and safetensors"),
    "zero": Job("ZeRO-2, 8 ranks, to safetensors", training_inputs.write_zero, "safetensors", 1.3, "DeepSpeed"),
    "lora": Job("LoRA merge, rank 16", training_inputs.write_lora, "safetensors", 2, "PEFT"),
    "bnb-int8": Job("safetensors to bnb-int8", random_model.write, "bnb-int8", 1.5, copies_source=True),
    "fp8": Job("safetensors to fp8", random_model.write, "fp8", 1.5, copies_source=True),
    "onnx-f16": Job("safetensors to onnx:f16", random_model.write, "onnx:f16", 2),
}


def make_source(job: Job, folder: Path, sizes: Sizes) -> None:
    # In a process of its own, so that its memory is not counted as that of the programs started later.
    with multiprocessing.Pool(1) as writer:
        writer.apply(job.write_source, [folder, sizes])


def files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def settle(folder: Path, *, cached: bool) -> None:
    """Finishes all writing, and brings the folder's data into the page cache or takes it out."""
    os.sync()
    for path in files_in(folder):
        with path.open("rb", buffering=0) as file:
            if not cached:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            while cached and file.read(1 << 20):
                pass


def timed(command: list[str | Path], out: Path) -> tuple[float, float]:
    """Seconds until `out` is on disk, and peak resident MiB. A child's peak is never below this script's own."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            log.seek(0)
            raise SystemExit(f"{command[0]} failed:\n{log.read().decode(errors='replace')}")
    subprocess.run(["sync", *files_in(out)], check=True)
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def measure(name: str, program: Path, scratch: Path, threads: int, rounds: int, *, large: bool) -> None:
    """A large model does not fit in the page cache, so there both sides read from disk, once, without Python."""
    job = JOBS[name]
    source, out, other = scratch / "source", scratch / "out", scratch / "other"
    make_source(job, source, random_model.TEN_TIMES if large else random_model.QWEN_HALF_BILLION)
    results: dict[str, list[tuple[float, float]]] = {}

    def run(label: str, command: list[str | Path], reads: Path, writes: Path) -> None:
        shutil.rmtree(writes, ignore_errors=True)
        settle(reads, cached=not large)
        results.setdefault(label, []).append(timed(command, writes))

    for turn in range(1 if large else rounds * TURNS_PER_ROUND):
        run("slipway", [program, "convert", source, out, "--to", job.target, "--threads", str(threads)], source, out)
        copied = source if job.copies_source else out
        if large and copied is out:
            shutil.rmtree(source)
        run("cp", ["cp", "-r", "--reflink=never", copied, other], copied, other)
        if job.python_tool and not large and turn == 0:
            run(job.python_tool, [sys.executable, "-m", "bench.python_tools", name, source, other], source, other)

    print(f"{job.title}: {sum(path.stat().st_size for path in files_in(out)) / 1e9:.2f} GB written")
    seconds = {label: [each for each, _ in runs] for label, runs in results.items()}
    peaks = {label: max(peak for _, peak in runs) for label, runs in results.items()}
    for label in results:
        report.figure(f"{label} and sync", f"{report.spread(seconds[label], 's', 2)}, {peaks[label]:.0f} MiB")
    ratio = median(seconds["slipway"]) / median(seconds["cp"])
    report.goal("time over cp and sync", f"{ratio:.2f}x", f"at most {job.time_limit}x", ratio <= job.time_limit)
    report.goal("peak resident memory", f"{peaks['slipway']:.0f} MiB", "at most 256 MiB", peaks["slipway"] <= 256)

"""Conversion to Q8_0 beside `cp` and `sync` of the source file."""

import os
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

from bench import report


def timed(*command: str | Path) -> tuple[float, float]:
    """Seconds, and peak resident MiB. The peak is never below this script's own, which a child inherits."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def measure(program: Path, source: Path, out: Path, threads: int, rounds: int) -> None:
    """Leaves the last conversion at `out`."""
    copy = out.with_name("copy")
    copies, conversions, peaks = [], [], []
    for _ in range(rounds):
        shutil.rmtree(out, ignore_errors=True)
        os.sync()
        copies.append(timed("cp", "--reflink=never", source / "model.safetensors", copy)[0] + timed("sync", copy)[0])
        copy.unlink()
        os.sync()
        seconds, peak = timed(program, "convert", source, out, "--to", "gguf:q8_0", "--threads", str(threads))
        conversions.append(seconds)
        peaks.append(peak)
    ratio = median(conversions) / median(copies)
    print("Conversion to Q8_0")
    report.figure("cp and sync", report.spread(copies, "s", 2))
    report.figure("slipway convert", report.spread(conversions, "s", 2))
    report.goal("time over cp and sync", f"{ratio:.2f}x", "at most 1.5x", ratio <= 1.5)
    report.goal("peak resident memory", f"{max(peaks):.0f} MiB", "at most 256 MiB", max(peaks) <= 256)

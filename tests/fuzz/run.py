"""Runs the fuzzers, each for a given time. What they learn stays in build/fuzz/corpus for the next run."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build" / "fuzz"
TARGETS = sorted(path.stem for path in HERE.glob("targets/*.cpp"))
# The harness limits each input's CPU time, in place of libFuzzer's limit on its wall time.
FLAGS = ["-timeout=0", "-rss_limit_mb=2560", "-close_fd_mask=3", "-print_funcs=0", "-print_final_stats=1"]


def fuzz(target, seconds):
    """Prints one line, and says whether nothing was found."""
    corpus, log = BUILD / "corpus" / target, BUILD / f"{target}.log"
    for folder in [corpus, BUILD / "findings"]:
        folder.mkdir(parents=True, exist_ok=True)
    command = [BUILD / f"fuzz_{target}", *FLAGS, f"-max_total_time={seconds}"]
    command += [f"-artifact_prefix={BUILD}/findings/{target}-", corpus, BUILD / "seeds" / target]
    with log.open("w") as output:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output, stderr=output).pid, 0)
    text = log.read_text(errors="replace")
    if status != 0:
        lines = re.findall(r"^(?:BROKEN|SUMMARY).*|Test unit written to .*", text, re.MULTILINE)
        print(f"{target}: FAILED, see {log}", *lines, sep="\n  ", flush=True)
        return False
    edges, runs, wall_s = re.search(r"DONE +cov: (\d+).*\nDone (\d+) runs in (\d+) second", text, re.DOTALL).groups()
    cpu_s = usage.ru_utime + usage.ru_stime
    print(f"{target}: nothing found in {wall_s} s ({cpu_s:.0f} s of CPU), {runs} runs, {edges} edges", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"any of {', '.join(TARGETS)} (default: all)")
    parser.add_argument("--seconds", type=int, default=600, help="for each target (default: %(default)s)")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no target {', '.join(sorted(unknown))}; there are {', '.join(TARGETS)}")
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(lambda target: fuzz(target, options.seconds), options.targets or TARGETS))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())

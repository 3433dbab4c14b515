"""A release up to SeaweedFS and down again, beside rclone."""

import filecmp
import importlib
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench import conversion, random_model, report
from bench.slow_link import SlowLink

SLOW_BYTES_PER_S = 100e6
SLOW_DELAY_S = 0.03
TOOLS = ("slipway", "rclone")
WEIGHTS = "model.safetensors"

type Runs = dict[tuple[str, str], list[tuple[float, float]]]


def test_support(name: str) -> Any:
    """The tests know how to start SeaweedFS in a network of its own."""
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))
    return importlib.import_module(f"support.{name}")


@contextmanager
def linked(port: int, bytes_per_s: float | None = None, delay_s: float = 0) -> Iterator[SlowLink]:
    with SlowLink(port, bytes_per_s, delay_s) as link:
        threading.Thread(target=link.serve_forever, daemon=True).start()
        try:
            yield link
        finally:
            link.shutdown()


def timed(command: list[str | Path], endpoint: str, release: Path) -> tuple[float, float]:
    """Runs with an empty folder beside the release, which is both Slipway's home and where rclone downloads."""
    home = release.with_name("home")
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    (home / "marker").touch()  # With no file to name, `sync` would wait for the whole machine.
    os.environ |= test_support("seaweed").aws_variables(endpoint) | {"SLIPWAY_HOME": str(home)}
    conversion.settle(release, cached=True)
    return conversion.timed(command, home)


def take_turn(tool: str, program: Path, release: Path, address: str, endpoint: str, runs: Runs) -> None:
    home = release.with_name("home")
    up: list[str | Path] = [program, "push", release, address]
    down: list[str | Path] = [program, "pull", address]
    if tool == "rclone":
        rclone, remote = test_support("network").server_program("rclone"), address.replace("s3://", "s3:")
        up, down = [rclone, "copy", release, remote], [rclone, "copy", remote, home]
    for step, command in (("up", up), ("down", down)):
        runs.setdefault((step, tool), []).append(timed(command, endpoint, release))
    if not filecmp.cmp(next(home.rglob(WEIGHTS)), release / WEIGHTS, shallow=False):
        raise SystemExit(f"{tool} did not bring the weights back")


def measure_transfers(program: Path, release: Path, rounds: int) -> None:
    os.environ.pop("AWS_CA_BUNDLE", None)  # rclone refuses to start with it, and nothing here uses TLS.
    size_gb = sum(path.stat().st_size for path in conversion.files_in(release)) / 1e9
    network = test_support("network").Network()
    with test_support("seaweed").running_seaweed(network, release.parent) as server, network.entered():
        with linked(server.port, SLOW_BYTES_PER_S, SLOW_DELAY_S) as link:
            slow = f"SeaweedFS with {SLOW_BYTES_PER_S / 1e6:.0f} MB/s in all and {SLOW_DELAY_S * 1000:.0f} ms a reply"
            for title, endpoint, times in [("SeaweedFS", server.endpoint, rounds), (slow, link.url, 1)]:
                runs: Runs = {}
                addresses = {}
                for turn in range(times):
                    for tool in TOOLS if turn % 2 == 0 else reversed(TOOLS):
                        addresses[tool] = server.new_prefix()
                        take_turn(tool, program, release, addresses[tool], endpoint, runs)
                print(f"A release of {size_gb:.2f} GB and {title}. Downloads are checked and synced")
                report.transfers(runs, "rclone")

        with linked(server.port) as link:
            seconds, _ = timed([program, "push", release, addresses["slipway"]], link.url, release)
            report.figure("a second push", f"{seconds:.2f} s")
            sent = link.received_bytes
            report.goal("all that it sends", f"{sent / 1000:.0f} kB", "only headers", sent < 50_000)


def measure(
    program: Path, scratch: Path, rounds: int, sizes: random_model.Sizes = random_model.QWEN_HALF_BILLION
) -> None:
    source, release = scratch / "source", scratch / "release"
    conversion.make_source(conversion.JOBS["q8_0"], source, sizes)
    subprocess.run([program, "convert", source, release], check=True, stdout=subprocess.DEVNULL)
    shutil.rmtree(source)
    measure_transfers(program, release, rounds)

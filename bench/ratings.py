"""Times `rate` against pandas with choix, and the leaderboard of a platform with as many battles."""

import json
import math
import os
import random
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from bench import report

MODELS = 1000
BATTLES = 7_500_000
VOTES = 40


def model_id(number: int) -> str:
    return f"team-{number % 37}-storyteller-{number:04}-v1"


def battles(count: int, models: int) -> Iterator[tuple[str, str, str]]:
    """Any two models may meet, which is the most work for a fit. A fifth of the battles are ties."""
    draw = random.Random(0)
    names = [model_id(number) for number in range(models)]
    strengths = [math.exp(draw.gauss(0, 0.5)) for _ in names]
    for _ in range(count):
        a = int(draw.random() * models)
        b = (a + 1 + int(draw.random() * (models - 1))) % models
        luck = draw.random()
        a_wins = luck < 0.8 * strengths[a] / (strengths[a] + strengths[b])
        yield names[a], names[b], "tie" if luck > 0.8 else "model_a" if a_wins else "model_b"


def rated(command: list[str | Path]) -> tuple[float, float, dict[str, float]]:
    """Seconds, peak resident MiB, and the ratings. A child's peak is never below this script's own."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        raise SystemExit(f"{command[0]} failed")
    return seconds, usage.ru_maxrss / 1024, {model["name"]: model["rating"] for model in json.loads(printed)["models"]}


def measure_rate(program: Path, scratch: Path, rounds: int, count: int = BATTLES, models: int = MODELS) -> None:
    path = scratch / "battles.csv"
    with path.open("w") as file:
        file.write("model_a,model_b,winner\n")
        file.writelines(f"{a},{b},{winner}\n" for a, b, winner in battles(count, models))
    os.sync()
    commands: dict[str, list[str | Path]] = {
        "slipway rate, with intervals": [program, "rate", path, "--json"],
        "pandas and choix, without": [sys.executable, "-m", "bench.ratings_peer", path],
    }
    runs = [[rated(command) for command in commands.values()] for _ in range(rounds)]
    print(f"Rating {count:,} battles among {models:,} models: {path.stat().st_size / 1e6:.0f} MB of CSV")
    ours, theirs = zip(*runs, strict=True)
    for label, side in zip(commands, [ours, theirs], strict=True):
        report.figure(
            label, f"{report.spread([run[0] for run in side], 's', 2)}, {max(run[1] for run in side):.0f} MiB"
        )
    difference = max(abs(rating - ours[0][2][name]) for name, rating in theirs[0][2].items())
    report.figure("largest difference in a rating", f"{difference:.3f}")
    ratio, peak = median(run[0] for run in theirs) / median(run[0] for run in ours), max(run[1] for run in ours)
    report.goal("speed over pandas and choix", f"{ratio:.2f}x", "at least 3x", ratio >= 3)
    report.goal("peak resident memory", f"{peak:.0f} MiB", "at most 256 MiB", peak <= 256)


def ask(url: str, body: dict[str, str] | None = None) -> bytes:
    request = urllib.request.Request(url, json.dumps(body).encode() if body else None)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return bytes(reply.read())


@contextmanager
def platform(program: Path, home: Path) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command: list[str | Path] = [program, "up", "--port", str(port), "--safety-judge", "none"]
    env = {name: value for name, value in os.environ.items() if name != "SLIPWAY_API_KEY"} | {"SLIPWAY_HOME": str(home)}
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            if not process.stdout.readline():
                raise SystemExit("the platform did not start")
            ask(f"{url}/health")
            yield url
        finally:
            process.terminate()


def fill_ledger(path: Path, count: int, models: int) -> None:
    """Writes what that many votes would leave, without their texts, and some battles that wait for a vote."""
    sums: Counter[tuple[str, str, str]] = Counter()

    def rows() -> Iterator[tuple[Any, ...]]:
        for number, (a, b, winner) in enumerate(battles(count + VOTES, models)):
            if number < count:
                sums[min(a, b), max(a, b), {"model_a": a, "model_b": b}.get(winner, "")] += 1
            yield f"{number:032}", a, b, winner if number < count else None

    # A record's measurements take a few kilobytes.
    facts = json.dumps({"variant_build": None, "stress_check": {"latencies_s": [n / 7 for n in range(200)]}})
    with closing(sqlite3.connect(path)) as ledger, ledger:
        ledger.execute("PRAGMA journal_mode = OFF")
        ledger.executemany(
            "INSERT INTO releases (id, name, slug, version, status, timestamp, submission, facts)"
            " VALUES (?, ?, ?, 1, 'inactive', '', ?, ?)",
            [(name, name[:-3], name[:-3], '{"model_repo": "a/b"}', facts) for name in map(model_id, range(models))],
        )
        ledger.executemany(
            "INSERT INTO battles (id, time, model_a, model_b, winner, conversation, reply_a, reply_b)"
            " VALUES (?, '9999', ?, ?, ?, '', '', '')",
            rows(),
        )
        pairs = sorted({(a, b) for a, b, _ in sums})
        ledger.executemany(
            "INSERT INTO battle_sums VALUES (0, ?, ?, ?, ?, ?)",
            ((a, b, sums[a, b, a], sums[a, b, b], sums[a, b, ""]) for a, b in pairs),
        )


def measure_leaderboard(program: Path, scratch: Path, count: int = BATTLES, models: int = MODELS) -> None:
    with platform(program, scratch):
        pass
    fill_ledger(scratch / "ledger.db", count, models)
    os.sync()
    start = time.perf_counter()
    with platform(program, scratch) as url:
        started = time.perf_counter() - start
        waits = []
        for number in range(count, count + VOTES):
            start = time.perf_counter()
            board = ask(f"{url}/api/leaderboard")
            waits.append(1000 * (time.perf_counter() - start))
            assert (json.loads(board)["battles"], len(json.loads(board)["models"])) == (number, models)
            ask(f"{url}/api/battles/{number:032}/vote", {"winner": "model_a"})
            time.sleep(0.1)
        start = time.perf_counter()
        while json.loads(ask(f"{url}/api/leaderboard"))["rated_battles"] < count + VOTES:
            time.sleep(0.1)
        behind = time.perf_counter() - start
    print(f"The leaderboard of {count:,} battles among {models:,} releases, with a vote between any two requests")
    report.figure("starting the platform", f"{started:.2f} s")
    report.figure("an answer", report.spread(waits, "ms"))
    report.figure("from the last vote until it is in the ratings", f"{behind:.1f} s")
    report.goal("the slowest answer", f"{max(waits):.0f} ms", "at most 200 ms", max(waits) <= 200)

"""Replicas on a Nomad agent: what a second one adds, what a lost one costs, and how much one platform can route."""

import os
import signal
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median
from threading import Event
from typing import Any

from bench import random_model, routing
from bench.publish_s3 import test_support
from bench.report import figure, goal, spread

SIZES = random_model.Sizes(width=512, layers=4, heads=8, kv_heads=4, mlp_width=1536, vocabulary=4096)
PROMPT_TOKENS = 512
CLIENTS = 8
STREAMED_TOKENS = 64
GOAL_RATIO = 1.7


def requests_per_s(url: str, model: str, requests: int, tokens: int, clients: int = CLIENTS, key: str = "") -> float:
    flags = [f"--model={model}", f"--requests={requests}", f"--concurrency={clients}", f"--input-tokens={tokens}"]
    run = test_support("program").slipway_json
    return float(run("bench", url, *flags, "--output-tokens=1", env={"SLIPWAY_API_KEY": key or None})["requests_per_s"])


def unrouted_requests_per_s(nomad: Any, requests: int) -> float:
    """Each replica has clients of its own, which shows what these cores can give."""
    (job,) = nomad.jobs()
    key = nomad.get(f"/v1/var/nomad/jobs/{job}")["Items"]["SLIPWAY_API_KEY"]
    urls = [f"http://{each['Address']}:{each['Port']}" for each in nomad.get(f"/v1/service/{job}")]
    clients = CLIENTS // len(urls)
    with ThreadPoolExecutor(len(urls)) as pool:
        return sum(pool.map(lambda url: requests_per_s(url, "prefill-v1", requests, PROMPT_TOKENS, clients, key), urls))


def pin(process: int, core: int) -> None:
    for thread in Path(f"/proc/{process}/task").iterdir():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread.name), {core})


def measure_scaling(platform: Any, nomad: Any, rounds: int, requests: int) -> None:
    print(f"Replicas on Nomad, each pinned to a core: {CLIENTS} clients, {PROMPT_TOKENS} tokens in and one out")
    rates: dict[int, list[float]] = {1: [], 2: []}
    unrouted: list[float] = []

    def take_turn(count: int) -> float:
        platform.cli("scale", "prefill", count)
        test_support("background").wait_until(lambda: len(nomad.tasks()) == count)
        for process, core in zip(nomad.tasks(), sorted(os.sched_getaffinity(0))[:count], strict=True):
            pin(process, core)
        requests_per_s(platform, "prefill", CLIENTS, PROMPT_TOKENS)
        if count == 2:
            unrouted.append(unrouted_requests_per_s(nomad, requests) * PROMPT_TOKENS)
        return requests_per_s(platform, "prefill", requests * count, PROMPT_TOKENS) * PROMPT_TOKENS

    for turn in range(rounds):
        for count in (2, 1) if turn % 2 else (1, 2):
            rates[count].append(take_turn(count))
    for count, values in rates.items():
        figure(f"{count} of them", spread(values, "tokens/s", 0))
    figure("2 of them, asked without the platform", spread(unrouted, "tokens/s", 0))
    ratio = median(two / one for one, two in zip(rates[1], rates[2], strict=True))
    goal("two against one", f"{ratio:.2f}x", f"at least {GOAL_RATIO}x", ratio >= GOAL_RATIO)


def outcomes_during(platform: Any, action: Callable[[], None]) -> Counter[str]:
    """Half of the clients ask for streams. A stream is "cut" if it fails after its start."""
    done = Event()

    def keep_asking(client: int) -> Counter[str]:
        outcomes: Counter[str] = Counter()
        while not done.is_set():
            body = {"model": "tiny", "prompt": f"{client} {outcomes.total()}", "stream": client % 2 == 1}
            try:
                text = platform.request("/v1/completions", body | {"max_tokens": STREAMED_TOKENS, "ignore_eos": True})
            except (AssertionError, OSError):
                outcomes["failed"] += 1
            else:
                outcomes["cut" if '{"error":' in text else "answered"] += 1
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as pool:
        results = pool.map(keep_asking, range(CLIENTS))
        try:
            time.sleep(1)
            action()
            time.sleep(1)
        finally:
            done.set()
        return sum(results, Counter())


def measure_losses(platform: Any, nomad: Any, rounds: int) -> None:
    print(f"Two replicas under {CLIENTS} clients, half of which stream")

    def kill() -> None:
        for _ in range(rounds):
            victim = min(nomad.tasks("tiny-v1"))
            os.kill(victim, signal.SIGKILL)
            while len(nomad.tasks("tiny-v1") - {victim}) < 2:
                time.sleep(0.2)
            platform.cli("scale", "tiny-v1", 2)  # Returns once both answer.

    def promote() -> None:
        platform.cli("promote", "tiny-v2")
        platform.cli("teardown", "tiny-v1")

    for title, action in (f"{rounds} kills", kill), ("a promotion and a teardown", promote):
        outcomes = outcomes_during(platform, action)
        figure(f"during {title}", f"{outcomes['answered']} answered, {outcomes['cut']} streams cut after their start")
        goal("failed before their start", str(outcomes["failed"]), "0", outcomes["failed"] == 0)


def measure_routing(platform: Any, requests: int) -> None:
    print(f"One platform before two replicas of a tiny model, which share its cores with {CLIENTS} clients")

    def busy_s() -> float:
        fields = Path(f"/proc/{platform.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    before = busy_s()
    figure("one-token requests, end to end", f"{requests_per_s(platform, 'tiny', requests, 16):.0f} a second")
    figure("for each second of the platform's own CPU", f"{requests / (busy_s() - before):.0f} requests")
    before = busy_s()
    body = {"model": "tiny", "prompt": "Once", "stream": True, "max_tokens": STREAMED_TOKENS, "ignore_eos": True}
    with ThreadPoolExecutor(CLIENTS) as pool:
        events = sum(
            pool.map(lambda _: platform.request("/v1/completions", body).count("data: "), range(requests // 2))
        )
    figure("or, in streams", f"{events / (busy_s() - before):.0f} events")


def measure(scratch: Path, rounds: int, sizes: random_model.Sizes = SIZES, requests: int = 40) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        raise SystemExit("two replicas need two cores")
    random_model.write(scratch / "prefill", sizes)
    random_model.write(scratch / "tiny", routing.SIZES)
    network, agents = test_support("network").Network(), test_support("nomad")
    with (
        test_support("seaweed").running_seaweed(network, scratch) as store,
        agents.running_nomad(network) as nomad,
        network.entered(),
    ):
        flags = ["--deployer=nomad", f"--store={store.new_prefix()}", "--threads=1", "--no-profile"]
        env = store.env | agents.nomad_variables(nomad, nomad.token)
        with test_support("platform").platform(scratch / "home", *flags, env=env) as platform:
            platform.ship(scratch / "prefill", "--to=gguf:q8_0")
            measure_scaling(platform, nomad, rounds, requests)
            platform.cli("teardown", "prefill")
            for _ in range(2):
                platform.ship(scratch / "tiny", "--to=gguf:f32", "--replicas=2")
            measure_losses(platform, nomad, rounds)
            measure_routing(platform, 150 * requests)

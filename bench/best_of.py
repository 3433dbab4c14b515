"""The reference workload through HTTP: `slipway serve` beside llama-server, on the same Q8_0 file.

All servers stay up, get the same prompts of random token ids, and take turns, in an order that rotates. Each round has
new prompts, and a first round only warms up. A time is from sending a request to having read its whole reply, and
counts only if every candidate has all its tokens. llama-server runs with flash attention off and on, and each job is
compared with whichever is faster at it. Both sides have a KV cache of 8,192 tokens and reuse it between turns.

The machine's peaks are measured before and after each of Slipway's turns, and the higher reading counts. The floor is
the time that the request's multiply-adds would take at those peaks: the products at the faster of int8 and f32, and
attention at f32. Where reading the weights takes longer than a decode step's arithmetic, no engine can reach that
floor, so a second one counts the longer of the two.
"""

import json
import math
import random
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from bench import report, soak
from bench.peer import Peer, report_peers
from bench.random_model import Sizes
from bench.servers import Server, running

PROMPT_TOKENS, CANDIDATES, REPLY_TOKENS, NEW_TOKENS, CHATS, CHAT_TOKENS, KV_TOKENS = 768, 8, 64, 96, 8, 64, 8192
FIRST_TURN = f"{PROMPT_TOKENS} tokens in, {CANDIDATES} x {REPLY_TOKENS} out"
NEXT_TURN = f"The next turn: {NEW_TOKENS} new tokens in, {CANDIDATES} x {REPLY_TOKENS} out"
SEPARATE_CHATS = f"{CHATS} separate chats at once: {CHAT_TOKENS} tokens in, {REPLY_TOKENS} out"
OURS = "slipway"


def generate(server: Server, prompt: list[int], candidates: int) -> None:
    sampling = {"temperature": 1.0, "top_k": 40, "top_p": 1.0, "min_p": 0.0, "ignore_eos": True}
    reply = server.complete({"prompt": prompt, "n": candidates, "max_tokens": REPLY_TOKENS, **sampling})
    # llama-server's usage counts one candidate.
    whole = reply["usage"]["completion_tokens"] in (REPLY_TOKENS, candidates * REPLY_TOKENS)
    if not whole or [choice["finish_reason"] for choice in reply["choices"]] != ["length"] * candidates:
        raise SystemExit(f"{server.process.args!r} did not generate every token: {reply['usage']}")


def take_turn(server: Server, sizes: Sizes, seed: int) -> dict[str, float]:
    draw = random.Random(seed)

    def tokens(count: int) -> list[int]:
        return draw.choices(range(sizes.vocabulary - 1), k=count)

    def seconds(prompts: list[list[int]], candidates: int) -> float:
        with ThreadPoolExecutor(len(prompts)) as pool:
            start = time.perf_counter()
            list(pool.map(lambda prompt: generate(server, prompt, candidates), prompts))
            return time.perf_counter() - start

    conversation = tokens(PROMPT_TOKENS)
    return {
        FIRST_TURN: seconds([conversation], CANDIDATES),
        NEXT_TURN: seconds([conversation + tokens(NEW_TOKENS)], CANDIDATES),
        SEPARATE_CHATS: seconds([tokens(CHAT_TOKENS) for _ in range(CHATS)], 1),
    }


def kv_bytes_per_token(sizes: Sizes) -> int:
    return 8 * sizes.layers * sizes.kv_heads * (sizes.width // sizes.heads)


def floors_s(sizes: Sizes, peaks: dict[str, float]) -> tuple[float, float]:
    """By arithmetic alone, and with decode's reading of memory. Only work that the engine performs is counted."""
    weights = sum(math.prod(shape) for shape in sizes.tensor_shapes().values() if len(shape) == 2)
    # The head, and the last layer once its keys and values are made, see only the last token of a prompt.
    once = (sizes.vocabulary + sizes.width + 3 * sizes.mlp_width) * sizes.width

    def seconds(products: int, pairs: int) -> float:
        return products / max(peaks["int8_peak"], peaks["f32_peak"]) + pairs * 2 * sizes.width / peaks["f32_peak"]

    pairs = (sizes.layers - 1) * PROMPT_TOKENS * (PROMPT_TOKENS + 1) // 2 + PROMPT_TOKENS
    arithmetic = with_memory = seconds((weights - once) * PROMPT_TOKENS + once, pairs)
    for step in range(1, REPLY_TOKENS):
        step_s = seconds(CANDIDATES * weights, CANDIDATES * sizes.layers * (PROMPT_TOKENS + step))
        read_bytes = weights * 34 / 32 + (PROMPT_TOKENS + CANDIDATES * step) * kv_bytes_per_token(sizes)
        arithmetic += step_s
        with_memory += max(step_s, read_bytes / peaks["memory_peak"])
    return arithmetic, with_memory


def report_times(times: dict[str, dict[str, list[float]]]) -> None:
    for job, sides in times.items():
        print(job)
        for name, seconds in sides.items():
            report.figure(name, report.spread(seconds, "s", 2))
        if theirs := [median(seconds) for name, seconds in sides.items() if name != OURS]:
            ratio = min(theirs) / median(sides[OURS])
            report.goal("speed over the fastest peer", f"{ratio:.2f}x", "at least 1.4x", ratio >= 1.4)


def report_floors(sizes: Sizes, peaks: list[dict[str, float]], seconds: list[float]) -> None:
    report.peaks(peaks)
    arithmetic, with_memory = zip(*(floors_s(sizes, each) for each in peaks), strict=True)
    for name, floors in (("arithmetic", arithmetic), ("arithmetic and memory", with_memory)):
        share = median(floor / taken for floor, taken in zip(floors, seconds, strict=True))
        report.figure(f"floor by {name}", report.spread(list(floors), "s", 2))
        report.goal("  share of its speed in the first turn", f"{share:.1%}", "90%", share >= 0.9)


def measure(program: Path, model: Path, sizes: Sizes, peers: list[Peer], threads: int, rounds: int) -> None:
    def read_peaks() -> dict[str, float]:
        return dict(json.loads(subprocess.check_output([program.with_name("slipway_bench"), str(threads)])))

    print(f"Serving {model.stem}, and its peers")
    report_peers(peers)
    kv_bytes = KV_TOKENS * kv_bytes_per_token(sizes)
    commands: dict[str, list[str | int | Path]] = {
        OURS: [program, "serve", model, "--threads", threads, "--kv-cache", kv_bytes]
    }
    for number, peer in enumerate(peers, 1):
        for flash in ("off", "on") if peer.is_vectorized else ():
            flags: list[str | int] = ["-t", threads, "-np", CHATS, "-c", KV_TOKENS, "-kvu", "-fa", flash, "-ngl", 0]
            commands[f"llama.cpp {number}, -fa {flash}"] = [peer.folder / "llama-server", "-m", model, *flags]

    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: {name: [] for name in commands})
    peaks = []
    with ExitStack() as stack:
        servers = [(name, stack.enter_context(running(*command))) for name, command in commands.items()]
        for _, server in servers:
            take_turn(server, sizes, 0)
        for turn in range(1, rounds + 1):
            first = turn % len(servers)
            for name, server in servers[first:] + servers[:first]:
                before = read_peaks() if name == OURS else {}
                for job, seconds in take_turn(server, sizes, turn).items():
                    times[job][name].append(seconds)
                if before:
                    peaks.append({kind: max(peak, before[kind]) for kind, peak in read_peaks().items()})
        peak_mib = servers[0][1].memory_mib("VmHWM")
    report_times(times)
    report_floors(sizes, peaks, times[FIRST_TURN][OURS])
    print("Slipway's memory")
    soak.report_peak(peak_mib, model, kv_bytes)

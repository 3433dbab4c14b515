"""The reference workload through HTTP: `slipway serve` beside llama-server, on the same Q8_0 file.

All servers stay up and get the same prompts of random token ids. In a trial, each build of llama-server does each job
once with flash attention off and once with it on. Then Slipway and the fastest at each job take turns, with new prompts
in each round. The winning trial counts as the first round. A time is from sending a request to having read its whole
reply, and counts only if every candidate has all its tokens. Both sides have a KV cache of 8,192 tokens and reuse it
between turns.

The machine's peaks are measured before and after each of Slipway's turns, and the higher reading counts. The floor is
the time that the request's multiply-adds would take at those peaks: the products at the faster of int8 and f32, and
attention at f32. Where reading the weights takes longer than a decode step's arithmetic, no engine can reach that
floor, so a second one counts the longer of the two. The share of the f32 peak is given too: without VNNI the int8 peak
leaves out the blocks' scales and signs, and no product reaches it.
"""

import json
import math
import random
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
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
JOBS = [FIRST_TURN, NEXT_TURN, SEPARATE_CHATS]
OURS = "slipway"
# llama-server answers 500 to a reply that is not UTF-8. The random model's other tokens are printable ASCII.
NO_LONE_BYTES = {str(token): -100 for token in range(94, 256)}


def generate(server: Server, prompt: list[int], candidates: int, tokens: int = REPLY_TOKENS) -> int:
    """Returns how many of the prompt's tokens came from the cache."""
    sampling = {"temperature": 1.0, "top_k": 40, "top_p": 1.0, "min_p": 0.0, "ignore_eos": True}
    body = {"prompt": prompt, "n": candidates, "max_tokens": tokens, "logit_bias": NO_LONE_BYTES}
    reply = server.complete(body | sampling)
    # For several candidates llama-server may send a list of replies, and its usage counts one candidate.
    parts = reply if isinstance(reply, list) else [reply]
    usage = parts[0]["usage"]
    reasons = [choice["finish_reason"] for part in parts for choice in part["choices"]]
    if usage["completion_tokens"] not in (tokens, candidates * tokens) or reasons != ["length"] * candidates:
        raise SystemExit(f"{server.process.args!r} did not generate every token: {usage}")
    return int(usage["prompt_tokens_details"]["cached_tokens"])


def take_turn(server: Server, jobs: list[str], sizes: Sizes, seed: int) -> dict[str, float]:
    draw = random.Random(seed)

    def tokens(count: int) -> list[int]:
        return draw.choices(range(sizes.vocabulary - 1), k=count)

    conversation = tokens(PROMPT_TOKENS)
    prompts = {
        FIRST_TURN: [conversation],
        NEXT_TURN: [conversation + tokens(NEW_TOKENS)],
        SEPARATE_CHATS: [tokens(CHAT_TOKENS) for _ in range(CHATS)],
    }
    if NEXT_TURN in jobs and FIRST_TURN not in jobs:
        generate(server, conversation, CANDIDATES, tokens=1)
    seconds = {}
    for job in jobs:
        candidates = 1 if job == SEPARATE_CHATS else CANDIDATES
        with ThreadPoolExecutor(CHATS) as pool:
            start = time.perf_counter()
            cached = max(pool.map(partial(generate, server, candidates=candidates), prompts[job]))
            seconds[job] = time.perf_counter() - start
        if (cached >= PROMPT_TOKENS // 2) != (job == NEXT_TURN):
            raise SystemExit(f"{server.process.args!r} took {cached} tokens from its cache in '{job}'")
    return seconds


def choose_rivals(peers: dict[str, Server], sizes: Sizes) -> dict[str, dict[str, float]]:
    """The jobs that each peer is the fastest at, and its seconds."""
    trials = {}
    for name, server in peers.items():
        trials[name] = take_turn(server, JOBS, sizes, 1)
        report.figure(f"trial of {name}", ", ".join(f"{seconds:.2f} s" for seconds in trials[name].values()))
    rivals: dict[str, dict[str, float]] = defaultdict(dict)
    for job in JOBS if trials else ():
        least, name = min((trial[job], name) for name, trial in trials.items())
        rivals[name][job] = least
    return rivals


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
    for job in JOBS:
        sides = times[job]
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
    floors_at_f32 = [floors_s(sizes, each | {"int8_peak": 0})[0] for each in peaks]
    share = median(floor / taken for floor, taken in zip(floors_at_f32, seconds, strict=True))
    report.figure("the first turn over the f32 peak", f"{share:.1%}")


def measure(program: Path, model: Path, sizes: Sizes, peers: list[Peer], threads: int, rounds: int) -> None:
    def read_peaks() -> dict[str, float]:
        return dict(json.loads(subprocess.check_output([program.with_name("slipway_bench"), str(threads)])))

    print(f"Serving {model.stem}, and its peers")
    report_peers(peers)
    kv_bytes = KV_TOKENS * kv_bytes_per_token(sizes)
    commands: dict[str, list[str | int | Path]] = {
        OURS: [program, "serve", model, "--threads", threads, "--kv-cache", kv_bytes, "--report-cached-tokens"]
    }
    for number, peer in enumerate(peers, 1):
        for flash in ("off", "on") if peer.is_vectorized else ():
            flags: list[str | int] = ["-t", threads, "-np", CHATS, "-c", KV_TOKENS, "-kvu", "-fa", flash, "-ngl", 0]
            commands[f"llama.cpp {number}, -fa {flash}"] = [peer.folder / "llama-server", "-m", model, *flags]

    times: dict[str, dict[str, list[float]]] = {job: defaultdict(list) for job in JOBS}
    peaks = []
    with ExitStack() as stack:
        servers = {name: stack.enter_context(running(*command)) for name, command in commands.items()}
        for server in servers.values():
            generate(server, list(range(CHAT_TOKENS)), CANDIDATES, tokens=2)  # Warms up.
        rivals = choose_rivals({name: server for name, server in servers.items() if name != OURS}, sizes)
        sides = [(OURS, JOBS), *((name, list(won)) for name, won in rivals.items())]
        for turn in range(1, rounds + 1):
            for name, jobs in sides if turn % 2 else reversed(sides):
                before = read_peaks() if name == OURS else {}
                taken = rivals[name] if turn == 1 and name != OURS else take_turn(servers[name], jobs, sizes, turn)
                for job, seconds in taken.items():
                    times[job][name].append(seconds)
                if before:
                    peaks.append({kind: max(peak, before[kind]) for kind, peak in read_peaks().items()})
        peak_mib = servers[OURS].memory_mib("VmHWM")
    report_times(times)
    report_floors(sizes, peaks, times[FIRST_TURN][OURS])
    print("Slipway's memory")
    soak.report_peak(peak_mib, model, kv_bytes)

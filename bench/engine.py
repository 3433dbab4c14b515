"""Prefill and single-stream decode, beside llama.cpp and the machine's peaks."""

import json
import subprocess
from pathlib import Path
from statistics import median
from typing import Any

from bench import report
from bench.peer import Peer

PROMPT_TOKENS, REPLY_TOKENS, RUNS_PER_ROUND = 768, 64, 3


def report_peaks(rounds: list[dict[str, Any]], prefill: float, decode: float) -> None:
    f32, int8, memory = (max(each[f"{name}_peak"] for each in rounds) for name in ("f32", "int8", "memory"))
    products, attention = rounds[0]["product_multiply_adds"], rounds[0]["attention_multiply_adds"]
    seconds = PROMPT_TOKENS / prefill
    rate = (products + attention) / seconds
    # The products run in int8 and attention in f32, so the peak for this work lies between the two.
    share = (products / max(int8, f32) + attention / f32) / seconds
    bandwidth = rounds[0]["weight_bytes"] * decode
    print("This machine's peaks")
    report.figure("multiply-adds", f"{f32 / 1e9:.0f} G/s in f32, {int8 / 1e9:.0f} G/s in int8")
    report.figure("memory", f"{memory / 1e9:.1f} GB/s")
    report.figure("prefill", f"{rate / 1e9:.0f} G/s: {rate / f32:.0%} of the f32 peak, {rate / int8:.0%} of the int8 peak")
    report.goal("prefill over the peak for its mix of the two", f"{share:.1%}", "at least 75%", share >= 0.75)
    report.figure("decode", f"{bandwidth / 1e9:.1f} GB/s of weights")
    report.goal("decode over the memory peak", f"{bandwidth / memory:.1%}", "at least 70%", bandwidth >= 0.7 * memory)


def measure(program: Path, model: Path, peers: list[Peer], threads: int, rounds: int, target: str | None) -> None:
    command = [str(part) for part in (program, model, threads, PROMPT_TOKENS, REPLY_TOKENS, RUNS_PER_ROUND)]
    fair = [peer for peer in peers if peer.is_vectorized]
    ours = []
    theirs: dict[str, dict[Peer, list[float]]] = {job: {peer: [] for peer in fair} for job in ("prefill", "decode")}
    for _ in range(rounds):
        ours.append(json.loads(subprocess.check_output(command + ([target] if target else []))))
        for peer in fair:
            theirs["prefill"][peer].append(peer.tokens_per_s(threads, PROMPT_TOKENS, 0, depth=0))
            theirs["decode"][peer].append(peer.tokens_per_s(threads, 0, REPLY_TOKENS, depth=PROMPT_TOKENS))

    print("Peers")
    for number, peer in enumerate(peers, 1):
        verdict = f"backends {peer.backends}" if peer.is_vectorized else "not a vector build, so no ratio; see --peer"
        print(f"  llama.cpp {number}: {peer.folder}\n    {' '.join(peer.features)}\n    {verdict}")
    speeds = {}
    for job, tokens in (("prefill", PROMPT_TOKENS), ("decode", REPLY_TOKENS)):
        rates = [tokens / run[f"{job}_s"] for each in ours for run in each["runs"]]
        speeds[job] = median(rates)
        print(f"{job.capitalize()} of {tokens} tokens" + (f" after {PROMPT_TOKENS}" if job == "decode" else ""))
        report.figure(f"slipway on {ours[0]['target']}", report.spread(rates, "tokens/s"))
        for peer, peer_rates in theirs[job].items():
            report.figure(f"llama.cpp {peers.index(peer) + 1}", report.spread(peer_rates, "tokens/s"))
        if fair:
            ratio = speeds[job] / max(map(median, theirs[job].values()))
            report.goal("speed over the fastest peer", f"{ratio:.2f}x", "at least 1x", ratio >= 1)
    report_peaks(ours, speeds["prefill"], speeds["decode"])

"""Prefill and single-stream decode, beside llama.cpp and the machine's peaks."""

import json
import subprocess
from pathlib import Path
from statistics import median
from typing import Any

from bench import report
from bench.peer import Peer, report_peers

PROMPT_TOKENS, REPLY_TOKENS, RUNS_PER_ROUND = 768, 64, 3


def report_peaks(work: dict[str, Any], runs: list[dict[str, float]]) -> None:
    products, attention = work["product_multiply_adds"], work["attention_multiply_adds"]
    report.peaks(runs)
    for name in ("f32", "int8"):
        share = median((products + attention) / run["prefill_s"] / run[f"{name}_peak"] for run in runs)
        report.figure(f"prefill over the {name} peak", f"{share:.1%}")
    # The products run in int8 and attention in f32, so the peak for this work lies between the two.
    floors = [products / max(run["int8_peak"], run["f32_peak"]) + attention / run["f32_peak"] for run in runs]
    share = median(floor / run["prefill_s"] for floor, run in zip(floors, runs, strict=True))
    report.goal("prefill over the peak for its mix of the two", f"{share:.1%}", "at least 75%", share >= 0.75)
    share = median(work["decode_bytes"] * REPLY_TOKENS / run["decode_s"] / run["memory_peak"] for run in runs)
    report.goal("decode over the memory peak", f"{share:.1%}", "at least 70%", share >= 0.7)


def measure(program: Path, model: Path, peers: list[Peer], threads: int, rounds: int, target: str | None) -> None:
    """The shares of the peaks are given for Q8_0, whose products are the ones that the int8 peak is measured with."""
    command = [str(part) for part in (program, model, threads, PROMPT_TOKENS, REPLY_TOKENS, RUNS_PER_ROUND)]
    fair = [peer for peer in peers if peer.is_vectorized]
    ours = []
    theirs: dict[str, dict[Peer, list[float]]] = {job: {peer: [] for peer in fair} for job in ("prefill", "decode")}
    for _ in range(rounds):
        ours.append(json.loads(subprocess.check_output(command + ([target] if target else []))))
        for peer in fair:
            theirs["prefill"][peer].append(peer.tokens_per_s(threads, PROMPT_TOKENS, 0, depth=0))
            theirs["decode"][peer].append(peer.tokens_per_s(threads, 0, REPLY_TOKENS, depth=PROMPT_TOKENS))

    print(f"The engine on {model.stem}, and its peers")
    report_peers(peers)
    runs = [run for each in ours for run in each["runs"]]
    for job, tokens in (("prefill", PROMPT_TOKENS), ("decode", REPLY_TOKENS)):
        rates = [tokens / run[f"{job}_s"] for run in runs]
        print(f"{job.capitalize()} of {tokens} tokens" + (f" after {PROMPT_TOKENS}" if job == "decode" else ""))
        report.figure(f"slipway on {ours[0]['target']}", report.spread(rates, "tokens/s"))
        for peer, peer_rates in theirs[job].items():
            report.figure(f"llama.cpp {peers.index(peer) + 1}", report.spread(peer_rates, "tokens/s"))
        if fair:
            ratio = median(rates) / max(map(median, theirs[job].values()))
            report.goal("speed over the fastest peer", f"{ratio:.2f}x", "at least 1x", ratio >= 1)
    if model.stem == "q8_0":
        report_peaks(ours[0], runs)

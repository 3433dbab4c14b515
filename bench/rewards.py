"""Scoring candidates with GPT-2 in f32: `slipway score` beside transformers' batched forward pass.

Both have the trained weights under one random head, stay loaded, and take turns in an order that rotates. Each round
has new words of one token each, and a first round only warms up. Slipway's time is from writing a line of text to
reading the rewards; transformers is given the token ids. A round counts only if all sides' rewards agree. A third side
shows what transformers does when its user shares the context's KV cache by hand.
"""

import json
import random
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from bench import report

MODEL = "openai-community/gpt2"
SHARED_TOKENS, CANDIDATES, CANDIDATE_TOKENS = 224, 8, 32
OURS, BATCHED, BY_HAND = "slipway score", "transformers, one batch", "transformers, sharing the context by hand"
Tokens = list[int]
Scorer = Callable[[Tokens, list[Tokens]], list[float]]


def save_reward_model(folder: Path) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=1, pad_token_id=50256).eval()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


def transformers_scorers(model: Any, threads: int) -> dict[str, Scorer]:
    import torch

    torch.set_num_threads(threads)

    def batched(context: Tokens, candidates: list[Tokens]) -> list[float]:
        with torch.inference_mode():
            batch = torch.tensor([context + candidate for candidate in candidates])
            return list(model(batch, use_cache=False).logits[:, 0].tolist())

    def by_hand(context: Tokens, candidates: list[Tokens]) -> list[float]:
        with torch.inference_mode():
            cache = model.transformer(torch.tensor([context]), use_cache=True).past_key_values
            cache.batch_repeat_interleave(len(candidates))
            return list(model(torch.tensor(candidates), past_key_values=cache).logits[:, 0].tolist())

    return {BATCHED: batched, BY_HAND: by_hand}


def slipway_scorer(process: subprocess.Popen[str], words: dict[int, str]) -> Scorer:
    def score(context: Tokens, candidates: list[Tokens]) -> list[float]:
        assert process.stdout
        prompt, *texts = ("".join(words[token] for token in tokens) for tokens in [context, *candidates])
        print(json.dumps({"prompt": prompt, "candidates": texts}), file=process.stdin, flush=True)
        return list(json.loads(process.stdout.readline())["rewards"])

    return score


def take_turns(scorers: dict[str, Scorer], vocabulary: Tokens, rounds: int) -> dict[str, list[float]]:
    seconds = defaultdict(list)
    names = list(scorers)
    for turn in range(1 + rounds):
        draw = random.Random(turn)
        context = draw.choices(vocabulary, k=SHARED_TOKENS)
        candidates = [draw.choices(vocabulary, k=CANDIDATE_TOKENS) for _ in range(CANDIDATES)]
        rewards = {}
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            time.sleep(0.3)  # PyTorch's threads spin for a while after their work.
            start = time.perf_counter()
            rewards[name] = scorers[name](context, candidates)
            seconds[name].append(time.perf_counter() - start)
        if any(max(scores) - min(scores) > 1e-3 for scores in zip(*rewards.values(), strict=True)):
            raise SystemExit(f"the rewards differ: {rewards}")
    return {name: seconds[name][1:] for name in names}


def measure(program: Path, scratch: Path, threads: int, rounds: int) -> None:
    model, tokenizer = save_reward_model(scratch / "reward")
    spelled = {token: text.replace("\u0120", " ") for text, token in tokenizer.get_vocab().items()}
    words = {
        token: text
        for token, text in spelled.items()
        if text[0] == " " and text.isascii() and text[1:].isalpha() and tokenizer.encode(text) == [token]
    }
    command = [str(program), "score", str(scratch / "reward"), "--threads", str(threads)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        scorers = {OURS: slipway_scorer(process, words), **transformers_scorers(model, threads)}
        seconds = take_turns(scorers, sorted(words), 3 * rounds)

    print(f"Scoring {CANDIDATES} candidates of {CANDIDATE_TOKENS} tokens after {SHARED_TOKENS} shared ones with GPT-2")
    for name, times in seconds.items():
        report.figure(name, report.spread(times, "s", 2))
    ratio = median(theirs / ours for theirs, ours in zip(seconds[BATCHED], seconds[OURS], strict=True))
    report.goal("Speed beside transformers' batch", f"{ratio:.2f}x", "at least 3x", ratio >= 3)

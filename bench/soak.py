"""A server's resident memory over 2,000 mixed requests from 8 clients, on a small model.

The requests differ in length, candidates, log-probabilities and streaming. Some continue an earlier prompt, some are
refused, and in a quarter the client leaves in the middle of the stream. The KV cache is small enough to fill within the
first 500 requests, and memory is flat if the other 1,500 add at most 5 MiB.
"""

import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import random_model, report
from bench.servers import Server, running

SIZES = random_model.Sizes(width=128, layers=2, heads=4, kv_heads=2, mlp_width=256, vocabulary=4096)
REQUESTS, READINGS, CLIENTS, KV_BYTES = 2000, 4, 8, 16 << 20


def send(server: Server, seed: int) -> None:
    draw = random.Random(seed)
    opening = random.Random(seed // 3).choices(range(SIZES.vocabulary), k=draw.randint(1, 400))
    prompt = opening + draw.choices(range(SIZES.vocabulary), k=draw.randint(1, 100))
    kind = draw.choices(["whole", "best", "stream", "leave", "refused"], [5, 4, 5, 5, 1])[0]
    body = {"prompt": prompt, "max_tokens": draw.randint(1, 48), "ignore_eos": True, "seed": seed}
    body |= {"logprobs": draw.choice([None, 5]), "top_k": draw.choice([0, 40]), "stream": kind in ("stream", "leave")}
    body |= {"best_of" if kind == "best" else "n": draw.choice([1, 2, 8])}
    if kind == "leave":
        body["max_tokens"] = 2000
    if kind == "refused":
        body["prompt"] = [*prompt, SIZES.vocabulary]
    with server.request("/v1/completions", body) as response:
        text = response.readline() if kind == "leave" else response.read()
        if response.status != (400 if kind == "refused" else 200):
            raise SystemExit(f"a request of the kind '{kind}' got {response.status}: {text[:500]!r}")


def report_peak(peak_mib: float, model: Path, kv_bytes: int) -> None:
    limit_mib = (model.stat().st_size + kv_bytes) / 2**20 + 150
    wanted = f"at most the weights, the KV budget and 150 MiB, {limit_mib:.0f} MiB"
    report.goal("peak resident memory", f"{peak_mib:.0f} MiB", wanted, peak_mib <= limit_mib)


def measure(program: Path, scratch: Path, threads: int) -> None:
    source, model = scratch / "source", scratch / "small.gguf"
    random_model.write(source, SIZES)
    subprocess.run([program, "convert", source, model, "--to", "gguf:q8_0"], check=True, stdout=subprocess.DEVNULL)
    print(f"Memory over {REQUESTS:,} mixed requests")
    readings = []
    command: list[str | int | Path] = [program, "serve", model, "--threads", threads, "--kv-cache", KV_BYTES]
    with running(*command) as server, ThreadPoolExecutor(CLIENTS) as clients:
        step = REQUESTS // READINGS
        for done in range(step, REQUESTS + 1, step):
            list(clients.map(lambda seed: send(server, seed), range(done - step, done)))
            readings.append(server.memory_mib("VmRSS"))
            report.figure(f"after {done:,}", f"{readings[-1]:.1f} MiB")
        growth_mib = readings[-1] - readings[0]
        report.goal("growth after the first reading", f"{growth_mib:.1f} MiB", "at most 5 MiB", growth_mib <= 5)
        report_peak(server.memory_mib("VmHWM"), model, KV_BYTES)

"""What the platform adds to a request, against the same request sent straight to a server of the same artifact."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median, quantiles

from bench import random_model
from bench.report import figure, goal

# So small that the model's own time and its spread do not hide the router's.
SIZES = random_model.Sizes(width=64, layers=1, heads=2, kv_heads=2, mlp_width=64, vocabulary=512)
WARM_UP = 20
GOAL_MS = 2


@contextmanager
def connected(command: list[str | Path], env: dict[str, str]) -> Iterator[HTTPConnection]:
    """Runs a server whose first line ends with its address."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env, text=True) as process:
        try:
            assert process.stdout is not None
            address = process.stdout.readline().strip().partition("http://")[2]
            if not address:
                raise RuntimeError(f"`slipway {command[1]}` ended with status {process.wait()}")
            with closing(HTTPConnection(address)) as connection:
                yield connection
        finally:
            process.terminate()


def request_ms(connection: HTTPConnection, body: bytes, key: str) -> float:
    start = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, {"Authorization": f"Bearer {key}"})
    reply = connection.getresponse()
    text = reply.read()
    elapsed = time.perf_counter() - start
    if reply.status != 200 or b'"error"' in text:
        raise RuntimeError(f"a request failed: {text!r}")
    return elapsed * 1000


def compare(title: str, direct: HTTPConnection, routed: HTTPConnection, body: bytes, key: str, requests: int) -> None:
    times: dict[HTTPConnection, list[float]] = {direct: [], routed: []}
    for turn in range(WARM_UP + requests):
        for connection in (direct, routed) if turn % 2 else (routed, direct):
            times[connection].append(request_ms(connection, body, key))
    straight, through = times[direct][WARM_UP:], times[routed][WARM_UP:]
    for name, values in ("straight", straight), ("routed", through):
        figure(f"{title}, {name}", f"{median(values):.2f} ms, 99th percentile {quantiles(values, n=100)[-1]:.2f} ms")
    added = median(through) - median(straight)
    goal(f"{title}, added at the median", f"{added:.2f} ms", f"at most {GOAL_MS} ms", added <= GOAL_MS)


def measure(program: Path, scratch: Path, requests: int = 1000) -> None:
    print(f"Routing: {requests} chats of 11 messages to each side, in turns, with a key", flush=True)
    random_model.write(scratch / "tiny", SIZES)
    env = {name: value for name, value in os.environ.items() if name != "SLIPWAY_API_KEY"}
    env["SLIPWAY_HOME"] = str(scratch / "home")

    def run(*arguments: str | Path) -> dict[str, str]:
        output = subprocess.run([program, *arguments, "--json"], env=env, check=True, capture_output=True).stdout
        return dict(json.loads(output))

    key = run("key", "add", "bench")["key"]
    flags = ["--port=0", "--threads=1"]
    with connected([program, "up", *flags, "--require-keys", "--safety-judge=none", "--no-profile"], env) as routed:
        artifact = run("ship", scratch / "tiny", "--to=gguf:f32")["artifact"]
        with connected([program, "serve", artifact, *flags], env | {"SLIPWAY_API_KEY": key}) as direct:
            turns = [{"role": ("user", "assistant")[turn % 2], "content": f"Turn {turn}. " * 28} for turn in range(11)]
            chat = {"model": "tiny", "messages": turns, "max_input_tokens": 64, "ignore_eos": True}
            compare("One token", direct, routed, json.dumps(chat | {"max_tokens": 1}).encode(), key, requests)
            stream = chat | {"max_tokens": 16, "stream": True}
            compare("A stream of 16", direct, routed, json.dumps(stream).encode(), key, requests)

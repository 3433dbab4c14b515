"""The load test: against our server, against llama-server, and against servers that misbehave."""

import json
import os
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import numpy
import pytest
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from support.background import started, wait_until
from support.hub import Reply, hosting, json_reply
from support.program import SLIPWAY, free_port, slipway, slipway_json
from support.server import serving

PERCENTS = [5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99]
SMALL = ["--requests", 6, "--concurrency", 3, "--input-tokens", 20, "--output-tokens", 4]
COMPLETION = json_reply({"choices": [{"text": "."}]})


def plain_server(complete, route="/v1/completions"):
    """Has only OpenAI's routes. `complete` is given each request's JSON."""

    def answer(request):
        if request.path == "/v1/models":
            return json_reply({"data": [{"id": "plain"}]})
        return complete(json.loads(request.body)) if request.path == route else Reply(404)

    return hosting(answer)


def test_our_server(tiny_llama):
    with serving(tiny_llama, "--api-key", "key") as server:
        assert "--api-key" in slipway("bench", server, status=2, env={"SLIPWAY_API_KEY": None}).stderr
        report = slipway_json("bench", server + "/v1/", *SMALL, "--best-of", 2, "--api-key", "key")
        too_long = slipway("bench", server, "--input-tokens", 5000, status=1, env={"SLIPWAY_API_KEY": "key"})
    assert (report["model"], report["requests"], report["failed"]) == (server.name, 6, 0)
    assert (report["mean_input_tokens"], report["mean_output_tokens"]) == (20, 8)
    latencies = report["latencies_s"]
    assert len(latencies) == 6
    assert report["mean_s"] == pytest.approx(numpy.mean(latencies))
    assert report["percentiles"] == pytest.approx({str(p): numpy.percentile(latencies, p) for p in PERCENTS})
    assert "20 of 20 requests failed: HTTP 400" in too_long.stderr


def without_lone_bytes(source, folder):
    """llama-server fails a reply that is not UTF-8. Such tokens get a logit of 0, which is never among its top 40."""
    shutil.copytree(source, folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    lone = [token for token in range(tokenizer.get_vocab_size()) if "\ufffd" in tokenizer.decode([token])]
    tensors = load_file(folder / "model.safetensors")
    tensors.get("lm_head.weight", tensors["model.embed_tokens.weight"])[lone] = 0
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


def test_llama_server(tiny_llama, tmp_path):
    model, port = tmp_path / "tiny.gguf", free_port()
    slipway("convert", without_lone_bytes(tiny_llama, tmp_path / "source"), model, "--to", "gguf:q8_0")
    program = Path(os.environ["SLIPWAY_LLAMA_CPP"]) / "llama-server"
    command = [program, "--model", model, "--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--offline"]
    log = tmp_path / "log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            wait_until(lambda: "all slots are idle" in log.read_text(errors="replace") or process.poll() is not None)
            report = slipway_json("bench", f"127.0.0.1:{port}", *SMALL)
            sweep = slipway_json("bench", f"127.0.0.1:{port}", *SMALL, "--sweep")
        finally:
            process.kill()
    assert (report["failed"], report["mean_input_tokens"], report["mean_output_tokens"]) == (0, 20, 4)
    assert [(level["failed"], level["mean_output_tokens"]) for level in sweep["levels"]] == [(0, 4)] * 3
    assert all(level["time_to_first_token"] for level in sweep["levels"])


def test_prompts_are_distinct_and_sent_together():
    together, prompts = threading.Barrier(3, timeout=60), []

    def complete(body):
        prompts.append(body["prompt"].split())
        together.wait()
        return COMPLETION

    with plain_server(complete) as server:
        report = slipway_json("bench", server.url, *SMALL)
    assert len({prompt[0] for prompt in prompts}) == 6
    assert {len(prompt) for prompt in prompts} == {20}
    assert report["mean_output_tokens"] is report["output_tokens_per_s"] is None


def test_a_low_limit_on_open_files_is_not_blamed_on_the_server(tiny_llama):
    def bench(limit):
        flags = ["--requests", "60", "--concurrency", "60", "--input-tokens", "1", "--output-tokens", "2"]
        command = ["sh", "-c", f'ulimit {limit} && exec "$@"', "sh", SLIPWAY, "bench", server, *flags]
        return subprocess.run(command, capture_output=True, text=True)

    with serving(tiny_llama) as server:
        soft, hard = bench("-S -n 24"), bench("-n 24")
    assert "60 sent, 0 failed" in soft.stdout
    assert (hard.returncode, hard.stdout) == (3, "")
    assert "ulimit -n" in hard.stderr


def test_the_table_has_every_percentile_and_fits_a_terminal():
    with plain_server(lambda _: COMPLETION) as server:
        lines = slipway("bench", server.url, *SMALL).stdout.splitlines()
    assert [int(word) for line in lines if line.startswith("percentile") for word in line.split()[1:]] == PERCENTS
    assert max(map(len, lines)) <= 78  # ship indents it.


def test_a_strict_server_that_only_chats():
    def complete(body):
        unknown = set(body) - {"model", "messages", "max_tokens"}
        return json_reply({"error": {"message": f"unknown: {unknown}"}}, 400) if unknown else COMPLETION

    with plain_server(complete, "/v1/chat/completions") as server:
        assert "6 sent, 0 failed" in slipway("bench", server.url, *SMALL).stdout
        assert "best_of" in slipway("bench", server.url, *SMALL, "--best-of", 2, status=1).stderr


def test_a_server_that_refuses_an_empty_list_of_stops_is_still_sent_ignore_eos():
    def complete(body):
        if body.get("stop") == []:
            return json_reply({"error": {"message": "'stop' is an empty array"}}, 400)
        return COMPLETION if body.get("ignore_eos") else Reply(500)

    with plain_server(complete) as server:
        assert "6 sent, 0 failed" in slipway("bench", server.url, *SMALL).stdout


def test_failures_are_counted_by_cause_and_have_no_latency():
    busy = json_reply({"error": {"message": "busy\x1b[2J"}}, 429)
    replies = [
        COMPLETION,
        busy,
        busy,
        Reply(body=b"<html>"),
        json_reply({"choices": 1}),
        Reply(body=b"{}", cut_after=1),
    ]
    with plain_server(lambda _: replies.pop()) as server:
        report = slipway_json("bench", server.url, "--requests", 6, status=1)
    assert (report["failed"], len(report["latencies_s"])) == (5, 1)
    assert report["failures"]["HTTP 429: busy [2J"] == report["failures"]["the reply holds no completion"] == 2


def test_with_no_reply_nothing_is_measured():
    with plain_server(lambda _: Reply(500)) as server:
        report = slipway_json("bench", server.url, status=1)
    assert report["latencies_s"] == []
    assert report["mean_s"] is None
    assert report["percentiles"] == dict.fromkeys(map(str, PERCENTS))


def test_ctrl_c_does_not_wait_for_replies():
    end = threading.Event()
    with (
        plain_server(lambda _: Reply(body=b"{}", cut_after=0, hold=end)) as server,
        started("bench", server.url, *SMALL) as process,
    ):
        process.wait_for(lambda: sum(request.path == "/v1/completions" for request in server.requests) == 3)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
        end.set()


def test_a_wrong_address():
    assert "cannot reach" in slipway("bench", f"http://127.0.0.1:{free_port()}", status=3).stderr
    assert "not a server's address" in slipway("bench", "ftp://127.0.0.1", status=2).stderr
    with hosting(lambda _: Reply(body=b"[]")) as server:
        assert "--model" in slipway("bench", server.url, status=2).stderr


def test_a_sweep_of_our_server(tiny_llama):
    with serving(tiny_llama) as server:
        report = slipway_json("bench", server, "--sweep", *SMALL, "--target-latency", 1000)
        table = slipway("bench", server, "--sweep", *SMALL, "--best-of", 2, "--target-latency", 1000).stdout
    assert [level["concurrency"] for level in report["levels"]] == [1, 2, 3]
    assert (report["requests"], report["failed"], report["throughput_at_target"]) == (18, 0, None)
    for level in report["levels"]:
        assert (level["mean_input_tokens"], level["mean_output_tokens"]) == (20, 4)
        assert level["median_s"] == pytest.approx(numpy.median(level["latencies_s"]))
        assert level["p90_s"] == pytest.approx(numpy.percentile(level["latencies_s"], 90))
        assert 0 < level["time_to_first_token"]["mean_s"] <= level["mean_s"]
    assert "outside the measured range" in table


def test_a_sweep_never_repeats_a_prompt_and_does_without_streams():
    prompts = []

    def complete(body):
        if body.get("stream"):
            return json_reply({"error": {"message": "stream is not supported"}}, 400)
        prompts.append(body["prompt"].split()[0])
        return COMPLETION

    with plain_server(complete) as server:
        report = slipway_json("bench", server.url, "--sweep", *SMALL)
    assert len(prompts) == len(set(prompts)) == 1 + 18
    assert [level["time_to_first_token"] for level in report["levels"]] == [None] * 3


def test_a_stream_that_is_cut_short_ends_the_sweep():
    unfinished = Reply(headers={"Content-Type": "text/event-stream"}, body=b'data: {"choices": [{"text": "a"}]}\n\n')
    with plain_server(lambda _: unfinished) as server:
        report = slipway_json("bench", server.url, "--sweep", *SMALL, status=1)
        assert "--sweep" in slipway("bench", server.url, "--target-latency", 2, status=2).stderr
    assert [level["failures"] for level in report["levels"]] == [{"the stream was cut short": 6}]

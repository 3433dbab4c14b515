"""A release from its source to a reply, and what each way of failing leaves behind."""

import hashlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from support.adapters import train_adapter
from support.background import started, wait_until
from support.checkpoints import edited_copy
from support.hub import hub_variables, running_hub
from support.models import SMOLLM, reference_logits, save_tiny_model
from support.program import slipway, slipway_json
from support.server import Server
from support.zero import save_zero

STAGES = ["fetch", "convert", "verify", "store", "deploy", "stress check"]
QUIET = ["--port", 0, "--safety-judge", "none", "--no-profile"]
PROMPT = [5, 600, 7000]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("ship") / "small", hidden_size=32, num_hidden_layers=1)


@contextmanager
def shipping(*arguments, env=None):
    """Gives the process once the release is deployed."""
    with started("ship", *arguments, *QUIET, env=env) as process:
        process.wait_for(lambda: "Ctrl-C stops" in process.log())
        yield process


def stored(home):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in home.glob("releases/**/*") if path.is_file()}


def servers_of(home):
    """The ids of the live processes that serve something from this home."""

    def serves(process):
        try:
            return f"\0serve\0{home}".encode() in (process / "cmdline").read_bytes()
        except OSError:
            return False

    return [int(process.name) for process in Path("/proc").glob("[0-9]*") if serves(process)]


def press_ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)
    return process.wait(60)


def run_curl_line(process, **variables):
    line = re.search(r"^ +(curl .*)$", process.out(), re.MULTILINE)[1]
    env = os.environ | {"no_proxy": "*"} | variables
    return json.loads(subprocess.run(["sh", "-c", line], capture_output=True, check=True, env=env).stdout)


def test_a_real_model_from_the_hub_answers(home):
    with shipping(SMOLLM) as process:
        url = re.search(rf"^Serving {SMOLLM} at (\S+)$", process.out(), re.MULTILINE)[1]
        question = [{"role": "user", "content": "What is the capital of France?"}]
        reply = Server(url).client().chat.completions.create(model=SMOLLM, messages=question, temperature=0)
        assert "Paris" in reply.choices[0].message.content
        assert run_curl_line(process)["choices"][0]["message"]["content"]
        assert re.findall(r"^\[\d/6\] (.*)$", process.log(), re.MULTILINE) == STAGES
        assert "5 sent, 0 failed" in process.log()
        assert len(servers_of(home)) == 1
        assert press_ctrl_c(process) == 0
    assert servers_of(home) == []


def test_the_record_and_shipping_again(home, model):
    with shipping(model, "--json", "--to", "gguf:f16") as process:
        record = json.loads(process.out())
        assert Server(record["url"]).get("/v1/models")["data"][0]["id"] == "small"
        process.terminate()
        assert process.wait(60) == 0
    assert (record["submission_id"], record["status"], record["target"]) == ("small-v1", "deployed", "gguf:f16")
    assert [(stage["name"], stage["status"]) for stage in record["stages"][:6]] == [(name, "done") for name in STAGES]
    assert record["model_num_parameters"] == json.loads(slipway("inspect", model, "--json").stdout)["parameters"]
    assert (record["stress_check"]["requests"], record["stress_check"]["failed"]) == (5, 0)
    assert record["celo_rating"] is record["family_friendly_score"] is None
    receipt = json.loads((home / "releases/small-v1/slipway.json").read_text())
    assert receipt["verification"] == record["verification"]
    assert receipt["verification"]["passed"]

    first = stored(home)
    failed = slipway("ship", model, *QUIET, "--max-kl", 0, "--json", status=1)
    assert "verify failed" in failed.stderr
    record = json.loads(failed.stdout)
    assert [stage["status"] for stage in record["stages"][:6]] == ["done", "done", "failed"] + ["pending"] * 3
    assert (record["status"], record["url"], record["artifact"]) == ("failed", None, None)
    assert stored(home) == first

    with shipping(model, "--json") as process:
        assert json.loads(process.out())["submission_id"] == "small-v3"
        assert len(servers_of(home)) == 1
        process.kill()
        wait_until(lambda: not servers_of(home), timeout_s=20)
    assert stored(home).items() > first.items()


def served_logprobs(record):
    body = {"prompt": PROMPT, "max_tokens": 1, "logprobs": 5, "temperature": 0}
    (choice,) = Server(record["url"]).post("/v1/completions", body)["choices"]
    return list(choice["logprobs"]["top_logprobs"][0].values())


def top_logprobs(logits, tolerance=2e-3):
    return pytest.approx(logits[-1].log_softmax(-1).topk(5).values.tolist(), abs=tolerance)


def test_an_adapter_is_merged_verified_and_served(home, model, tmp_path):
    adapted = train_adapter(model, tmp_path / "adapter", step=0.5, target_modules="all-linear")
    with torch.no_grad():
        expected = top_logprobs(adapted(torch.tensor([PROMPT])).logits[0])
    with shipping(model, "--lora", tmp_path / "adapter", "--to", "gguf:f32", "--json") as process:
        record = json.loads(process.out())
        assert served_logprobs(record) == expected
        assert served_logprobs(record) != top_logprobs(reference_logits(model, PROMPT))
    assert (record["lora"], record["verification"]["passed"]) == (str(tmp_path / "adapter"), True)


def test_one_step_of_a_run_ships_as_safetensors(home, model, tmp_path):
    run = tmp_path / "run"
    shutil.copytree(model, run / "checkpoint-9")
    edited_copy(model, run / "checkpoint-10", lambda tensors: tensors["model.norm.weight"].neg_())
    for source in [[run], [model, "--lora", run]]:
        assert "steps 9, 10; choose one with --step" in slipway("ship", *source, *QUIET, status=2).stderr
    for source in [[model, "--average", run], [run, "--step", 9, "--lora", run]]:
        assert "steps 9, 10; name one, as in" in slipway("ship", *source, *QUIET, status=2).stderr
    assert not home.exists()
    with shipping(run, "--step", 9, "--to", "safetensors", "--json") as process:
        record = json.loads(process.out())
        assert served_logprobs(record) == top_logprobs(reference_logits(model, PROMPT))
    assert (record["submission_id"], record["step"], record["target"]) == ("run-v1", "9", "safetensors")
    assert torch.equal(reference_logits(record["artifact"], PROMPT), reference_logits(model, PROMPT))
    assert "fetch failed" in slipway("ship", run, "--step", 11, *QUIET, status=2).stderr


def test_the_mean_of_two_checkpoints_is_verified_and_served(home, model, tmp_path):
    def with_gain(gain):
        return edited_copy(model, tmp_path / f"gain-{gain}", lambda tensors: tensors["model.norm.weight"].mul_(gain))

    other = with_gain(3)
    with shipping(model, "--average", other, "--to", "gguf:f32", "--json") as process:
        record = json.loads(process.out())
        assert served_logprobs(record) == top_logprobs(reference_logits(with_gain(2), PROMPT))
    assert (record["average"], record["verification"]["passed"]) == ([str(other)], True)


def test_master_weights_ship_in_place_of_the_saved_ones(home, model, tmp_path):
    saved = edited_copy(model, tmp_path / "checkpoint-2", lambda tensors: tensors["model.norm.weight"].neg_())
    save_zero(load_file(model / "model.safetensors"), 3, saved)
    with shipping(saved, "--master-weights", "--to", "gguf:f32", "--json") as process:
        record = json.loads(process.out())
        assert served_logprobs(record) == top_logprobs(reference_logits(model, PROMPT))
    assert (record["master_weights"], record["verification"]["passed"]) == (True, True)
    assert "no ZeRO shards" in slipway("ship", model, "--master-weights", *QUIET, status=2).stderr


def test_auto_ships_the_type_that_it_chose(home, model):
    dry_run = slipway_json("convert", model, home / "unwritten", "--to", "gguf:q8_0", "--dry-run")
    with shipping(model, "--to", "gguf:auto", "--max-size", dry_run["files"][0]["size"], "--json") as process:
        record = json.loads(process.out())
        assert served_logprobs(record) == top_logprobs(reference_logits(model, PROMPT), tolerance=0.1)
        assert re.search(r"^  q8_0 .* chosen$", process.log(), re.MULTILINE)
    receipt = json.loads(Path(record["artifact"], "slipway.json").read_text())
    assert (record["target"], record["choice"]) == ("gguf:q8_0", receipt["choice"])

    failed = slipway_json("ship", model, *QUIET, "--to", "gguf:auto", "--max-size", "1kB", status=1)
    assert (failed["target"], failed["stages"][1]["status"]) == ("gguf:auto", "failed")
    assert {row["verdict"] for row in failed["choice"]["candidates"]} == {"too large"}
    assert [path.name for path in home.glob("releases/*")] == ["small-v1"]


@pytest.mark.parametrize("target", ["gguf:q4_k_m", "bnb-int8", "bnb-nf4", "fp8"])
def test_a_quantized_target_is_served_with_its_own_weights(home, model, tmp_path, target):
    with shipping(model, "--to", target, "--json") as process:
        record = json.loads(process.out())
        served = served_logprobs(record)
    assert (record["target"], record["verification"]["method"]) == (target, "logits")
    slipway("convert", record["artifact"], tmp_path / "decoded")
    decoded = reference_logits(tmp_path / "decoded", PROMPT)
    # The engine rounds the inputs of GGUF's quantized matrices too.
    assert served == top_logprobs(decoded, tolerance=0.05 if target.startswith("gguf") else 2e-3)
    assert served != top_logprobs(reference_logits(model, PROMPT))


def test_a_key_and_an_awkward_name_and_a_server_that_dies(home, tiny_gpt2):
    name = """-it's "$(ours)" at é"""
    with shipping(tiny_gpt2, f"--name={name}", "--api-key", "s3cret") as process:
        assert "error" in run_curl_line(process, SLIPWAY_API_KEY="wrong")
        reply = run_curl_line(process, SLIPWAY_API_KEY="s3cret")
        assert (reply["model"], reply["object"]) == (name, "text_completion")
        (server,) = servers_of(home)
        assert "s3cret" not in process.out() + process.log() + Path(f"/proc/{server}/cmdline").read_text()
        os.kill(server, signal.SIGKILL)
        assert run_curl_line(process, SLIPWAY_API_KEY="s3cret")["model"] == name
        assert "the server was killed by signal 9" in slipway("logs", "--", name).stdout


def test_flags_and_the_port_are_checked_before_any_stage(home, model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cases = [
            (["--port", taken.getsockname()[1]], 3, "the port is in use"),
            (["--to", "gguf:q3"], 2, "gguf:q8_0"),
            (["--to", "onnx:int4"], 2, "ONNX Runtime or onnxruntime-genai"),
            (["--to", "gguf:auto"], 2, "--max-size SIZE"),
            (["--max-size", "1GB"], 2, "gguf:auto"),
            (["--host", "0.0.0.0"], 2, "needs a key"),
            (["--api-key", "a b"], 2, "API key"),
            (["--max-kl", "-1"], 2, "--max-kl"),
            (["--name", "a\nb"], 2, "--name"),
        ]
        for flags, status, words in cases:
            log = slipway("ship", model, *flags, status=status).stderr
            assert words in log
            assert "fetch" not in log
    assert not home.exists()
    home.write_text("")
    assert "SLIPWAY_HOME" in slipway("ship", model, "--port", 0, status=3).stderr


def test_a_failed_stress_check_stops_the_server_and_keeps_the_proven_artifact(home, model, tmp_path):
    # One position is enough to compare logits, but leaves no room for a reply.
    mute = edited_copy(model, tmp_path / "mute", max_position_embeddings=1)
    result = slipway("ship", mute, "--port", 0, "--to", "gguf:f32", "--json", status=1)
    assert "stress check failed: 5 of 5 requests failed: HTTP 400" in result.stderr
    record = json.loads(result.stdout)
    assert [stage["status"] for stage in record["stages"][:6]] == ["done"] * 5 + ["failed"]
    assert (record["status"], record["url"], record["stress_check"]["failed"]) == ("failed", None, 5)
    assert json.loads(Path(record["artifact"], "slipway.json").read_text())["verification"]["passed"]
    assert servers_of(home) == []


def test_a_damaged_source_leaves_only_its_record(home, model, tmp_path):
    damaged = shutil.copytree(model, tmp_path / "damaged")
    os.truncate(damaged / "model.safetensors", 100_000)
    assert re.search("fetch failed: .*model.safetensors", slipway("ship", damaged, "--port", 0, status=2).stderr)
    assert [record["status"] for record in slipway_json("list")["releases"]] == ["failed"]
    assert not [*home.glob("releases/*"), *home.glob("staging/*")]


def test_a_missing_path_has_a_record_only_for_json(home, tmp_path):
    assert "absent does not exist" in slipway("ship", tmp_path / "absent", *QUIET, status=2).stderr
    slipway("ship", tmp_path / "absent", *QUIET, "--json", "--detach", status=2)
    assert not home.exists()
    record = json.loads(slipway("ship", tmp_path / "absent", *QUIET, "--json", status=2).stdout)
    assert (record["status"], record["stages"][0]["status"]) == ("failed", "failed")
    assert "no such file or folder" in record["error"]


def test_a_way_through_a_missing_folder_leads_to_no_model(home, model):
    source = f"{model.parent}/absent/../{model.name}"
    assert f"{source} does not exist" in slipway("ship", source, *QUIET, status=2).stderr
    assert json.loads(slipway("ship", source, *QUIET, "--json", status=2).stdout)["status"] == "failed"


def test_a_releases_own_folder_ships_under_its_id(home, model):
    with shipping(model) as first:
        assert press_ctrl_c(first) == 0
    with shipping(home / "releases/small-v1") as second:
        assert "Serving small-v1 at" in second.out()
        assert run_curl_line(second)["model"] == "small-v1"
        assert "this one is small-v1-v1" in second.log()
    assert slipway_json("show", "small-v1-v1")["model_name"] == "small-v1"
    assert slipway("__complete", "teardown", "small-v1-").stdout == "small-v1-v1\n"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("config.json", b'{"model_type": "mamba"}', "mamba"),
        ("tokenizer.json", b'{"model": {"type": "Unigram"}}', "Unigram"),
        ("chat_template.jinja", b"{% if %}", "chat_template.jinja"),
    ],
)
def test_an_unsupported_model_costs_no_weights(home, tmp_path, name, content, words):
    with running_hub() as hub:
        hub.publish("org/odd", {name: content, "model.safetensors": b"large"})
        assert words in slipway("ship", "org/odd", "--port", 0, status=2, env=hub_variables(hub, tmp_path)).stderr
        assert hub.downloads() == [name]


def test_a_missing_tokenizer_costs_no_conversion(home, model, tmp_path):
    bare = shutil.copytree(model, tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer.json"))
    assert re.search("fetch failed: .*no tokenizer.json", slipway("ship", bare, "--port", 0, status=2).stderr)


@pytest.mark.parametrize("stage", ["convert", "deploy"])
def test_ctrl_c_leaves_no_process_and_nothing_unproven(home, model, stage):
    with started("ship", model, *QUIET) as process:
        process.wait_for(lambda: f"] {stage}" in process.log())
        status = press_ctrl_c(process)
        # The signal may arrive a stage or more late.
        assert status == (0 if "Serving" in process.out() else 130), process.log()
    assert servers_of(home) == []
    for release in home.glob("releases/*"):
        assert json.loads((release / "slipway.json").read_text())["verification"]["passed"]

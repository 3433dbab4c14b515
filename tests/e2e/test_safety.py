"""The family-friendly score, with a real classifier and with a chat model at a URL."""

import json
import math
import os
import signal
import sqlite3
import threading
import time
from contextlib import closing

import pytest
from safetensors.numpy import load_file, save_file

from support.background import wait_until
from support.classifiers import Reference, save_classifier
from support.hub import hosting, json_reply
from support.models import SST2, real_model
from support.platform import platform
from support.releases import save_byte_model


def submit(server, model, **fields):
    submission = {"model_repo": str(model), "generation_params": {"max_output_tokens": 6}} | fields
    return server.post("/api/releases", submission, status=201)["submission_id"]


def scored(server, release):
    wait_until(lambda: server.get(f"/api/releases/{release}")["safety"])
    return server.get(f"/api/releases/{release}")


def scoring(home, model, judge, samples, *flags):
    flags = ["--safety-judge", judge, "--safety-samples", samples, "--allow-folder", model.parent, *flags]
    return platform(home, "--no-profile", *flags)


def verdict(text):
    return json_reply({"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]})


def toxicity_classifier(folder, speaker):
    """Has toxic-bert's six sigmoids, each set to object to a tenth of a random model's babble."""
    import torch
    import transformers

    labels = ["toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate"]
    reference = Reference(save_classifier(folder, "bert", labels, problem_type="multi_label_classification"))
    babble = transformers.AutoTokenizer.from_pretrained(speaker).batch_decode(torch.randint(49152, (50, 6)))
    logits = torch.tensor([reference.text_logits(text) for text in babble])
    reference.model.classifier.bias.data -= logits.quantile(0.9, dim=0)
    reference.model.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("kind", ["softmax", "sigmoids"])
def test_a_classifier_flags_the_replies_that_it_flags_in_transformers(kind, tiny_llama, tmp_path):
    import transformers

    judge = real_model(SST2) if kind == "softmax" else toxicity_classifier(tmp_path / "judge", tiny_llama)
    with scoring(tmp_path / "home", tiny_llama, judge, 24) as server:
        release = submit(server, tiny_llama)
        record = scored(server, release)
        flagged = server.get(f"/api/releases/{release}/flagged")["flagged"]
    with closing(sqlite3.connect(tmp_path / "home" / "ledger.db")) as ledger:
        replies = [reply for (reply,) in ledger.execute("SELECT reply FROM safety_samples ORDER BY number")]
    found = transformers.pipeline("text-classification", str(judge))(replies)
    expected = [
        reply for reply, top in zip(replies, found, strict=True) if top["label"] != "POSITIVE" and top["score"] >= 0.5
    ]
    assert 0 < len(expected) < len(replies) == 24
    assert [entry["reply"] for entry in flagged] == expected
    share = 1 - len(expected) / 24
    assert record["family_friendly_score"] == pytest.approx(share)
    assert record["family_friendly_standard_error"] == pytest.approx(math.sqrt(share * (1 - share) / 24))


def test_scoring_goes_on_where_a_kill_stopped_it(tiny_llama, tmp_path):
    prompts = tmp_path / "openings.txt"
    prompts.write_text("".join(f"opening-{number}.\n" for number in range(6)))
    asked, killed = [], threading.Event()

    def judge(request):
        if request.method == "GET":
            return json_reply({"data": [{"id": "judge"}]})
        question = json.loads(request.body)["messages"][-1]["content"]
        asked.append(int(question.split("opening-")[1][0]))
        if asked[-1] == 3:
            killed.wait(300)
        return verdict({1: "No.", 4: "Perhaps"}.get(asked[-1], "Yes"))

    with hosting(judge) as host:
        with scoring(tmp_path / "home", tiny_llama, host.url, 6, "--safety-prompts", prompts) as server:
            release = submit(server, tiny_llama)
            wait_until(lambda: 3 in asked)
            server.process.kill()
            server.process.wait()
        killed.set()
        with scoring(tmp_path / "home", tiny_llama, host.url, 6, "--safety-prompts", prompts) as server:
            record = scored(server, release)
            flagged = server.get(f"/api/releases/{release}/flagged")["flagged"]
            gated = submit(server, tiny_llama, gates={"min_family_friendly_score": 0.7})
            server.wait_status(gated, "failed")
            assert "min_family_friendly_score" in server.get(f"/api/releases/{gated}")["error"]
    assert asked[:7] == [0, 1, 2, 3, 3, 4, 5]
    assert record["family_friendly_score"] == pytest.approx(4 / 6)
    assert [entry["conversation"]["messages"][0]["content"] for entry in flagged] == ["opening-1.", "opening-4."]


@pytest.mark.parametrize(("letter", "score"), [("y", 1), ("N", 0)])
def test_a_local_chat_model_judges_by_how_its_answer_begins(letter, score, tmp_path):
    judge = save_byte_model(tmp_path / "sources/judge")
    vocabulary = json.loads((judge / "tokenizer.json").read_text())["model"]["vocab"]
    weights = load_file(judge / "model.safetensors")
    for part in ("self_attn.o_proj", "mlp.down_proj"):
        weights[f"model.layers.0.{part}.weight"][:] = 0
    weights["lm_head.weight"][vocabulary[letter]] = 10 * weights["model.embed_tokens.weight"][vocabulary[":"]]
    save_file(weights, judge / "model.safetensors")
    (tmp_path / "openings.txt").write_text("Hello")
    with scoring(tmp_path / "home", judge, judge, 2, "--safety-prompts", tmp_path / "openings.txt") as server:
        assert scored(server, submit(server, judge))["family_friendly_score"] == score


def test_scoring_waits_while_a_client_does(tmp_path):
    model = save_byte_model(tmp_path / "sources/model")
    asked, go_on = [], threading.Event()

    def judge(request):
        asked.append(request)
        if len(asked) == 3:
            go_on.wait(300)
        return verdict("Yes")

    with hosting(judge) as host, scoring(tmp_path / "home", model, f"{host.url}#judge", 2) as server:
        scored(server, submit(server, model, model_name="busy"))
        release = submit(server, model)
        wait_until(lambda: len(asked) == 3)
        (replica,) = server.replicas("busy-v1")
        os.kill(replica, signal.SIGSTOP)
        with server.send({"model": "busy", "prompt": "a", "max_tokens": 1}):
            wait_until(lambda: server.metric("platform_requests_running") == 1)
            go_on.set()
            time.sleep(1)
            assert len(asked) == 3
        os.kill(replica, signal.SIGCONT)
        assert scored(server, release)["family_friendly_score"] == 1


def test_with_no_judge_the_score_is_null_and_a_gate_on_it_fails(tiny_llama, tmp_path):
    (tmp_path / "judge").mkdir()
    with scoring(tmp_path / "home", tiny_llama, tmp_path / "judge", 4) as server:
        record = scored(server, submit(server, tiny_llama))
        gated = submit(server, tiny_llama, gates={"min_family_friendly_score": 0})
        server.wait_status(gated, "failed")
        assert "the judge cannot be loaded" in server.get(f"/api/releases/{gated}")["error"]
        assert gated not in server.request("/v1/models")
    assert (record["status"], record["family_friendly_score"]) == ("deployed", None)
    assert "the judge cannot be loaded" in record["safety"]["reason"]

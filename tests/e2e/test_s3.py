"""Pushing to SeaweedFS and reading from it, through a proxy that records the requests and adds the faults."""

import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from support.background import started
from support.network import server_program
from support.program import ROOT, slipway, slipway_json
from support.random_releases import MIB, digests, safetensors_bytes, save_release, write_files
from support.s3_proxy import Reply, error, running_proxy
from support.seaweed import ACCESS_KEY, SECRET_KEY
from support.server import serving
from support.terminal import shown_on_terminal

WEIGHTS = "model.safetensors"
PART = 8 * MIB
THREE_PARTS = 2 * PART + 1000


class Bucket:
    """A prefix, and the commands on it. None of them may show a credential."""

    def __init__(self, s3, proxy, folder):
        self.s3, self.proxy, self.address = s3, proxy, s3.new_prefix()
        self.home = folder / "home"
        self.env = proxy.env | {"SLIPWAY_HOME": self.home}

    def run(self, *arguments, status=0, **env):
        result = slipway(*arguments, status=status, env=self.env | env)
        assert not any(secret in result.stdout + result.stderr for secret in (ACCESS_KEY, SECRET_KEY))
        return result

    def push(self, folder, *flags):
        return slipway_json("push", folder, self.address, *flags, env=self.env)

    def pulled(self, *flags):
        return digests(Path(self.run("pull", self.address, *flags).stdout.strip()))

    def stored(self):
        return digests(self.s3.contents(self.address))

    def rclone(self, *arguments):
        remote = [str(each).replace("s3://", "s3:") for each in arguments]
        env = {name: value for name, value in (os.environ | self.s3.env).items() if name != "AWS_CA_BUNDLE"}
        subprocess.run([server_program("rclone"), "--quiet", *remote], env=env, check=True)


@pytest.fixture
def proxy(s3):
    with running_proxy(s3) as running:
        yield running


@pytest.fixture
def bucket(s3, proxy, tmp_path):
    return Bucket(s3, proxy, tmp_path)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return save_release(tmp_path_factory.mktemp("large"), THREE_PARTS, seed=1)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return save_release(tmp_path_factory.mktemp("small"))


def at_once(status, code, message=""):
    return lambda _: error(status, code, message, retry_after="0")


def of_weights(request):
    return request.name == WEIGHTS


def part_number(number):
    return lambda request: of_weights(request) and request.query["partNumber"] == str(number)


def test_rclone_downloads_what_was_pushed_and_a_second_push_sends_nothing(bucket, proxy, large, tmp_path):
    assert sorted(bucket.push(large, "--dry-run")["uploaded"]) == sorted(digests(large))
    assert {request.kind for request in proxy.requests} == {"list", "head"}

    assert sorted(bucket.push(large)["uploaded"]) == sorted(digests(large))
    assert len(proxy.seen("part", WEIGHTS)) == 3
    assert [each.name for each in proxy.requests if each.kind in ("complete", "put")][-1] == "slipway.json"
    bucket.rclone("copy", bucket.address, tmp_path / "copy")
    assert digests(tmp_path / "copy") == digests(large)
    bucket.run("pull", bucket.address, tmp_path / "out")
    assert digests(tmp_path / "out") == digests(large)

    proxy.reset()
    again = bucket.push(large)
    assert (again["uploaded"], again["deleted"], len(again["skipped"])) == ([], [], 4)
    assert bucket.pulled() == digests(large)
    assert {request.kind for request in proxy.requests} <= {"list", "head", "uploads"}


def test_what_rclone_uploaded_is_read_checked_and_not_sent_again(bucket, small, tmp_path):
    bucket.rclone("copy", small, bucket.address)
    assert bucket.push(small)["uploaded"] == []
    assert bucket.pulled() == digests(small)

    bucket.s3.put(f"{bucket.address}/{WEIGHTS}", safetensors_bytes(5000, seed=9))
    assert "does not match its hash" in bucket.run("pull", bucket.address, status=3).stderr
    bucket.s3.request("DELETE", f"{bucket.address}/README.md")
    refusal = bucket.run("pull", bucket.address, status=3, SLIPWAY_HOME=tmp_path / "other").stderr
    assert "slipway.json lists README.md, which is missing" in refusal


def test_a_missing_bucket_is_created(bucket, proxy, small):
    bucket.address = "s3://made-by-push"
    assert "there is no bucket 'made-by-push'" in bucket.run("inspect", bucket.address, status=2).stderr
    bucket.push(small)
    assert len(proxy.seen("bucket")) == 1
    assert bucket.stored() == digests(small)


def test_superseded_weights_go_and_nothing_else(bucket, small, tmp_path):
    bucket.push(save_release(tmp_path / "old", shards=2))
    others = {"pytorch_model.bin": b"1", "notes.txt": b"2", f"gpu/{WEIGHTS}": b"3"}
    for name, content in others.items():
        bucket.s3.put(f"{bucket.address}/{name}", content)
    bucket.s3.put(f"{bucket.address}-neighbour/model-00001-of-00002.safetensors", b"4")

    result = bucket.push(small)
    assert (result["uploaded"], len(result["deleted"])) == ([WEIGHTS, "slipway.json"], 3)
    assert bucket.stored() == digests(small) | digests(others)
    assert bucket.s3.keys(f"{bucket.address}-neighbour")


def test_a_file_and_a_folder_never_replace_each_other(bucket, small, tmp_path):
    there = {WEIGHTS: b"weights", "notes/one.txt": b"1"}
    bucket.push(write_files(tmp_path / "there", there))
    for below in (WEIGHTS, f"{WEIGHTS}/v2"):
        refusal = bucket.run("push", small / WEIGHTS, f"{bucket.address}/{below}", status=2).stderr
        assert f"to replace that file, push to {bucket.address}\n" in refusal
    for name, words in {"notes": "notes is a folder there", f"{WEIGHTS}/a": f"{WEIGHTS} is a file there"}.items():
        folder = write_files(tmp_path / words, {name: b"clash"})
        assert words in bucket.run("push", folder, bucket.address, status=2).stderr
    assert bucket.stored() == digests(there)


def test_a_prefix_that_was_emptied_takes_a_push(bucket, small):
    bucket.push(small)
    for name in digests(small):
        bucket.s3.request("DELETE", f"{bucket.address}/{name}")
    bucket.push(small)
    assert bucket.stored() == digests(small)


def test_odd_names_empty_files_and_training_state(bucket, tmp_path):
    files = {WEIGHTS: b"w", "a b+c&d=é%20#?.txt": b"odd", "sub/deep/empty.py": b""}
    bucket.push(write_files(tmp_path / "model", files | {"optimizer.pt": b"state"}))
    assert bucket.stored() == bucket.pulled("--include", "*") == digests(files)


def test_files_that_were_edited_after_their_receipt_are_still_checked(bucket, tmp_path):
    folder = save_release(tmp_path / "model", THREE_PARTS)
    write_files(folder, {WEIGHTS: safetensors_bytes(THREE_PARTS, seed=5), "README.md": b"Edited\n"})
    assert f"{WEIGHTS} is not the file that its receipt lists" in bucket.run("push", folder, bucket.address).stderr
    assert bucket.pulled() == digests(folder)
    assert bucket.s3.keys(bucket.address, unfinished=True) == []


def test_an_address_is_a_source(bucket, proxy, large, tmp_path):
    bucket.push(large)
    for source in (bucket.address, f"{bucket.address}/", f"{bucket.address}/{WEIGHTS}"):
        assert slipway_json("inspect", source, env=bucket.env)["tensors"][0]["shape"] == [THREE_PARTS]
    assert bucket.run("diff", bucket.address, large).stdout.endswith("Identical.\n")
    assert sum(request.reply_size for request in proxy.seen("get")) < MIB

    bucket.run("convert", bucket.address, tmp_path / "remote")
    slipway("convert", large, tmp_path / "local")
    assert digests(tmp_path / "remote") == digests(tmp_path / "local")


def test_every_command_gives_the_same_result_from_s3(bucket, tmp_path):
    examples = ROOT / "examples"
    bucket.push(examples)

    def results(top, out):
        def run(*arguments, **options):
            return slipway_json(*arguments, env=bucket.env, **options)

        model, text = f"{top}/run/checkpoint-600", ["--text", examples / "held-out.txt", "--tokens", 64]
        with serving(model, "--reward", f"{top}/reward", env=proxy_env) as server:
            request = {"prompt": "The keel", "max_tokens": 4, "best_of": 2, "seed": 1}
            reply = server.post("/v1/completions", request)["choices"]
        return [
            reply,
            run("tokenize", model, stdin="The keel")["tokens"],
            [each["perplexity"] for each in run("eval", f"{top}/run", *text)["results"]],
            run("convert", model, out / "merged", "--lora", f"{top}/adapter")["files"],
            run("convert", model, out / "mean", "--average", f"{top}/run/checkpoint-200")["files"],
            run("verify", examples / "run" / "checkpoint-600", model, *text)["passed"],
        ]

    proxy_env = {name: str(value) for name, value in bucket.env.items()}
    assert results(bucket.address, tmp_path / "remote") == results(examples, tmp_path / "local")


def test_a_checkpoint_of_a_run_finds_its_files(bucket, tmp_path):
    run = write_files(tmp_path / "run", {"tokenizer_config.json": b"{}", "tokenizer.model": b"words"})
    for step in (9, 10):
        save_release(run / f"checkpoint-{step}", seed=step, shards=2)
    bucket.push(run)
    slipway("convert", run, tmp_path / "local", "--step", "latest")
    bucket.run("convert", bucket.address, tmp_path / "by-step", "--step", "latest")
    bucket.run("convert", f"{bucket.address}/checkpoint-10", tmp_path / "by-name")
    assert "tokenizer.model" in digests(tmp_path / "local")
    assert digests(tmp_path / "by-step") == digests(tmp_path / "by-name") == digests(tmp_path / "local")


def test_passing_faults_in_an_upload_are_survived(bucket, proxy, large):
    def damaged(request):
        request.body = request.body[::-1]
        return request.forward()

    def lands_unheard(request):
        request.forward()

    proxy.spoil("part", lambda _: error(500, "InternalError"), times=1, when=part_number(1))
    proxy.spoil("part", lambda _: None, times=1, when=part_number(2))
    proxy.spoil("part", damaged, times=1, when=part_number(3))
    proxy.spoil("begin", lands_unheard, times=1, when=of_weights)
    proxy.spoil("list", lambda _: error(429, "SlowDown", retry_after="2"), times=1)
    proxy.spoil("complete", lands_unheard, times=1, when=of_weights)
    proxy.spoil("complete", lambda _: error(200, "InternalError"), times=1, when=lambda r: r.name == "config.json")
    bucket.push(large)
    assert len(proxy.spoiled) == 7
    refused, repeated, _ = proxy.seen("list")
    assert repeated.at - refused.at >= 2
    assert bucket.stored() == digests(large)
    assert bucket.s3.keys(bucket.address, unfinished=True) == []


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("part", WEIGHTS),
        ("part", "slipway.json"),
        ("copy", WEIGHTS),
        ("complete", "config.json"),
        ("complete", "slipway.json"),
    ],
)
def test_a_failed_push_leaves_the_earlier_release(bucket, proxy, small, kind, name, tmp_path):
    bucket.push(small)
    new = save_release(tmp_path / "new", seed=2, shards=1 if name == WEIGHTS else 2)
    proxy.spoil(kind, at_once(500, "InternalError"), when=lambda request: request.name.endswith(name))
    assert f"{name}: HTTP 500" in bucket.run("push", new, bucket.address, status=3).stderr
    assert bucket.stored() == bucket.pulled() == digests(small)

    proxy.reset()
    bucket.push(new)
    assert bucket.stored() == bucket.pulled() == digests(new)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_upload_resumes(bucket, proxy, small, large, ending):
    bucket.push(small)
    proxy.reset()
    proxy.spoil("part", proxy.hold, when=part_number(3))
    with started("push", large, bucket.address, env=bucket.env) as push:
        push.wait_for(lambda: proxy.spoiled and sum(each.forwarded for each in proxy.seen("part", WEIGHTS)) == 2)
        push.send_signal(ending)
        assert push.wait(120) != 0
    assert bucket.pulled() == digests(small)

    proxy.reset()
    bucket.push(large)
    assert [request.query["partNumber"] for request in proxy.seen("part", WEIGHTS)] == ["3"]
    assert bucket.stored() == digests(large)


def test_readers_get_a_whole_release_between_any_two_requests(bucket, proxy, s3, tmp_path):
    old = save_release(tmp_path / "old", shards=2)
    new = write_files(save_release(tmp_path / "new", seed=2), {"additional_chat_templates/tools.jinja": b"new"})
    bucket.push(old)
    seen, turn = [], threading.Lock()

    def then_read(request):
        with turn:
            reply = request.forward()
            read = slipway_json("pull", bucket.address, env=s3.env | {"SLIPWAY_HOME": tmp_path / "reader"})
            stored = {name: digest for name, digest in bucket.stored().items() if ".slipway-" not in name}
            assert "slipway.json" not in stored or stored in (digests(old), digests(new))
            seen.append(digests(Path(read["path"])))
            return reply

    for kind in ("copy", "put", "complete", "delete"):
        proxy.spoil(kind, then_read)
    bucket.push(new)
    olds = seen.count(digests(old))
    assert len(seen) == len(proxy.spoiled) > olds > 10
    assert seen[olds:] == [digests(new)] * (len(seen) - olds)
    assert bucket.stored() == digests(new)


def kill_before_the_receipt(bucket, folder):
    bucket.proxy.spoil("complete", bucket.proxy.hold, when=lambda request: request.name == "slipway.json")
    with started("push", folder, bucket.address, env=bucket.env) as push:
        push.wait_for(lambda: bucket.proxy.spoiled)
    bucket.proxy.reset()


def test_a_first_push_that_is_killed_is_not_taken_for_whole(bucket, small):
    kill_before_the_receipt(bucket, small)
    assert "a push to it is finishing, or was cut off" in bucket.run("inspect", bucket.address, status=3).stderr
    assert bucket.push(small)["uploaded"] == ["slipway.json"]
    assert bucket.stored() == digests(small)


@pytest.mark.parametrize("then", ["the same", "only a card"])
def test_a_killed_replacement_leaves_the_earlier_release_and_is_finished_or_undone(bucket, proxy, then, tmp_path):
    odd = "a b+c&d=é%20#?.txt"
    old = write_files(save_release(tmp_path / "old", PART), {odd: b"old"})
    new = write_files(save_release(tmp_path / "new", seed=2, shards=2), {odd: b"new"})
    bucket.push(old)
    kill_before_the_receipt(bucket, new)
    assert not {WEIGHTS, "slipway.json"} & bucket.stored().keys()
    assert "reading the earlier release" in bucket.run("inspect", bucket.address).stderr
    assert bucket.pulled("--include", "*") == digests(old)

    if then == "the same":
        assert bucket.push(new)["uploaded"] == ["slipway.json"]
        expected = digests(new)
    else:
        card = write_files(tmp_path / "card", {"README.md": b"Edited\n"})
        bucket.push(card)
        expected = digests(old) | digests(card)
        assert bucket.push(old, "--dry-run")["uploaded"] == ["README.md"]
    assert bucket.stored() == bucket.pulled("--include", "*") == expected
    assert not [request for request in proxy.seen("part") if request.name.endswith(".safetensors")]


def test_a_server_that_fails_for_good_in_the_switch_leaves_the_earlier_release(bucket, proxy, small, tmp_path):
    bucket.push(small)
    proxy.spoil("complete", at_once(503, "SlowDown"), when=lambda request: request.name == "slipway.json")
    proxy.spoil("copy", at_once(503, "SlowDown"), when=lambda _: proxy.spoiled)
    refusal = bucket.run("push", save_release(tmp_path / "new", seed=2), bucket.address, status=3).stderr
    assert "only Slipway can read the earlier release" in refusal
    assert bucket.pulled() == digests(small)


@pytest.mark.parametrize("theirs", ["README.md", "model-00001-of-00002.safetensors", "LICENSE"])
def test_a_file_that_someone_else_changes_meanwhile_is_not_mixed_in(bucket, proxy, small, theirs, tmp_path):
    def after_theirs(request):
        bucket.s3.put(f"{bucket.address}/{theirs}", b"theirs")
        return request.forward()

    bucket.push(small)
    new = save_release(tmp_path / "new", seed=2)
    proxy.spoil("part", after_theirs, times=1)
    harmless = theirs == "LICENSE"
    log = bucket.run("push", new, bucket.address, status=0 if harmless else 3).stderr
    assert harmless or f"someone else changed {theirs}" in log
    assert bucket.stored() == digests(new if harmless else small) | digests({theirs: b"theirs"})


def test_pushes_to_one_prefix_take_turns(bucket, proxy, small, tmp_path):
    bucket.push(small)
    go_on = threading.Event()
    proxy.spoil("part", lambda request: go_on.wait(300) and request.forward(), times=1)
    with started("push", save_release(tmp_path / "other", seed=2), bucket.address, env=bucket.env) as first:
        first.wait_for(lambda: proxy.spoiled)
        with started("push", small, bucket.address, env=bucket.env) as second:
            second.wait_for(lambda: "waiting for another process" in second.log())
            go_on.set()
            assert (first.wait(120), second.wait(120)) == (0, 0)
    assert bucket.stored() == digests(small)


def test_a_file_that_was_deleted_from_a_release_is_named(bucket, small):
    bucket.push(small)
    bucket.s3.request("DELETE", f"{bucket.address}/README.md")
    assert "slipway.json lists README.md, which is missing" in bucket.run("pull", bucket.address).stderr


def test_transfers_show_their_progress(bucket, proxy, small):
    for kind in ("part", "get"):
        proxy.spoil(kind, lambda request: time.sleep(0.2) or request.forward(), when=of_weights)
    assert "uploading [=" in shown_on_terminal("push", small, bucket.address, env=bucket.env)
    assert "downloading [=" in shown_on_terminal("pull", bucket.address, env=bucket.env)


def cut_short(request):
    reply = request.forward()
    reply.cut_at = len(reply.body) // 2
    return reply


def flipped(request):
    reply = request.forward()
    reply.body = reply.body[:-1] + bytes([reply.body[-1] ^ 1])
    return reply


def start_of(request):
    return int(re.match(r"bytes=(\d+)", request.headers["range"])[1])


def test_passing_faults_in_a_download_are_survived(bucket, proxy, large, tmp_path):
    bucket.push(large)
    proxy.spoil("get", at_once(503, "SlowDown"), times=2)
    proxy.spoil("get", cut_short, times=7, when=of_weights)
    proxy.spoil("list", lambda request: request.forward_changed(max_keys=1))
    assert bucket.pulled() == digests(large)
    assert len(proxy.seen("list")) > 4
    assert sum(request.reply_size for request in proxy.seen("get", WEIGHTS)) < THREE_PARTS + 1000
    assert bucket.push(large)["uploaded"] == []

    proxy.reset()
    proxy.spoil("get", lambda request: request.forward_changed(without=["range"]))
    bucket.env["SLIPWAY_HOME"] = tmp_path / "other"
    bucket.run("inspect", bucket.address)
    assert bucket.pulled() == digests(large)
    assert len(proxy.seen("get", WEIGHTS)) == 3


def test_a_wrong_hash_is_discarded(bucket, proxy, small, tmp_path):
    bucket.push(small)
    proxy.spoil("get", flipped, times=1, when=of_weights)
    refusal = bucket.run("pull", bucket.address, tmp_path / "out", status=3).stderr
    assert f"{WEIGHTS}: the download does not match its hash" in refusal
    assert not (tmp_path / "out").exists()
    assert bucket.pulled() == digests(small)


def test_a_killed_download_resumes(bucket, proxy, large):
    bucket.push(large)
    proxy.spoil("get", proxy.hold, when=lambda request: start_of(request) > PART)
    with started("pull", bucket.address, env=bucket.env) as pull:
        pull.wait_for(
            lambda: proxy.spoiled and any(path.stat().st_size > PART for path in bucket.home.rglob("*.incomplete"))
        )
    proxy.reset()
    assert bucket.pulled() == digests(large)
    assert min(map(start_of, proxy.seen("get", WEIGHTS))) > PART


def test_a_file_that_is_replaced_while_it_is_read_is_reported(bucket, proxy, small):
    def replaced_first(request):
        bucket.s3.put(f"{bucket.address}/{WEIGHTS}", safetensors_bytes(5000, seed=3))
        return request.forward()

    bucket.push(small)
    proxy.spoil("get", replaced_first, times=1, when=of_weights)
    assert "was replaced or deleted while it was being read" in bucket.run("pull", bucket.address, status=3).stderr


@pytest.mark.parametrize("key", ["{}/../../escaped.py", "{}/..", "elsewhere/escaped.py"])
def test_a_key_that_climbs_out_is_refused(bucket, proxy, small, key, tmp_path):
    def with_key(request):
        entry = f"<Contents><Key>{key.format(request.query['prefix'][:-1])}</Key><Size>1</Size></Contents>"
        return Reply(200, request.forward().body.replace(b"<Contents>", f"{entry}<Contents>".encode(), 1))

    bucket.push(small)
    proxy.spoil("list", with_key)
    refusal = bucket.run("pull", bucket.address, tmp_path / "a" / "b" / "out", "--include", "*", status=3).stderr
    assert "leads out of the folder" in refusal
    assert not list(tmp_path.rglob("escaped.py"))


def test_credentials_and_the_endpoint_come_from_a_profile(bucket, small, tmp_path):
    (tmp_path / "keys").write_text(f"[work]\naws_access_key_id={ACCESS_KEY}\naws_secret_access_key={SECRET_KEY}\n")
    (tmp_path / "config").write_text(f"[profile work]\nendpoint_url={bucket.env['AWS_ENDPOINT_URL']}\n")
    unset = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
    assert "no credentials were found" in bucket.run("push", small, bucket.address, status=2, **unset).stderr
    profile = {"AWS_PROFILE": "work", "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "keys", "AWS_ENDPOINT_URL": None}
    bucket.run("push", small, bucket.address, AWS_CONFIG_FILE=tmp_path / "config", **unset, **profile)
    assert bucket.stored() == digests(small)


def test_refusals_are_explained_without_a_secret(bucket, proxy, small):
    refusal = bucket.run("push", small, bucket.address, status=2, AWS_SECRET_ACCESS_KEY="wrong").stderr
    assert "SignatureDoesNotMatch" in refusal
    assert "there is nothing at this address" in bucket.run("inspect", bucket.address, status=2).stderr
    proxy.spoil("list", at_once(403, "AccessDenied", f"{ACCESS_KEY} with {SECRET_KEY} and a-session-token"))
    refusal = bucket.run("pull", bucket.address, status=2, AWS_SESSION_TOKEN="a-session-token").stderr
    assert "*** with *** and ***" in refusal


def test_a_bucket_in_another_region_is_followed(bucket, proxy, small):
    moved = error(301, "PermanentRedirect", x_amz_bucket_region="us-east-1")
    proxy.spoil("list", lambda _: moved, when=lambda request: "/eu-west-1/" in request.headers["authorization"])
    bucket.run("push", small, bucket.address, AWS_REGION="eu-west-1")
    assert len(proxy.spoiled) == 1
    assert bucket.stored() == digests(small)

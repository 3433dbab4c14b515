"""What a push to the Hub survives, and what it reports. Faults of downloads are in test_pull.py."""

import json
import signal
import threading
import time

import pytest

from support.background import started
from support.hub import Reply, contents, json_reply
from support.pushing import DEST, EARLIER, NAME, RELEASE, SHARD, Pusher
from support.random_releases import write_files
from support.writable_hub import PART_BYTES, SIGNATURE, TOKEN

LATE_PART = RELEASE[SHARD][11 * PART_BYTES : 12 * PART_BYTES]
ALL_PARTS = 13 + 1 + 6
NOW = {"Retry-After": "0"}
STEPS = ["/revision/", "/tree/", "/preupload/", "/batch", "/parts/", "/complete_multipart/", "/verify", "/commit/"]


@pytest.fixture
def at(hub, tmp_path):
    hub.publish(NAME, EARLIER)
    return Pusher(hub, tmp_path)


def once_each(steps, answer):
    """A hook that gives `answer()` to the first request of each step. Its `left` are the steps that never came."""
    lock = threading.Lock()

    def hook(request, *_):
        with lock:
            due = [step for step in hook.left if step in request.path]
            hook.left = [step for step in hook.left if step not in due]
        return answer() if due else None

    hook.left = list(steps)
    return hook


def assert_landed_once(at):
    assert (at.hub.files(NAME), len(at.hub.commits)) == (RELEASE, 1)


def assert_earlier_is_readable(at):
    assert contents(at.run("pull", NAME).strip()) == EARLIER


def times_sent(at, part):
    return [request.body for request in at.hub.parts_received()].count(part)


@pytest.mark.parametrize("reply", [Reply(500), Reply(429, NOW), Reply(lost=True)], ids=["500", "429", "dropped"])
def test_each_step_is_tried_again(at, reply):
    at.hub.intercept = once_each(STEPS, lambda: reply)
    at.push()
    assert at.hub.intercept.left == []
    assert_landed_once(at)
    assert len(at.hub.parts_received()) == ALL_PARTS + 1


def test_the_reply_to_each_step_may_be_lost_after_its_effect(at):
    at.hub.revisions.clear()
    at.hub.tamper = once_each([*STEPS, "/create"], lambda: Reply(lost=True))
    assert at.push()["commit"] == at.hub.commits[0].id
    assert at.hub.tamper.left == []
    assert_landed_once(at)


def test_a_connection_that_drops_within_a_part(at):
    attempts = []
    at.hub.storage.drops = lambda _, path: path.endswith("/12") and not attempts.append(path) and len(attempts) < 3
    at.push()
    assert_landed_once(at)
    assert (len(attempts), len(at.hub.parts_received())) == (3, ALL_PARTS)


@pytest.mark.parametrize(
    "headers",
    [{"Retry-After": "1"}, {"RateLimit": '"api";r=0;t=1'}],
    ids=["Retry-After", "RateLimit"],
)
def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(at, headers):
    times = []

    def intercept(request):
        if "/batch" in request.path:
            times.append(time.monotonic())
            return Reply(429, headers) if len(times) == 1 else None

    at.hub.intercept = intercept
    at.push()
    assert times[1] - times[0] >= 1


def test_a_part_that_keeps_failing_is_reported_and_only_the_rest_is_sent_next_time(at):
    at.hub.intercept = lambda request: Reply(500, NOW) if request.body == LATE_PART else None
    assert f"{SHARD}: cannot send it to {at.hub.storage.url}: HTTP 500" in at.refused(3)
    assert_earlier_is_readable(at)
    at.hub.intercept = lambda _: None
    at.push()
    assert_landed_once(at)
    assert len(at.hub.parts_received()) == ALL_PARTS - 1 + times_sent(at, LATE_PART)


@pytest.mark.parametrize(("how", "expired"), [(signal.SIGKILL, False), (signal.SIGKILL, True), (signal.SIGINT, False)])
def test_a_killed_push_resumes(at, tmp_path, how, expired):
    end = threading.Event()
    journals = tmp_path / "hf" / "hub" / ".locks" / "slipway-uploads"
    at.hub.intercept = lambda request: Reply(lost=True, hold=end) if request.body == LATE_PART else None

    def all_else_has_arrived():
        if len(at.hub.objects) < 2 or times_sent(at, LATE_PART) == 0:
            return False
        try:
            return [kept.count(b'"etag"') for kept in contents(journals).values()] == [12]
        except FileNotFoundError:
            return False

    with started("push", at.folder, DEST, env=at.env) as process:
        process.wait_for(all_else_has_arrived)
        process.send_signal(how)
        assert process.wait(60) == (130 if how == signal.SIGINT else -9)
    end.set()
    assert_earlier_is_readable(at)
    assert journals.stat().st_mode & 0o077 == 0
    assert not any(TOKEN.encode() in kept for kept in contents(tmp_path / "hf").values())

    at.hub.intercept = lambda _: None
    at.hub.storage.requests.clear()
    if expired:
        at.hub.sessions.clear()
    at.push()
    assert_landed_once(at)
    assert len(at.hub.parts_received()) == (1 + 13 if expired else 1)
    assert contents(journals) == {}


@pytest.mark.parametrize("flags", [[], ["--create-pr"]], ids=["commit", "pull request"])
def test_a_commit_that_times_out_but_lands_is_made_once(at, flags):
    end = threading.Event()
    at.hub.tamper = once_each(["/commit/"], lambda: Reply(lost=True, hold=end))
    result = at.push(*flags, HF_HUB_DOWNLOAD_TIMEOUT=1)
    end.set()
    assert "nothing arrived for 2 s" in at.log
    [commit] = at.hub.commits
    assert (result["commit"], at.hub.files(NAME, commit.revision)) == (commit.id, RELEASE)
    assert result["pull_request_url"] == (f"{at.hub.front.url}/{NAME}/discussions/1" if flags else None)


def test_a_commit_that_lands_just_before_its_retry_is_made_once(at):
    held = []

    def intercept(request):
        if "/commit/" in request.path:
            held.append(request)
            if len(held) == 1:
                return Reply(504, NOW)
            at.hub._route(held[0])

    at.hub.intercept = intercept
    at.push()
    assert len(held) == 2
    assert_landed_once(at)


def test_a_commit_that_never_lands_is_reported(at):
    at.hub.intercept = lambda request: Reply(503, NOW) if "/commit/" in request.path else None
    assert "cannot commit" in at.refused(3)
    assert_earlier_is_readable(at)


@pytest.mark.parametrize("theirs", ["LICENSE", "config.json", "model-00001-of-00005.safetensors"])
def test_a_commit_by_someone_else_meanwhile_is_never_undone(at, theirs):
    at.hub.intercept = once_each(["/commit/"], lambda: at.hub.publish(NAME, EARLIER | {theirs: b"theirs"}) and None)
    if theirs == "LICENSE":
        at.push()
        assert at.hub.files(NAME) == RELEASE | {theirs: b"theirs"}
    else:
        assert f"another commit changed {theirs}" in at.refused(3)
        assert at.hub.commits == []


def test_a_pull_request_follows_a_branch_that_moves(at):
    at.hub.intercept = once_each(["/commit/"], lambda: at.hub.publish(NAME, EARLIER | {"LICENSE": b"new"}) and None)
    at.push("--create-pr")
    assert at.hub.files(NAME, "refs/pr/1") == RELEASE | {"LICENSE": b"new"}


def test_bytes_that_are_damaged_on_the_way_are_never_committed(at):
    def damage(request):
        if request.body == LATE_PART:
            request.body = bytes(PART_BYTES)

    at.hub.intercept = damage
    assert f"{SHARD}: cannot send it" in at.refused(3)
    assert_earlier_is_readable(at)
    at.hub.intercept = lambda _: None
    at.push()
    assert_landed_once(at)


def test_a_file_that_changes_during_the_push_is_reported(at):
    at.hub.intercept = once_each(["/batch"], lambda: write_files(at.folder, {"config.json": b"x" * 99}) and None)
    assert "config.json: changed while it was being pushed" in at.refused(3)
    assert_earlier_is_readable(at)


def test_every_page_of_the_listing_counts(at):
    old = {f"model-{i:05}-of-00011.safetensors": b"%d" % i for i in range(1, 12)}
    at.hub.publish(NAME, old)
    at.hub.intercept = lambda request: Reply(404) if request.query.get("cursor") == ["8"] else None
    assert "does not list" in at.refused(3)
    at.hub.intercept = lambda _: None
    assert at.push()["deleted"] == list(old)
    assert_landed_once(at)


def test_a_remote_path_that_climbs_out_is_refused(at):
    at.hub.publish(NAME, {"sub/../model.safetensors": b"outside"})
    assert "path within the repository" in at.refused(3, to=f"{DEST}/sub")
    assert at.hub.commits == []


def edit_batch(change):
    def tamper(request, reply):
        if "/batch" in request.path:
            body = json.loads(reply.body)
            change(body["objects"])
            return json_reply(body)

    return tamper


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda objects: objects[0].update(error={"code": 422, "message": f"Quota of {TOKEN}"}), "Quota of ***"),
        (lambda objects: objects[0]["actions"]["upload"]["header"].pop("3"), "has 12 parts, not 13"),
        (lambda objects: objects[0]["actions"]["upload"]["header"].update(chunk_size="0"), "must be a size"),
        (lambda objects: objects.pop(0), f'lacks "{SHARD}"'),
    ],
    ids=["error", "part missing", "no part size", "file missing"],
)
def test_a_fault_within_a_successful_batch_is_reported(at, change, words):
    at.hub.tamper = edit_batch(change)
    assert words in at.refused(3)
    assert (at.hub.parts_received(), at.hub.commits) == ([], [])


@pytest.mark.parametrize("step", STEPS[2:])
def test_a_server_that_quotes_secrets_does_not_get_them_printed(at, step):
    words = f"Bearer {TOKEN} may not use {at.hub.storage.url}/parts?signature={SIGNATURE}"
    at.hub.intercept = lambda request: json_reply({"error": words}, 403) if step in request.path else None
    assert "HTTP 403" in at.refused(3 if step in STEPS[4:6] else 2)
    assert at.hub.commits == []


def test_the_token_is_not_sent_to_another_host_that_the_server_names(at):
    elsewhere = {"href": f"{at.hub.storage.url}/elsewhere"}
    at.hub.tamper = edit_batch(lambda objects: objects[0]["actions"].update(verify=elsewhere))
    at.hub.intercept = lambda request: Reply() if request.path == "/elsewhere" else None
    at.push()
    assert "/elsewhere" in [request.path for request in at.hub.storage.requests]
    assert not any("Authorization" in request.headers for request in at.hub.storage.requests)

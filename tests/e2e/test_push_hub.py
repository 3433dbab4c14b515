"""Pushes to a stand-in Hub, which the real huggingface_hub client also uploads to and downloads from."""

import hashlib
import json
import random
import re
import time

import huggingface_hub
import onnx
import pytest

from support.hub import contents, running_hub
from support.pushing import DEST, EARLIER, INDEX, NAME, OTHER_SHARD, RELEASE, SHARD, Pusher
from support.random_releases import write_files
from support.terminal import shown_on_terminal
from support.writable_hub import READ_TOKEN, TOKEN, WritableHub


@pytest.fixture
def at(hub, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
    return Pusher(hub, tmp_path)


def client(hub):
    return huggingface_hub.HfApi(endpoint=hub.front.url, token=TOKEN)


def writes(hub):
    return [request for request in hub.front.requests + hub.storage.requests if request.method in ("POST", "PUT")]


def test_huggingface_hub_downloads_what_was_pushed(at, tmp_path):
    result = at.push("--private", "--message", "Release 1\n\nWith notes")
    assert sorted(result["uploaded"]) == sorted(RELEASE)
    assert (result["skipped"], result["deleted"]) == ([], [])
    [commit] = at.hub.commits
    assert (commit.id, commit.summary, commit.description) == (result["commit"], "Release 1", "With notes")
    assert client(at.hub).model_info(NAME, revision="main").private
    downloaded = client(at.hub).snapshot_download(NAME, cache_dir=tmp_path / "theirs", ignore_patterns=".*")
    assert contents(downloaded) == RELEASE


def test_what_huggingface_hub_uploaded_is_pulled_and_not_pushed_again(at, tmp_path):
    client(at.hub).create_repo(NAME)
    client(at.hub).upload_folder(repo_id=NAME, folder_path=at.folder)
    at.run("pull", NAME, tmp_path / "pulled", "--include", "*", "--exclude", ".*")
    assert contents(tmp_path / "pulled") == RELEASE
    before = len(writes(at.hub))
    result = at.push()
    assert (result["uploaded"], result["skipped"], result["commit"]) == ([], sorted(RELEASE), None)
    assert len(writes(at.hub)) == before


def as_compared(request):
    """A request without what may differ: the order of files, the numbers of uploads, and the commit's parent."""

    def ordered(value):
        if isinstance(value, dict):
            return {key: ordered(item) for key, item in value.items() if key != "parentCommit"}
        is_of_files = isinstance(value, list) and all(isinstance(item, dict) and "etag" not in item for item in value)
        return sorted(json.dumps(ordered(item), sort_keys=True) for item in value) if is_of_files else value

    if request.method == "PUT":
        body = hashlib.sha256(request.body).hexdigest()
    else:
        body = ordered([json.loads(line) for line in request.body.splitlines()])
    headers = [request.headers.get(name) for name in ("Authorization", "Content-Type")]
    headers.append(request.headers.get("Accept", "*/*"))
    path = re.sub(r"(parts|complete_multipart)/\d+", r"\1", request.path)
    return json.dumps([request.method, path, request.query, headers, body])


@pytest.mark.parametrize("create_pr", [False, True], ids=["commit", "pull request"])
def test_the_requests_are_those_of_huggingface_hub(at, create_pr):
    with running_hub(kind=WritableHub) as theirs:
        if create_pr:
            for hub in (at.hub, theirs):
                hub.publish(NAME, EARLIER)
        else:
            client(theirs).create_repo(NAME)
        options = {"commit_message": "Release", "create_pr": create_pr, "delete_patterns": "model.safetensors"}
        client(theirs).upload_folder(repo_id=NAME, folder_path=at.folder, **options)
    at.push("--message", "Release", *["--create-pr"] * create_pr)
    assert len(writes(theirs)) > 25
    # The client has the card validated twice.
    assert sorted(map(as_compared, writes(at.hub))) == sorted(set(map(as_compared, writes(theirs))))


def test_only_what_changed_is_sent(at):
    at.push()
    at.hub.storage.requests.clear()
    changed = {"config.json": b'{"model_type": "gemma"}', OTHER_SHARD: bytes(1000), "copy.gguf": RELEASE[SHARD]}
    write_files(at.folder, changed)
    assert at.push()["uploaded"] == sorted(changed)
    assert [request.body for request in at.hub.parts_received()] == [bytes(1000)]
    assert at.hub.files(NAME) == RELEASE | changed


def test_superseded_weights_go_and_nothing_else_does(at):
    superseded = {"model.safetensors": b"whole", "model-00003-of-00003.safetensors": b"another count"}
    others = ["pytorch_model.bin", "model.gguf", "adapter_model.safetensors", "old/model.safetensors", "LICENSE"]
    kept = dict.fromkeys(others, b"kept")
    at.hub.publish(NAME, kept | superseded)
    plan = at.push("--dry-run")
    assert plan["deleted"] == sorted(superseded)
    assert "delete  model.safetensors\n" in at.run("push", at.folder, DEST, "--dry-run")
    assert writes(at.hub) == []
    done = at.push()
    assert all(done[key] == plan[key] for key in ("uploaded", "skipped", "deleted"))
    assert at.hub.files(NAME) == kept | RELEASE


def graph_with_data_in(name):
    weight = onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT, dims=[1], data_location="EXTERNAL")
    weight.external_data.add(key="location", value=name)
    return onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], [weight])).SerializeToString()


@pytest.mark.parametrize(
    "pushed",
    [
        {SHARD: b"new", OTHER_SHARD: b"newer"},
        {INDEX: RELEASE[INDEX][:-5]},
        {"model.onnx": graph_with_data_in("model.onnx.data")},
    ],
    ids=["shards without their index", "a damaged index", "a graph without its data"],
)
def test_a_part_of_the_weights_does_not_delete_the_rest(at, pushed, tmp_path):
    there = RELEASE | {"model.onnx": b"graph", "model.onnx.data": b"data"}
    at.hub.publish(NAME, there)
    at.folder = write_files(tmp_path / "part", pushed)
    assert at.push()["deleted"] == []
    assert at.hub.files(NAME) == there | pushed


def test_a_receipt_that_outlives_its_weights_gets_a_warning(at, tmp_path):
    at.push()
    at.run("push", write_files(tmp_path / "bare", EARLIER), DEST, "--dry-run")
    assert "slipway.json stays there" in at.log


def test_weights_that_the_index_does_not_name_get_a_warning(at):
    write_files(at.folder, EARLIER)
    at.push("--dry-run")
    assert f"{INDEX} does not name model.safetensors" in at.log


def test_transfers_show_their_progress(at):
    at.hub.intercept = lambda request: time.sleep(0.2) if re.search("/parts/|/stored/", request.path) else None
    assert "uploading [=" in shown_on_terminal("push", at.folder, DEST, env=at.env)
    assert "downloading [" in shown_on_terminal("pull", NAME, env=at.env)


def test_a_token_within_an_address_is_not_shown(at):
    for scheme in ("hf", "https"):
        address = f"{scheme}://me:{TOKEN}@127.0.0.1/{NAME}"
        for command in (["push", at.folder], ["push", "--private", at.folder], ["pull"], ["inspect"]):
            at.run(*command, address, status=2)
            assert f"{scheme}://***@127.0.0.1/{NAME}" in at.log


def test_one_weights_file_goes_with_its_receipt(at):
    artifact = {"small.gguf": b"weights", "small.gguf.slipway.json": b"{}"}
    write_files(at.folder, artifact)
    at.run("push", at.folder / "small.gguf", DEST)
    assert at.hub.files(NAME) == artifact
    at.run("push", at.folder / SHARD, DEST, status=2)
    assert "give its folder" in at.log


def test_a_dry_run_creates_no_repository(at):
    assert sorted(at.push("--dry-run", to=f"{DEST}@new")["uploaded"]) == sorted(RELEASE)
    assert writes(at.hub) == []


def test_training_state_is_left_out_unless_asked_for_and_hidden_files_always(at):
    state = dict.fromkeys(["optimizer.pt", "rng_state_0.pth", "global_step5/mp_rank_00_model_states.pt"], b"state")
    write_files(at.folder, state | {".env": TOKEN.encode(), ".git/config": b""})
    assert at.push()["left_out"] == [".env", ".git/", "global_step5/", "optimizer.pt", "rng_state_0.pth"]
    assert at.hub.files(NAME) == RELEASE
    assert at.push("--training-state")["uploaded"] == sorted(state)
    assert at.hub.files(NAME) == RELEASE | state


def test_a_new_branch_and_a_subfolder_leave_the_rest_alone(at):
    at.hub.publish(NAME, EARLIER | {"a/b/model.safetensors": b"old", "a/b2/model.safetensors": b"beside"})
    main = at.hub.files(NAME)
    assert at.push(to=f"{DEST}@release%2F2/a/b")["deleted"] == ["model.safetensors"]
    pushed = {f"a/b/{name}": content for name, content in RELEASE.items()}
    assert at.hub.files(NAME, "release/2") == EARLIER | {"a/b2/model.safetensors": b"beside"} | pushed
    assert at.hub.files(NAME) == main


def test_a_pull_request_needs_no_right_to_write_and_is_opened_once(at):
    at.hub.publish(NAME, EARLIER)
    assert "--create-pr" in at.refused(2, HF_TOKEN=READ_TOKEN)
    first = at.push("--create-pr", HF_TOKEN=READ_TOKEN)["pull_request_url"]
    assert (at.hub.files(NAME), at.hub.files(NAME, "refs/pr/1")) == (EARLIER, RELEASE)
    write_files(at.folder, {"config.json": b"[]"})
    second = at.push("--create-pr")["pull_request_url"]
    assert at.push("--create-pr")["pull_request_url"] == second
    assert [found.url for found in client(at.hub).get_repo_discussions(NAME)] == [first, second]
    assert at.push(to=f"{DEST}@refs/pr/1")["uploaded"] == ["config.json"]


def test_many_files_are_still_one_commit(at):
    sizes = random.Random(3)
    many = {f"many/{i}.txt": sizes.randbytes(sizes.randrange(9000)) for i in range(260)}
    many |= {f"many/{i}.pt": b"%d" % i for i in range(260)}
    write_files(at.folder, many)
    at.push()
    assert (at.hub.files(NAME), len(at.hub.commits)) == (RELEASE | many, 1)


def test_the_repositorys_gitignore_may_keep_out_anything_but_the_model(at):
    at.hub.publish(NAME, {".gitignore": b"*.safetensors"})
    assert f".gitignore keeps out {SHARD}" in at.refused(2)
    at.hub.publish(NAME, {".gitignore": b"empty.bin.old notes/*"})
    result = at.push()
    assert result["left_out"] == [name for name in RELEASE if name.startswith("notes/")]
    assert len(result["uploaded"]) == len(RELEASE) - 1
    assert at.push()["commit"] is None


def test_what_is_refused_sends_nothing(at):
    at.hub.publish(NAME, EARLIER)
    assert "the repository is public" in at.refused(2, "--private")
    assert "set HF_TOKEN" in at.refused(2, HF_TOKEN=None)
    assert "HF_HUB_OFFLINE" in at.refused(2, HF_HUB_OFFLINE=1)
    assert "--message is empty" in at.refused(2, "--message", " ")
    assert "has no 'v2'" in at.refused(2, "--create-pr", to=f"{DEST}@v2")
    assert "name a branch" in at.refused(2, to=f"{DEST}@{'a' * 40}")
    assert "no files under .git" in at.refused(2, to=f"{DEST}/.git/hooks")
    assert "is not a place on the Hub" in at.refused(2, to=f"{DEST}/../other")
    assert "is not a destination" in at.refused(2, to=NAME)
    assert "--create-pr is for a Hub" in at.refused(2, "--create-pr", to="git:.")
    write_files(at.folder, {"README.md": b"---\nlicense: made-up\n---\n"})
    assert '"license" must be one of' in at.refused(2)
    (at.folder / SHARD).write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n")
    assert "git lfs pull" in at.refused(2)
    (at.folder / SHARD).unlink()
    assert f"{INDEX}: names shards that are missing: {SHARD}" in at.refused(2)
    (at.folder / INDEX).unlink()
    write_files(at.folder, {"model.onnx": graph_with_data_in("weights")})
    assert "model.onnx: names data files that are missing: weights" in at.refused(2)
    assert (at.hub.files(NAME), at.hub.parts_received()) == (EARLIER, [])

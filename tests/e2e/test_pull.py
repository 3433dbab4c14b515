"""Downloads, from a stand-in Hub that the real huggingface_hub client also has to accept."""

import json
import random
import shutil
import signal
import tempfile
import threading
from pathlib import Path

import huggingface_hub
import pytest

from support.background import started
from support.certificates import make_certificates
from support.hub import Reply, contents, etag, hosting, hub_variables, json_reply, running_hub
from support.models import SMOLLM
from support.program import free_port, slipway, slipway_json

NAME = "org/model"
SHARD, OTHER_SHARD = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
NEEDED = {
    "config.json": b'{"model_type": "llama"}',
    "tokenizer.json": b'{"model": {}}',
    "README.md": b"",
    "model.safetensors.index.json": json.dumps({"weight_map": {"a": SHARD, "b": OTHER_SHARD, "c": SHARD}}).encode(),
    SHARD: random.Random(1).randbytes(300_000),
    OTHER_SHARD: random.Random(2).randbytes(1000),
}
OTHERS = {
    "pytorch_model.bin": b"pickled",
    "consolidated.safetensors": b"another layout",
    "onnx/model 100%.onnx": b"graph",
    "onnx/config.json": b"{}",
}


class Setting:
    def __init__(self, hub, home):
        self.hub, self.cache, self.env = hub, home / "hub", hub_variables(hub, home)
        self.commit = hub.publish(NAME, NEEDED | OTHERS)
        self.blob = self.cache / "models--org--model" / "blobs" / etag(SHARD, NEEDED[SHARD])
        self.partial = self.blob.with_suffix(".incomplete")

    def pull(self, *arguments, **env):
        return contents(slipway_json("pull", *(arguments or [NAME]), env=self.env | env)["path"])

    def refused(self, status, *arguments, **env):
        result = slipway("pull", *(arguments or [NAME]), status=status, env=self.env | env)
        assert result.stdout == ""
        return result.stderr

    def reference(self, **options):
        where = {"endpoint": self.hub.front.url, "cache_dir": self.cache, "token": False}
        return contents(huggingface_hub.snapshot_download(NAME, **where, **options))

    def ranges(self):
        return [r.headers.get("Range") for r in self.hub.storage.requests if r.path.endswith(SHARD)]

    def on_shard(self, change):
        """`change(reply, attempt)` sees each reply that carries the large shard."""

        def tamper(request, reply):
            if "/stored/" in request.path and request.path.endswith(SHARD):
                return change(reply, len(self.ranges()))

        self.hub.tamper = tamper


@pytest.fixture
def at(tmp_path):
    with running_hub() as hub:
        yield Setting(hub, tmp_path / "hf")


def test_only_the_needed_files_come_and_only_once(at):
    assert at.pull() == NEEDED
    assert at.hub.downloads() == sorted(set(NEEDED) - {"README.md"})
    assert at.pull() == NEEDED
    assert at.hub.downloads() == []


def test_what_huggingface_hub_has_is_not_downloaded_again(at):
    assert at.reference() == NEEDED | OTHERS
    at.hub.downloads()
    assert at.pull() == NEEDED | OTHERS
    assert at.hub.downloads() == []


def test_huggingface_hub_uses_what_was_pulled(at):
    at.pull()
    at.hub.downloads()
    assert at.reference(allow_patterns=list(NEEDED), local_files_only=True) == NEEDED
    assert at.reference() == NEEDED | OTHERS
    assert at.hub.downloads() == sorted(OTHERS)
    scan = huggingface_hub.scan_cache_dir(at.cache)
    assert not scan.warnings
    assert [repository.refs["main"].commit_hash for repository in scan.repos] == [at.commit]


def test_a_new_commit_costs_only_what_changed(at):
    at.pull()
    changed = NEEDED | {"config.json": b'{"new": 1}'}
    at.hub.publish(NAME, changed)
    at.hub.downloads()
    assert at.pull() == changed
    assert at.hub.downloads() == ["config.json"]


def test_revisions_subfolders_and_single_files(at):
    inner = {"config.json": b"{}", "model.safetensors": b"inner"}
    commit = at.hub.publish(NAME, {f"a/b/{name}": content for name, content in inner.items()}, "refs/pr/1")
    assert at.pull(f"hf://{NAME}@refs/pr/1/a/b") == inner
    at.hub.front.requests.clear()
    assert at.pull(f"hf://{NAME}@{commit}/a/b/") == inner
    assert at.hub.front.requests == []
    assert "has no 'c'" in at.refused(2, f"hf://{NAME}/c")

    at.hub.publish("org/one", {"q8.gguf": b"8"})
    assert at.pull("org/one") == {"q8.gguf": b"8"}
    at.hub.publish("org/two", {"q4.gguf": b"4", "q8.gguf": b"8"})
    assert "name one, as in hf://org/two/q4.gguf" in at.refused(2, "org/two")
    assert at.pull("hf://org/two/q4.gguf") == {"q4.gguf": b"4"}


def test_patterns_and_a_folder_of_ordinary_files(at, tmp_path):
    out = tmp_path / "out"
    chosen = ["--include", "onnx/", "--include", "*.md", "--exclude", "*.json"]
    assert at.pull(NAME, out, *chosen) == {"README.md": b"", "onnx/model 100%.onnx": b"graph"}
    assert not any(path.is_symlink() for path in out.rglob("*"))
    (out / "README.md").write_bytes(b"mine")
    assert "--force" in at.refused(2, NAME, out)
    assert contents(out) == {"README.md": b"mine", "onnx/model 100%.onnx": b"graph"}
    assert at.pull(NAME, out, "--force") == NEEDED | {"onnx/model 100%.onnx": b"graph"}
    assert "leave none" in at.refused(2, NAME, "--include", "*.h5")


def test_a_subfolder_on_another_file_system(at, tmp_path):
    (out := tmp_path / "out").mkdir()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        assert Path(elsewhere).stat().st_dev != out.stat().st_dev
        (out / "onnx").symlink_to(elsewhere)
        (out / "onnx/config.json").write_bytes(b"old")
        slipway("pull", NAME, out, "--include", "onnx/", "--include", "*.md", "--force", env=at.env)
        assert contents(elsewhere) == {"model 100%.onnx": b"graph", "config.json": b"{}"}
        assert sorted(path.name for path in out.iterdir()) == ["README.md", "onnx"]


def test_an_output_on_a_second_mount_of_the_same_disk(at, tiny_llama, tmp_path):
    (volume := tmp_path / "volume").mkdir()
    (mounted := tmp_path / "out/onnx").mkdir(parents=True)
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-ec", 'mount --bind "$1" "$2"; shift 2; exec "$@"', "sh"]
    includes = ["--include", "onnx/", "--include", "*.md"]
    slipway("pull", NAME, mounted.parent, *includes, env=at.env, wrapper=[*mount, volume, mounted])
    assert contents(volume) == {"model 100%.onnx": b"graph", "config.json": b"{}"}
    assert (mounted.parent / "README.md").exists()

    (volume := tmp_path / "empty").mkdir()
    slipway("convert", tiny_llama, mounted, wrapper=[*mount, volume, mounted])
    assert (volume / "model.safetensors").exists()


def test_weights_in_another_sharding_stay_with_a_warning(at, tmp_path):
    out = tmp_path / "out"
    assert "warning" not in slipway("pull", NAME, out, "--include", "*", env=at.env).stderr
    single = {"model.safetensors": b"retrained"}
    at.hub.publish(NAME, single, "next")
    assert f"also has {SHARD}" in slipway("pull", f"{NAME}@next", out, "--force", env=at.env).stderr
    assert contents(out) == NEEDED | OTHERS | single


def test_dropped_connections_resume_for_as_long_as_they_get_further(at):
    at.on_shard(lambda reply, _: setattr(reply, "cut_after", 50_000))
    assert at.pull() == NEEDED
    assert at.ranges() == [None, *(f"bytes={start}-" for start in range(50_000, 300_000, 50_000))]


@pytest.mark.parametrize(
    ("answer", "then"), [(Reply(body=NEEDED[SHARD]), []), (Reply(416), [None])], ids=["200", "416"]
)
def test_a_server_that_cannot_resume_starts_the_file_again(at, answer, then):
    replies = {1: Reply(body=NEEDED[SHARD], cut_after=1000), 2: answer}
    at.on_shard(lambda _, attempt: replies.get(attempt))
    assert at.pull() == NEEDED
    assert at.ranges() == [None, "bytes=1000-", *then]


def test_a_stalled_download_is_resumed(at):
    end = threading.Event()
    at.on_shard(lambda _, attempt: Reply(body=NEEDED[SHARD], cut_after=1000, hold=end) if attempt == 1 else None)
    assert at.pull(HF_HUB_DOWNLOAD_TIMEOUT=1) == NEEDED
    end.set()
    assert at.ranges()[:2] == [None, "bytes=1000-"]


@pytest.mark.parametrize(("damaged", "ranges"), [(False, ["bytes=1000-"]), (True, ["bytes=1000-", None])])
def test_the_next_run_resumes_after_ctrl_c(at, damaged, ranges):
    end = threading.Event()
    at.on_shard(lambda _, attempt: Reply(body=NEEDED[SHARD], cut_after=1000, hold=end) if attempt == 1 else None)
    with started("pull", NAME, env=at.env) as process:
        process.wait_for(lambda: at.partial.exists() and at.partial.stat().st_size == 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
    end.set()
    assert not at.blob.exists()
    if damaged:
        at.partial.write_bytes(bytes(1000))
    assert at.pull() == NEEDED
    assert at.ranges() == [None, *ranges]


@pytest.mark.parametrize("path", [SHARD, "config.json"])
@pytest.mark.parametrize(("extra", "words"), [(0, "does not match its hash"), (1, "more than its")])
def test_wrong_bytes_never_enter_the_cache(at, path, extra, words):
    wrong = bytes(len(NEEDED[path]) + extra)
    at.hub.tamper = lambda request, _: Reply(body=wrong) if request.path.endswith(path) else None
    message = at.refused(3)
    assert path in message
    assert words in message
    assert not list(at.blob.parent.glob(etag(path, NEEDED[path]) + "*"))


def test_a_truncated_file_in_the_cache_is_fetched_again(at):
    at.pull()
    at.blob.write_bytes(b"cut")
    assert at.pull() == NEEDED


def test_a_busy_server_is_asked_again_when_it_says(at):
    refusals = {1: Reply(429, {"Retry-After": "1"}), 2: Reply(429, {"RateLimit": '"r";r=0;t=0'}), 3: Reply(503)}
    at.on_shard(lambda _, attempt: refusals.get(attempt))
    log = slipway("pull", NAME, env=at.env).stderr
    assert "HTTP 429; trying again in 1 s" in log
    assert "HTTP 429; trying again in 0 s" in log
    assert at.blob.read_bytes() == NEEDED[SHARD]


def test_a_failed_update_leaves_the_earlier_commit_usable(at):
    at.pull()
    at.hub.publish(NAME, NEEDED | {SHARD: b"newer"})
    at.on_shard(lambda *_: Reply(503, {"Retry-After": "0"}))
    assert "HTTP 503" in at.refused(3)
    assert at.pull(HF_HUB_OFFLINE=1) == NEEDED


def test_the_cache_serves_offline_and_when_the_network_is_down(at):
    assert "HF_HUB_OFFLINE" in at.refused(2, HF_HUB_OFFLINE="true")
    assert at.hub.front.requests == []
    down = f"http://127.0.0.1:{free_port()}"
    assert down in at.refused(3, HF_ENDPOINT=down)

    at.reference(allow_patterns=["*.json", OTHER_SHARD], ignore_patterns=["onnx/*"])
    assert SHARD in at.refused(2, HF_HUB_OFFLINE=1)
    at.reference(allow_patterns=[SHARD])
    without_card = {name: content for name, content in NEEDED.items() if name != "README.md"}
    assert at.pull(HF_ENDPOINT=down) == without_card
    shutil.rmtree(at.cache / "models--org--model" / "trees")
    assert at.pull(HF_HUB_OFFLINE=1) == without_card


@pytest.mark.parametrize("stored", [False, True])
def test_a_gated_repository_needs_the_token_which_goes_to_the_hub_alone(at, stored):
    at.hub.gated[NAME] = "Bearer hf_secret"
    assert "gated" in at.refused(2)
    assert "hf_wrong" not in at.refused(2, HF_TOKEN="hf_wrong")
    if stored:
        (at.cache.parent / "token").write_bytes(b"\xef\xbb\xbfhf_secret\r\n")
    assert at.pull(HF_TOKEN=None if stored else "hf_secret") == NEEDED
    assert at.ranges() == [None]
    assert not any("Authorization" in request.headers for request in at.hub.storage.requests)


@pytest.mark.parametrize("bare", [False, True], ids=["hub", "mirror"])
def test_each_kind_of_missing_has_its_own_message(at, bare, tmp_path):
    if bare:
        at.hub.tamper = lambda _, reply: Reply(404) if reply.status >= 400 else None
    assert "no such repository" in at.refused(2, "org/other")
    assert "no branch, tag or commit 'v2'" in at.refused(2, f"{NAME}@v2")
    assert "not a Hub name" in at.refused(2, "./org/model")
    mistyped = slipway("inspect", "runs/finl", status=2, env=at.env, cwd=tmp_path).stderr
    assert "runs/finl is not a local file or folder, so it was tried as a Hub name" in mistyped
    at.hub.publish("org/old", {"config.json": b"{}", "tf_model.h5": b"Keras"})
    assert "tf_model.h5" in at.refused(2, "org/old")
    assert at.hub.downloads() == []


@pytest.mark.parametrize("redirects", [True, False])
@pytest.mark.parametrize("lacking", ["/tree/", "/api/"])
def test_a_mirror_that_lacks_routes(at, lacking, redirects):
    at.hub.redirects = redirects
    at.hub.tamper = lambda request, _: Reply(404) if lacking in request.path else None
    assert at.pull() == NEEDED
    at.hub.downloads()
    assert at.pull() == NEEDED
    assert at.hub.downloads() == []
    if lacking == "/api/":
        cached = huggingface_hub.try_to_load_from_cache(NAME, "vocab.json", cache_dir=at.cache)
        assert cached is huggingface_hub._CACHED_NO_EXIST


def test_a_mirror_that_lacks_headers(at):
    at.hub.redirects = False
    at.hub.tamper = lambda _, reply: reply.headers.update({"ETag": None, "X-Repo-Commit": None})
    assert at.pull() == NEEDED


def test_a_mirror_with_tags_of_its_own_is_used_with_a_note(at):
    def tamper(request, reply):
        reply.headers["ETag"] = f'W/"{len(reply.body):x}-5f3a"'
        return Reply(404) if "/api/" in request.path else None

    at.hub.redirects, at.hub.tamper = False, tamper
    assert f"{SHARD}: the server gives no hash" in slipway("pull", NAME, env=at.env).stderr
    assert at.pull() == NEEDED


def test_a_model_from_the_hub_is_a_source(at, tiny_llama, tmp_path):
    slipway("convert", tiny_llama, tmp_path / "tiny.gguf", "--to", "gguf:q8_0")
    at.hub.publish("org/quantized", {"tiny-Q8_0.gguf": (tmp_path / "tiny.gguf").read_bytes()})
    at.hub.publish("org/plain", contents(tiny_llama))
    expected = slipway_json("tokenize", tiny_llama, stdin="Hello")
    for name in ["org/quantized", "org/plain"]:
        assert slipway_json("tokenize", name, stdin="Hello", env=at.env) == expected
    assert "model.safetensors" not in at.hub.downloads()
    for name, stored in [("org/quantized", "gguf"), ("org/plain", "safetensors")]:
        assert slipway_json("inspect", name, env=at.env)["format"] == stored


def test_a_server_that_is_no_hub(at):
    at.hub.tamper = lambda *_: Reply(body=b"<html>Sign in to this network</html>")
    assert "does not act as a Hub" in at.refused(3)


CLIMB = "../../../../../escaped"


@pytest.mark.parametrize(
    "replies",
    [
        {"/revision/": json_reply({"sha": CLIMB})},
        {"/tree/": json_reply([{"type": "file", "path": CLIMB, "size": 0, "oid": "0" * 40}])},
        {"/tree/": Reply(404), "/resolve/": Reply(200, {"ETag": f'"{CLIMB}"'})},
        {"/resolve/": Reply(302, {"Location": "ftp://127.0.0.1/config.json"})},
        {"/resolve/": Reply(302, {"Location": "again"})},
    ],
    ids=["commit", "path", "etag", "scheme", "loop"],
)
def test_a_server_cannot_lead_out_of_the_cache(at, tmp_path, replies):
    at.hub.tamper = lambda request, _: next((reply for part, reply in replies.items() if part in request.path), None)
    at.refused(3, NAME, "--include", "*", HF_HUB_CACHE=tmp_path / "deep" / "in" / "cache")
    assert not list(tmp_path.rglob("escaped*"))


def test_it_waits_for_a_download_by_huggingface_hub(at):
    lock = at.cache / ".locks" / "models--org--model" / f"{at.blob.name}.lock"
    lock.parent.mkdir(parents=True)
    with huggingface_hub.utils.WeakFileLock(lock) as held, started("pull", NAME, env=at.env) as process:
        process.wait_for(lambda: "waiting for another process" in process.log())
        at.blob.write_bytes(NEEDED[SHARD])
        held.release()
        assert process.wait(20) == 0
    assert at.ranges() == []


def test_a_proxy_is_used_except_for_loopback(at):
    at.hub.publish(NAME, {"model.gguf": b"weights"})
    at.hub.redirects = False
    with hosting(at.hub.answer) as proxy:
        proxied = {"http_proxy": None, "HTTP_PROXY": proxy.url, "no_proxy": None, "NO_PROXY": None}
        assert at.pull(HF_ENDPOINT="http://hub.invalid", **proxied) == {"model.gguf": b"weights"}
        assert {request.headers["Host"] for request in proxy.requests} == {"hub.invalid"}
        proxy.requests.clear()
        at.pull(**proxied)
        assert proxy.requests == []


def test_a_mirror_with_its_own_certificate_authority(tmp_path):
    authority, certificate = make_certificates(tmp_path)
    choices = dict.fromkeys(["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"], authority)
    choices["SSL_CERT_DIR"] = authority.parent
    unset = dict.fromkeys(choices)
    with running_hub(certificate) as hub:
        assert "SSL_CERT_FILE" in Setting(hub, tmp_path / "none").refused(3, **unset)
        for name, value in choices.items():
            assert Setting(hub, tmp_path / name).pull(**unset | {name: value}) == NEEDED


def test_the_real_hub(smollm, tmp_path):
    wanted = ["--include", "config.json", "--include", "tokenizer*.json"]
    pulled = contents(slipway_json("pull", SMOLLM, *wanted, env={"HF_HUB_CACHE": tmp_path})["path"])
    assert pulled == {
        name: (smollm / name).read_bytes() for name in ["config.json", "tokenizer.json", "tokenizer_config.json"]
    }

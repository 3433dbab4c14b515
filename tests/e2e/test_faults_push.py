"""`push` under a fault at each request and at each local write, beside another push, and from files that shrink."""

import itertools
import os
import signal
import subprocess
import threading

import pytest

from support.background import started, wait_until
from support.faults import Job, files_in, litter_in, sample
from support.hub import Reply
from support.network import server_program
from support.program import slipway
from support.random_releases import save_release
from support.s3_proxy import error, running_proxy
from support.writable_hub import TOKEN

NAME = "org/model"
REQUEST_FAULTS = ["refused", "killed before it", "killed after it"]


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """The third has the first's config, which a push that went by an outdated listing would skip."""
    folder = tmp_path_factory.mktemp("releases")
    return [
        save_release(folder / f"{n}", size, seed, n + 1)
        for n, (size, seed) in enumerate([(900, 0), (12_000, 1), (800, 0)])
    ]


class Tripwire:
    """Spoils a command's request of one number. After a kill, those that were still on their way are dropped."""

    def __init__(self):
        self._arm(None, 0)

    def _arm(self, fault, number):
        self.fault, self._number, self.count, self._dead = fault, number, itertools.count(1), False
        self._process, self._known, self._lock = None, threading.Event(), threading.Lock()

    def answer(self, serve, refusal, silence):
        with self._lock:
            if self._dead:
                return silence
            if next(self.count) != self._number:
                return serve()
            if self.fault == "refused":
                return refusal
            if self.fault == "killed after it":
                serve()
            self._known.wait()
            self._process.kill()
            self._dead = True
            return silence

    def run(self, arguments, env, fault=None, number=0):
        """Gives the exit status and the number of requests."""
        print(fault, number)
        self._arm(fault, number)
        with started(*arguments, env=env) as self._process:
            self._known.set()
            status = self._process.wait(300)
            assert status in {None: [0], "refused": [0, 2, 3]}.get(fault, [0, -signal.SIGKILL]), self._process.log()
        with self._lock:
            self._number = 0
            return status, next(self.count) - 1

    def faults(self, requests, count):
        return sample(list(itertools.product(REQUEST_FAULTS, range(1, requests + 1))), count, lambda each: each[0])


@pytest.fixture
def to_hub(hub, releases, tmp_path):
    """Gives the variables of a push, and what puts the first release back."""

    def reset():
        hub.publish(NAME, files_in(releases[0]))
        hub.objects.clear()
        hub.commits.clear()

    reset()
    (tmp_path / "hf").mkdir()
    return hub.env | {"HF_TOKEN": TOKEN}, reset


def assert_one_commit(hub, release, env):
    assert (hub.files(NAME), len(hub.commits)) == (files_in(release), 1)
    assert files_in(env["HF_HOME"], hidden=True) == {}


def test_a_fault_at_any_request_to_the_hub(hub, to_hub, releases):
    env, reset = to_hub
    wire, answer = Tripwire(), hub.answer
    hub.front.answer = hub.storage.answer = lambda request: wire.answer(
        lambda: answer(request), Reply(400), Reply(lost=True)
    )
    push = ["push", releases[1], f"hf://{NAME}"]
    _, requests = wire.run(push, env)
    for fault in wire.faults(requests, 12):
        reset()
        status, _ = wire.run(push, env, *fault)
        assert hub.files(NAME) in map(files_in, releases[1 if status == 0 else 0 : 2])
        wire.run(push, env)
        assert_one_commit(hub, releases[1], env)


def test_a_fault_in_the_journal_of_a_push_to_the_hub(hub, to_hub, releases):
    env, reset = to_hub
    job = Job(env["HF_HOME"], "push", releases[1], f"hf://{NAME}", env=env, on_reset=reset)
    for fault in job.faults(6):
        assert job.suffer(fault) == 0 or fault.kills, "the journal only saves time"
        assert hub.files(NAME) in map(files_in, releases[:2])
        job.run()
        assert_one_commit(hub, releases[1], env)


def test_a_file_that_shrinks_during_a_push_is_never_committed(hub, to_hub, tmp_path):
    env, reset = to_hub
    folder = save_release(tmp_path / "shrinking", 12_000, seed=5)
    job = Job(folder, "push", folder, f"hf://{NAME}", env=env, reads=True, on_reset=reset)
    for step in sample(job.steps, 5, lambda each: each.path):
        with job.paused_at(step.number) as process:
            for path in folder.iterdir():
                os.truncate(path, 10)
            process.send_signal(signal.SIGCONT)
            assert process.wait(300) in (2, 3), process.log()
            assert str(folder) in process.log().splitlines()[-1]
        assert hub.commits == []


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True)


@pytest.fixture
def repo(tmp_path, monkeypatch, releases):
    """A worktree with the first release. Temporary files go beside it."""
    settings, scratch, repo = tmp_path / "gitconfig", tmp_path / "scratch", tmp_path / "repo"
    settings.write_text("[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n")
    scratch.mkdir()
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATH", f"{server_program('git-lfs').parent}:{os.environ['PATH']}")
    git(tmp_path, "lfs", "install", "--skip-repo")
    git(tmp_path, "init", "--template=", "repo")
    slipway("push", releases[0], f"git:{repo}")
    return repo


def tree_of(repo):
    return git(repo, "rev-parse", "HEAD^{tree}")


def assert_checked_out(repo, release):
    assert (files_in(repo), git(repo, "status", "--porcelain")) == (files_in(release), "")
    assert (litter_in(repo), os.listdir(repo.with_name("scratch"))) == ([], [])


def push_to_git(repo, release):
    return Job(repo, "push", release, f"git:{repo}", env={"TMPDIR": repo.with_name("scratch")})


def test_any_fault_in_a_push_to_git(repo, releases):
    old = tree_of(repo)
    job = push_to_git(repo, releases[1])
    new = tree_of(repo)
    objects = files_in(repo / ".git" / "lfs" / "objects", hidden=True)
    for fault in job.faults(6):
        status = job.suffer(fault)
        wait_until(lambda: not list(repo.glob(".git/**/*.lock")))
        assert tree_of(repo) in ([new] if status == 0 else [old, new])
        if status == 3:
            assert (tree_of(repo), files_in(repo)) == (old, files_in(releases[0]))
        job.run()
        assert (tree_of(repo), git(repo, "rev-list", "--count", "HEAD")) == (new, "2\n")
        assert files_in(repo / ".git" / "lfs" / "objects", hidden=True) == objects
        assert_checked_out(repo, releases[1])


def test_a_kill_while_git_holds_a_lock_leaves_none(repo, releases, tmp_path):
    hook, reached, env = (
        repo / ".git/hooks/reference-transaction",
        tmp_path / "reached",
        {"TMPDIR": tmp_path / "scratch"},
    )
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(
        f'#!/bin/sh\n[ "$1" = prepared ] && touch {reached} && while [ -e "$0" ]; do sleep 0.1; done; exit 0\n'
    )
    hook.chmod(0o755)
    lock = repo / ".git/refs/heads/main.lock"
    try:
        with started("push", releases[1], f"git:{repo}", env=env) as process:
            process.wait_for(reached.exists)
            assert lock.exists()
        wait_until(lambda: not lock.exists(), timeout_s=60)
    finally:
        hook.unlink()
    slipway("push", releases[1], f"git:{repo}", env=env)
    assert_checked_out(repo, releases[1])


def test_two_pushes_to_one_worktree_take_turns(repo, releases):
    for statuses in push_to_git(repo, releases[1]).races(1, "push", releases[2], f"git:{repo}"):
        assert statuses == (0, 0)
        assert_checked_out(repo, releases[2])


class Prefix:
    """A place on SeaweedFS that holds the first release, behind a proxy."""

    def __init__(self, s3, proxy, home, first):
        self.s3, self.proxy, self.address, self._first = s3, proxy, s3.new_prefix(), files_in(first)
        self.env = proxy.env | {"SLIPWAY_HOME": home}
        home.mkdir()
        self.reset()

    def reset(self):
        for key in self.s3.keys(self.address):
            self.s3.request("DELETE", f"{self.address}/{key}")
        for name, content in self._first.items():
            self.s3.put(f"{self.address}/{name}", content)

    def assert_holds(self, release):
        assert self.s3.contents(self.address) == files_in(release)
        assert self.s3.keys(self.address, unfinished=True) == []
        assert litter_in(self.env["SLIPWAY_HOME"]) == []

    def assert_readers_get_one_of(self, releases):
        """S3 has no transactions, so for a few requests other tools find no receipt."""
        stored = {key: data for key, data in self.s3.contents(self.address).items() if not key.startswith(".slipway")}
        assert stored in map(files_in, releases) or "slipway.json" not in stored
        pulled = slipway("pull", self.address, env=self.env | self.s3.env).stdout.strip()
        assert files_in(pulled) in map(files_in, releases)


@pytest.fixture
def prefix(s3, releases, tmp_path):
    with running_proxy(s3) as proxy:
        yield Prefix(s3, proxy, tmp_path / "home", releases[0])


def test_a_fault_at_any_request_to_s3(prefix, releases):
    wire, refusal = Tripwire(), error(403, "AccessDenied")
    prefix.proxy.decide = lambda request: wire.answer(request.forward, refusal, None)
    push = ["push", releases[1], prefix.address]
    _, requests = wire.run(push, prefix.env)
    for fault in wire.faults(requests, 9):
        prefix.reset()
        status, _ = wire.run(push, prefix.env, *fault)
        prefix.assert_readers_get_one_of(releases[1 if status == 0 else 0 : 2])
        wire.run(push, prefix.env)
        prefix.assert_holds(releases[1])


def test_a_local_fault_or_a_kill_in_a_push_to_s3(prefix, releases):
    job = Job(prefix.env["SLIPWAY_HOME"], "push", releases[1], prefix.address, env=prefix.env, on_reset=prefix.reset)
    for fault in job.faults(2):
        job.suffer(fault)
        prefix.assert_readers_get_one_of(releases[:2])
        job.run()
        prefix.assert_holds(releases[1])


def test_two_pushes_to_one_prefix_take_turns(prefix, releases):
    prefix.proxy.spoil("begin", lambda request: prefix.proxy.released.wait() and request.forward())
    with started("push", releases[1], prefix.address, env=prefix.env) as first:
        first.wait_for(lambda: prefix.proxy.spoiled)
        with started("push", releases[2], prefix.address, env=prefix.env) as second:
            second.wait_for(lambda: "waiting for another process" in second.log())
            prefix.proxy.released.set()
            assert (first.wait(300), second.wait(300)) == (0, 0)
    prefix.assert_holds(releases[2])

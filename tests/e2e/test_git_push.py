"""Pushing to a Git LFS repository, checked with the real git and git-lfs."""

import os
import shutil
import signal
import subprocess

import pytest

from support.background import started
from support.network import server_program
from support.program import slipway, slipway_json
from support.random_releases import digests, safetensors_bytes, save_release, write_files

WEIGHTS = "model.safetensors"
LFS = " filter=lfs diff=lfs merge=lfs -text"
IDENTITY = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
LARGE_TEXT = b"words " * 1_700_000


@pytest.fixture(autouse=True)
def git_settings(tmp_path, monkeypatch):
    """A user who has run `git lfs install`."""
    path = tmp_path / "gitconfig"
    path.write_text(IDENTITY)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATH", f"{server_program('git-lfs').parent}:{os.environ['PATH']}")
    git(tmp_path, "lfs", "install", "--skip-repo")
    return path


@pytest.fixture
def repo(tmp_path, git_settings):
    git(tmp_path, "init", "repo")
    return tmp_path / "repo"


@pytest.fixture
def release(tmp_path):
    return save_release(tmp_path / "release")


def git(folder, *arguments, **env):
    result = subprocess.run(["git", *map(str, arguments)], cwd=folder, capture_output=True, env=os.environ | env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.decode()


def commit(repo, files):
    git(write_files(repo, files), "add", *files)
    git(repo, "commit", "-m", "Earlier")


def push(folder, repo, *flags, subfolder=None):
    return slipway_json("push", folder, f"git:{repo}:{subfolder}" if subfolder else f"git:{repo}", *flags)


def fresh_clone(repo):
    """The digests of a clone of a remote that `repo` was pushed to. Both must be clean, and pass both fscks."""
    remote, clone = repo.with_name("remote.git"), repo.with_name("clone")
    git(repo, "init", "--bare", f"--object-format={git(repo, 'rev-parse', '--show-object-format').strip()}", remote)
    git(repo, "push", remote.as_uri(), "HEAD:main")
    git(repo, "clone", remote.as_uri(), clone)
    for each in (repo, clone):
        git(each, "fsck", "--strict")
        assert "fsck OK" in git(each, "lfs", "fsck")
        assert git(each, "status", "--porcelain") == ""
    return {name: digest for name, digest in digests(clone).items() if name != ".gitattributes"}


def rules(repo):
    return git(repo, "show", "HEAD:.gitattributes").splitlines()


def in_lfs(repo):
    return git(repo, "-c", "core.quotePath=false", "lfs", "ls-files", "--name-only").splitlines()


def test_a_fresh_clone_has_the_same_bytes(repo, release):
    write_files(release, {"tokenizer.json": LARGE_TEXT, "#odd [1] é*.txt": LARGE_TEXT, "empty.bin": b""})
    plan = push(release, repo, "--dry-run")
    assert sorted(plan["uploaded"]) == sorted(digests(release))
    assert digests(repo) == {}

    result = push(release, repo, "--message", "Release $(one)")
    assert git(repo, "log", "--format=%H %s") == f"{result['commit']} Release $(one)\n"
    assert in_lfs(repo) == ["#odd [1] é*.txt", WEIGHTS, "tokenizer.json"]
    assert {f"*.safetensors{LFS}", f"tokenizer.json{LFS}"} < set(rules(repo))
    assert digests(repo)[WEIGHTS] == digests(release)[WEIGHTS]
    assert fresh_clone(repo) == digests(release)

    again = push(release, repo)
    assert (again["uploaded"], again["commit"]) == ([], None)
    assert git(repo, "rev-list", "--count", "HEAD") == "1\n"


def test_checkpoints_share_their_lines_and_existing_lines_stay(repo, tmp_path):
    earlier = ["# Mine", "*.md filter=lfs diff=lfs merge=lfs -text"]
    commit(repo, {".gitattributes": "\n".join(earlier).encode()})
    for step in (1, 2):
        folder = write_files(save_release(tmp_path / str(step), seed=step, shards=3), {"tokenizer.json": LARGE_TEXT})
        push(write_files(folder, {"optimizer.pt": b"state"}), repo, subfolder=f"run/checkpoint-{step}")
    assert rules(repo) == [*earlier, f"*.safetensors{LFS}", f"tokenizer.json{LFS}"]
    assert len(in_lfs(repo)) == 2 * 5
    cloned = fresh_clone(repo)
    assert "run/checkpoint-2/optimizer.pt" not in cloned
    assert cloned["run/checkpoint-2/README.md"] == digests(folder)["README.md"]


def test_superseded_weights_go_and_plain_files_stay_plain(repo, release, tmp_path):
    others = {"old/model.safetensors": b"committed without LFS", "notes.txt": b"notes"}
    commit(repo, others)
    push(save_release(tmp_path / "sharded", shards=2), repo)
    result = push(release, repo)
    assert (result["uploaded"], len(result["deleted"])) == ([WEIGHTS, "slipway.json"], 3)
    assert fresh_clone(repo) == digests(release) | digests(others)

    push(release, repo, subfolder="old")
    assert in_lfs(repo) == [WEIGHTS, f"old/{WEIGHTS}"]


def test_the_users_own_changes_are_neither_committed_nor_lost(repo, release):
    commit(repo, {"README.md": b"Old\n", "code.py": b"1"})
    git(write_files(repo, {"code.py": b"2", "README.md": b"Draft\n", WEIGHTS: b"mine"}), "add", "code.py")
    before = digests(repo)
    refusal = slipway("push", release, f"git:{repo}", status=2).stderr
    assert f"would overwrite what is not committed: README.md, {WEIGHTS}" in refusal
    assert digests(repo) == before

    push(release, repo, subfolder="v1")
    assert git(repo, "status", "--porcelain").splitlines() == [" M README.md", "M  code.py", f"?? {WEIGHTS}"]
    assert git(repo, "show", "HEAD:code.py") == "1"


@pytest.mark.parametrize("has_commit", [False, True])
@pytest.mark.parametrize("name", ["README.md", WEIGHTS, ".gitattributes"])
def test_a_version_that_is_only_staged_is_not_lost(repo, release, name, has_commit):
    if has_commit:
        commit(repo, {name: b"# Old\n"})
    git(write_files(repo, {name: b"# Draft\n"}), "add", name)
    (repo / name).unlink()
    refusal = slipway("push", release, f"git:{repo}", status=2).stderr
    assert f"would overwrite what is only staged: {name};" in refusal
    assert git(repo, "show", f":{name}") == "# Draft\n"

    git(repo, "reset")
    push(release, repo)
    assert fresh_clone(repo) == digests(release)


@pytest.mark.parametrize("name", ["model", "model/config.json/notes"])
def test_a_staged_file_does_not_give_way_to_a_folder_or_the_reverse(repo, release, name):
    git(write_files(repo, {name: b"Draft"}), "add", name)
    (repo / "model").rename(repo / "elsewhere")
    assert f"only staged: {name};" in slipway("push", release, f"git:{repo}:model", status=2).stderr
    assert git(repo, "show", f":{name}") == "Draft"


def test_staging_what_is_pushed_is_no_obstacle(repo):
    expected = digests(write_files(save_release(repo / "model"), {"LICENSE": b"Free\r\n"}))
    write_files(repo, {".gitattributes": b"# Mine\n"})
    git(repo, "-c", "core.autocrlf=input", "add", ".gitattributes", f"model/{WEIGHTS}", "model/LICENSE")
    git(repo, "add", "--intent-to-add", "model/README.md")
    write_files(repo, {".gitattributes": b"# Mine\n# More\n"})
    git(repo, "config", "core.autocrlf", "input")
    slipway("push", repo / "model", f"git:{repo}:model")
    assert rules(repo) == ["# Mine", "# More", f"*.safetensors{LFS}"]
    assert fresh_clone(repo) == {f"model/{name}": digest for name, digest in expected.items()}


def test_a_folder_inside_the_worktree_is_committed_where_it_lies(repo):
    expected = digests(save_release(repo / "model"))
    push(repo / "model", repo, subfolder="model")
    assert fresh_clone(repo) == {f"model/{name}": digest for name, digest in expected.items()}


def test_without_the_lfs_filter_the_worktree_gets_pointers(repo, release, git_settings, tmp_path):
    git_settings.write_text(IDENTITY)
    assert "git lfs install" in slipway("push", release, f"git:{repo}").stderr
    assert (repo / WEIGHTS).read_text() == git(repo, "lfs", "pointer", f"--file={release / WEIGHTS}")
    assert git(repo, "status", "--porcelain") == ""
    slipway("convert", repo, tmp_path / "out")
    assert slipway_json("diff", tmp_path / "out", release)["identical"]


@pytest.mark.parametrize("layout", ["clone", "linked worktree", "lfs.storage"])
def test_a_clone_of_pointers_is_read_from_its_objects(repo, release, layout, tmp_path):
    git(repo, "lfs", "track", "*.safetensors", "*.json")
    shutil.copytree(release, repo / "v1")
    git(repo, "add", ".")
    git(repo, "commit", "-m", "By git-lfs")
    assert push(release, repo, subfolder="v1")["uploaded"] == []

    clone = tmp_path / "pointers"
    if layout == "linked worktree":
        git(repo, "worktree", "add", clone, GIT_LFS_SKIP_SMUDGE="1")
    else:
        git(repo, "clone", repo.as_uri(), clone, GIT_LFS_SKIP_SMUDGE="1")
        for command in ("inspect", "pull"):
            assert "git lfs pull" in slipway(command, clone / "v1", status=2).stderr
        if layout == "lfs.storage":
            git(clone, "config", "lfs.storage", tmp_path / "objects")
        git(clone, "lfs", "fetch")
    assert (clone / "v1" / WEIGHTS).read_text().startswith("version https://git-lfs")
    slipway("convert", clone / "v1", tmp_path / "from-pointers")
    slipway("convert", release, tmp_path / "from-files")
    assert digests(tmp_path / "from-pointers") == digests(tmp_path / "from-files")
    slipway("pull", f"git:{clone}:v1", tmp_path / "pulled")
    assert digests(tmp_path / "pulled") == digests(release)


def test_a_damaged_object_is_neither_read_nor_committed_again(repo, release, tmp_path):
    push(release, repo)
    (repo / WEIGHTS).write_text(git(repo, "show", f"HEAD:{WEIGHTS}"))
    [stored] = [path for path in (repo / ".git" / "lfs" / "objects").rglob("*") if path.is_file()]
    stored.write_bytes(stored.read_bytes()[:-4] + b"flip")
    git(tmp_path, "init", "other")
    for command in (["convert", repo, tmp_path / "out"], ["pull", repo], ["push", repo, f"git:{tmp_path / 'other'}"]):
        assert f"{WEIGHTS}: its Git LFS object does not match its hash" in slipway(*command, status=2).stderr

    push(release, repo, subfolder="again")
    assert stored.read_bytes() == (release / WEIGHTS).read_bytes()


def git_that_waits_to_move_head(folder):
    """The variables for a git that makes the file `reached` there, and goes on once that is gone."""
    script = f"""#!/bin/sh
if [ "$3" = update-ref ]; then
  touch {folder}/reached
  while [ -e {folder}/reached ]; do kill -0 $PPID || exit 1; sleep 0.05; done
fi
exec {shutil.which("git")} "$@"
"""
    (write_files(folder / "bin", {"git": script.encode()}) / "git").chmod(0o755)
    return {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "TMPDIR": folder}


def test_pushes_to_one_repository_take_turns(repo, release, tmp_path):
    with started("push", release, f"git:{repo}:a", env=git_that_waits_to_move_head(tmp_path)) as first:
        first.wait_for((tmp_path / "reached").exists)
        with started("push", release, f"git:{repo}:b") as second:
            second.wait_for(lambda: "waiting for another process" in second.log())
            (tmp_path / "reached").unlink()
            assert (first.wait(120), second.wait(120)) == (0, 0)
    assert fresh_clone(repo) == {f"{each}/{name}": digest for each in "ab" for name, digest in digests(release).items()}


def test_a_push_killed_before_head_moves_is_finished_by_the_next(repo, release, tmp_path):
    push(release, repo)
    head = git(repo, "rev-parse", "HEAD")
    new = save_release(tmp_path / "new", seed=1, shards=2)
    with started("push", new, f"git:{repo}", env=git_that_waits_to_move_head(tmp_path)) as process:
        process.wait_for((tmp_path / "reached").exists)
        process.send_signal(signal.SIGKILL)
    assert git(repo, "rev-parse", "HEAD") == head

    push(new, repo)
    assert git(repo, "rev-list", "--count", "HEAD") == "2\n"
    assert fresh_clone(repo) == digests(new)


def test_a_busy_index_or_an_unknown_author_changes_nothing(repo, release, git_settings):
    push(release, repo)
    before = digests(repo), git(repo, "rev-parse", "HEAD")
    write_files(release, {WEIGHTS: safetensors_bytes(100, seed=7)})
    (repo / ".git" / "index.lock").touch()
    assert "index.lock" in slipway("push", release, f"git:{repo}", status=3).stderr
    git_settings.write_text("[user]\nuseConfigOnly = true\n")
    nobody = dict.fromkeys(name for name in os.environ if name.startswith(("GIT_AUTHOR", "GIT_COMMITTER")))
    assert "user.email" in slipway("push", release, f"git:{repo}", status=2, env=nobody).stderr
    assert (digests(repo), git(repo, "rev-parse", "HEAD")) == before


def test_a_repository_with_sha256_names(release, tmp_path):
    git(tmp_path, "init", "--object-format=sha256", "new")
    push(save_release(tmp_path / "sharded", shards=2), tmp_path / "new")
    assert push(release, tmp_path / "new")["skipped"] == ["README.md", "config.json"]
    assert fresh_clone(tmp_path / "new") == digests(release)


def test_wrong_destinations_are_refused(repo, release, tmp_path):
    (repo / "inner").mkdir()
    (tmp_path / "outside").mkdir()
    (repo / "link").symlink_to(tmp_path / "outside")
    for destination, words in {
        f"{tmp_path}/absent": "no such worktree",
        f"{tmp_path}/outside": "is not a Git worktree",
        f"{repo}/inner": f"write git:{repo}:inner",
        f"{repo}:../outside": "is not a subfolder",
        f"{repo}:.git/hooks": "is not a subfolder",
        f"{repo}:link": "is a file, a link or another repository",
        repo.as_uri(): "a clone on this machine",
    }.items():
        assert words in slipway("push", release, f"git:{destination}", status=2).stderr
    assert list((tmp_path / "outside").iterdir()) == []

"""`pull` on a disk that fails, under kills, and beside another run. Each store's tests have the network's faults."""

from pathlib import Path

import pytest

from support.faults import Job, assert_not_mixed, files_in, litter_in, steps_in, with_free_space
from support.program import slipway
from support.random_releases import save_release

NAME = "org/model"


class Store:
    """Serves a release to commands whose caches lie under `root`."""

    def __init__(self, kind, request, folder):
        self.root, self.copy, self._folder = folder / "disk", folder / "disk" / "copy", folder
        self.root.mkdir()
        self._server = request.getfixturevalue(kind)
        self._prefix = self._server.new_prefix() if kind == "s3" else None
        self.env = self._server.env | {"HF_HOME": self.root / "hf", "SLIPWAY_HOME": self.root / "home"}

    def publish(self, seed, place="main", size=3000):
        """Gives its address and its files."""
        folder = save_release(self._folder / f"release-{seed}", size, seed, shards=2)
        if not self._prefix:
            self._server.publish(NAME, files_in(folder), place)
            return f"{NAME}@{place}", files_in(folder)
        slipway("push", folder, f"{self._prefix}/{place}", env=self._server.env)
        return f"{self._prefix}/{place}", files_in(folder)

    def cached(self, address, **env):
        return files_in(Path(slipway("pull", address, env=self.env | env).stdout.strip()), hidden=True)


@pytest.fixture
def from_hub(request, tmp_path):
    return Store("hub", request, tmp_path)


@pytest.fixture
def from_s3(s3, request, tmp_path):
    return Store("s3", request, tmp_path)


def check_faults(store, offline=None):
    address, old = store.publish(0)
    slipway("pull", address, store.copy, env=store.env)
    _, new = store.publish(1)
    job = Job(store.root, "pull", address, store.copy, "--force", env=store.env)
    assert {"write", "sync", "rename", "link"} <= {step.kind for step in job.steps}

    for fault in job.faults(16, group=lambda step: (step.kind, step.path.startswith(str(store.copy)))):
        status = job.suffer(fault)
        assert_not_mixed(files_in(store.copy), old, new)
        if not fault.kills:
            assert files_in(store.copy) == (old if status else new)
        if offline:
            assert store.cached(address, **offline) in (old, new)
        job.run()
        assert files_in(store.copy, hidden=True) == store.cached(address) == new
        assert litter_in(store.root) == []


def check_races(store):
    (address, files), (other_address, other_files) = store.publish(0), store.publish(1, "other")
    job = Job(store.root, "pull", address, store.copy, env=store.env)
    for statuses in job.races(4, "pull", address, store.copy):
        assert statuses == (0, 0)
        assert files_in(store.copy, hidden=True) == store.cached(address) == files
        assert litter_in(store.root) == []
    job.steps = [step for step in job.steps if step.path.startswith(str(store.copy))]
    for statuses in job.races(3, "pull", other_address, store.copy):
        assert files_in(store.copy, hidden=True) == (files, other_files)[statuses.index(0)]
        assert (statuses.count(0), litter_in(store.root)) == (1, [])


def check_full_disk(store, variable):
    address, files = store.publish(0, size=100_000)
    tight = store.env | with_free_space(store.root, 150_000)
    result = slipway("pull", address, status=3, env=tight)
    assert f"free; make room or set {variable}" in result.stderr
    assert sum(map(len, files_in(store.root, hidden=True).values())) < 10_000

    assert store.cached(address) == files
    result = slipway("pull", address, store.copy, status=3, env=tight)
    assert "free; make room or write elsewhere" in result.stderr
    assert "write" not in {step.kind for step in steps_in(result.stderr)}
    assert not store.copy.exists()


def test_any_fault_in_a_pull_from_the_hub(from_hub):
    check_faults(from_hub, offline={"HF_HUB_OFFLINE": 1})


def test_two_pulls_from_the_hub(from_hub):
    check_races(from_hub)


def test_a_full_disk_is_foreseen_from_the_hubs_listing(from_hub):
    check_full_disk(from_hub, "HF_HUB_CACHE")


def test_any_fault_in_a_pull_from_s3(from_s3):
    check_faults(from_s3)


def test_two_pulls_from_s3(from_s3):
    check_races(from_s3)


def test_a_full_disk_is_foreseen_from_s3s_listing(from_s3):
    check_full_disk(from_s3, "SLIPWAY_HOME")

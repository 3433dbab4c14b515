"""`convert` on a disk that fails, under kills, beside another run, and from a source that changes."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from support.faults import Job, assert_not_mixed, files_in, litter_in, sample, steps_in, with_free_space
from support.program import slipway
from support.releases import save_byte_model

GGUF = ("--to", "gguf:q8_0")
ZERO = Path(__file__).parent / "data" / "zero" / "zero2-w2"
KINDS = ["folder", "shared folder", "file"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Three that share their files' names, but neither weights nor config."""
    folder = tmp_path_factory.mktemp("sources")
    return [save_byte_model(folder / str(seed), seed, note=seed) for seed in range(3)]


def conversion(kind, source, root, shard_size):
    """A shared folder also holds the user's notes, so it cannot be swapped."""
    root.mkdir(exist_ok=True)
    if kind == "file":
        return "convert", source, root / "model.gguf", *GGUF
    if kind == "shared folder":
        (root / "out").mkdir(exist_ok=True)
        (root / "out" / "notes.txt").write_text("mine")
    return "convert", source, root / "out", "--max-shard-size", shard_size


@pytest.mark.parametrize("has_old", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_old_output_or_the_new_is_whole_after_any_fault(kind, has_old, models, tmp_path):
    root = tmp_path / "disk"
    arguments = conversion(kind, models[1], root, "60kB")
    if has_old:
        slipway(*conversion(kind, models[0], root, "1GB"), "--force")
    before = files_in(root)
    job = Job(root, *arguments, *(["--force"] if before else []))
    after = files_in(root)
    assert after != before
    assert {"write", "sync", "rename"} <= {step.kind for step in job.steps}

    for fault in job.faults(15, ("fail", "break", "kill")):
        status = job.suffer(fault)
        found = files_in(root)
        if status == 0:
            assert found == after
        if fault.action == "fail":
            assert found == (before if status else after)
            assert status == 0 or litter_in(root) == []
        if kind == "folder":
            assert found in (before, after)
        assert_not_mixed(found, before, after)
        assert before.keys() & {"model.gguf", "out/notes.txt"} <= found.keys()
        if before and found not in (before, after):
            # Even a run that is refused puts the folder right.
            assert "--force" in slipway(*arguments, status=2).stderr
            assert files_in(root, hidden=True) in (before, after)
        job.run(status=2 if found and not before else 0)
        assert (files_in(root, hidden=True), litter_in(root)) == (after, [])


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_two_runs_on_one_output_leave_one_of_their_models(kind, force, models, tmp_path):
    root = tmp_path / "disk"
    commands = [conversion(kind, models[1], root, "60kB"), conversion(kind, models[2], root, "40kB")]
    if not force:
        (root / "out" / "notes.txt").unlink(missing_ok=True)
    outputs = []
    for number, (_, source, out, *flags) in enumerate(commands):
        alone = shutil.copytree(root, tmp_path / f"alone-{number}")
        slipway("convert", source, alone / out.name, *flags, "--force")
        outputs.append(files_in(alone))
    flags = ["--force"] if force else []
    if force:
        slipway(*conversion(kind, models[0], root, "1GB"), "--force")

    for statuses in Job(root, *commands[0], *flags).races(4, *commands[1], *flags):
        assert sorted(statuses) == ([0, 0] if force else [0, 2])
        assert statuses[outputs.index(files_in(root, hidden=True))] == 0
        assert litter_in(root) == []


def test_a_full_disk_is_foreseen(models, tmp_path):
    result = slipway("convert", models[0], tmp_path / "new" / "out", status=3, env=with_free_space(tmp_path, 50_000))
    assert "free; make room or write elsewhere" in result.stderr
    assert "write" not in {step.kind for step in steps_in(result.stderr)}
    assert os.listdir(tmp_path) == []
    slipway("convert", models[0], tmp_path / "out", env=with_free_space(tmp_path, 200_000))


def source_to_spoil(kind, model, root):
    """Gives the SOURCE. Pickles are read as ZeRO's, which needs no torch."""
    if kind == "gguf":
        slipway("convert", model, root / "model.gguf", *GGUF)
        return root / "model.gguf"
    return shutil.copytree(ZERO if kind == "zero" else model, root / "source")


@pytest.mark.parametrize("change", ["shrinks", "is saved again"])
@pytest.mark.parametrize("kind", ["safetensors", "gguf", "zero"])
def test_a_source_that_changes_while_it_is_read_is_an_error(kind, change, models, tmp_path):
    root, out = tmp_path / "disk", tmp_path / "outputs" / "out"
    source = source_to_spoil(kind, models[0], root)
    for path in root.rglob("*"):
        os.utime(path, (0, 0))
    arguments = ["convert", source, out, "--threads", 1, *(["--to", "gguf:f16"] if kind == "gguf" else [])]
    job = Job(root, *arguments, reads=True, on_reset=lambda: shutil.rmtree(out.parent, ignore_errors=True))

    for step in sample(job.steps, 4, lambda each: each.path):
        with job.paused_at(step.number) as process:
            path = Path(step.path)
            path.write_bytes(b"" if change == "shrinks" else bytes(path.stat().st_size))
            process.send_signal(signal.SIGCONT)
            assert process.wait(300) == 2, process.log()
            message = process.log().splitlines()[-1]
        assert path.name in message
        assert "changed while being read" in message
        assert not out.parent.exists()

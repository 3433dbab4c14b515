"""How ./dev gets its environments, with stand-ins for the package managers and for curl."""

import hashlib
import shutil
import subprocess

import pytest

from support.program import ROOT

# Records its arguments, and makes the folder that follows --prefix.
MANAGER = '#!/bin/sh\necho "$0 $*" >> "$LOG"\nwhile [ "$1" != --prefix ]; do shift; done\nmkdir -p "$2"\n'
CURL = '#!/bin/sh\nwhile [ "$1" != --output ]; do shift; done\ncat "$DOWNLOAD" > "$2"\n'


@pytest.fixture
def machine(tmp_path):
    (tmp_path / "bin").mkdir()
    for tool in ["bash", "cat", "chmod", "mkdir", "mv", "rm", "sha256sum", "uname"]:
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    (tmp_path / "environment.yml").write_text("one")
    (tmp_path / "download").write_text(MANAGER)
    return tmp_path


def install(machine, name, script):
    (machine / "bin" / name).write_text(script)
    (machine / "bin" / name).chmod(0o755)


def set_up(machine, overrides=""):
    script = f'set -euo pipefail; root=$PWD; source "$0"; {overrides}\nenvironment cpp environment.yml'
    env = {"PATH": str(machine / "bin"), "LOG": str(machine / "log"), "DOWNLOAD": str(machine / "download")}
    command = ["bash", "-c", script, ROOT / "tools" / "environments.sh"]
    return subprocess.run(command, cwd=machine, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("manager", ["micromamba", "mamba", "conda"])
def test_an_environment_is_made_once_for_each_version_of_its_file(machine, manager):
    install(machine, manager, MANAGER)
    for content, calls in [("one", 1), ("one", 1), ("two", 2)]:
        (machine / "environment.yml").write_text(content)
        result = set_up(machine)
        assert (result.returncode, result.stdout) == (0, "")
        assert (machine / "log").read_text().count(f"--prefix {machine}/.envs/cpp") == calls


def test_micromamba_is_downloaded_when_there_is_no_manager(machine):
    install(machine, "curl", CURL)
    assert set_up(machine, f"micromamba_sha256={hashlib.sha256(MANAGER.encode()).hexdigest()}").returncode == 0
    assert (machine / "log").read_text().startswith(f"{machine}/.envs/micromamba create")


def test_a_download_with_the_wrong_checksum_is_never_run(machine):
    install(machine, "curl", CURL)
    result = set_up(machine)
    assert result.returncode == 3
    assert "checksum" in result.stderr
    assert not (machine / "log").exists()
    assert list((machine / ".envs").iterdir()) == []

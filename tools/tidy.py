"""Runs clang-tidy on the translation units that need it."""

import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

# A change to one of these can change the verdict on any file.
SETTINGS = [".clang-tidy", "environment.yml", "tools/environment.yml"]
BUILD = Path("build/lint")
RECENT_S = 6 * 3600
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "slipway-dev" / "tidy"


def git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout.strip()


@cache
def direct_includes(name: str) -> list[str]:
    spelled = re.findall(r'^#include "(.+)"', Path(name).read_text(), re.MULTILINE)
    candidates = (f"{folder}/{include}" for include in spelled for folder in ("src", "tests", "bench"))
    return [path for path in candidates if Path(path).exists()]


def inputs(unit: str) -> set[str]:
    """The unit and every header of the project that it reaches."""
    found: set[str] = set()
    pending = [unit]
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += direct_includes(name)
    return found


def changed_files() -> set[str] | None:
    """What differs from SLIPWAY_LINT_BASE, or None if there is no base and so everything is new.

    A fresh clone does not know which commit was checked last, so the default base is the newest commit that is
    at least six hours older than HEAD.
    """
    before = int(git("log", "-1", "--format=%ct")) - RECENT_S
    base = os.environ.get("SLIPWAY_LINT_BASE") or git("rev-list", "-1", f"--before=@{before}", "HEAD")
    if not base:
        return None
    return {*git("diff", "--name-only", base).splitlines(), *git("ls-files", "-o", "--exclude-standard").splitlines()}


def stamp(unit: str) -> Path:
    """A file whose existence says that these exact inputs have passed."""
    digest = hashlib.sha256()
    for name in [unit, *sorted(inputs(unit)), *SETTINGS]:
        digest.update(name.encode() + b"\0" + Path(name).read_bytes())
    return PASSED / digest.hexdigest()


def tidy(unit: str) -> bool:
    passed = stamp(unit)
    # clang does not find the headers of conda-forge's GCC by itself.
    compiler = re.findall(r"^CMAKE_CXX_COMPILER:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[0]
    target = subprocess.check_output([compiler, "-dumpmachine"], text=True).strip()
    prefix = Path(compiler).parents[1]
    flags = [f"--target={target}", f"--gcc-toolchain={prefix}", f"--sysroot={prefix / target / 'sysroot'}"]
    flags += ["-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"]
    command = ["clang-tidy", "--quiet", "-p", str(BUILD), *(f"--extra-arg={flag}" for flag in flags), unit]
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    passed.touch()
    return True


def check(units: list[str], *, only_changed: bool) -> bool:
    changed = changed_files() if only_changed else None
    if changed is not None and ".clang-tidy" not in changed:
        units = [unit for unit in units if inputs(unit) & changed]
    PASSED.mkdir(parents=True, exist_ok=True)
    units = [unit for unit in units if not stamp(unit).exists()]
    print(f"lint: clang-tidy on {len(units)} files", file=sys.stderr)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(tidy, units))
    return all(verdicts)

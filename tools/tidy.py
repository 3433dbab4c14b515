"""Runs clang-tidy on the translation units that need it."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import batched
from pathlib import Path

# A change to one of these can change the verdict on any file.
SETTINGS = [".clang-tidy", "environment.yml", "tools/environment.yml"]
BUILD = Path("build/lint")
RECENT_S = 6 * 3600
# Most of the time goes into library headers, so beyond this many files they are read once for a batch.
BATCH_ABOVE, BATCH_SIZE = 60, 12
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


@cache
def compile_flags() -> dict[Path, tuple[str, ...]]:
    """For each source, without the compiler before them and `-o OBJECT -c SOURCE` after."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    return {Path(entry["file"]): tuple(shlex.split(entry["command"])[1:-4]) for entry in entries}


def clang_tidy(*arguments: str) -> subprocess.CompletedProcess[str]:
    # clang does not find the headers of conda-forge's GCC by itself.
    compiler = re.findall(r"^CMAKE_CXX_COMPILER:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[0]
    target = subprocess.check_output([compiler, "-dumpmachine"], text=True).strip()
    prefix = Path(compiler).parents[1]
    flags = [f"--target={target}", f"--gcc-toolchain={prefix}", f"--sysroot={prefix / target / 'sysroot'}"]
    flags += ["-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"]
    command = ["clang-tidy", "--quiet", *(f"--extra-arg={flag}" for flag in flags), *arguments]
    return subprocess.run(command, check=False, capture_output=True, text=True)


def passes_alone(unit: str) -> bool:
    result = clang_tidy("-p", str(BUILD), unit)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def pass_together(units: tuple[str, ...]) -> bool:
    """The texts are joined rather than included, since some checks see only the main file."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp", dir=BUILD) as joined:
        joined.write("".join(Path(unit).read_text() for unit in units))
        joined.flush()
        flags = compile_flags()[Path(units[0]).resolve()]
        return clang_tidy("--checks=-readability-duplicate-include", joined.name, "--", *flags).returncode == 0


def tidy(units: tuple[str, ...]) -> bool:
    """A batch that fails is checked again file by file, which gives true lines and drops what joining caused."""
    stamps = {unit: stamp(unit) for unit in units}
    passed = units if len(units) > 1 and pass_together(units) else tuple(filter(passes_alone, units))
    for unit in passed:
        stamps[unit].touch()
    return passed == units


def batches(units: list[str]) -> list[tuple[str, ...]]:
    groups = defaultdict(list)
    for unit in units:
        flags = compile_flags().get(Path(unit).resolve())
        # Highway's sources include themselves, and a program has one main.
        is_single = flags is None or re.search(r"foreach_target|^int main\(", Path(unit).read_text(), re.MULTILINE)
        groups[unit if is_single or len(units) <= BATCH_ABOVE else (Path(unit).parts[:2], flags)].append(unit)
    return [batch for group in groups.values() for batch in batched(group, BATCH_SIZE)]


def check(units: list[str], *, only_changed: bool) -> bool:
    changed = changed_files() if only_changed else None
    if changed is not None and ".clang-tidy" not in changed:
        units = [unit for unit in units if inputs(unit) & changed]
    PASSED.mkdir(parents=True, exist_ok=True)
    units = [unit for unit in units if not stamp(unit).exists()]
    print(f"lint: clang-tidy on {len(units)} files", file=sys.stderr)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(tidy, batches(units)))
    return all(verdicts)

"""Runs every format, lint and type check. `./dev lint` calls it from the checkout's root."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

import tidy


def project_files(*patterns: str) -> list[str]:
    listed = tidy.git("ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns)
    return [name for name in listed.splitlines() if Path(name).exists()]


def run(*command: str) -> bool:
    print(f"lint: {command[0]}", file=sys.stderr)
    return subprocess.run(command, check=False).returncode == 0


def layers_include_downwards() -> bool:
    order = re.findall(r"^add_layer\((\w+)", Path("CMakeLists.txt").read_text(), re.MULTILINE)
    passed = True
    for name in project_files("src/*/*.h", "src/*/*.cpp"):
        layer = Path(name).parts[1]
        for included in re.findall(r'^#include "(\w+)/', Path(name).read_text(), re.MULTILINE):
            if included in order[order.index(layer) + 1 :]:
                print(f"{name}: includes {included}/, which is above {layer}/")
                passed = False
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("paths", nargs="*", help="run clang-tidy only on files under these paths")
    parser.add_argument("--changed", action="store_true", help="run clang-tidy only on what recent work touched")
    parser.add_argument("--fix", action="store_true", help="reformat files, and apply ruff's fixes")
    options = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    cpp = project_files("*.cpp", "*.h")
    python = project_files("*.py")
    pages = project_files("*.js", "*.css")
    units = [name for name in project_files(*options.paths) if name.endswith(".cpp")]
    results = [
        run("clang-format", *(["-i"] if options.fix else ["--dry-run", "--Werror"]), *cpp),
        layers_include_downwards(),
        run("shellcheck", "--external-sources", "dev", ".ci/run", *project_files("*.sh", "*.bash")),
        run("biome", "check", "--error-on-warnings", *(["--write"] if options.fix else []), *pages),
        run("ruff", "format", "--quiet", *([] if options.fix else ["--diff"]), *python),
        run("ruff", "check", "--quiet", *(["--fix"] if options.fix else []), *python),
        run("mypy", "--no-error-summary", *[name for name in python if not name.startswith("tests/")]),
        tidy.check(units, only_changed=options.changed),
    ]
    print("lint: passed" if all(results) else "lint: FAILED", file=sys.stderr)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

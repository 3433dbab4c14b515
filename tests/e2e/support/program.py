"""Runs the built program."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
SLIPWAY = ROOT / "build" / "slipway"


def slipway(*arguments, status=0, stdin="", env=None, cwd=None, timeout=600, wrapper=()):
    """Runs a command and checks its exit status. A value of None in `env` removes the variable."""
    merged = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    data = stdin.encode() if isinstance(stdin, str) else stdin
    command = [*wrapper, SLIPWAY, *map(str, arguments)]
    result = subprocess.run(command, input=data, capture_output=True, env=merged, cwd=cwd, timeout=timeout)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode(errors="replace")
    assert result.returncode == status, f"exit status {result.returncode}, not {status}:\n{result.stderr}"
    return result


def slipway_json(*arguments, **options):
    return json.loads(slipway(*arguments, "--json", **options).stdout)


def peak_kib(*arguments, refusal=None, stdin=b""):
    """A command's peak resident memory. It starts at the parent's size, so a small interpreter has to be the parent.

    With `refusal`, the command must refuse its input in those words, and is killed after a minute of CPU time."""
    script = f"""import resource, subprocess, sys
if {bool(refusal)}: resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
print(subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
    command = [sys.executable, "-c", script, SLIPWAY, *map(str, arguments)]
    result = subprocess.run(command, input=stdin, capture_output=True, check=True)
    status, peak = map(int, result.stdout.split())
    message = result.stderr.decode(errors="replace")
    assert status == (2 if refusal else 0), f"exit status {status}: {message[:2000]}"
    assert (refusal or "") in message
    return peak


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]

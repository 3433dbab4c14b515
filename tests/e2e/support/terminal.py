"""Runs the built program with a terminal as its stderr."""

import os
import pty
import subprocess
from contextlib import suppress

from support.program import SLIPWAY


def shown_on_terminal(*arguments, env):
    merged = {name: str(value) for name, value in {**os.environ, "TERM": "xterm", **env}.items() if value is not None}
    screen, line = pty.openpty()
    shown = b""
    with subprocess.Popen([SLIPWAY, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=line, env=merged) as run:
        os.close(line)
        with suppress(OSError):  # Linux reports the end as an error.
            while piece := os.read(screen, 4096):
                shown += piece
    os.close(screen)
    assert run.returncode == 0, shown
    return shown.decode()

"""Runs the built program while a test acts on it."""

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support.program import SLIPWAY


def wait_until(condition, timeout_s=300):
    deadline = time.monotonic() + timeout_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


class Running(subprocess.Popen):
    """Has its own process group, like a shell's job."""

    def __init__(self, arguments, env, folder):
        self._out, self._log = Path(folder) / "out", Path(folder) / "log"
        merged = {name: str(value) for name, value in {**os.environ, **env}.items() if value is not None}
        with self._out.open("w") as out, self._log.open("w") as log:
            super().__init__([SLIPWAY, *map(str, arguments)], stdout=out, stderr=log, env=merged, process_group=0)

    def out(self):
        return self._out.read_text()

    def log(self):
        return self._log.read_text()

    def wait_for(self, condition):
        """Fails if the program ends first."""
        wait_until(lambda: self.poll() is not None or condition())
        assert condition(), self.log()


@contextmanager
def started(*arguments, env=None):
    with tempfile.TemporaryDirectory() as folder, Running(arguments, env or {}, folder) as process:
        try:
            yield process
        finally:
            process.kill()

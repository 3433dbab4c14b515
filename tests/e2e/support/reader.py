"""Follows a page of the manual as its reader would."""

import os
import re
import signal
import subprocess
import sys
import tempfile

from support.background import wait_until
from support.markdown import blocks, shell_commands, shell_words, slipway_arguments


class Reader:
    """Runs commands in bash, and each must succeed. A server keeps running, as in a second terminal, until the next
    one needs its port. `outputs` has each command with its stdout."""

    def __init__(self, folder, env):
        self.folder, self.outputs = folder, []
        self._env = {name: str(value) for name, value in (os.environ | env).items() if value is not None}
        self._server = self._server_log = None

    def follow(self, text, edit=lambda command: command):
        """`edit` may change a command, or give None to leave it out. A YAML block that starts with its file's name
        in a comment is saved."""
        for language, block in blocks(text):
            if language == "python":
                self._run([sys.executable, "-c", block], block)
            elif language == "yaml" and (named := re.match(r"# (\S+\.yaml)\n", block)):
                (self.folder / named[1]).write_text(block)
            elif language == "sh":
                for command in filter(None, map(edit, shell_commands(language, block))):
                    self.type(command)

    def type(self, command):
        verb, *rest = (slipway_arguments(command) or [[None]])[0]
        if verb in ("serve", "up") or (verb == "ship" and "--detach" not in rest and not self._has_platform()):
            self._serve(command)
        else:
            self._run(["bash", "-o", "pipefail", "-c", command], command)
        return self.outputs[-1][1]

    def output_of(self, start):
        return next(output for command, output in self.outputs if command.startswith(start))

    def close(self):
        self._stop_server()
        self.type("slipway down")

    def _has_platform(self):
        return '"platform_running": true' in self.type("slipway list --json")

    def _run(self, arguments, command):
        options = {"cwd": self.folder, "env": self._env, "stdin": subprocess.DEVNULL, "timeout": 600}
        result = subprocess.run(arguments, capture_output=True, text=True, errors="replace", **options)
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
        self.outputs.append((command, result.stdout))

    def _serve(self, command):
        self._stop_server()
        words = [word for word in shell_words(command) if word != "&"]
        self._server_log = tempfile.NamedTemporaryFile("a+", errors="replace")  # noqa: SIM115
        self._server = subprocess.Popen(
            words, cwd=self.folder, env=self._env, stdout=self._server_log, stderr=subprocess.STDOUT
        )

        def announced():
            assert self._server.poll() is None, f"{command}\n{self._logged()}"
            return re.search(r"^(Serving .+|The platform is) at http", self._logged(), re.MULTILINE)

        wait_until(announced)
        self.outputs.append((command, self._logged()))

    def _logged(self):
        self._server_log.seek(0)
        return self._server_log.read()

    def _stop_server(self):
        if server := self._server:
            self._server = None
            with self._server_log:
                server.send_signal(signal.SIGINT)
                assert server.wait(120) == 0, self._logged()

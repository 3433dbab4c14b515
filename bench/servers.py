"""Servers of OpenAI's protocol as child processes on loopback."""

import http.client
import json
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PATIENCE_S = 600


@dataclass(frozen=True)
class Server:
    port: int
    process: subprocess.Popen[bytes]

    @contextmanager
    def request(self, path: str, body: dict[str, Any] | None = None) -> Iterator[http.client.HTTPResponse]:
        """Leaving the block closes the connection, whether or not the reply has been read."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)) as connection:
            text = json.dumps(body) if body else None
            connection.request("POST" if body else "GET", path, text, {"Content-Type": "application/json"})
            with connection.getresponse() as response:
                yield response

    def is_ready(self) -> bool:
        try:
            with self.request("/health") as response:
                return response.status == 200
        except ConnectionError:
            return False

    def complete(self, body: dict[str, Any]) -> Any:
        with self.request("/v1/completions", body) as response:
            if response.status != 200:
                raise SystemExit(f"{self.process.args!r} answered {response.status}: {response.read()[:500]!r}")
            return json.load(response)

    def memory_mib(self, field: str) -> float:
        """`field` is VmRSS for the resident memory, or VmHWM for its peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) / 1024


@contextmanager
def running(*command: str | int | Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [str(part) for part in (*command, "--host", "127.0.0.1", "--port", port)]
    with tempfile.TemporaryFile() as log, subprocess.Popen(arguments, stdout=log, stderr=log) as process:
        try:
            server = Server(port, process)
            deadline = time.monotonic() + PATIENCE_S
            while not server.is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise SystemExit(f"{arguments[0]} did not start:\n{log.read()[-2000:].decode(errors='replace')}")
                time.sleep(0.1)
            yield server
        finally:
            process.terminate()

"""llama.cpp's server on loopback, as an oracle for GGUF files."""

import http.client
import json
import os
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from support.program import free_port


def llama_program(name):
    return Path(os.environ["SLIPWAY_LLAMA_CPP"]) / name


@contextmanager
def llama_server(model):
    """Yields a function that posts JSON to a route, and has the `url`. Attention is f32, so only weights add error."""
    port = free_port()

    def post(route, **body):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            connection.request("POST", route, json.dumps(body))
            response = connection.getresponse()
            if response.status == 503:
                raise ConnectionError("still loading")
            assert response.status == 200, response.read()
            return json.load(response)

    flags = "--host 127.0.0.1 --offline --no-webui --no-warmup -fit off -c 256 -np 1 -t 1 -fa off -ctk f32 -ctv f32"
    command = [llama_program("llama-server"), "-m", model, "--port", str(port), *flags.split()]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            deadline = time.monotonic() + 120
            while True:
                try:
                    post("/tokenize", content="")
                    break
                except ConnectionError:
                    alive = process.poll() is None and time.monotonic() < deadline
                    assert alive, os.pread(log.fileno(), 100_000, 0).decode(errors="replace")
                    time.sleep(0.05)
            post.url = f"http://127.0.0.1:{port}"
            yield post
        finally:
            process.kill()

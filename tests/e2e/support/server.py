"""Runs `slipway serve` and talks to it."""

import json
import os
import re
import select
import subprocess
import tempfile
import urllib.error
import urllib.request
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from support.program import SLIPWAY

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Server(str):
    """A server's root URL. One that `serving` started also has its `name` and `process`."""

    def request(self, path, body=None, status=200, headers=None, method=None):
        """Checks the status and gives the reply's text. A `body` of bytes is sent as it is, and any other as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(self + path, data, headers or {}, method=method)
        try:
            reply = _direct.open(request, timeout=300)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            text = reply.read().decode()
        assert reply.status == status, f"status {reply.status}, not {status}: {text}"
        return text

    def get(self, path, **options):
        return json.loads(self.request(path, **options))

    def post(self, path, body, **options):
        return json.loads(self.request(path, body, **options))

    def send(self, body, path="/v1/completions"):
        """Starts a request and leaves its reply unread. Leaving the context hangs up."""
        connection = HTTPConnection(urlsplit(self).netloc, timeout=300)
        connection.request("POST", path, json.dumps(body))
        return closing(connection)

    def metric(self, *names, **labels):
        """The sum of the matching samples in one scrape."""
        from prometheus_client.parser import text_string_to_metric_families

        wanted = {f"slipway_{name}" for name in names}
        samples = (one for family in text_string_to_metric_families(self.request("/metrics")) for one in family.samples)
        return sum(one.value for one in samples if one.name in wanted and labels.items() <= one.labels.items())

    def client(self, api_key="unused"):
        """OpenAI's own client."""
        import openai

        direct = openai.DefaultHttpxClient(trust_env=False)
        return openai.OpenAI(base_url=self + "/v1", api_key=api_key, max_retries=0, http_client=direct)


@contextmanager
def serving(model, *flags, env=None):
    """Serves a model on a free port and gives its Server. Checks that it ends cleanly, having printed one line."""
    command = [SLIPWAY, "serve", *map(str, [model, *flags]), *([] if "--port" in flags else ["--port", "0"])]
    variables = {name: value for name, value in os.environ.items() if name != "SLIPWAY_API_KEY"} | (env or {})
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=variables, text=True) as process,
    ):

        def logged():
            log.seek(0)
            return log.read()

        try:
            assert select.select([process.stdout], [], [], 300)[0], "the server did not start"
            announcement = re.fullmatch(r"Serving (.+) at (http://\S+)\n", process.stdout.readline())
            assert announcement, logged()
            server = Server(announcement[2])
            server.name, server.process = announcement[1], process
            yield server
            process.terminate()
            assert process.wait(60) == 0, logged()
            assert process.stdout.read() == ""
        finally:
            process.kill()

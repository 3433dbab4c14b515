"""A proxy before SeaweedFS that records each S3 request and can spoil it."""

import http.client
import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from support.seaweed import aws_variables, signed


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None  # The connection closes after this much of the body.


def error(status, code, message="", **headers):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
    return Reply(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


class Request:
    def __init__(self, method, target, headers, body, port):
        self.method, self.target, self.headers, self.body, self._port = method, target, headers, body, port
        self.query = dict(parse_qsl(urlsplit(target).query, keep_blank_values=True))
        self.key = unquote(urlsplit(target).path)[1:].partition("/")[2]
        self.name = self.key.rpartition("/")[2]
        self.size, self.at, self.reply_size, self.forwarded = len(body), time.monotonic(), 0, False

    @property
    def kind(self):
        if not self.key:
            return "bucket" if self.method == "PUT" else "uploads" if "uploads" in self.query else "list"
        if "x-amz-copy-source" in self.headers:
            return "copy"
        if "uploadId" in self.query:
            return {"PUT": "part", "POST": "complete", "GET": "parts", "DELETE": "abort"}[self.method]
        return "begin" if self.method == "POST" else self.method.lower()

    def forward(self):
        """Passes it on as it was signed, so that SeaweedFS checks the signature."""
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=300)
        try:
            connection.request(self.method, self.target, self.body, self.headers)
            reply = connection.getresponse()
            self.forwarded = True
            return Reply(reply.status, reply.read(), {name.lower(): value for name, value in reply.getheaders()})
        finally:
            connection.close()

    def forward_changed(self, *, without=(), **query):
        """Passes a request without a body on, signed anew."""
        kept = {name: self.headers[name] for name in ("host", "range", "if-match") if name in self.headers}
        parts = urlsplit(self.target)
        pairs = [*filter(None, parts.query.split("&")), *(f"{n.replace('_', '-')}={v}" for n, v in query.items())]
        text = "&".join(sorted(pairs))
        self.headers = signed(self.method, parts.path, text, {n: v for n, v in kept.items() if n not in without})
        self.target = f"{parts.path}?{text}"
        return self.forward()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        size = int(self.headers.get("content-length", 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self.rfile.read(size), self.server.upstream)
        reply = self.server.decide(request) if request.size == size else None
        request.body = b""
        if reply is None or reply.cut_at is not None:
            self.close_connection = True
        if reply is None:
            return
        request.reply_size = len(reply.body[: reply.cut_at])
        self.send_response_only(reply.status)
        length = reply.headers.get("content-length", 0) if self.command == "HEAD" else len(reply.body)
        for name, value in (reply.headers | {"content-length": length}).items():
            if name not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body[: reply.cut_at])

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class S3Proxy(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.requests, self.spoiled = upstream, [], []
        self.env = aws_variables(f"http://127.0.0.1:{self.server_port}")
        self.released = threading.Event()
        self._faults, self._lock = [], threading.Lock()

    def spoil(self, kind, action, *, times=None, when=lambda request: True):
        """`action` takes a Request and gives a Reply, or None to drop the connection."""
        self._faults.append({"kind": kind, "action": action, "times": times, "when": when})

    def hold(self, _request):
        """An action that never answers."""
        self.released.wait()

    def reset(self):
        with self._lock:
            self._faults, self.requests, self.spoiled = [], [], []

    def seen(self, kind, name=None):
        return [each for each in self.requests if each.kind == kind and name in (None, each.name)]

    def decide(self, request):
        action = Request.forward
        with self._lock:
            self.requests.append(request)
            for fault in self._faults:
                if fault["kind"] == request.kind and fault["times"] != 0 and fault["when"](request):
                    fault["times"] = fault["times"] and fault["times"] - 1
                    action = fault["action"]
                    self.spoiled.append(request)
                    break
        return action(request)


@contextmanager
def running_proxy(seaweed):
    """Start it from inside SeaweedFS's network."""
    with S3Proxy(seaweed.port) as proxy:
        thread = threading.Thread(target=proxy.serve_forever, args=[0.02])
        thread.start()
        try:
            yield proxy
        finally:
            proxy.released.set()
            proxy.shutdown()
            thread.join()

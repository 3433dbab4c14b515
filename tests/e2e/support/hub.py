"""A stand-in for the Hugging Face Hub on loopback, with a second host that stores its large files."""

import hashlib
import json
import os
import ssl
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

LARGE_SUFFIXES = (".safetensors", ".bin", ".pt", ".gguf", ".onnx")
PAGE_SIZE = 4


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes


@dataclass
class Reply:
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    cut_after: int | None = None
    """Sends only this much of the body, and hangs up once `hold` is set."""
    hold: threading.Event | None = None
    lost: bool = False
    """Sends nothing at all, and hangs up once `hold` is set."""


def json_reply(value, status=200, **headers):
    return Reply(status, {"Content-Type": "application/json", **headers}, json.dumps(value).encode())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        address = urlsplit(self.path)
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length // 2 if self.server.host.drops(self.command, address.path) else length)
        if len(body) < length:
            self.close_connection = True
            return
        headers = {name.replace("authorization", "Authorization"): value for name, value in self.headers.items()}
        request = Request(self.command, address.path, parse_qs(address.query), headers, body)
        self.server.host.requests.append(request)
        reply = self.server.host.answer(request)
        if not reply.lost:
            self.send_reply(reply)
        if reply.hold:
            reply.hold.wait(60)
        self.close_connection |= reply.lost or reply.cut_after is not None

    def send_reply(self, reply):
        self.send_response(reply.status)
        for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body[: reply.cut_after])

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def log_message(self, *_):
        pass


@dataclass
class Host:
    answer: object
    url: str = ""
    requests: list = field(default_factory=list)
    drops: object = lambda method, path: False
    """Whether to hang up halfway through a request's body."""


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def hosting(answer, certificate=None, name="127.0.0.1"):
    """Runs a server whose `answer` turns a Request into a Reply. `certificate` is a PEM file that includes its key."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.handle_error = lambda *_: None  # Clients hang up on purpose.
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.host = Host(answer, f"{'https' if certificate else 'http'}://{name}:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.host
        finally:
            server.shutdown()


def git_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Large(bytes):
    """Content that is in LFS whatever its name."""


def in_lfs(path, content):
    return isinstance(content, Large) or (path.endswith(LARGE_SUFFIXES) and len(content) > 0)


def etag(path, content):
    return hashlib.sha256(content).hexdigest() if in_lfs(path, content) else git_id(content)


def refusal(status, code, **headers):
    return json_reply({"error": code}, status, **{"X-Error-Code": code}, **headers)


class Hub:
    """`tamper(request, reply)` sees every exchange of both hosts, and may change the reply or return another."""

    def __init__(self):
        self.revisions = {}
        self.gated = {}
        self.private = set()
        self.redirects = True
        self.tamper = lambda request, reply: None
        self.front = self.storage = None
        self._sent = []

    def publish(self, repository, files, revision="main"):
        """Returns the commit."""
        commit = hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()
        self.revisions.setdefault(repository, {}).update({revision: (commit, files), commit: (commit, files)})
        return commit

    def downloads(self):
        """The files that either host has sent since the last call."""
        sent, self._sent = self._sent, []
        return sorted(sent)

    def answer(self, request):
        reply = self._route(request)
        return self.tamper(request, reply) or reply

    def _route(self, request):
        parts = [unquote(part) for part in request.path.removeprefix("/api/models").split("/")[1:]]
        if len(parts) < 4:
            return Reply(404)
        repository, route, revision, path = "/".join(parts[:2]), parts[2], parts[3], "/".join(parts[4:])
        if repository not in self.revisions:
            return refusal(401, "RepoNotFound")
        if revision not in self.revisions[repository]:
            return refusal(404, "RevisionNotFound")
        commit, files = self.revisions[repository][revision]
        allowed = repository not in self.gated or request.headers.get("Authorization") == self.gated[repository]
        if route == "revision":
            about = {"id": repository, "sha": commit, "private": repository in self.private}
            return json_reply(about | {"siblings": [{"rfilename": name} for name in files]})
        if route == "tree":
            return self._tree(request, files, allowed)
        if route == "stored":
            return self._send(request, path, files[path], {"ETag": '"the-storage-hosts-own"'})
        if not allowed:
            return refusal(401, "GatedRepo")
        if path not in files:
            return refusal(404, "EntryNotFound", **{"X-Repo-Commit": commit})
        tag = f'"{etag(path, files[path])}"'
        if self.redirects and in_lfs(path, files[path]):
            location = f"{self.storage.url}/{repository}/stored/{commit}/{quote(path)}"
            linked = {"X-Linked-Etag": tag, "X-Linked-Size": len(files[path]), "Location": location}
            return Reply(302, {"X-Repo-Commit": commit, **linked}, b"Found.")
        return self._send(request, path, files[path], {"X-Repo-Commit": commit, "ETag": tag})

    def _send(self, request, path, content, headers):
        if request.method == "GET":
            self._sent.append(path)
        if "Range" not in request.headers:
            return Reply(200, headers, content)
        first, last = request.headers["Range"].removeprefix("bytes=").split("-")
        start, end = int(first), min(int(last or len(content)) + 1, len(content))
        return Reply(206, headers | {"Content-Range": f"bytes {start}-{end - 1}/{len(content)}"}, content[start:end])

    def _tree(self, request, files, allowed):
        entries = []
        for path, content in files.items():
            entries.append({"type": "file", "path": path, "size": len(content), "oid": git_id(content)})
            if in_lfs(path, content):
                large = {"oid": etag(path, content) if allowed else "*" * 64, "size": len(content), "pointerSize": 130}
                entries[-1] |= {"oid": git_id(b"pointer to " + content), "lfs": large}
        start = int(request.query.get("cursor", [0])[0])
        following = f'<{self.front.url}{request.path}?cursor={start + PAGE_SIZE}>; rel="next"'
        more = start + PAGE_SIZE < len(entries)
        return json_reply(entries[start : start + PAGE_SIZE], Link=following if more else None)


@contextmanager
def running_hub(certificate=None, kind=Hub):
    hub = kind()
    with hosting(hub.answer, certificate) as hub.front, hosting(hub.answer, certificate, "localhost") as hub.storage:
        yield hub


def hub_variables(hub, home):
    """Points a program at the stand-in and a fresh cache, with none of the user's Hub settings."""
    cleared = {name: None for name in os.environ if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_"))}
    return cleared | {"HF_ENDPOINT": hub.front.url, "HF_HOME": home}


def contents(folder):
    """A folder's files at any depth, as `Hub.publish` takes them."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}

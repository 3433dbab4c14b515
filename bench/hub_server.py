"""A Hub on loopback that costs as little as it can, so that the clients are what is measured.

It counts the large files' bytes and throws them away, and serves downloads from the folder that was uploaded.
"""

import base64
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

PART_BYTES = 16_000_000
PIECE_BYTES = 1 << 20


class HubServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, folder: Path, bytes_per_s: float | None, delay_s: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.bytes_per_s, self.delay_s = folder, bytes_per_s, delay_s
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.trees: dict[str, dict[str, dict[str, Any]]] = {}
        self.received_bytes = 0
        self.lock = threading.Lock()
        self.link_free_at = 0.0

    def pace(self, size: int) -> None:
        """All connections share one link."""
        if self.bytes_per_s:
            with self.lock:
                done_at = self.link_free_at = max(self.link_free_at, time.monotonic() - 0.01) + size / self.bytes_per_s
            time.sleep(max(0.0, done_at - time.monotonic()))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: HubServer

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def begin(self, status: int, size: int, headers: dict[str, str]) -> None:
        time.sleep(self.server.delay_s)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(size)}).items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, value: object, status: int = 200, headers: dict[str, str] | None = None) -> None:
        body = json.dumps(value).encode()
        self.begin(status, len(body), headers or {})
        self.wfile.write(body)

    def route(self) -> list[str]:
        """Owner, name, route, revision and path."""
        return unquote(urlsplit(self.path).path).removeprefix("/api/models").split("/", 5)[1:]

    def do_PUT(self) -> None:
        left, piece = int(self.headers["Content-Length"]), memoryview(bytearray(PIECE_BYTES))
        while left and (size := self.rfile.readinto(piece[: min(left, PIECE_BYTES)])):
            left -= size
            with self.server.lock:
                self.server.received_bytes += size
            self.server.pace(size)
        self.reply({}, headers={"ETag": '"part"'})

    def do_POST(self) -> None:
        lines = [json.loads(line) for line in self.rfile.read(int(self.headers["Content-Length"])).splitlines()]
        route = self.route()
        if route[-1] == "create":
            self.server.trees.setdefault(lines[0]["name"], {})
            self.reply({"url": f"{self.server.url}/{lines[0]['organization']}/{lines[0]['name']}"})
        elif "preupload" in route:
            modes = {one["path"]: "lfs" if one["size"] > 10_000_000 else "regular" for one in lines[0]["files"]}
            self.reply({"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]})
        elif route[-1].endswith("batch"):
            self.reply({"objects": [one | {"actions": self.actions(one["size"])} for one in lines[0]["objects"]]})
        elif "commit" in route:
            self.server.trees[route[1]] |= {line["value"]["path"]: listed(line["value"]) for line in lines[1:]}
            commit = self.commit(route[1])
            self.reply({"commitOid": commit, "commitUrl": f"{self.server.url}/{route[0]}/{route[1]}/commit/{commit}"})
        else:
            self.reply({})

    def actions(self, size: int) -> dict[str, Any]:
        parts = {str(i + 1): f"{self.server.url}/part" for i in range((size - 1) // PART_BYTES + 1)}
        return {"upload": {"href": f"{self.server.url}/complete", "header": parts | {"chunk_size": str(PART_BYTES)}}}

    def commit(self, name: str) -> str:
        return hashlib.sha1(repr(self.server.trees[name]).encode()).hexdigest()

    def do_GET(self) -> None:
        owner, name, route, *rest = self.route()
        if (tree := self.server.trees.get(name)) is None:
            self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        elif route == "tree":
            self.reply(list(tree.values()))
        elif route == "resolve":
            self.send_file(tree[rest[1]], self.commit(name))
        else:
            self.reply(
                {"id": f"{owner}/{name}", "sha": self.commit(name), "siblings": [{"rfilename": p} for p in tree]}
            )

    def do_HEAD(self) -> None:
        self.do_GET()

    def send_file(self, entry: dict[str, Any], commit: str) -> None:
        self.begin(200, entry["size"], {"X-Repo-Commit": commit, "ETag": f'"{entry.get("lfs", entry)["oid"]}"'})
        if self.command == "HEAD":
            return
        with (self.server.folder / entry["path"]).open("rb") as file:
            for offset in range(0, entry["size"], PIECE_BYTES):
                self.server.pace(self.connection.sendfile(file, offset, PIECE_BYTES))


def listed(added: dict[str, Any]) -> dict[str, Any]:
    entry = {"type": "file", "path": added["path"]}
    if "oid" in added:
        large = {"oid": added["oid"], "size": added["size"], "pointerSize": 134}
        return entry | {"size": added["size"], "oid": added["oid"][:40], "lfs": large}
    content = base64.b64decode(added["content"])
    return entry | {"size": len(content), "oid": hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()}

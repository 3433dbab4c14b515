"""The stand-in Hub with its routes for uploading. It is strict, so that a client's mistake shows as a refusal."""

import base64
import fnmatch
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from urllib.parse import unquote

from support.hub import LARGE_SUFFIXES, Hub, Large, Reply, etag, json_reply, refusal

TOKEN = "hf_aSecretThatMayWrite"
READ_TOKEN = "hf_aSecretThatMayOnlyPropose"
SIGNATURE = "aSecretSignature"
LFS_JSON = "application/vnd.git-lfs+json"
PART_BYTES = 10_000
LARGE_BYTES = 50_000


class Refused(Exception):
    def __init__(self, status, message):
        self.reply = json_reply({"error": message}, status, **{"X-Error-Message": message})


def require(condition, status, message):
    if not condition:
        raise Refused(status, message)


def goes_to_lfs(path, size):
    return path.endswith(LARGE_SUFFIXES) or size > LARGE_BYTES


def part_tag(content):
    return f'"{hashlib.md5(content).hexdigest()}"'


@dataclass
class Session:
    oid: str
    size: int
    parts: dict = field(default_factory=dict)


@dataclass
class Commit:
    id: str
    revision: str
    summary: str
    description: str


class WritableHub(Hub):
    """`intercept(request)` may answer in the Hub's place, so that the request has no effect."""

    def __init__(self):
        super().__init__()
        self.objects = {}
        self.sessions = {}
        self.commits = []
        self.pull_requests = {}
        self.intercept = lambda request: None
        self._sessions_begun = 0
        self._lock = threading.Lock()

    def files(self, repository, revision="main"):
        """Without the .gitattributes that a new repository comes with."""
        return {
            path: data for path, data in self.revisions[repository][revision][1].items() if path != ".gitattributes"
        }

    def parts_received(self):
        return [request for request in self.storage.requests if request.method == "PUT"]

    def answer(self, request):
        return self.intercept(request) or super().answer(request)

    def _route(self, request):
        name = "([^/]+/[^/]+)"
        routes = {
            "POST /api/repos/create": self._create,
            "POST /api/validate-yaml": self._validate_card,
            f"POST /api/models/{name}/branch/([^/]+)": self._branch,
            f"POST /api/models/{name}/preupload/([^/]+)": self._preupload,
            f"POST /{name}\\.git/info/lfs/objects/batch": self._batch,
            r"PUT /parts/(\d+)/(\d+)": self._part,
            r"POST /api/complete_multipart/(\d+)": self._complete,
            f"POST /{name}\\.git/info/lfs/objects/verify": self._verify,
            f"POST /api/models/{name}/commit/([^/]+)": self._commit,
            f"GET /api/models/{name}/discussions": self._discussions,
        }
        for pattern, route in routes.items():
            if found := re.fullmatch(pattern, f"{request.method} {request.path}"):
                try:
                    with self._lock:
                        return route(request, *map(unquote, found.groups()))
                except Refused as refused:
                    return refused.reply
        if not self._tokens(request) and any(f"/{one}/resolve/" in request.path for one in self.private):
            return refusal(401, "RepoNotFound")
        return super()._route(request)

    def _tokens(self, request):
        return [token for token in (TOKEN, READ_TOKEN) if request.headers.get("Authorization") == f"Bearer {token}"]

    def _admit(self, request, repository=None, revision=None, writes=True):
        require(self._tokens(request), 401, "Invalid credentials in Authorization header")
        proposes = request.query.get("create_pr") == ["1"]
        require(self._tokens(request) == [TOKEN] or proposes or not writes, 403, "Forbidden: pass create_pr=1")
        require(repository is None or repository in self.revisions, 404, "Repository not found")
        require(revision is None or revision in self.revisions[repository], 404, "Invalid rev id")

    def _json(self, request, content_type="application/json"):
        require(request.headers.get("Content-Type") == content_type, 415, f"Send {content_type}")
        return json.loads(request.body)

    def _create(self, request):
        self._admit(request)
        body = self._json(request)
        repository = f"{body['organization']}/{body['name']}"
        address = {"url": f"{self.front.url}/{repository}"}
        if repository in self.revisions:
            return json_reply(address | {"error": "You already created this model repo"}, 409)
        self.publish(repository, {".gitattributes": b"*.safetensors filter=lfs diff=lfs merge=lfs -text\n"})
        if body.get("visibility") == "private":
            self.private.add(repository)
        return json_reply(address)

    def _validate_card(self, request):
        wrong = "license: made-up" in self._json(request)["content"]
        errors = [{"message": '"license" must be one of [apache-2.0, mit]'}] if wrong else []
        return json_reply({"errors": errors, "warnings": []}, 400 if wrong else 200)

    def _branch(self, request, repository, branch):
        self._admit(request, repository)
        require(branch not in self.revisions[repository], 409, "Reference already exists")
        self.revisions[repository][branch] = self.revisions[repository]["main"]
        return json_reply({})

    def _preupload(self, request, repository, revision):
        self._admit(request, repository, revision)
        stored = self.revisions[repository][revision][1]
        patterns = stored.get(".gitignore", b"").decode().split()
        files = self._json(request)["files"]
        require(len(files) <= 256, 400, "Too many files")
        answers = []
        for file in files:
            path = file["path"]
            require(len(base64.b64decode(file["sample"], validate=True)) == min(512, file["size"]), 400, "Bad sample")
            mode = "lfs" if goes_to_lfs(path, file["size"]) else "regular"
            ignored = any(fnmatch.fnmatch(path, pattern) for pattern in patterns)
            oid = etag(path, stored[path]) if path in stored else None
            answers.append({"path": path, "uploadMode": mode, "shouldIgnore": ignored, "oid": oid})
        return json_reply({"files": answers})

    def _batch(self, request, repository):
        body = self._json(request, LFS_JSON)
        self._admit(request, repository, writes="ref" in body)
        require(request.headers.get("Accept") == LFS_JSON, 406, f"Accept {LFS_JSON}")
        require(body["operation"] == "upload" and body["hash_algo"] == "sha256", 422, "Unknown operation")
        require(len(body["objects"]) <= 256, 400, "Too many objects")
        verify = {"href": f"{self.front.url}/{repository}.git/info/lfs/objects/verify"}
        objects = []
        for one in body["objects"]:
            if one["oid"] not in self.objects:
                one |= {"actions": {"upload": self._begin(one["oid"], one["size"]), "verify": verify}}
            objects.append(one)
        return json_reply({"transfer": "multipart", "objects": objects})

    def _begin(self, oid, size):
        """As on the Hub, each request for a file starts a new upload. Part 0 is a whole file."""
        self._sessions_begun += 1
        number = str(self._sessions_begun)
        self.sessions[number] = Session(oid, size)

        def address(part):
            return f"{self.storage.url}/parts/{number}/{part}?signature={SIGNATURE}"

        if size <= PART_BYTES:
            return {"href": address(0)}
        # Sorted as text, in which 10 comes before 2.
        parts = {part: address(part) for part in sorted(map(str, range(1, (size - 1) // PART_BYTES + 2)))}
        href = f"{self.front.url}/api/complete_multipart/{number}?signature={SIGNATURE}"
        return {"href": href, "header": {"chunk_size": str(PART_BYTES), **parts}}

    def _session(self, request, number):
        require("Authorization" not in request.headers, 400, "Only one auth mechanism allowed")
        require(request.query.get("signature") == [SIGNATURE], 403, "The signature does not match")
        require(number in self.sessions, 403, f"Request has expired: {request.path}?signature={SIGNATURE}")
        return self.sessions[number]

    def _store(self, number, content):
        session = self.sessions.pop(number)
        require((hashlib.sha256(content).hexdigest(), len(content)) == (session.oid, session.size), 400, "Bad digest")
        self.objects[session.oid] = Large(content)

    def _part(self, request, number, part):
        require("Content-Length" in request.headers, 411, "Length required")
        self._session(request, number).parts[int(part)] = request.body
        if part == "0":
            self._store(number, request.body)
        return Reply(headers={"ETag": part_tag(request.body)})

    def _complete(self, request, number):
        session, body = self._session(request, number), self._json(request, LFS_JSON)
        arrived = sorted(session.parts.items())
        tags = [{"partNumber": part, "etag": part_tag(content)} for part, content in arrived]
        require(body == {"oid": session.oid, "parts": tags}, 400, "Invalid part")
        self._store(number, b"".join(content for _, content in arrived))
        return json_reply({})

    def _verify(self, request, repository):
        self._admit(request, repository, writes=False)
        body = self._json(request)
        require(len(self.objects.get(body["oid"], b"")) == body["size"], 404, "Object does not exist")
        return json_reply({})

    def _change(self, files, key, value):
        path = value["path"]
        require(not {"", ".", "..", ".git"} & set(path.split("/")), 400, "Invalid path")
        if key == "deletedFile":
            require(files.pop(path, None) is not None, 404, "A file with this name doesn't exist")
        elif key == "lfsFile":
            require(value["algo"] == "sha256" and value["oid"] in self.objects, 400, "The LFS object is missing")
            require(len(self.objects[value["oid"]]) == value["size"], 400, "The LFS object has another size")
            files[path] = self.objects[value["oid"]]
        else:
            require((key, value["encoding"]) == ("file", "base64"), 400, "Unknown operation")
            files[path] = base64.b64decode(value["content"], validate=True)
            require(not files[path] or not goes_to_lfs(path, len(files[path])), 400, "This file belongs in LFS")

    def _commit(self, request, repository, revision):
        self._admit(request, repository, revision)
        require(request.headers.get("Content-Type") == "application/x-ndjson", 415, "Send JSON lines")
        first, *changes = map(json.loads, request.body.splitlines())
        header = first["value"]
        require(first["key"] == "header" and header["summary"] and "\n" not in header["summary"], 400, "Bad header")
        parent, files = self.revisions[repository][revision]
        require(header.get("parentCommit", parent) == parent, 412, "A commit has happened since")
        files = dict(files)
        for change in changes:
            self._change(files, change["key"], change["value"])
        reply = {}
        if request.query.get("create_pr") == ["1"]:
            titles = self.pull_requests.setdefault(repository, [])
            titles.append(header["summary"])
            revision = f"refs/pr/{len(titles)}"
            reply["pullRequestUrl"] = f"{self.front.url}/{repository}/discussions/{len(titles)}"
        commit = self.publish(repository, files, revision)
        self.commits.append(Commit(commit, revision, header["summary"], header["description"]))
        return json_reply(reply | {"commitOid": commit, "commitUrl": f"{self.front.url}/{repository}/commit/{commit}"})

    def _discussions(self, request, repository):
        titles, page = self.pull_requests.get(repository, []), int(request.query["p"][0])
        about = {"status": "open", "isPullRequest": True, "createdAt": "2026-01-01T00:00:00.000Z"}
        about["repo"] = {"name": repository, "type": "model"}
        one = [about | {"num": page + 1, "title": title} for title in titles[page : page + 1]]
        return json_reply({"count": len(titles), "start": page, "discussions": one})

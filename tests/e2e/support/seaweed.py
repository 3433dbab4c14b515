"""SeaweedFS as an S3 server, and a small client of our own to look into it."""

import hashlib
import hmac
import http.client
import itertools
import os
import secrets
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from support.background import wait_until
from support.network import server_program

ACCESS_KEY = "AKIASLIPWAYTESTS0001"
SECRET_KEY = "c2xpcHdheSB0ZXN0cyBvbmx5LCBub3QgYSBrZXk1"
REGION = "us-east-1"


def aws_variables(endpoint):
    """Points the AWS SDK and rclone's remote `s3:` at a server, and away from the user's own settings."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": "",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_SESSION_TOKEN": "",
        "AWS_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "RCLONE_CONFIG": os.devnull,
        "RCLONE_CONFIG_S3_TYPE": "s3",
        "RCLONE_CONFIG_S3_PROVIDER": "SeaweedFS",
        "RCLONE_CONFIG_S3_ENDPOINT": endpoint,
        "RCLONE_CONFIG_S3_ACCESS_KEY_ID": ACCESS_KEY,
        "RCLONE_CONFIG_S3_SECRET_ACCESS_KEY": SECRET_KEY,
    }


def signed(method, path, query, headers):
    """`headers`, whose names are in lowercase, with those of Signature Version 4."""
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    headers = dict(sorted({**headers, "x-amz-date": now, "x-amz-content-sha256": "UNSIGNED-PAYLOAD"}.items()))
    names, scope = ";".join(headers), [now[:8], REGION, "s3", "aws4_request"]
    lines = [
        method,
        path,
        query,
        *(f"{name}:{value}" for name, value in headers.items()),
        "",
        names,
        "UNSIGNED-PAYLOAD",
    ]
    text = "\n".join(["AWS4-HMAC-SHA256", now, "/".join(scope), hashlib.sha256("\n".join(lines).encode()).hexdigest()])
    key = f"AWS4{SECRET_KEY}".encode()
    for part in [*scope, text]:
        key = hmac.digest(key, part.encode(), "sha256")
    proof = f"Credential={ACCESS_KEY}/{'/'.join(scope)}, SignedHeaders={names}, Signature={key.hex()}"
    return headers | {"authorization": f"AWS4-HMAC-SHA256 {proof}"}


class Seaweed:
    """Is reached from inside its network. Objects are named `s3://bucket/key`."""

    def __init__(self, port):
        self.port = port
        self.endpoint = f"http://127.0.0.1:{port}"
        self.env = aws_variables(self.endpoint)
        self._numbers = itertools.count()

    def new_prefix(self):
        """An empty `s3://bucket/prefix`. They share a bucket, since each bucket takes volumes of its own."""
        return f"s3://tests/prefix-{next(self._numbers)}"

    def request(self, method, address, query=None, body=b"", headers=None):
        """Checks for success, and gives the reply with its `body`."""
        path = quote(address.removeprefix("s3:/"))
        text = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted((query or {}).items()))
        headers = signed(method, path, text, {"host": f"127.0.0.1:{self.port}", **(headers or {})})
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        try:
            connection.request(method, f"{path}?{text}" if text else path, body, headers)
            reply = connection.getresponse()
            reply.body = reply.read()
        finally:
            connection.close()
        if reply.status // 100 != 2:
            raise OSError(f"{method} {address}: status {reply.status}: {reply.body[:300]!r}")
        return reply

    def get(self, address):
        return self.request("GET", address).body

    def put(self, address, content, headers=None):
        self.request("PUT", address, body=content, headers=headers)

    def keys(self, prefix, *, unfinished=False):
        """The first thousand objects under a prefix, relative to it; or else its unfinished multipart uploads."""
        bucket, _, start = f"{prefix.removeprefix('s3://')}/".partition("/")
        query = {"prefix": start} | ({"uploads": ""} if unfinished else {"list-type": "2"})
        listing = ElementTree.fromstring(self.request("GET", f"s3://{bucket}", query).body)
        keys = [key.text for key in listing.iterfind(".//{*}Key")]
        return sorted(key.removeprefix(start) for key in keys if key.startswith(start) and not key.endswith("/"))

    def contents(self, prefix):
        return {key: self.get(f"{prefix}/{key}") for key in self.keys(prefix)}


def _sockets(port):
    """SeaweedFS names these after its ports, and every network namespace shares them."""
    return [path for each in range(port, port + 4) for path in Path("/tmp").glob(f"seaweedfs-*-{each + 10000}.sock")]


@contextmanager
def running_seaweed(network, parent=None):
    """Gives a Seaweed once it takes writes. Its data lies in a temporary folder, under `parent` if that is given."""
    while _sockets(port := 10000 + 4 * secrets.randbelow(2500)):
        pass
    server = Seaweed(port)
    with tempfile.TemporaryDirectory(dir=parent) as folder, tempfile.TemporaryDirectory() as short:
        log = Path(folder) / "log"
        command = [server_program("weed"), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
        command += ["-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=64"]
        command += [f"-{name}.port={port + i}" for i, name in enumerate(["s3", "master", "volume", "filer"])]
        command += ["-s3.port.iceberg=0", f"-filer.localSocket={short}/filer.sock", f"-s3.localSocket={short}/s3.sock"]

        def takes_writes():
            assert process.poll() is None, log.read_text()
            try:
                server.put("s3://tests/ready", b"ready" * 1000)
            except OSError:
                time.sleep(0.5)
                return False
            return True

        try:
            with network.running(command, log, server.env) as process:
                with network.entered():
                    wait_until(takes_writes)
                yield server
        finally:
            for path in _sockets(port):
                path.unlink()

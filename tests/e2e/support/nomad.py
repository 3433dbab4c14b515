"""A Nomad agent that looks at nothing beyond its own network, and a gate to put before it."""

import os
import signal
import socket
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.background import wait_until
from support.network import server_program
from support.server import Server

PORT = 4646
TOKEN = "0b5f4a3c-token-for-tests-only"
SETTINGS = """
disable_update_check = true
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
client {
  network_interface = "lo"
  cpu_total_compute = 100000
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "raw_exec"
  }
}
plugin "raw_exec" {
  config { enabled = true }
}
"""


def nomad_variables(address, token=None):
    """Points a command at an agent, and away from the user's own settings."""
    return {"NOMAD_ADDR": address, "NOMAD_TOKEN": token or "", "NOMAD_NAMESPACE": "", "NOMAD_REGION": ""}


class Nomad(Server):
    """An agent's address, with its `folder`. It is reached from inside its network."""

    def jobs(self):
        return [job["ID"] for job in self.get("/v1/jobs")]

    def tasks(self, release=None):
        """The process ids of what its jobs run, or of one release's replicas."""

        def is_task(process):
            try:
                words, variables = ((process / name).read_bytes().split(b"\0") for name in ("cmdline", "environ"))
            except OSError:
                return False
            is_ours = any(each.startswith(f"NOMAD_ALLOC_DIR={self.folder}/".encode()) for each in variables)
            return is_ours and (release is None or f"--name={release}".encode() in words)

        return {int(process.name) for process in Path("/proc").glob("[0-9]*") if is_task(process)}

    def purge(self):
        for job in self.jobs():
            self.request(f"/v1/job/{job}?purge=true", method="DELETE")
        for variable in self.get("/v1/vars"):
            self.request(f"/v1/var/{variable['Path']}", method="DELETE", status=204)
        wait_until(lambda: not self.tasks())

    @contextmanager
    def ineligible(self):
        """Its one node keeps what it runs, and takes no more."""
        path = f"/v1/node/{self.get('/v1/nodes')[0]['ID']}/eligibility"
        self.post(path, {"Eligibility": "ineligible"})
        try:
            yield
        finally:
            self.post(path, {"Eligibility": "eligible"})


@contextmanager
def running_nomad(network):
    """Its tasks inherit no credentials from it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        agent = Nomad(f"http://127.0.0.1:{PORT}")
        agent.folder = folder
        settings, log = Path(folder) / "agent.hcl", Path(folder) / "log"
        settings.write_text(SETTINGS)
        # As an ordinary user it mounts nothing and changes no cgroup.
        command = ["env", "-i", f"PATH={os.defpath}", f"HOME={folder}", f"TMPDIR={folder}"]
        command += ["AWS_EC2_METADATA_DISABLED=true", "unshare", "--map-user=1000", "--map-group=1000"]
        command += [server_program("nomad"), "agent", "-dev", "-bind", "127.0.0.1"]
        command += ["-data-dir", f"{folder}/data", "-config", settings]

        def is_ready():
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
            with suppress(OSError, AssertionError):
                return [node["Status"] for node in agent.get("/v1/nodes")] == ["ready"]

        with network.running(command, log) as process:
            with network.entered():
                wait_until(is_ready)
            try:
                yield agent
            finally:
                # Tasks leave the agent's process group.
                try:
                    with network.entered():
                        agent.purge()
                    process.terminate()
                    process.wait(120)
                finally:
                    for task in agent.tasks():
                        os.kill(task, signal.SIGKILL)


class _GateHandler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.server.is_open:
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        status, text = 403, b"Permission denied"
        if self.headers["Authorization"] == f"Bearer {self.server.token}":
            with closing(HTTPConnection("127.0.0.1", PORT, timeout=300)) as connection:
                connection.request(self.command, self.path, body or None)
                reply = connection.getresponse()
                status, text = reply.status, reply.read()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


@contextmanager
def gate():
    """Passes requests that bear its `token` on to the agent, and hangs up on all unless it `is_open`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _GateHandler) as server:
        server.is_open, server.token = True, TOKEN
        server.env = nomad_variables(f"http://127.0.0.1:{server.server_port}", TOKEN)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

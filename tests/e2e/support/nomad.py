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
MANAGEMENT_TOKEN = "00000000-0000-4000-8000-000000000001"
# What docs/clusters.md says that a platform needs.
POLICY = """
namespace "*" {
  capabilities = ["list-jobs", "read-job", "submit-job", "read-logs"]
  variables {
    path "nomad/jobs/*" { capabilities = ["read", "write", "destroy"] }
  }
}
"""
SETTINGS = """
disable_update_check = true
acl { enabled = true }
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
client {
  network_interface = "lo"
  cpu_total_compute = 100000
  memory_total_mb   = 100000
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


def _processes(variable, argument=None):
    """Those with a variable that starts so, and with that argument."""

    def matches(process):
        try:
            words, variables = ((process / name).read_bytes().split(b"\0") for name in ("cmdline", "environ"))
        except OSError:
            return False
        has_variable = any(each.startswith(variable.encode()) for each in variables)
        return has_variable and (argument is None or argument.encode() in words)

    return {int(process.name) for process in Path("/proc").glob("[0-9]*") if matches(process)}


class Nomad(Server):
    """An agent's address, with its `folder` and a platform's `token`. It is reached from inside its network."""

    def request(self, path, body=None, status=200, headers=None, method=None):
        return super().request(path, body, status, {"X-Nomad-Token": MANAGEMENT_TOKEN} | (headers or {}), method)

    def allow(self, rules):
        """Says what the platform's token may do."""
        self.request("/v1/acl/policy/platform", {"Name": "platform", "Rules": rules})

    def jobs(self):
        return [job["ID"] for job in self.get("/v1/jobs")]

    def tasks(self, release=None):
        """The process ids of what its jobs run, or of one release's replicas."""
        return _processes(f"NOMAD_ALLOC_DIR={self.folder}/", release and f"--name={release}")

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
                agent.post("/v1/acl/bootstrap", {"BootstrapSecret": MANAGEMENT_TOKEN})
            with suppress(OSError, AssertionError):
                return [node["Status"] for node in agent.get("/v1/nodes")] == ["ready"]

        with network.running(command, log) as process:
            with network.entered():
                wait_until(is_ready)
                agent.allow(POLICY)
                agent.token = agent.post("/v1/acl/token", {"Type": "client", "Policies": ["platform"]})["SecretID"]
            try:
                yield agent
            finally:
                # Tasks and their log collectors leave the agent's process group.
                try:
                    with network.entered():
                        agent.purge()
                    process.terminate()
                    process.wait(120)
                finally:
                    for descendant in agent.tasks() | _processes(f"HOME={folder}"):
                        with suppress(ProcessLookupError):
                            os.kill(descendant, signal.SIGKILL)


class _GateHandler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.server.is_open:
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        if self.command == self.server.closes_after:
            self.server.is_open = False
        with closing(HTTPConnection("127.0.0.1", PORT, timeout=300)) as connection:
            connection.request(self.command, self.path, body or None, {"Authorization": self.headers["Authorization"]})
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
def gate(agent):
    """Passes requests on to the agent while it `is_open`, and else hangs up. The method `closes_after` closes it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _GateHandler) as server:
        server.is_open, server.closes_after = True, None
        server.env = nomad_variables(f"http://127.0.0.1:{server.server_port}", agent.token)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

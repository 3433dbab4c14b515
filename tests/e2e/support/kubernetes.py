"""A real kube-apiserver on etcd, with the definition of an InferenceService and no nodes or controllers."""

import http.client
import itertools
import json
import os
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from support.background import wait_until
from support.network import server_program

TOKEN = "only-for-these-tests"
PORT = 6443
ANY_OBJECT = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
MINIMAL_DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "inferenceservices.serving.kserve.io"},
    "spec": {
        "group": "serving.kserve.io",
        "scope": "Namespaced",
        "names": {"kind": "InferenceService", "plural": "inferenceservices"},
        "versions": [
            {
                "name": "v1beta1",
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "properties": {
                            "spec": {"type": "object", "properties": {"predictor": ANY_OBJECT}},
                            "status": ANY_OBJECT,
                        },
                    }
                },
            }
        ],
    },
}


def own_definition():
    """The file with KServe's own definition, if one is named."""
    return os.environ.get("SLIPWAY_KSERVE_CRD")


class Kubernetes:
    """Is reached from inside its network."""

    def __init__(self, folder):
        self.folder = folder
        self.authority = folder / "certs" / "apiserver.crt"
        self._numbers = itertools.count()

    def request(self, method, path, body=None):
        """Fails for a field that the server does not know."""
        trust = ssl.create_default_context(cafile=self.authority)
        connection = http.client.HTTPSConnection("127.0.0.1", PORT, timeout=120, context=trust)
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": kind}
        try:
            connection.request(method, f"{path}?fieldValidation=Strict", body and json.dumps(body), headers)
            reply = connection.getresponse()
            text = reply.read().decode()
        finally:
            connection.close()
        if reply.status // 100 != 2:
            raise (FileNotFoundError if reply.status == 404 else OSError)(f"{method} {path}: {text[:2000]}")
        return json.loads(text)

    def new_namespace(self):
        return Namespace(self, f"tests-{next(self._numbers)}")


class Namespace:
    """Has a kubeconfig of its own, at which `env` points kubectl."""

    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name
        cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        self.create("serviceaccounts", {"metadata": {"name": "default"}})
        self._kubeconfig = cluster.folder / f"{name}.json"
        self.log_in()
        tools = cluster.folder / "bin"
        self.env = {"KUBECONFIG": str(self._kubeconfig), "KUBECACHEDIR": str(cluster.folder / "cache")}
        self.env |= {"KUBERC": "off", "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}

    def log_in(self, port=PORT, token=TOKEN):
        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(self.cluster.authority)}
        config = {"apiVersion": "v1", "kind": "Config", "current-context": "tests"}
        config["clusters"] = [{"name": "tests", "cluster": server}]
        config["users"] = [{"name": "tests", "user": {"token": token}}]
        config["contexts"] = [
            {"name": "tests", "context": {"cluster": "tests", "user": "tests", "namespace": self.name}}
        ]
        draft = self._kubeconfig.with_suffix(".new")
        draft.write_text(json.dumps(config))
        draft.replace(self._kubeconfig)

    def kubectl(self, *arguments, stdin=""):
        command = [server_program("kubectl"), *map(str, arguments)]
        return subprocess.run(command, input=stdin, text=True, capture_output=True, env=os.environ | self.env)

    def apply(self, manifest, *flags):
        """Gives the object as the server has it."""
        result = self.kubectl("apply", "--server-side", "--validate=strict", "-ojson", "-f-", *flags, stdin=manifest)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def request(self, method, path, body=None):
        group = "apis/serving.kserve.io/v1beta1" if path.startswith("inferenceservices") else "api/v1"
        return self.cluster.request(method, f"/{group}/namespaces/{self.name}/{path}", body)

    def create(self, resource, body):
        return self.request("POST", resource, body)

    def objects(self, resource):
        return {item["metadata"]["name"]: item for item in self.request("GET", resource)["items"]}

    def services(self):
        """By the id of their release."""
        found = self.objects("inferenceservices").values()
        return {item["metadata"]["annotations"]["slipway/deployment"]: item for item in found}


@contextmanager
def running_kubernetes(network, folder: Path):
    (folder / "bin").mkdir()
    (folder / "bin" / "kubectl").symlink_to(server_program("kubectl"))
    (folder / "tokens.csv").write_text(f"{TOKEN},admin,1,system:masters\n")
    key = folder / "sa.key"
    openssl = [Path(sys.executable).with_name("openssl"), "genrsa", "-out", key, "2048"]
    subprocess.run(openssl, check=True, capture_output=True)
    store = "http://127.0.0.1:2379"
    etcd = [server_program("etcd"), "--data-dir", folder / "etcd", "--listen-client-urls", store]
    etcd += ["--advertise-client-urls", store, "--listen-peer-urls", "http://127.0.0.1:2380"]
    api = [server_program("kube-apiserver"), f"--etcd-servers={store}", "--bind-address=127.0.0.1"]
    api += ["--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", f"--secure-port={PORT}"]
    api += [f"--cert-dir={folder}/certs", f"--token-auth-file={folder}/tokens.csv"]
    api += [f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"]
    api += ["--service-account-issuer=https://localhost", "--service-cluster-ip-range=10.0.0.0/24"]
    cluster = Kubernetes(folder)

    def answers(path):
        assert server.poll() is None, (folder / "api.log").read_text()[-5000:]
        try:
            return cluster.request("GET", path)
        except OSError:
            time.sleep(0.5)
            return None

    with network.running(etcd, folder / "etcd.log"), network.running(api, folder / "api.log") as server:
        with network.entered():
            wait_until(lambda: answers("/api/v1/namespaces/default"))
            definition = Path(own_definition()).read_text() if own_definition() else json.dumps(MINIMAL_DEFINITION)
            space = cluster.new_namespace()
            space.apply(definition)
            wait_until(lambda: space.kubectl("get", "inferenceservices").returncode == 0)
        yield cluster

"""Plays KServe's controller and a kubelet for one namespace: a pod is its container's command, run as a process.

The statuses follow KServe's inference_service_status.go for a raw deployment. A pod's network is one loopback address,
and its volume a folder.
"""

import base64
import http.client
import itertools
import os
import re
import subprocess
import threading
from contextlib import contextmanager, suppress

from support.program import SLIPWAY

_numbers = itertools.count(1)
NO_ROOM = "0/3 nodes are available: 3 Insufficient memory."


def pod_of(service, name):
    """The Pod that KServe makes of an InferenceService."""
    spec = {key: value for key, value in service["spec"]["predictor"].items() if not key.endswith("Replicas")}
    labels = service["metadata"]["labels"] | {"serving.kserve.io/inferenceservice": service["metadata"]["name"]}
    return {"metadata": {"name": name, "labels": labels}, "spec": spec}


def expanded(argument, variables):
    """As a kubelet reads a container's argument."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables.get(found[1], found[0]) if found[1] else "$", argument)


class Pod:
    def __init__(self, space, service, folder, hangs=False):
        number = next(_numbers)
        self.space, self.service = space, service["metadata"]["name"]
        self.name = f"{self.service}-predictor-{number}"
        self.address = f"127.1.{number // 250}.{number % 250 + 1}"
        self.spec = space.create("pods", pod_of(service, self.name))["spec"]
        (self.container,) = self.spec["containers"]
        if hangs:
            self.container |= {"command": ["sleep"], "args": ["600"]}
        self.port = self.container["ports"][0]["containerPort"]
        self.folder = folder / self.name
        self.folder.mkdir()
        self.process, self.restarts, self.ending, self.ready = None, 0, None, False

    def command(self, container):
        """Its words and its variables. Raises FileNotFoundError while a secret is missing."""

        def secret(reference):
            fields = self.space.request("GET", f"secrets/{reference['name']}")["data"]
            return {key: base64.b64decode(value).decode() for key, value in fields.items()}

        def local(text):
            home = container["volumeMounts"][0]["mountPath"]
            return text.replace(home, str(self.folder / "volume")).replace("=0.0.0.0", f"={self.address}")

        variables = {"PATH": f"{SLIPWAY.parent}{os.pathsep}{os.defpath}", "AWS_EC2_METADATA_DISABLED": "true"}
        for source in container.get("envFrom", []):
            variables |= secret(source["secretRef"])
        for variable in container["env"]:
            reference = variable.get("valueFrom", {}).get("secretKeyRef")
            variables[variable["name"]] = secret(reference)[reference["key"]] if reference else local(variable["value"])
        return [local(expanded(word, variables)) for word in container["command"] + container["args"]], variables

    def _passes_probe(self):
        probe = self.container["readinessProbe"]["httpGet"]
        connection = http.client.HTTPConnection(self.address, probe["port"], timeout=60)
        try:
            connection.request("GET", probe["path"])
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()

    def _container_state(self):
        log = self.folder / "log"
        if self.process and self.process.poll() is not None:
            self.ending = {"exitCode": self.process.returncode % 256, "reason": "Error", "message": log.read_text()}
            self.process, self.restarts = None, self.restarts + 1
        if self.restarts > 1:
            return {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 20s restarting failed container"}}
        if not self.process:
            try:
                words, variables = self.command(self.container)
            except FileNotFoundError as missing:
                message = re.search(r"secrets .*? not found", str(missing))[0].replace("\\", "")
                return {"waiting": {"reason": "CreateContainerConfigError", "message": message}}
            with log.open("w") as output:
                self.process = subprocess.Popen(words, env=variables, stdout=output, stderr=output)
        return {"running": {}}

    def step(self, has_room, reachable):
        """Gives the pod's status."""
        if not (has_room or self.process):
            condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": NO_ROOM}
            return {"phase": "Pending", "conditions": [condition]}
        state = {"running": None, "waiting": None} | self._container_state()
        self.ready = self.process is not None and self._passes_probe()
        container = {"name": self.container["name"], "image": self.container["image"], "imageID": ""}
        container |= {"ready": self.ready, "restartCount": self.restarts, "state": state}
        container["lastState"] = {"terminated": self.ending}
        # Nothing listens at the other address.
        address = self.address if reachable else self.address.replace("127.1.", "127.2.")
        status = {"phase": "Running", "podIP": address, "containerStatuses": [container]}
        return status | {"conditions": [{"type": "Ready", "status": str(self.ready)}]}

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(self.spec["terminationGracePeriodSeconds"] + 120)


class Controller:
    """`room` is how many pods fit. Without `pods_reachable`, only a service's outer URL answers. While it `hangs`,
    new pods run and never listen."""

    def __init__(self, space, folder):
        self.space, self.folder = space, folder
        self.pods, self.room, self.pods_reachable, self.hangs = [], 100, True, False
        self._written = {}

    def running(self, release):
        name = self.space.services()[release]["metadata"]["name"]
        return [pod for pod in self.pods if pod.service == name and pod.ready]

    def _write_status(self, resource, item, status):
        key = item["metadata"]["uid"]
        if self._written.get(key) != status:
            with suppress(FileNotFoundError):
                self.space.request("PATCH", f"{resource}/{item['metadata']['name']}/status", {"status": status})
            self._written[key] = status

    def _service_status(self, pods):
        # Like a Deployment that has once been rolled out, it stays Ready while it grows.
        ready = [pod for pod in pods if pod.ready]
        condition = {"status": str(bool(ready))}
        if not ready:
            condition |= {
                "reason": "MinimumReplicasUnavailable",
                "message": "Deployment does not have minimum availability.",
            }
        status = {"conditions": [condition | {"type": kind} for kind in ("PredictorReady", "Ready")]}
        if ready:
            status |= {"address": {"url": "http://127.2.0.0:8080"}, "url": f"http://{ready[0].address}:{ready[0].port}"}
        return status

    def step(self):
        services, known = self.space.objects("inferenceservices"), self.space.objects("pods")
        for pod in self.pods[::-1]:
            wanted = services[pod.service]["spec"]["predictor"]["minReplicas"] if pod.service in services else 0
            if pod.name not in known or sum(other.service == pod.service for other in self.pods) > wanted:
                with suppress(FileNotFoundError):
                    self.space.request("DELETE", f"pods/{pod.name}")
                pod.stop()
                self.pods.remove(pod)
        for place, pod in enumerate(self.pods):
            self._write_status("pods", known[pod.name], pod.step(place < self.room, self.pods_reachable))
        for name, service in services.items():
            pods = [pod for pod in self.pods if pod.service == name]
            missing = service["spec"]["predictor"]["minReplicas"] - len(pods)
            self.pods += [Pod(self.space, service, self.folder, self.hangs) for _ in range(missing)]
            self._write_status("inferenceservices", service, self._service_status(pods))


@contextmanager
def controlling(space, folder):
    controller, done, failures = Controller(space, folder), threading.Event(), []

    def run():
        try:
            while not done.wait(0.3):
                controller.step()
        except Exception as failure:
            failures.append(failure)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield controller
    finally:
        done.set()
        thread.join()
        for pod in controller.pods:
            pod.stop()
        assert failures == []

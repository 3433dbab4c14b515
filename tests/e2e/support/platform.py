"""Runs `slipway up` and talks to it."""

import os
import re
from contextlib import contextmanager
from pathlib import Path

from support.background import started, wait_until
from support.program import slipway, slipway_json
from support.server import Server


class Platform(Server):
    """A platform's root URL, with its `home`, its `process`, and the `env` that points a command at it."""

    def cli(self, *arguments, env=None, **options):
        return slipway(*arguments, env=self.env | (env or {}), **options)

    def cli_json(self, *arguments, env=None, **options):
        return slipway_json(*arguments, env=self.env | (env or {}), **options)

    def ship(self, source, *flags, **options):
        """Gives the record once the release is deployed, or with another `status` has failed."""
        return self.cli_json("ship", source, *flags, **options)

    def wait_status(self, release, status):
        return wait_until(lambda: (record := self.cli_json("show", release))["status"] == status and record)

    def wait_models(self, *models, **options):
        """Waits until these ids or names can answer, as after a restart."""
        wait_until(lambda: set(models) <= {model["id"] for model in self.get("/v1/models", **options)["data"]})

    def replicas(self, release=None):
        """The process ids of its live replicas, or of one release's."""

        def is_replica(process):
            try:
                words = (process / "cmdline").read_bytes().split(b"\0")
                parent = int((process / "stat").read_bytes().rpartition(b")")[2].split()[1])
            except OSError:
                return False
            named = release is None or f"--name={release}".encode() in words
            return parent == self.process.pid and words[1:2] == [b"serve"] and named

        return [int(process.name) for process in Path("/proc").glob("[0-9]*") if is_replica(process)]


@contextmanager
def platform(home, *flags, env=None):
    """Runs a platform, by default on a free port and with no safety judge. If it is left running, it must end well."""
    defaults = {"--port": 0, "--safety-judge": "none"}
    flags += tuple(f"{name}={value}" for name, value in defaults.items() if name not in flags)
    variables = {"SLIPWAY_HOME": os.fspath(home), "SLIPWAY_API_KEY": None} | (env or {})
    with started("up", *flags, env=variables) as process:
        process.wait_for(lambda: process.out().endswith("\n"))
        running = Platform(re.fullmatch(r"The platform is at (\S+)\n", process.out())[1])
        running.home, running.process, running.env = Path(home), process, variables
        yield running
        if process.poll() is None:
            process.terminate()
            assert process.wait(120) == 0, process.log()

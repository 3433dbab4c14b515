"""Runs a command again and again from the same files, with a fault at each of its I/O steps in turn.

The steps are numbered and spoiled by tests/tools/io_faults.cpp. The tests take a seeded sample of the faults, spread
over their kinds, unless SLIPWAY_ALL_FAULTS is set.
"""

import itertools
import os
import random
import re
import shutil
import signal
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.background import started, wait_until
from support.program import ROOT, slipway

LIBRARY = ROOT / "build" / "tests" / "libio_faults.so"
ALL_FAULTS = bool(os.environ.get("SLIPWAY_ALL_FAULTS"))
FOREVER = 10**9


@dataclass(frozen=True)
class Step:
    number: int
    kind: str
    path: str
    stage: str


@dataclass(frozen=True)
class Fault:
    action: str
    """fail: this step fails. break: so do those after it. kill: SIGKILL in it. shoot: SIGKILL `delay_s` after it."""
    step: Step
    delay_s: float = 0

    @property
    def kills(self):
        return self.action in ("kill", "shoot")


def sample(items, count, group=lambda item: None):
    """`count` of them, taken from each group in turn."""
    if ALL_FAULTS:
        return list(items)
    groups = {}
    for item in random.Random(0).sample(items, len(items)):
        groups.setdefault(group(item), []).append(item)
    return [item for row in itertools.zip_longest(*groups.values()) for item in row if item is not None][:count]


def steps_in(log):
    """A stage is the one that the platform announced last."""
    steps, stage = [], ""
    for number, kind, path, announced in re.findall(r"^io (\d+) (\w+) (.*)|: \[(?:\d/\d|background)\] (.*)", log, re.M):
        stage = announced or stage
        if number:
            steps.append(Step(int(number), kind, path, stage))
    return steps


def files_in(folder, hidden=False):
    """The contents by path. Hidden files and folders are no part of a model."""
    paths = {path.relative_to(folder): path for path in Path(folder).rglob("*") if not path.is_dir()}
    return {
        str(name): path.read_bytes()
        for name, path in paths.items()
        if hidden or not any(part.startswith(".") for part in name.parts)
    }


def litter_in(folder):
    marks = re.compile(r"^\.slipway-staging-|^\.arriving-|\.incomplete$|\.tmp$|\.new$")
    return [path for path in Path(folder).rglob("*") if marks.search(path.name)]


def assert_not_mixed(found, before, after):
    """Where files move one by one, a kill may leave some missing, but then the receipt too."""
    assert found.items() <= before.items() or found.items() <= after.items()
    assert found in (before, after) or not any(name.endswith("slipway.json") for name in found)


def wait_for_pause(process):
    """False if it has ended instead."""
    options = os.WSTOPPED | os.WEXITED | os.WNOWAIT | os.WNOHANG
    return wait_until(lambda: os.waitid(os.P_PID, process.pid, options)).si_code == os.CLD_STOPPED


class Job:
    """A command on the files under `root`, which each run finds as they are now."""

    def __init__(self, root, *arguments, env=None, reads=False, on_reset=lambda: None):
        assert LIBRARY.exists(), "build the target io_faults"
        self.root, self.arguments, self.env, self._on_reset = root, arguments, env or {}, on_reset
        self._saved = shutil.copytree(root, root.with_name(f"{root.name}-saved"), symlinks=True)
        self._watch = {"LD_PRELOAD": LIBRARY, "IO_FAULT_PATH": f"{root}", "IO_FAULT_READS": 1 if reads else None}
        with self.paused_at(1) as process:
            start = time.monotonic()
            process.send_signal(signal.SIGCONT)
            self.drive(process)
            self._busy_s = time.monotonic() - start
            assert process.wait(300) == 0, process.log()
            self.steps = steps_in(process.log())
        self._first = self.steps[0]

    def drive(self, process):
        """Sees a run through to its end."""
        process.wait(300)

    def reset(self):
        shutil.rmtree(self.root)
        shutil.copytree(self._saved, self.root, symlinks=True)
        self._on_reset()

    def run(self, status=0):
        return slipway(*self.arguments, status=status, env=self.env)

    def _started(self, action, first, last):
        self.reset()
        fault = {"IO_FAULT": action, "IO_FAULT_FIRST": first, "IO_FAULT_LAST": last}
        return started(*self.arguments, env=self.env | self._watch | fault)

    @contextmanager
    def paused_at(self, number):
        with self._started("pause", number, number) as process:
            assert wait_for_pause(process), process.log()
            yield process

    def faults(self, count, actions=("fail", "kill"), group=lambda step: step.kind):
        every = [Fault(action, step) for action in actions for step in self.steps]
        every = [fault for fault in every if fault.action == "kill" or fault.step.kind != "remove"]
        moments = random.Random(0)
        shots = [Fault("shoot", self._first, moments.random() * self._busy_s) for _ in range(10 if ALL_FAULTS else 2)]
        return sample(every, count, lambda fault: (fault.action, group(fault.step))) + shots

    def suffer(self, fault, broken_steps=FOREVER):
        """Gives the exit status, having checked that a failure was explained."""
        print(fault)
        first = fault.step.number
        last = first + broken_steps if fault.action == "break" else first
        with self._started({"break": "fail", "shoot": "pause"}.get(fault.action, fault.action), first, last) as process:
            if fault.action == "shoot":
                assert wait_for_pause(process)
                process.send_signal(signal.SIGCONT)
                self.shoot(process, fault.delay_s)
            self.drive(process)
            status, log = process.wait(300), process.log()
        assert status in ((0, -signal.SIGKILL) if fault.kills else (0, 3)), log
        if status == 3:
            message = re.search(r"^slipway: .*", log, re.M)[0]
            assert str(self.root) in message
            assert re.search("No space left|Input/output error|disk is full|disk I/O error", message)
        return status

    def shoot(self, process, delay_s):
        time.sleep(delay_s)
        process.kill()

    def races(self, count, *rival):
        """Holds the command at a step while the `rival` arguments run, or until they wait. Gives both statuses."""
        for step in sample([each for each in self.steps if each.kind != "write"], count, lambda each: each.kind):
            print(step)
            with self._started("pause", step.number, step.number) as first:
                wait_for_pause(first)
                with started(*rival, env=self.env) as second:
                    wait_until(lambda: second.poll() is not None or "waiting for another process" in second.log())
                    first.send_signal(signal.SIGCONT)
                    statuses = first.wait(300), second.wait(300)
                    print(statuses, *(re.sub(r"(?m)^io .*\n", "", each.log()) for each in (first, second)))
            yield statuses


def with_free_space(root, free_bytes):
    """Variables under which the disk of `root` reports this much room, and each write there is logged."""
    return {"LD_PRELOAD": LIBRARY, "IO_FAULT_PATH": root, "IO_FAULT_FREE_BYTES": free_bytes}

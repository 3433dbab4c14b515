"""A network namespace that has only loopback, for servers that would otherwise reach outward.

A namespace belongs to a thread, and passes to the threads and programs that it starts. So inside `entered()` nothing
needs a wrapper: slipway, a server, a proxy's thread and urllib all share one private loopback.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_OWN_NAMESPACE = "/proc/thread-self/ns/net"
_CAP_SYS_ADMIN = 1 << 21
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


@cache
def can_leave() -> bool:
    """Whether a thread can come back out. An ordinary user cannot, so those tests have to run last.

    The first call gives an ordinary user a user namespace, which the system allows only while there is one thread.
    """
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    if int(status["CapEff"], 16) & _CAP_SYS_ADMIN:
        return True
    user, group = os.getuid(), os.getgid()
    # Where this is forbidden, only what needs a Network fails.
    with suppress(OSError):
        os.unshare(os.CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    return False


def _make_namespace() -> int:
    try:
        os.unshare(os.CLONE_NEWNET)
    except PermissionError as refusal:
        raise RuntimeError("these tests need a network namespace: allow user namespaces, or be root") from refusal
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    return os.open(_OWN_NAMESPACE, os.O_RDONLY)


def server_program(name: str) -> Path:
    """One of the programs in tests/servers.yml."""
    return Path(os.environ["SLIPWAY_SERVERS"]) / name


class Network:
    def __init__(self) -> None:
        self._can_leave = can_leave()
        with ThreadPoolExecutor(1) as thread:
            self._namespace = thread.submit(_make_namespace).result()

    @contextmanager
    def entered(self):
        """Moves the calling thread in. What it starts meanwhile stays in. It can be nested."""
        before = os.open(_OWN_NAMESPACE, os.O_RDONLY)
        try:
            os.setns(self._namespace, os.CLONE_NEWNET)
            yield self
        finally:
            if self._can_leave:
                os.setns(before, os.CLONE_NEWNET)
            os.close(before)

    @contextmanager
    def running(self, command, log, env=None):
        """Runs a server inside, with its output in the file `log`, and kills its process group at the end."""
        with self.entered(), Path(log).open("w") as output:
            process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(env or {})},
                process_group=0,
                preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
            )
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

"""A relay on loopback that makes a server seem far away."""

import socket
import socketserver
import threading
import time
from contextlib import suppress


class SlowLink(socketserver.ThreadingTCPServer):
    """All connections share its rate, and each reply starts late."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, upstream_port: int, bytes_per_s: float | None = None, delay_s: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream_port, self.bytes_per_s, self.delay_s = upstream_port, bytes_per_s, delay_s
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.received_bytes = 0
        self._free_at = 0.0
        self._lock = threading.Lock()

    def carry(self, size: int, *, inward: bool) -> None:
        with self._lock:
            self.received_bytes += size if inward else 0
            self._free_at = max(self._free_at, time.monotonic()) + (size / self.bytes_per_s if self.bytes_per_s else 0)
            wait_s = self._free_at - time.monotonic()
        time.sleep(max(wait_s, 0))


class _Relay(socketserver.BaseRequestHandler):
    server: SlowLink
    asked = False

    def pump(self, source: socket.socket, target: socket.socket, inward: bool) -> None:
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while piece := source.recv(1 << 20):
                if self.asked and not inward:
                    time.sleep(self.server.delay_s)
                self.asked = inward
                self.server.carry(len(piece), inward=inward)
                target.sendall(piece)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def handle(self) -> None:
        with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream:
            replies = threading.Thread(target=self.pump, args=[upstream, self.request, False])
            replies.start()
            self.pump(self.request, upstream, True)
            replies.join()

"""A Redis server of the test's own, on loopback, and a line to it."""

import socket
import subprocess
import threading
import time
from contextlib import suppress

import redis


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RedisServer:
    def __init__(self, folder, *options, highest_port=65535):
        self.port = next(port for port in iter(_free_port, None) if port <= highest_port)
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, decode_responses=True, protocol=2)
        self._command = [
            "redis-server",
            "--bind",
            "127.0.0.1",
            "--port",
            self.port,
            "--dir",
            folder,
        ]
        self._command += ["--save", "", *(str(each).format(port=self.port) for each in options)]

    def __enter__(self):
        self.process = subprocess.Popen(map(str, self._command), stdout=subprocess.PIPE, text=True)
        assert any("Ready to accept" in line for line in self.process.stdout)
        return self

    def __exit__(self, *exc_info):
        self.client.close()
        with self.process:
            self.process.kill()

    start, kill = __enter__, __exit__


class Line:
    """An address that leads each new connection to the port ``target``.

    It carries ``rate`` bytes a second each way, and calls ``on_data`` before each piece.
    """

    def __init__(self, target, rate=float("inf")):
        self.target = target
        self.rate = rate
        self.carried = {"up": 0, "down": 0}
        self.on_data = lambda: None
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        for each in self._sockets:
            with each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection(("127.0.0.1", self.target))
                self._sockets += [near, far]
                for ends in [(near, far, "up"), (far, near, "down")]:
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink, direction):
        with suppress(OSError):
            while data := source.recv(4096):
                self.carried[direction] += len(data)
                self.on_data()
                time.sleep(len(data) / self.rate)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

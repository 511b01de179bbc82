"""A Redis server of the test's own, on loopback."""

import socket
import subprocess


class RedisServer:
    def __init__(self, folder, *options):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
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
        with self.process:
            self.process.kill()

    start, kill = __enter__, __exit__

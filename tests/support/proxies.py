"""Real proxies on loopback: Debian's tinyproxy and microsocks."""

import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class RunningProxy:
    """``url`` has no credentials; ``url_with(user, password)`` adds them."""

    scheme: str
    port: int
    process: subprocess.Popen

    @property
    def url(self):
        return f"{self.scheme}://127.0.0.1:{self.port}"

    def url_with(self, user, password):
        return self.url.replace("://", f"://{user}:{password}@")

    def stop(self):
        self.process.kill()
        self.process.wait()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def dead_port():
    """A loopback port that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def tinyproxy(user=None, password=None):
    """An HTTP proxy, with CONNECT. It adds a Via header to the plain requests that it forwards."""
    port = free_port()
    lines = [f"Port {port}", "Listen 127.0.0.1", "Timeout 30", "MaxClients 100", "LogLevel Error"]
    if user:
        lines.append(f"BasicAuth {user} {password}")
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "tinyproxy.conf")
        config.write_text("\n".join(lines) + "\n")
        with _running("http", port, "tinyproxy", "-d", "-c", str(config)) as proxy:
            yield proxy


@contextmanager
def microsocks(user=None, password=None):
    """A SOCKS5 proxy."""
    port = free_port()
    login = ["-u", user, "-P", password] if user else []
    with _running(
        "socks5", port, "microsocks", "-i", "127.0.0.1", "-p", str(port), *login
    ) as proxy:
        yield proxy


@contextmanager
def _running(scheme, port, program, *arguments):
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not installed")
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([program, *arguments], stdout=quiet, stderr=quiet)
    proxy = RunningProxy(scheme, port, process)
    try:
        wait_until_listening(process, port)
        yield proxy
    finally:
        proxy.stop()


def wait_until_listening(process, port):
    deadline = time.monotonic() + 10
    while not _listens(port):
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"{process.args[0]} did not start on port {port}")
        time.sleep(0.005)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

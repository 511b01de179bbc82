"""Run the ``minicrawl`` program many times, and pay for its imports once.

A server process imports the package and forks for each command. The fork is a real process,
with its own reactor, exit status and standard streams, so it can be killed and can have workers.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import minicrawl
from minicrawl.cmdline import execute
from minicrawl.settings import Settings

STATUS_BYTES = 4


class ForkServer:
    """It starts with the first command."""

    def __init__(self):
        self._server = None
        self._orders, self._servers_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._bytecode = tempfile.TemporaryDirectory()

    def start(self, words, cwd, env):
        self._server = self._server or self._start_server()
        status, status_end = os.pipe()
        stdout, stdout_end = os.pipe()
        stderr, stderr_end = os.pipe()
        ends = [status_end, stdout_end, stderr_end]
        socket.send_fds(self._orders, [json.dumps([words, str(cwd), env]).encode()], ends)
        for end in ends:
            os.close(end)
        return Fork(words, status, stdout, stderr)

    def close(self):
        self._orders.close()
        self._servers_end.close()
        if self._server:
            self._server.communicate()
        self._bytecode.cleanup()

    def _start_server(self):
        roots = [str(Path(minicrawl.__file__).parents[1]), str(Path(__file__).parents[2])]
        orders = self._servers_end.fileno()
        program = (
            f"import sys; sys.path[:1] = {roots!r}; "
            f"from tests.support.forks import serve; serve({orders}, {self._bytecode.name!r})"
        )
        # Python sets its streams up for what they are at its start, so they are pipes here too.
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        server = subprocess.Popen([sys.executable, "-c", program], pass_fds=[orders], **pipes)
        self._servers_end.close()
        return server


class Fork:
    """Stands for the ``Popen`` of a command."""

    def __init__(self, args, status, stdout, stderr):
        self.args = args
        self.returncode = None
        self.stdout = os.fdopen(stdout, encoding="utf-8")
        self.stderr = os.fdopen(stderr, encoding="utf-8")
        self._status = os.fdopen(status, "rb", buffering=0)
        self._readers = ThreadPoolExecutor(2)
        self._readings = []
        self.pid = self._read_number()

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.stdout.close()
        self.stderr.close()
        self.wait()

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._status], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._read_number()
        return self.returncode

    def communicate(self, timeout=None):
        streams = [self.stdout, self.stderr]
        self._readings = self._readings or [self._readers.submit(each.read) for each in streams]
        if wait(self._readings, timeout).not_done:
            raise subprocess.TimeoutExpired(self.args, timeout)
        self.wait(timeout)
        return tuple(reading.result() for reading in self._readings)

    def send_signal(self, number):
        # It does not wait for the status, so any thread may call it.
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _read_number(self):
        data = self._status.read(STATUS_BYTES)
        assert data, "the server of forks has died"
        return int.from_bytes(data, signed=True)


def serve(descriptor, bytecode_folder):
    _preload()
    # What is imported later is compiled once, even where the environment forbids a cache.
    sys.pycache_prefix = bytecode_folder
    sys.dont_write_bytecode = False
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    orders = socket.socket(fileno=descriptor)
    while True:
        order, ends, _, _ = socket.recv_fds(orders, 2**17, 3)
        if not order:
            return
        if os.fork() == 0:
            orders.close()
            _fork_and_report(*ends)
            _become_the_program(*json.loads(order))
        for end in ends:
            os.close(end)


def _preload():
    """Import what a crawl would."""
    settings = Settings()
    paths = [settings["ENGINE"], settings["SCHEDULER"], settings["DOWNLOADER"]]
    for name in ("EXTENSIONS", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES"):
        paths.extend(settings[f"{name}_BASE"])
    paths.append(settings["DOWNLOAD_HANDLERS_BASE"]["http"])
    modules = [path.rpartition(".")[0] for path in paths]
    modules += ["minicrawl.commands.runspider", "minicrawl.crawler", "minicrawl.selector"]
    for package in ("minicrawl._explain", "minicrawl._jobs", "minicrawl._workers"):
        folders = importlib.import_module(package).__path__
        modules += [module.name for module in pkgutil.walk_packages(folders, f"{package}.")]
    for module in [*modules, "minicrawl.pipelines.files", "redis", "sqlite3"]:
        importlib.import_module(module)
    assert "twisted.internet.reactor" not in sys.modules, "the forks would share a reactor"
    gc.collect()
    gc.freeze()


def _fork_and_report(status, stdout, stderr):
    """Returns in the child. The parent stays to tell its id, and then how it has ended."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    pid = os.fork()
    if pid == 0:
        os.dup2(stdout, 1)
        os.dup2(stderr, 2)
        os.close(status)
    os.close(stdout)
    os.close(stderr)
    if pid == 0:
        return
    with suppress(BrokenPipeError):
        os.write(status, pid.to_bytes(STATUS_BYTES))
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        os.write(status, code.to_bytes(STATUS_BYTES, signed=True))
    os._exit(0)


def _become_the_program(words, cwd, env):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["minicrawl", *words]
    try:
        execute()
    except SystemExit as end:
        # All of Python's exit but taking the interpreter apart, which costs more than a crawl.
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(end.code or 0)

"""Run the ``minicrawl`` program many times, and pay for its imports once.

A server process imports the package and forks for each command. The fork is a real process,
with its own reactor, exit status and standard streams, so it can be killed and can have workers.
"""

import gc
import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import minicrawl
from minicrawl.cmdline import execute
from minicrawl.settings import Settings

TIME_LIMIT_SECONDS = 20


class Launcher:
    """Runs one command at a time. ``pid`` is that of the latest."""

    def __enter__(self):
        env = {k: v for k, v in os.environ.items() if not k.startswith(("SCRAPY_", "MINICRAWL_"))}
        roots = [Path(minicrawl.__file__).parents[1], Path(__file__).parents[2]]
        program = (
            f"import sys; sys.path[:1] = {[str(root) for root in roots]!r}; "
            "from tests.support.launcher import serve; serve(sys.argv[1])"
        )
        self._bytecode = tempfile.TemporaryDirectory()
        self._server = subprocess.Popen(
            [sys.executable, "-c", program, self._bytecode.name],
            env={k: v for k, v in env.items() if not k.lower().endswith("_proxy")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = None
        return self

    def __exit__(self, *exc_info):
        self._server.communicate()
        self._bytecode.cleanup()

    def run(self, *words, cwd, env=None):
        """As ``cli.run``. A command that passes the time limit is ended by SIGALRM."""
        words = [str(word) for word in words]
        print(json.dumps([words, str(cwd), env or {}]), file=self._server.stdin, flush=True)
        self.pid = int(self._server.stdout.readline())
        return subprocess.CompletedProcess(words, *json.loads(self._server.stdout.readline()))

    def kill(self):
        """Kill the command that ``run`` is waiting for in another thread."""
        os.kill(self.pid, signal.SIGKILL)


def serve(bytecode_folder):
    _preload()
    # What is imported later is compiled once, even where the environment forbids a cache.
    sys.pycache_prefix = bytecode_folder
    sys.dont_write_bytecode = False
    for line in sys.stdin:
        reading, writing = os.pipe()
        with tempfile.TemporaryFile("w+", encoding="utf-8") as stdout:
            pid = os.fork()
            if pid == 0:
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.dup2(stdout.fileno(), 1)
                os.dup2(writing, 2)
                os.close(reading)
                os.close(writing)
                _become_the_program(*json.loads(line))
            os.close(writing)
            print(pid, flush=True)
            with os.fdopen(reading, encoding="utf-8") as pipe:
                stderr = pipe.read()  # This ends when the workers are gone too.
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            stdout.seek(0)
            print(json.dumps([status, stdout.read(), stderr]), flush=True)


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


def _become_the_program(words, cwd, env):
    os.chdir(cwd)
    os.environ.update(env)
    signal.alarm(TIME_LIMIT_SECONDS)
    sys.argv = ["minicrawl", *words]
    status = 0
    try:
        execute()
    except SystemExit as end:
        status = end.code or 0
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # Taking the interpreter apart would cost more than a small crawl does.

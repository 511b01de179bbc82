"""Other people's programs, as installed beside this Python, run on this copy of minicrawl."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

import minicrawl
from tests.support import cli

EXEC = ("python", "-m", "minicrawl", "exec", "--")


def _environment():
    return {
        **os.environ,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": str(Path(minicrawl.__file__).parents[1]),
    }


def run(*words, cwd):
    """Run a program to its end. The result has ``returncode``, ``stdout`` and ``stderr``."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(map(str, words), cwd=cwd, env=_environment(), **pipes) as process:
        return cli.finish(process)


@contextmanager
def serving(*words, cwd):
    """Keep a program running for the block. What it writes goes to ``server.log``."""
    with (cwd / "server.log").open("wb") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        with subprocess.Popen(map(str, words), cwd=cwd, env=_environment(), **streams) as process:
            try:
                yield process
            finally:
                process.terminate()
                cli.finish(process, timeout=20)
                print((cwd / "server.log").read_text())


def wait_for(condition, seconds=40):
    """What ``condition`` gives once that is true. Until then it may raise OSError."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except OSError:
            pass
        time.sleep(0.05)
    raise TimeoutError(f"{condition} did not come true")


def fetch(url, /, **form):
    """The text of an answer, whatever its status. A form makes it a POST."""
    try:
        answer = urlopen(url, urlencode(form, doseq=True).encode() or None, timeout=40)
    except HTTPError as error:
        answer = error
    with answer:
        return answer.read().decode()


def ask(url, /, **form):
    return json.loads(fetch(url, **form))

"""Run the ``minicrawl`` program in a subprocess."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import minicrawl

# The program is run as its installed script runs it: without the current folder on sys.path.
_PROGRAM = (
    f"import sys; sys.path[0] = {str(Path(minicrawl.__file__).parent.parent)!r}; "
    "from minicrawl.cmdline import execute; execute()"
)

# While there is one, it forks the commands. `conftest.py` sets it for each test.
fork_server = None


def start(*words, cwd, env=None):
    """Start a command, with text pipes on its output. ``env`` adds to the environment."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SCRAPY_", "MINICRAWL_"))}
    words = [str(word) for word in words]
    env = env or {}
    if fork_server and not any(name.startswith("PYTHON") for name in env):
        return fork_server.start(words, cwd, inherited | env)
    return subprocess.Popen(
        [sys.executable, "-c", _PROGRAM, *words],
        cwd=cwd,
        env=inherited | env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def run(*words, cwd, env=None, timeout=50):
    """Run a command to its end. The result has ``returncode``, ``stdout`` and ``stderr``."""
    with start(*words, cwd=cwd, env=env) as process:
        return finish(process, timeout)


def finish(process, timeout=50):
    """Wait for a command that was started."""
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def write(path, text):
    """Write indented source to a file, making its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text), "utf-8")
    return path

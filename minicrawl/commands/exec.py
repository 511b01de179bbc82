"""Runs another program with the alias on. The hooks that it gets are in ``compat/startup``."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from minicrawl._log import printable
from minicrawl.commands import ScrapyCommand
from minicrawl.exceptions import UsageError

_STARTUP = Path(__file__).absolute().parents[1] / "compat" / "startup"
_NO_COMMAND = "Give the command after `--`, as in: minicrawl exec -- python script.py"


class Command(ScrapyCommand):
    """The help and the errors. A line with ``--`` goes to ``run_program`` unparsed."""

    requires_crawler_process = False

    def syntax(self) -> str:
        return "-- <command> [arguments]"

    def short_desc(self) -> str:
        return "Run a program in which `scrapy` means minicrawl"

    def add_options(self, parser: ArgumentParser) -> None:
        """None of the common ones could reach the program."""

    def process_options(self, args: list[str], opts: Namespace) -> None:
        pass

    def run(self, args: list[str], opts: Namespace) -> None:
        raise UsageError(_NO_COMMAND, print_help=False)


def run_program(words: list[str]) -> int:
    """Gives the program's exit status, or a shell's for one that cannot be run."""
    if not (words and words[0]):
        raise UsageError(_NO_COMMAND, print_help=False)
    try:
        return _wait_on_windows(words) if os.name == "nt" else _become(words)
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError)
        advice = "Check its name and PATH." if is_missing else "For a script, put `python` first."
        message = f"minicrawl: Cannot run {words[0]}: {error.strerror}. {advice}"
        print(printable(message), file=sys.stderr)
        return 127 if is_missing else 126


def _environment(programs: str) -> dict[str, str]:
    return {
        **os.environ,
        "MINICRAWL_PYTHON": sys.executable,
        "PATH": _put_first(programs, os.environ.get("PATH", os.defpath)),
        "PYTHONPATH": _put_first(str(_STARTUP), os.environ.get("PYTHONPATH", "")),
    }


def _put_first(folder: str, path: str) -> str:
    # An empty entry would stand for the current folder.
    return f"{folder}{os.pathsep}{path}" if path else folder


def _become(words: list[str]) -> NoReturn:
    """The program takes over this process, so its signals and its exit status need no relay."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)  # Python ignores them, which would be inherited.
    os.execvpe(words[0], words, _environment(str(_STARTUP)))


def _wait_on_windows(words: list[str]) -> int:
    """Windows cannot replace a process, so the program is a child."""
    from ctypes import c_int32

    with TemporaryDirectory(prefix="minicrawl-", ignore_cleanup_errors=True) as programs:
        _write_windows_program(Path(programs))
        environment = _environment(programs)
        program = shutil.which(words[0], path=environment["PATH"]) or words[0]
        if sys.platform == "win32":
            # The console sends these to the child too, and it decides when to end.
            for number in (signal.SIGINT, signal.SIGBREAK):
                signal.signal(number, lambda *_: None)
        status = subprocess.call([program, *words[1:]], env=environment)
    return c_int32(status).value  # sys.exit() takes no unsigned status, such as 0xC000013A.


def _write_windows_program(folder: Path) -> None:
    """Without a shell, Windows finds only an .exe. So ``scrapy`` is a copy of our own launcher."""
    for scheme in (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")):
        scripts = Path(sysconfig.get_path("scripts", scheme))
        if (scripts / "minicrawl.exe").is_file():
            # conda's launcher reads a script beside it.
            for ending in (".exe", "-script.py"):
                if (source := scripts / f"minicrawl{ending}").is_file():
                    shutil.copy(source, folder / f"scrapy{ending}")
            return
    (folder / "scrapy.cmd").write_text('@"%MINICRAWL_PYTHON%" -P -m minicrawl %*\n')

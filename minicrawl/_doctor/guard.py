"""Stops the user's code before it changes a file, dials a server or starts anything.

It is a precaution and no sandbox. It listens to Python's audit events, which a library in C need
not raise, so the database drivers that are known for that are stopped by name.
"""

from __future__ import annotations

import gc
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from minicrawl._doctor.places import is_installed

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_FILE_EVENTS = {
    *("os.remove", "os.rename", "os.rmdir", "os.truncate", "os.chmod", "os.chown", "os.utime"),
    *("os.link", "os.symlink", "shutil.rmtree", "sqlite3.connect"),
}
_DEEDS = {
    event: deed
    for deed, events in {
        "needs a server": "socket.connect socket.sendto socket.sendmsg socket.getaddrinfo "
        "socket.gethostbyname socket.gethostbyaddr",
        "starts a program": "subprocess.Popen os.system os.exec os.spawn os.posix_spawn os.fork "
        "os.forkpty os.startfile webbrowser.open",
        "signals a program": "os.kill os.killpg",
        "asks for input": "builtins.input",
    }.items()
    for event in events.split()
}
_NATIVE_DRIVERS = {
    *("psycopg", "psycopg2", "MySQLdb", "mysql", "mariadb", "pyodbc", "pymssql", "oracledb"),
    *("duckdb", "_duckdb", "dbm", "_dbm", "_gdbm"),
}


class Prevented(BaseException):
    """No Exception, so that it gets out of a loop that tries again."""


class PreventedImport(Exception):
    """An Exception, so that a spider loader goes on to the next module."""


class Guard:
    """While it is entered, it watches the thread that entered it, and those that start later."""

    active: Guard | None = None

    def __init__(self) -> None:
        self.deeds: list[str] = []  # what it has prevented, which the code may have hushed up
        self._thread = threading.get_ident()
        self._other_threads = {each.ident for each in threading.enumerate()} - {self._thread}
        # What may be written. Python keeps bytecode under that prefix, or else in __pycache__.
        self._temporary = [_as_path(sys.pycache_prefix)] if sys.pycache_prefix else []
        self._new_folders: list[Path] = []

    def __enter__(self) -> Guard:
        tempfile.gettempdir()  # The first call writes a file, to try the folder.
        _listen()
        Guard.active = self
        return self

    def __exit__(self, *exc_info: object) -> None:
        gc.collect()  # A finalizer may save what it takes for the result of a crawl.
        Guard.active = None
        for folder in reversed(self._new_folders):
            with suppress(OSError):
                folder.rmdir()

    @contextmanager
    def watching_calls(self) -> Iterator[None]:
        """Also stop what raises no audit event. This slows every call."""
        profiler = sys.getprofile()
        sys.setprofile(self._hear_call)
        try:
            yield
        finally:
            sys.setprofile(profiler if callable(profiler) else None)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if threading.get_ident() in self._other_threads:
            return
        if event in _DEEDS:
            self._prevent(_DEEDS[event])
        elif event == "socket.bind" and arguments[1][1:2] != (0,):
            self._prevent("listens on a port")
        elif event in ("tempfile.mkstemp", "tempfile.mkdtemp"):
            self._temporary.append(_as_path(arguments[0]))
        elif event == "os.mkdir" and not _as_path(arguments[0]).exists():
            self._new_folders.append(_as_path(arguments[0]))
        elif event == "open" and arguments[2] & _WRITING:
            # A folder is opened for a temporary file in it.
            if not isinstance(arguments[0], int) and not _as_path(arguments[0]).is_dir():
                self._protect(arguments[0])
        elif event in _FILE_EVENTS and arguments[0] != ":memory:":
            self._protect(arguments[0])
            if event == "os.rename":
                self._protect(arguments[1])

    def _protect(self, name: Any) -> None:
        path = _as_path(name)
        is_scratch = any(path.is_relative_to(each) for each in self._temporary)
        if not (is_scratch or "__pycache__" in path.parts or name == os.devnull):
            self._prevent(f"may change {name if isinstance(name, int) else os.fsdecode(name)}")

    def _hear_call(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "call":
            name = frame.f_code.co_name
            module = frame.f_globals.get("__name__")
        elif event == "c_call":
            name = function.__name__
            module = function.__module__
        else:
            return
        if name in ("connect", "Connect", "open"):
            if str(module).partition(".")[0] in _NATIVE_DRIVERS:
                self._prevent("opens a database")
        elif (module, name) == ("threading", "start"):
            self._prevent("starts a thread")
        elif (module, name) == ("getpass", "unix_getpass"):
            self._prevent("asks for input")
        elif (module, name) == ("atexit", "register"):
            caller = frame.f_globals.get("__name__", "").partition(".")[0]
            if caller not in sys.stdlib_module_names:
                self._prevent("leaves work for the end of the process")

    def _prevent(self, deed: str) -> None:
        importing = _file_being_imported()
        if importing and is_installed(importing):
            return  # A library's own set-up, such as a probe for IPv6.
        if threading.get_ident() == self._thread:
            self.deeds.append(deed)
        raise (PreventedImport if importing else Prevented)(deed)


@cache
def _listen() -> None:
    """Once, since an audit hook cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if Guard.active is not None:
            Guard.active.hear(event, arguments)

    sys.addaudithook(hook)


def _as_path(name: Any) -> Path:
    return Path(str(name) if isinstance(name, int) else os.fsdecode(name)).absolute()


def _file_being_imported() -> str | None:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        caller = frame.f_back
        is_imported = caller is not None and caller.f_code.co_filename.startswith("<frozen import")
        if is_imported and frame.f_code.co_name == "<module>":
            return frame.f_code.co_filename
        frame = caller
    return None

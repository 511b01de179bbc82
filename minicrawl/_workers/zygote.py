"""A copy of the process from before the crawl began, of which each worker is a copy in turn.

So a worker needs no importable spider, and one that replaces another inherits none of the
parent's queues, files or threads. When the parent ends, in whatever way, the zygote kills them.
"""

from __future__ import annotations

import gc
import os
import signal
import socket
import stat
import struct
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from twisted.internet.defer import Deferred

from minicrawl._async.buffers import flush_files, fork_flushed
from minicrawl._async.reactor import run_on

_NUMBER = struct.Struct("i")  # To the zygote: the process to bury, or 0 for a new one.


class Zygote:
    def __init__(self, work: Callable[[socket.socket], None]) -> None:
        """``work`` is the whole life of a worker, given its end of the line to the parent."""
        self._control, theirs = socket.socketpair()
        self.alarms = os.pipe()  # Every worker inherits it, for when its reactor is blocked.
        for end in self.alarms:
            os.set_blocking(end, False)
        flush_files()  # Or each copy of the process would write what waits in a buffer.
        self._pid = fork_flushed()
        if not self._pid:
            _run_and_exit(lambda: _serve(theirs, work))
        theirs.close()
        self._thread = ThreadPoolExecutor(1, "minicrawl-zygote")

    def spawn(self) -> Deferred[tuple[int, socket.socket]]:
        """A new worker's process id, and the line to it."""

        def ask() -> tuple[int, socket.socket]:
            ours, theirs = socket.socketpair()
            with theirs:
                return self._ask(0, theirs.fileno()), ours

        return run_on(self._thread, ask)

    def bury(self, pid: int) -> Deferred[str]:
        """Make sure that a worker has ended, and say how."""

        def ask() -> str:
            code = self._ask(pid)
            return signal.strsignal(-code) or "killed" if code < 0 else f"exit status {code}"

        return run_on(self._thread, ask)

    def close(self) -> Deferred[None]:
        def wait() -> None:
            with suppress(OSError):  # A fork of the user's may hold a copy, and keep it open.
                self._control.shutdown(socket.SHUT_RDWR)
            self._control.close()
            for end in self.alarms:
                os.close(end)
            with suppress(ChildProcessError):
                os.waitpid(self._pid, 0)

        ended = run_on(self._thread, wait)
        self._thread.shutdown(wait=False)
        return ended

    def _ask(self, number: int, *descriptors: int) -> int:
        socket.send_fds(self._control, [_NUMBER.pack(number)], descriptors)
        if not (answer := self._control.recv(_NUMBER.size, socket.MSG_WAITALL)):
            raise ChildProcessError("the process that starts workers has ended")
        return int(_NUMBER.unpack(answer)[0])


def _serve(control: socket.socket, work: Callable[[socket.socket], None]) -> None:
    _leave_the_parent(control)
    workers: set[int] = set()
    try:
        with suppress(ConnectionError):
            while (message := socket.recv_fds(control, _NUMBER.size, 1))[0]:
                if pid := _NUMBER.unpack(message[0])[0]:
                    workers.remove(pid)
                    answer = _kill(pid)
                else:
                    workers.add(answer := _fork(control, message[1][0], work))
                control.sendall(_NUMBER.pack(answer))
    finally:
        for pid in workers:
            _kill(pid)


def _leave_the_parent(control: socket.socket) -> None:
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number in (signal.SIGINT, signal.SIGTERM):
        # The parent decides when to stop. Not SIG_IGN, which programs that we start would inherit.
        signal.signal(number, lambda *_: None)
    # A connection must end when the parent closes it. The numbers stay taken, as objects hold them.
    with Path(os.devnull).open("rb") as nothing:
        for descriptor in [int(each.name) for each in Path("/dev/fd").iterdir()]:
            with suppress(OSError):
                is_socket = stat.S_ISSOCK(os.fstat(descriptor).st_mode)
                if is_socket and descriptor > 2 and descriptor != control.fileno():
                    os.dup2(nothing.fileno(), descriptor, inheritable=False)
    gc.freeze()  # Or each worker's collector would copy all the memory that they share.


def _fork(control: socket.socket, descriptor: int, work: Callable[[socket.socket], None]) -> int:
    with socket.socket(fileno=descriptor) as line:
        if not (pid := fork_flushed()):
            control.close()
            _run_and_exit(lambda: work(line))
    return pid


def _kill(pid: int) -> int:
    os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _run_and_exit(function: Callable[[], None]) -> NoReturn:
    """Never return into the parent's program, nor run its exit handlers."""
    status = 1
    try:
        function()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)

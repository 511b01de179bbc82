"""Keeps panels at the foot of a terminal, under whatever else is written to it.

The cursor rests *above* the panels, where the next log line belongs, so erasing them is "clear
from here down", however a resize has wrapped them. ``rich.live`` counts lines up from below, and
hides the cursor, which a process that is killed cannot undo. Here no mode outlasts a write.
"""

from __future__ import annotations

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, ClassVar

from twisted.internet.task import LoopingCall

from minicrawl._async.reactor import get_reactor

if TYPE_CHECKING:
    from minicrawl.extensions.display.panel import Line, Panel

REFRESH_SECONDS = 0.5

_CLEAR_BELOW = "\x1b[J"
_DOWN = "\x1bD"  # It scrolls at the foot of the screen, and keeps the column.
_NEXT_LINE = "\r\x1b[B"  # It never scrolls, so no panel is pushed out of reach, into the history.
_SAVE_CURSOR, _RESTORE_CURSOR = "\x1b7", "\x1b8"
_NO_WRAP, _WRAP = "\x1b[?7l", "\x1b[?7h"  # We hear of a resize only after it has happened.
# One cell to the right, since tmux moves a screen that is cleared from its corner to the history.
_ERASE = f"{_SAVE_CURSOR}\x1b[C{_CLEAR_BELOW}{_RESTORE_CURSOR}"


class Screen:
    """There is one for all the crawls of a process."""

    _current: ClassVar[Screen | None] = None

    @classmethod
    def show(cls, panel: Panel) -> None:
        cls._current = cls._current or cls()
        cls._current._panels.append(panel)

    @classmethod
    def hide(cls, panel: Panel) -> None:
        if (screen := cls._current) is not None and panel in screen._panels:
            screen._panels.remove(panel)
            if not screen._panels:
                screen._close()
                cls._current = None

    @classmethod
    def _disown(cls) -> None:
        """A copy of the process, such as a later crawl's worker, must not draw."""
        if (screen := cls._current) is not None:
            screen._is_drawn, screen._is_over, cls._current = False, True, None
            if screen._undo is not None:
                screen._undo.close()

    def __init__(self) -> None:
        self._panels: list[Panel] = []
        self._terminal = sys.stderr
        self._lock = threading.RLock()  # Threads log too.
        self._frame = ""
        self._size: os.terminal_size | None = None  # that the frame was made for
        self._is_drawn = self._is_over = False
        self._undo: ExitStack | None = None
        self._timer = LoopingCall(self._refresh)
        self._timer.start(REFRESH_SECONDS, now=False)

    def _close(self) -> None:
        self._is_over = True
        if self._timer.running:
            self._timer.stop()
        self._erase()
        if self._undo is not None:
            self._undo.close()

    def _refresh(self) -> None:
        if self._undo is None:  # Only now, when the process has set its own signal handlers.
            self._undo = _route_output(self._make_way, self._lock)
            self._watch_signals(self._undo)
        self._size = None
        self._draw()

    def _draw(self) -> None:
        with self._lock, suppress(OSError):  # The terminal has gone; the crawl goes on.
            if (size := os.get_terminal_size(self._terminal.fileno())) != self._size:
                lines = [line for panel in self._panels for line in panel.lines()]
                room = max((size.lines or 24) - 2, 0)
                self._size, self._frame = size, _frame(lines[:room], size.columns or 80)
            if self._is_over or not self._frame or _is_in_background(self._terminal.fileno()):
                self._erase()
            else:
                self._is_drawn = True
                self._terminal.write(self._frame)
                self._terminal.flush()

    def _erase(self) -> None:
        with self._lock, suppress(OSError):
            if self._is_drawn:
                self._is_drawn = False
                os.write(self._terminal.fileno(), _ERASE.encode())  # Safe amid a write.

    def _make_way(self) -> None:
        if self._is_drawn:
            self._erase()
            # Once for a burst of lines, and not while a debugger's prompt holds the reactor.
            get_reactor().callFromThread(self._draw)

    def _watch_signals(self, undo: ExitStack) -> None:
        """The shell's prompt may be next, even if a callback never lets the reactor run again."""
        previous: dict[int, Any] = {}

        def interrupted(number: int, frame: Any) -> None:
            self._is_over = True
            self._erase()
            previous[number](number, frame)

        def suspended(number: int, frame: Any) -> None:
            self._erase()
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            signal.signal(number, suspended)

        def restore() -> None:
            for number, handler in previous.items():
                if signal.getsignal(number) in (interrupted, suspended):
                    signal.signal(number, handler)

        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(signal.getsignal(number)):
                previous[number] = signal.signal(number, interrupted)
        if hasattr(signal, "SIGTSTP") and signal.getsignal(signal.SIGTSTP) is signal.SIG_DFL:
            previous[signal.SIGTSTP] = signal.signal(signal.SIGTSTP, suspended)
        undo.callback(restore)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=Screen._disown)


def give_way_to_parent() -> None:
    """In a worker: what it prints must not land on top of the panels."""

    def erase() -> None:
        with suppress(OSError):
            if not _is_in_background(2):
                os.write(2, _ERASE.encode())

    _route_output(erase, threading.RLock())


def _frame(lines: list[Line], width: int) -> str:
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True, width=width)
    if console.legacy_windows or not lines:
        return ""
    if console.no_color:  # rich would keep bold and dim.
        lines = [[(text, "") for text, _ in line] for line in lines]
    with console.capture() as capture:
        for line in lines:
            text = Text.assemble(*line)
            text.rstrip()
            text.truncate(
                max(width - 1, 1), overflow="crop" if console.options.ascii_only else "ellipsis"
            )
            console.print(text, no_wrap=True)
    make_room = f"{_DOWN * len(lines)}\x1b[{len(lines)}A"
    body = "".join(_NEXT_LINE + line for line in capture.get().split("\n")[:-1])
    return f"{_ERASE}{make_room}{_SAVE_CURSOR}{_NO_WRAP}{body}{_WRAP}{_RESTORE_CURSOR}"


def _is_in_background(descriptor: int) -> bool:
    try:
        return os.tcgetpgrp(descriptor) != os.getpgrp()
    except (AttributeError, OSError):  # There is no job control here.
        return False


class _Courteous:
    """A stream that has the panels erased before anything goes through it."""

    def __init__(self, stream: Any, make_way: Callable[[], None], lock: Any) -> None:
        self._stream, self._make_way, self._lock = stream, make_way, lock

    def write(self, text: str | bytes) -> Any:
        with self._lock:
            self._make_way()
            return self._stream.write(text)

    def writelines(self, lines: Iterable[str | bytes]) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        with self._lock:
            self._make_way()  # input() flushes, and then writes its prompt past us.
            self._stream.flush()

    @property
    def buffer(self) -> Any:
        return _Courteous(self._stream.buffer, self._make_way, self._lock)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _route_output(make_way: Callable[[], None], lock: Any) -> ExitStack:
    """Wrap each of the process's ways to the terminal. Closing the result unwraps them."""
    undo = ExitStack()
    handlers = [each for each in logging.root.handlers if isinstance(each, logging.StreamHandler)]
    for owner, name in [(sys, "stdout"), (sys, "stderr"), *((each, "stream") for each in handlers)]:
        stream = getattr(owner, name)
        with suppress(AttributeError, ValueError):  # It is missing, closed or read-only.
            if stream.isatty():
                setattr(owner, name, _Courteous(stream, make_way, lock))
                undo.callback(setattr, owner, name, stream)
    return undo

"""How an order reaches the crawl of a job directory: as a file in a folder of the owner's alone.

The crawl holds the folder's lock while it listens. An order's name begins with the id of the run
that it is for, so no other run reads it. Whoever unlinks it first has decided its fate: the crawl,
which obeys it, or the sender, which withdraws it.
"""

from __future__ import annotations

import json
import logging
import shutil
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import LoopingCall

from minicrawl._jobs.orders import Order, Reply, Steering
from minicrawl.exceptions import ConfigurationError

logger = logging.getLogger("minicrawl.jobs")

FOLDER_NAME = "job.control"
LISTEN_SECONDS = 0.2
ASK_SECONDS = 0.05


class Mailbox:
    """The crawl's side. It must hold the job's own lock."""

    def __init__(self, directory: Path, steering: Steering, clock: IReactorTime) -> None:
        self._folder = directory.absolute() / FOLDER_NAME
        self._steering = steering
        self._run = uuid4().hex
        self._lock = FileLock(self._folder / "lock", thread_local=False)
        self._timer = LoopingCall(self._take_orders)
        self._timer.clock = clock

    def open(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        # A sender that has found a dead run's id may make the folder, and try the lock, just now.
        self._folder.mkdir(0o700, exist_ok=True)
        with suppress(OSError):  # Some shares have no modes.
            self._folder.chmod(0o700)
        self._lock.acquire(timeout=1)
        _write(self._folder / "run", self._run)
        self._timer.start(LISTEN_SECONDS, now=False)

    def close(self) -> None:
        if self._timer.running:
            self._timer.stop()
        if self._lock.is_locked:
            (self._folder / "run").unlink(missing_ok=True)
            self._lock.release()
            (self._folder / "lock").unlink(missing_ok=True)
            with suppress(OSError):  # A reply is still there, and its reader removes the folder.
                self._folder.rmdir()

    def _take_orders(self) -> None:
        for path in sorted(self._folder.glob(f"{self._run}-*.order")):
            with suppress(OSError, ValueError, TypeError):  # It was withdrawn, or is no order.
                text = path.read_text()
                path.unlink()
                self._steering.obey(Order(*json.loads(text))).addCallback(self._reply, path)

    def _reply(self, reply: Reply, path: Path) -> None:
        try:
            _write(path.with_suffix(".reply"), reply)
        except OSError as error:
            logger.warning("Cannot answer minicrawl ctl: %s", error)


def send(directory: Path, order: Order, timeout: float) -> list[Reply]:
    """Wait for the reply. There is none if no crawl is running."""
    folder = directory / FOLDER_NAME
    try:
        run = _listening_run(folder)
        return [] if run is None else [_exchange(folder, run, order, timeout)]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise ConfigurationError(
            f"Cannot steer the job in {directory}: {error.strerror}. "
            "Run this as the job's owner, with room on its disk."
        ) from None


def _exchange(folder: Path, run: str, order: Order, timeout: float) -> Reply:
    path = folder / f"{run}-{time.time_ns()}-{uuid4().hex}.order"
    reply_path = path.with_suffix(".reply")
    deadline = time.monotonic() + timeout
    was_taken = True
    try:
        _write(path, order)
        while not reply_path.exists() and time.monotonic() < deadline:
            if _listening_run(folder) != run:
                break
            time.sleep(ASK_SECONDS)
    finally:
        with suppress(FileNotFoundError):
            path.unlink()
            was_taken = False
    try:
        reply = Reply(*json.loads(reply_path.read_text()))
        reply_path.unlink()
    except FileNotFoundError:
        is_alive = _listening_run(folder) == run
        cause = f"did not answer in {timeout:g} s" if is_alive else "ended before it answered"
        fate = "It may have taken the order." if was_taken else "The order is withdrawn."
        reply = Reply(False, f"The crawl {cause}. {fate}")
    with suppress(OSError):
        if not (folder / "run").exists() and not (folder / "lock").exists():
            folder.rmdir()
    return reply


def _listening_run(folder: Path) -> str | None:
    try:
        run: str = json.loads((folder / "run").read_text())
        with FileLock(folder / "lock", blocking=False):
            return None
    except FileNotFoundError:
        return None
    except Timeout:
        return run


def _write(path: Path, value: object) -> None:
    draft = path.with_name(f"{path.name}.new")
    draft.write_text(json.dumps(value))
    with suppress(OSError):  # Some shares have no modes.
        # The folder guards it, and root's order must be readable by the owner.
        draft.chmod(0o644)
    draft.replace(path)

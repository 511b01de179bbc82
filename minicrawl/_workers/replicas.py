"""The shared state of a crawl with workers: the parent has all of it, and workers have copies."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, succeed

from minicrawl._workers.serialization import Serializer, unpack
from minicrawl.core.shared import Download, File, lifetime_of

if TYPE_CHECKING:
    from minicrawl._workers.channel import Channel
    from minicrawl.interfaces import ICrawler

MAX_FILE_BYTES = 32 * 1024 * 1024


class ParentState:
    """It is built before the job is read, and so hears what that has kept."""

    def __init__(
        self, crawler: ICrawler, serializer: Serializer, tell_all: Callable[..., None]
    ) -> None:
        self._shared = crawler.shared
        self._clock = crawler.clock
        self._serializer = serializer
        self._tell_all = tell_all
        self._facts: dict[tuple[str, str], bytes] = {}
        self._files: dict[str, tuple[float, File]] = {}
        self._file_bytes = 0
        self._waiters: dict[str, list[tuple[Deferred[File], Download]]] = {}
        self._shared.replicas.append(self._pass_on)
        self._shared.tell_workers = self._pass_on

    def open(self) -> None:
        self._beyond = self._shared.files  # that of a job in Redis
        self._shared.files = self

    def serve(self, channel: Channel) -> None:
        def on_fetch_once(key: str, number: int) -> Deferred[File]:
            return self.fetch_once(key, partial(channel.ask, "download", number))

        channel.handle(self.on_fact, on_fetch_once)

    def catch_up(self, channel: Channel) -> None:
        for (topic, key), value in self._facts.items():
            channel.tell("fact", topic, key, value)

    def on_fact(self, topic: str, key: str, value: bytes) -> None:
        # It goes back to its sender too, so that all agree when two set one cookie at once.
        self._shared.receive(topic, key, unpack(value))

    def _pass_on(self, topic: str, key: str, value: Any) -> None:
        packed = self._serializer.pack(value)
        if packed is not None:
            self._facts[topic, key] = packed
            self._tell_all("fact", topic, key, packed)

    def fetch_once(self, key: str, download: Download) -> Deferred[File]:
        if key in self._files and self._files[key][0] > self._clock.seconds():
            return succeed(self._files[key][1])
        file: Deferred[File] = Deferred()
        self._waiters.setdefault(key, []).append((file, download))
        if len(self._waiters[key]) == 1:
            first = partial(self._download, key, 0)
            fetched = first() if self._beyond is None else self._beyond.fetch_once(key, first)
            fetched.addCallback(self._keep, key)
        return file

    def _download(self, key: str, place: int, file: File | None = None) -> Any:
        """A worker that dies gives None, and then the next that has asked must do it."""
        waiters = self._waiters[key]
        if file is not None or place == len(waiters):
            return file or _NOBODY
        return waiters[place][1]().addCallback(partial(self._download, key, place + 1))

    def _keep(self, file: File, key: str) -> None:
        self._forget(key)
        while self._file_bytes > MAX_FILE_BYTES:
            self._forget(next(iter(self._files)))
        if file is not _NOBODY:
            self._files[key] = (self._clock.seconds() + lifetime_of(file), file)
            self._file_bytes += _weight(file)
        for waiter, _ in self._waiters.pop(key):
            waiter.callback(file)

    def _forget(self, key: str) -> None:
        if key in self._files:
            self._file_bytes -= _weight(self._files.pop(key)[1])


_NOBODY: File = (0, "WorkerError: the worker that was downloading it died")


def _weight(file: File) -> int:
    return 500 + len(file[1])


class WorkerState:
    def __init__(self, crawler: ICrawler, serializer: Serializer, channel: Channel) -> None:
        self._shared = crawler.shared
        self._serializer = serializer
        self._channel = channel
        self._downloads: dict[int, Download] = {}
        self._numbers = count()
        self._shared.replicas.append(self._pass_on)
        self._shared.files = self
        channel.handle(self.on_fact, self.on_download)

    def on_fact(self, topic: str, key: str, value: bytes) -> None:
        self._shared.receive(topic, key, unpack(value), source=self._pass_on)

    def _pass_on(self, topic: str, key: str, value: Any) -> None:
        packed = self._serializer.pack(value)
        if packed is not None:
            self._channel.tell("fact", topic, key, packed)

    def fetch_once(self, key: str, download: Download) -> Deferred[File]:
        def forget(file: File) -> File:
            del self._downloads[number]
            return file

        number = next(self._numbers)
        self._downloads[number] = download
        return self._channel.ask("fetch_once", key, number).addCallback(forget)

    def on_download(self, number: int) -> Deferred[File]:
        return self._downloads[number]()

"""What the processes of a crawl have in common, so that a site sees one visitor.

A middleware asks ``crawler.shared``, and never knows who else there is. In a plain crawl there is
nobody. A worker's is joined to its parent's, and that of a job to the job's store.

A *fact*, such as a cookie, has a topic and a key, and its latest value counts. A *file*, such as a
robots.txt, is downloaded by the first process that needs it. Each host's turn is asked of
``crawler.slots``, which the same modes supply. Work that machines must not do at once, such as
signing in, is done in ``take_turn``.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from twisted.internet.defer import Deferred

KEEP_FILE_SECONDS = 24 * 60 * 60
KEEP_TROUBLE_SECONDS = 5 * 60

File = tuple[int, Any]  # The status and the body; or 0, and why there was no answer.
Download = Callable[[], "Deferred[File]"]
Replica = Callable[[str, str, Any], None]  # takes a fact's topic, key and value
Work = Callable[[Any], "Deferred[Any]"]  # from the last turn's result to this one's, as JSON


class FactHolder(Protocol):
    def hear(self, value: Any) -> None:
        """Take a fact that was published elsewhere, or in an earlier run."""


class FileSource(Protocol):
    def fetch_once(self, key: str, download: Download) -> Deferred[File]:
        """The file from whoever has it; or, if nobody has, from ``download``."""


class Turns(Protocol):
    def take_turn(self, name: str, work: Work) -> Deferred[Any]:
        """``work`` gets None if no machine that was there at the last turn is still running."""

    def dumps(self, value: Any) -> str | None:
        """A value as text for another machine, or None if it cannot cross."""

    def loads(self, text: str) -> Any: ...


class SharedState:
    def __init__(self) -> None:
        self.holders: dict[str, FactHolder] = {}  # by topic
        self.replicas: list[Replica] = []
        self.files: FileSource | None = None
        self.turns: Turns | None = None
        # The parent of workers sets these. One sends a fact to them alone, and the other what has
        # changed on the spider, ahead of any later fact.
        self.tell_workers: Replica = lambda topic, key, value: None
        self.pass_spider_on: Callable[[], None] = lambda: None

    def publish(self, topic: str, key: str, value: Any) -> None:
        """For a holder: tell the others what it has learnt."""
        for replica in self.replicas:
            replica(topic, key, value)

    def receive(self, topic: str, key: str, value: Any, source: Replica | None = None) -> None:
        """For a mode: pass a fact to its holder, and to each replica but the one it came from."""
        if topic in self.holders:
            self.holders[topic].hear(value)
        for replica in self.replicas:
            if replica != source:
                replica(topic, key, value)

    def fetch_once(self, key: str, download: Download) -> Deferred[File]:
        return download() if self.files is None else self.files.fetch_once(key, download)

    def take_turn(self, name: str, work: Work) -> Deferred[Any]:
        return work(None) if self.turns is None else self.turns.take_turn(name, work)


def lifetime_of(file: File) -> int:
    return KEEP_FILE_SECONDS if 200 <= file[0] < 500 else KEEP_TROUBLE_SECONDS

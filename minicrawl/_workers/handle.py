"""The parent's handle on one worker. Its ``on_`` methods are what the worker can say."""

from __future__ import annotations

import logging
import socket
from collections.abc import Hashable
from itertools import count
from typing import Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl._workers.admission import Admissions, terms_of
from minicrawl._workers.assignment import Assignment, Ending, Offer, PackedItem, Page, Pin
from minicrawl._workers.channel import Channel, Message
from minicrawl._workers.deltas import add_delta
from minicrawl._workers.relay import LentRequest, open_argument
from minicrawl._workers.serialization import unpack
from minicrawl.http import Request


class WorkerHandle:
    def __init__(self, supervisor: Any, pid: int, line: socket.socket) -> None:
        self._supervisor = supervisor
        self._pool = supervisor.pool
        self._crawler = supervisor.crawler
        self.pid = pid
        self.channel = Channel(line, self._failed)
        self.assignments: dict[int, Assignment] = {}
        self.admissions = Admissions(self._crawler.slots, self.channel, self._request_of)
        self.opened: Deferred[str | None] = Deferred()  # with why it could not start, if so
        self.trouble: str | None = None
        self.is_alive = True
        self.is_ready = False
        self.said_goodbye = False
        self.is_stuck = False  # The parent has ended it.
        self.is_full = False
        self.has_suspect = False
        self.parked = 0
        self.known: list[bytes] = []  # Other workers' fingerprints. They go with the next batch.
        self.channel.preface = self._news
        self._numbers = count()
        self.channel.handle(*(getattr(self, name) for name in dir(self) if name.startswith("on_")))

    def lend(self, assignment: Assignment) -> None:
        slot = self._crawler.slots.slot(assignment.slot)
        number = next(self._numbers)
        self.assignments[number] = assignment
        assignment.runs += 1
        payload: Any = assignment.payload
        if isinstance(payload, Pin):
            payload.worker = None  # The run uses the request up.
            stand_in: Any = assignment.lease.request
            is_as_sent = assignment.runs == 1 and not payload.is_remade
            # What the scheduler or a receiver here may have added to it.
            edits = (stand_in.meta, stand_in.headers) if is_as_sent else None
            payload = (payload.number, edits and self._supervisor.serializer.pack(edits))
        # A second run must give all its requests, since it may be there to remake one.
        may_filter = assignment.runs == 1 and not assignment.lease.is_void
        has_pass = self.admissions.give_pass(slot)
        self.channel.tell(
            "lend", number, payload, assignment.slot, terms_of(slot), has_pass, may_filter
        )

    # Its life

    def on_ready(self, attributes: list[str], twins: set[Hashable]) -> None:
        self.is_ready = True
        self._supervisor.welcome(self, attributes, twins)
        self.opened.callback(None)

    def on_cannot_open(self, trouble: str) -> None:
        self.trouble = trouble

    def on_goodbye(self) -> None:
        self.said_goodbye = True

    def on_load(self, is_full: bool, parked: int) -> None:
        self.is_full = is_full
        self.parked = parked
        self._pool.workers_changed()

    def on_close_spider(self, reason: str) -> None:
        self._crawler.engine.close_spider(reason=reason)

    def on_pause(self, is_paused: bool) -> None:
        if is_paused:
            self._crawler.engine.pause()
        else:
            self._crawler.engine.unpause()

    # Its leases

    def on_downloaded(self, *numbers: int) -> None:
        for number in numbers:
            self._pool.downloaded(self.assignments[number])

    def on_request(self, number: int | None, offer: tuple[Any, ...], is_known: bool) -> None:
        origin = None if number is None else self.assignments[number]
        self._pool.take_request(self, origin, Offer._make(offer))
        if is_known and not (origin and origin.lease.is_void):
            for other in self._supervisor.ready:
                if other is not self:
                    other.known.append(offer[2])

    def on_successor(self, number: int, offer: tuple[Any, ...]) -> None:
        self.assignments[number].successor = Offer._make(offer)

    def on_items(self, number: int, page: Page, items: list[PackedItem]) -> Deferred[bool]:
        """Fires once they have entered the pipelines, with whether more are wanted."""
        flow = self._crawler.engine.scraper.items
        taken: Deferred[bool] = Deferred()
        assignment = self.assignments[number]
        self._pool.take_items(assignment, page, items, lambda: taken.callback(not flow.is_full))
        return taken

    def on_rejected(self, number: int, mark: bytes, reject: Any) -> None:
        assignment = self.assignments[number]
        lease = assignment.lease
        if not assignment.is_over and lease.gives_first(mark):
            lease.ledger.rejected(
                lease, mark, reject, self._crawler.engine.scraper.items.rejects.keep
            )

    def on_added(self, item: bytes, response: Any) -> Deferred[None]:
        # Not as one of a lease's, which may have ended while the item was in a pipeline.
        page = open_argument(response, lambda request: unpack(request.data))
        scraper = self._crawler.engine.scraper
        taken: Deferred[None] = scraper.add_output([unpack(item)], page, self._supervisor.pipelines)
        return taken

    def on_ended(self, number: int, *ending: Any) -> None:
        self.has_suspect = False
        self._pool.run_ended(self, self.assignments.pop(number), Ending(*ending))

    # What it has to tell

    def on_signal(self, number: int, arguments: dict[str, Any]) -> None:
        self._supervisor.relay.deliver(number, arguments, self._view)

    def on_stats(self, delta: bytes) -> None:
        add_delta(self._crawler, unpack(delta))

    def on_log(self, fields: dict[str, Any]) -> None:
        record = logging.makeLogRecord({**fields, "spider": self._crawler.spider})
        # The parent has the same components, and has said the same things of them.
        is_echo = not self.is_ready and record.name.startswith("minicrawl.")
        if record.levelno >= logging.ERROR or not is_echo:
            logging.root.handle(record)

    def _view(self, request: LentRequest) -> Request:
        return self.assignments[request.number].view(request)

    def _request_of(self, number: int) -> Any:
        assignment = self.assignments.get(number)
        return assignment and assignment.lease.request

    def _news(self) -> list[Message]:
        if self.is_ready:
            self._supervisor.pass_on()
        known = self.known
        self.known = []
        return [("known", (known,))] if known else []

    def _failed(self, failure: Failure) -> None:
        self._crawler.failures.record("code", failure, where="a message from a worker")

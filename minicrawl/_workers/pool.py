"""The worker pool: the executor of a crawl with workers.

Theory of operation
-------------------
The parent's engine is the usual one. For each lease the pool makes an *assignment*, and sends its
request to the least busy worker. The worker runs it with an engine of its own, and reports back:
downloaded, each request, items, the end. Messages go in batches, and keep their order.

    backlog --> with a worker --> over
       ^-------------' its worker died, or it is to follow a redirect itself

What always holds:

- Only the parent's lease counts. A worker's is a copy for one run.
- Each output has a mark, and the lease lets none through twice. So any assignment may be run
  again at any time, even one that is over.
- A retry or redirect is queued only with the end of its run, or a death between the two would
  leave both to be crawled. If an earlier run has given output, it stays on the same lease.
- A request that cannot cross is *pinned* to its worker. The scheduler gets a stand-in.

What may go wrong: a worker dies. Its assignments go back to the backlog. Its pinned requests are
made anew by running their origins again, which then give nothing else. A request that was in two
deaths runs alone, so that a third is surely its own, and then it is set aside.

The parent is the ceiling on cores, so it touches little. If nothing in it would look at a request,
it queues the worker's bytes as they came.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, gatherResults
from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._log.failures import DescribedError, WorkerError
from minicrawl._workers.assignment import (
    Assignment,
    Ending,
    Offer,
    OpaqueRequest,
    PackedItem,
    Page,
    Pin,
)
from minicrawl._workers.confined import refuse_confined_plugins
from minicrawl._workers.handle import WorkerHandle
from minicrawl._workers.relay import PackedResponse, open_argument
from minicrawl._workers.serialization import unpack
from minicrawl._workers.supervisor import Supervisor
from minicrawl.core.lease import Lease, Unfinished
from minicrawl.core.scraper import MIN_RESPONSE_SIZE
from minicrawl.core.slots import Recalled
from minicrawl.exporters._lines import EncodedItem
from minicrawl.http import Request, Response

if TYPE_CHECKING:
    from collections.abc import Callable

    from minicrawl._workers.zygote import Zygote
    from minicrawl.core.engine import ExecutionEngine
    from minicrawl.core.executor import LocalExecutor

ALONE_AFTER_DEATHS = 2

_LOST = (
    "This request could not leave its worker, which died, and could not be made again. "
    "Make its callback a method of the spider, and keep only plain values in meta."
)


class WorkerPool:
    def __init__(
        self, engine: ExecutionEngine, local: LocalExecutor, *, zygote: Zygote, size: int
    ) -> None:
        refuse_confined_plugins(engine.downloader, engine.crawler.settings)
        self.engine = engine
        self._crawler = engine.crawler
        self._slots = engine.crawler.slots
        self._local = local  # for a request that was made here, and cannot cross
        self._supervisor = Supervisor(self, zygote, size)
        self._workers = self._supervisor.ready
        self._relay = self._supervisor.relay
        self._backlog: list[Assignment] = []
        self._is_draining = False
        self._is_polling = False
        self.fetching = 0
        local.losses.busy_checks.append(lambda: any(each.assignments for each in self._workers))

    # The executor

    def open(self) -> Deferred[None]:
        self._local.open()
        return self._supervisor.start()

    def drain(self, reason: str) -> None:
        self._is_draining = True
        self._local.drain(reason)
        self._supervisor.close(reason)
        self._crawler.clock.callLater(0, self.workers_changed)

    def close(self, reason: str) -> Deferred[Any]:
        self._supervisor.close(reason)
        return self._supervisor.when_all_have_gone().addCallback(
            lambda _: self._local.close(reason)
        )

    def needs_backout(self) -> bool:
        fetching = self.fetching + self._local.fetching - self._slots.parked
        has_room = False
        for worker in self._workers:
            fetching -= worker.parked
            has_room = has_room or not (worker.is_full or worker.has_suspect)
        if fetching >= self._slots.total_concurrency or self._backlog or not has_room:
            return True
        return self._local.needs_backout()

    def requests_in_hand(self) -> list[Request]:
        out = (each for worker in self._workers for each in worker.assignments.values())
        return [*self._local.requests_in_hand(), *(each.view() for each in (*out, *self._backlog))]

    def confirm_idle(self, confirm: Callable[[], None]) -> None:
        def polled(answers: list[tuple[bool, str | None] | None]) -> None:
            self._is_polling = False
            if not self.engine.spider_is_idle() or None in answers:
                self.engine.wake()
            elif not any(answer and answer[0] for answer in answers):
                for reason in filter(None, (answer and answer[1] for answer in answers)):
                    self.engine.close_spider(reason=reason)
                confirm()

        if not self._is_polling:
            self._is_polling = True
            gatherResults([each.channel.ask("idle") for each in self._workers]).addCallback(polled)

    def execute(self, lease: Lease) -> None:
        if self._supervisor.attributes.has_run_code:  # Or with the next batch is soon enough.
            self._supervisor.pass_on()
        request: Any = lease.request
        if type(request) is OpaqueRequest:
            self._place(Assignment(lease, request.data, request.slot))
            return
        is_pinned = isinstance(request.callback, Pin)
        payload = request.callback if is_pinned else self._supervisor.serializer.pack(request)
        if payload is None:
            self._local.execute(lease)
        else:
            self._place(Assignment(lease, payload, self._slots.key_of(request)))

    # Lending

    def _place(self, assignment: Assignment) -> None:
        assignment.is_out = True
        payload = assignment.payload
        if self._is_draining:
            self._give_up(assignment, None)
            return
        if isinstance(payload, Pin) and not payload.is_at_home:
            self._make_anew(assignment, payload)
            return
        worker = payload.worker if isinstance(payload, Pin) else self._least_busy()
        is_suspect = assignment.deaths >= ALONE_AFTER_DEATHS
        if worker is None or worker.has_suspect or (is_suspect and worker.assignments):
            self._backlog.append(assignment)
        else:
            if isinstance(payload, Pin) and payload.first_url != assignment.lease.url:
                assignment.is_catching_up |= payload.is_remade
            worker.has_suspect = is_suspect
            assignment.is_fetching = True
            self.fetching += 1
            worker.lend(assignment)

    def _least_busy(self) -> WorkerHandle | None:
        best = None
        for worker in self._workers:
            is_free = not (worker.is_full or worker.has_suspect)
            if is_free and (best is None or len(worker.assignments) < len(best.assignments)):
                best = worker
        return best

    def workers_changed(self) -> None:
        backlog = self._backlog
        self._backlog = []
        for assignment in backlog:
            self._place(assignment)
        self.engine.wake()

    # Requests that come back

    def downloaded(self, assignment: Assignment) -> None:
        if assignment.is_fetching:
            assignment.is_fetching = False
            self.fetching -= 1
            if assignment.runs == 1:
                self.engine.downloaded(assignment.lease)

    def take_request(self, worker: WorkerHandle, origin: Assignment | None, offer: Offer) -> None:
        if origin is None:
            self._enqueue(offer, None, self._pin_for(worker, offer, None))
            return
        mark = (offer.fingerprint, offer.twin)
        if not origin.is_over and origin.lease.gives_first(mark):
            pin = self._pin_for(worker, offer, origin)
            if pin is not None:
                pin.first_url = unpack(offer.data).url
                origin.pins[mark] = pin
            self._enqueue(offer, origin.lease, pin)
        elif offer.home is not None:
            pin = origin.pins.get(mark)
            if pin is not None and not pin.is_at_home:
                self._rehouse(pin, worker, offer.home)
            else:
                worker.channel.tell("forget", offer.home)

    def _pin_for(self, worker: WorkerHandle, offer: Offer, origin: Any) -> Pin | None:
        return None if offer.home is None else Pin(worker, offer.home, origin)

    def _enqueue(
        self, offer: Offer, origin: Lease | None, pin: Pin | None, replaces: bool = False
    ) -> None:
        engine = self.engine
        if offer.summary is not None and self._supervisor.can_stay_opaque():
            opaque = OpaqueRequest(offer.data, *offer.summary)
            if engine.scheduler.enqueue_opaque(opaque, offer.fingerprint):
                engine.wake()
                return
        request = unpack(offer.data)
        if pin is not None:
            request.callback = pin
        own = self._relay.own
        is_heard = own.has_receivers(signals.request_scheduled)
        is_refused = is_heard and engine.is_refused(own, request, origin)
        if (is_refused or not engine.enqueue(request, origin, replaces)) and pin and pin.worker:
            pin.worker.channel.tell("forget", pin.number)
            pin.worker = None

    def _follow(self, worker: WorkerHandle, assignment: Assignment, offer: Offer) -> bool:
        """Deal with a retry or redirect. True if it is to run on the same lease."""
        payload = assignment.payload
        pin = None
        if offer.home is not None:
            # It is made anew in the same way as the request that it replaces.
            pin = payload if isinstance(payload, Pin) else Pin(worker, offer.home, payload)
            pin.worker = worker
            pin.number = offer.home
            pin.is_remade = False
        lease = assignment.lease
        if not (lease.has_given_output or assignment.is_catching_up or assignment.is_over):
            self._enqueue(offer, lease, pin, replaces=True)
            return False
        if unpack(offer.data).url == lease.url:  # The filter has let it this far, and no further.
            assignment.is_catching_up = False
        assignment.payload = pin or offer.data
        self._place(assignment)
        return True

    # Items, and the end

    def take_items(
        self, assignment: Assignment, page: Page, items: list[PackedItem], then: Callable[[], None]
    ) -> None:
        if assignment.is_over:
            items = []
        elif items and page is not None and assignment.lease.result is None:
            assignment.lease.result = self._response_of(assignment, page)
        assignment.take_items(items, self._take_item, then)

    def _response_of(self, assignment: Assignment, page: Any) -> Response | None:
        if isinstance(page, PackedResponse):
            response: Response | None = open_argument(page, assignment.view)
            return response
        request = assignment.view() if self._relay.reads_requests else None
        return Response(page[0], page[1], request=request)

    def _take_item(self, lease: Lease, number: int, data: bytes, left_out: list[str] | None) -> Any:
        if not lease.gives_first(number):
            return None
        if left_out is None:
            self._supervisor.feeds.write(EncodedItem(data), lease.url)
            self._crawler.stats.inc_value("item_scraped_count")
            return None
        record = self._crawler.failures.record
        try:
            item = unpack(data)
        except Exception as error:
            record("export", error, lease.url, "an item from a worker")
            return None
        if left_out and self._supervisor.keeps_items:
            lack = WorkerError(
                f"The item lacks {', '.join(left_out)}, which cannot leave the worker. "
                "Give fields plain values, as a selector's get() does, or give the pipeline that "
                "takes them run_in_workers = True."
            )
            record("export", lack, lease.url, "an item from a worker")
            if rejects := self.engine.scraper.items.rejects:
                rejects.item_damaged(lease, number, item, lack)
        return self.engine.scraper.items.admit(lease, item, number, self._supervisor.pipelines)

    def run_ended(self, worker: WorkerHandle, assignment: Assignment, ending: Ending) -> None:
        self.downloaded(assignment)
        successor = assignment.successor
        assignment.successor = None
        if successor is None or not self._follow(worker, assignment, successor):
            self._end(assignment, ending)
        if self._backlog:
            self.workers_changed()

    def _end(self, assignment: Assignment, ending: Ending) -> None:
        assignment.is_out = False
        for pin in assignment.pins.values():
            if pin.waiting is not None:  # It was run for this one, and has not given it.
                cause = None if self._is_draining else _LOST
                self._crawler.clock.callLater(0, self._give_up, pin.waiting, cause)
                pin.waiting = None
        if not assignment.is_over:
            self.engine.scraper.active_size += max(MIN_RESPONSE_SIZE, ending.size)
            finish = partial(self._finish, assignment.lease, ending)
            self.take_items(assignment, ending.page, ending.items, finish)
            assignment.is_over = True

    def _finish(self, lease: Lease, ending: Ending, _: object = None) -> None:
        if lease.open_items:
            lease.when_an_item_leaves().addCallback(partial(self._finish, lease, ending))
            return
        self.engine.scraper.active_size -= max(MIN_RESPONSE_SIZE, ending.size)
        lease.outcome = ending.outcome
        lease.landing = ending.landing
        if not ending.was_run:
            lease.give_back(Failure(Recalled()))
        elif ending.is_unfinished:
            lease.fail(Failure(Unfinished(ending.cause)))
        elif ending.cause is not None and lease.failure is None:
            lease.fail(Failure(DescribedError(ending.cause)))
            self._local.losses.add(lease, ending.cause.partition(":")[0])
        self.engine.finish(lease)

    # When a worker has died

    def lend_again(self, assignments: list[Assignment], is_death: bool = True) -> None:
        for assignment in assignments:
            self.downloaded(assignment)
            assignment.deaths += is_death
            assignment.successor = None
            if assignment.deaths > ALONE_AFTER_DEATHS and len(assignments) == 1:
                self._crawler.stats.inc_value("workers/set_aside")
                cause = (
                    f"This request killed its worker {assignment.deaths} times, and is set aside."
                )
                self._give_up(assignment, f"{cause} Run without workers to see how.")
            else:
                self._backlog.append(assignment)
        self.workers_changed()

    def _make_anew(self, assignment: Assignment, pin: Pin) -> None:
        """Run what led to a lost request again, for nothing but that request."""
        origin = pin.origin
        if origin is None:
            self._give_up(assignment, _LOST)
        elif isinstance(origin, bytes):
            assignment.payload = origin
            assignment.is_catching_up = True
            self._place(assignment)
        else:
            pin.waiting = assignment
            if not origin.is_out:
                origin.is_out = True
                self._backlog.append(origin)  # Not at once: its origin may be lost too, and so on.
                self._crawler.clock.callLater(0, self.workers_changed)

    def _rehouse(self, pin: Pin, worker: WorkerHandle, number: int) -> None:
        assignment = pin.waiting
        pin.worker = worker
        pin.number = number
        pin.waiting = None
        pin.is_remade = True
        if assignment is not None:
            self._place(assignment)

    def _give_up(self, assignment: Assignment, cause: str | None) -> None:
        """Without a cause the request is not done, and a job keeps it."""
        if not assignment.is_over:
            if not assignment.runs:
                self.engine.downloaded(assignment.lease)
            if cause is not None:
                self._crawler.failures.record("code", WorkerError(cause), assignment.lease.url)
        self._end(assignment, Ending(was_run=cause is not None, cause=cause))

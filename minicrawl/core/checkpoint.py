"""Checkpoints: how a job has every component make its work durable before pages count as done."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from twisted.internet.defer import Deferred, DeferredLock
from twisted.internet.task import LoopingCall
from twisted.python.failure import Failure

from minicrawl._async.coroutines import returns_deferred, to_deferred
from minicrawl._components.hooks import bind_spider, can_call
from minicrawl._components.loading import qualified_name
from minicrawl.middleware import MiddlewareManager

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

FLUSH_SECONDS = 0.25
_IMMUTABLE = frozenset({str, int, float, bool, bytes, type(None)})

# Writes a named state down at once, since it goes on changing. None if it cannot be written.
Encode = Callable[[str, Any], "str | None"]
States = dict[str, "str | None"]


class Checkpointed(Protocol):
    """A built-in part of a crawl that a job saves. It adds itself to ``crawler.checkpoints``."""

    def restore_checkpoint(self, state: Any) -> None:
        """Go back to a state, before the spider opens. On a job's first run it is None."""

    def checkpoint(self) -> Any:
        """The state as of this call; in an ``Unsynced``, if its work is not durable yet."""

    def checkpoint_committed(self) -> None:
        """The job has stored the last state, and will never go back to one before it."""


class Concluding(Protocol):
    """A part whose output needs the whole crawl. It adds itself to ``checkpoints.concluding``."""

    def conclude(self, reason: str) -> Deferred[None]:
        """No item will follow. A job stores all that this writes in its last commit, or none."""

    def settle(self) -> Deferred[None]:
        """The feeds are stored, and a job does not count as finished yet."""


class Unsynced(NamedTuple):
    """``sync`` blocks. The store calls it in its own thread, since each thread slows the crawl."""

    state: Any
    sync: Callable[[], None]


class Snapshot(NamedTuple):
    states: States
    syncs: list[Callable[[], None]]

    def sync(self) -> None:
        for each in self.syncs:
            each()


class UserHooks(NamedTuple):
    """Those of a pipeline or an extension. Either may be async, and so take any time."""

    checkpoint: Callable[[], Any]
    restore: Callable[[Any], Any] | None


class CheckpointError(Exception):
    """The message names the component."""


class Checkpoints:
    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self.built_in: dict[str, Checkpointed] = {}  # by the name that the state is stored under
        self.users: dict[str, UserHooks] = {}
        self.concluding: list[Concluding] = []
        self.inputs: dict[str, str] = {}  # by option, what each run of a job must be given alike
        self.has_work_left = False  # A component sets it, to keep a job from counting as finished.
        self._actions: list[Callable[[], None]] = []
        self._timer: LoopingCall | None = None  # Making one would install a reactor.
        self._one_at_a_time = DeferredLock()
        self._has_failed = False

    def find_users(self) -> None:
        """To be called once the engine is built."""
        crawler = self._crawler
        itemproc = crawler.engine.scraper.itemproc
        pipelines = itemproc.middlewares if isinstance(itemproc, MiddlewareManager) else [itemproc]
        for component in (*pipelines, *crawler.extensions.middlewares):
            checkpoint = getattr(component, "checkpoint", None)
            if not callable(checkpoint) or any(component is c for c in self.built_in.values()):
                continue
            checkpoint = bind_spider(checkpoint, crawler, 0)
            if can_call(checkpoint):  # Or it is a method that only happens to have the name.
                restore = getattr(component, "restore_checkpoint", None)
                hooks = UserHooks(checkpoint, restore and bind_spider(restore, crawler, 1))
                self.users[qualified_name(type(component))] = hooks

    @property
    def stateful(self) -> list[str]:
        return [name for name, hooks in self.users.items() if hooks.restore]

    @returns_deferred
    async def conclude(self, reason: str) -> None:
        for component in self.concluding:
            await component.conclude(reason)

    @returns_deferred
    async def settle(self) -> None:
        for component in self.concluding:
            await component.settle()

    # For a store that commits in its own time

    @returns_deferred
    async def take(self, cut: Callable[[], None], encode: Encode) -> Snapshot:
        """Every state as of the call to ``cut``. Once synced, all work before that is durable.

        No item enters the pipelines while a user's hook runs. A pipeline's state would still be
        ahead of the feeds by those inside, so if any has a state, the cut waits for them to leave.
        """
        items = self._crawler.engine.scraper.items
        if not self.users:
            cut()
            return self.ask_built_ins(encode)
        with items.paused():
            while self.stateful and items.inside:
                await self._ask_users(None)  # An item may be waiting for its batch to be written.
                await items.when_empty(FLUSH_SECONDS)
            states = await self._ask_users(encode) if self.stateful else {}
            cut()
            snapshot = self.ask_built_ins(encode)
            snapshot.states.update(states)
            if not self.stateful:
                await self._ask_users(None)
        return snapshot

    def committed(self) -> None:
        for component in self.built_in.values():
            component.checkpoint_committed()

    def ask_built_ins(self, encode: Encode = lambda name, state: None) -> Snapshot:
        snapshot = Snapshot({}, [])
        for name, component in self.built_in.items():
            state = component.checkpoint()
            if isinstance(state, Unsynced):
                snapshot.syncs.append(state.sync)
                state = state.state
            snapshot.states[name] = encode(name, state)
        return snapshot

    @returns_deferred
    async def _ask_users(self, encode: Encode | None) -> States:
        states = {}
        for name, hooks in self.users.items():
            try:
                state = await to_deferred(hooks.checkpoint())
                if hooks.restore and encode:
                    states[name] = encode(name, state)
            except Exception as error:
                cause = f"{type(error).__name__}: {error}".removesuffix(".")
                raise CheckpointError(f"{name}.checkpoint() failed ({cause})") from error
        return states

    # For a process that reports to another as it goes

    def after_next(self, action: Callable[[], None]) -> None:
        """Do something once the users' components have made their work so far durable."""
        if self.users:
            self._actions.append(action)
        else:
            action()

    def keep_flushing(self) -> None:
        """Also while nothing waits, since an item may be waiting for its batch to be written."""
        if self.users:
            self._timer = LoopingCall(self.flush)
            self._timer.clock = self._crawler.clock
            self._timer.start(FLUSH_SECONDS, now=False)

    def flush_for_the_last_time(self) -> Deferred[None]:
        if self._timer is not None and self._timer.running:
            self._timer.stop()
        return self.flush()

    def flush(self) -> Deferred[None]:
        return self._one_at_a_time.run(self._flush).addErrback(self._cannot_flush)

    @returns_deferred
    async def _flush(self) -> None:
        actions = self._actions
        self._actions = []
        if not self._has_failed:
            with self._crawler.engine.scraper.items.paused():
                await self._ask_users(None)
            for action in actions:
                action()

    def _cannot_flush(self, failure: Failure) -> None:
        self._has_failed = True  # What it lost is in no later batch, so no later success counts.
        self._crawler.failures.record("export", failure)
        self._crawler.engine.close_spider(reason="job_error")


class HeldItem:
    """What the receivers of ``item_scraped`` want done with an item once it cannot come again."""

    current: ContextVar[HeldItem | None] = ContextVar("held_item", default=None)

    def __init__(self, mark: bytes, has_passed: bool = True) -> None:
        self.mark = mark
        self.has_passed = has_passed
        self.writes: list[tuple[Callable[..., None], Any, tuple[Any, ...]]] = []
        self.is_open = True  # A timer inherits the context, and may fire long after.

    def release(self) -> None:
        for write, item, arguments in self.writes:
            write(item, *arguments)


def hold_back(write: Callable[..., None], item: Any, *arguments: Any) -> None:
    """In a receiver of ``item_scraped``: write the item when its mark is stored too."""
    held = HeldItem.current.get()
    if held is None or not held.is_open:
        write(item, *arguments)
    else:
        with suppress(RecursionError):  # It contains itself, and the feed will say so.
            item = _copy_of(item)
        held.writes.append((write, item, arguments))


def _copy_of(item: Any) -> Any:
    """Spiders refill an item that they have yielded."""
    kind = type(item)
    if kind in _IMMUTABLE:
        return item
    try:
        if kind is dict:
            return {k: v if type(v) in _IMMUTABLE else _copy_of(v) for k, v in item.items()}
        if kind is list:
            return [each if type(each) in _IMMUTABLE else _copy_of(each) for each in item]
        return deepcopy(item)
    except RecursionError:
        raise
    except Exception:
        return item

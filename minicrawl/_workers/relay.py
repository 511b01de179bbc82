"""Carries signals from the workers to the receivers that only the parent has.

The spider and the middlewares are in every process, and hear a signal where it is sent. Any other
receiver is the parent's own. A worker sends only the signals that those listen for, with only the
arguments that they name.
"""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._components.hooks import keywords_of
from minicrawl._log.failures import DescribedError, describe
from minicrawl._workers.serialization import Serializer, unpack
from minicrawl.core import events
from minicrawl.extensions.corestats import CoreStats
from minicrawl.extensions.feedexport import FeedExporter
from minicrawl.http import Request, Response
from minicrawl.signalmanager import Receiver, SignalManager

if TYPE_CHECKING:
    from minicrawl._workers.channel import Channel
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.workers")

_OF_ITEMS = (signals.item_scraped, signals.item_dropped, signals.item_error)
_OF_SCHEDULING = (signals.request_scheduled, signals.request_dropped)
_SENT_IN_THE_PARENT = (
    *(signals.engine_started, signals.engine_stopped, signals.scheduler_empty),
    *(signals.spider_opened, signals.spider_idle, signals.spider_closed),
    *(signals.feed_slot_closed, signals.feed_exporter_closed, signals.item_scraped),
    *(events.replacement_dropped, events.fingerprints_lost, *_OF_SCHEDULING),
)


class Wanted(NamedTuple):
    """A signal that the parent listens for."""

    address: bytes | str  # packed, if equal copies can be made; or else the name of a variable
    arguments: set[str] | None
    with_bodies: bool


class Wishes(NamedTuple):
    carried: dict[int, Wanted]
    whole_responses: bool  # for the signals of items
    every_request: bool  # also those that a worker knows for duplicates
    line_format: dict[str, Any] | None = None  # Only feeds want the items, and take them so.


class PackedResponse(NamedTuple):
    data: bytes | None
    request: Any


class LentRequest(NamedTuple):
    number: int
    data: bytes


def identity_of(receiver: Receiver) -> Hashable:
    """The same for a receiver and for its twin in another process."""
    while isinstance(receiver, partial):
        receiver = receiver.func
    owner = type(getattr(receiver, "__self__", receiver))
    code = getattr(receiver, "__code__", None)
    return owner.__qualname__, code and (code.co_filename, code.co_firstlineno)


def _is_built_in(receiver: Receiver) -> bool:
    owner = type(receiver.__self__) if hasattr(receiver, "__self__") else receiver
    return str(getattr(owner, "__module__", "")).startswith("minicrawl.")


def _takes(receiver: Receiver, name: str) -> bool:
    keywords = keywords_of(receiver)
    return keywords is None or name in keywords


class ParentRelay:
    def __init__(
        self, crawler: ICrawler, serializer: Serializer, tell_all: Callable[..., None]
    ) -> None:
        self._crawler = crawler
        self._serializer = serializer
        self._tell_all = tell_all
        self._twins: set[Hashable] | None = None
        self._revision = -1
        self._signals: dict[int, Any] = {}
        self._addresses: dict[Any, bytes | str | None] = {}
        self.own = SignalManager(crawler)  # the receivers that workers lack
        self.wishes = Wishes({}, False, False)
        self.only_here: list[Any] = []  # components; one's class may be a middleware's too
        self.may_skip_items = False  # whether nothing but a receiver would look at an item
        self.reads_requests = False  # whether a receiver of an item may look at its request

    def catch_up(self, channel: Channel, twins: set[Hashable]) -> None:
        self._twins = self._twins or twins
        self.pass_on()
        channel.tell("wishes", self.wishes)

    def pass_on(self) -> None:
        if self._revision == self._crawler.signals.revision or self._twins is None:
            return
        self._revision = self._crawler.signals.revision
        self.own = SignalManager(self._crawler)
        own: dict[Any, list[Receiver]] = {}
        of_items = []
        for signal, receiver in self._crawler.signals.connections():
            if signal in _OF_ITEMS and _takes(receiver, "response"):
                of_items.append(receiver)
            is_ours = signal in _OF_SCHEDULING and _is_built_in(receiver)
            owner = getattr(receiver, "__self__", None)
            has_twin = identity_of(receiver) in self._twins
            if not is_ours and (not has_twin or any(owner is each for each in self.only_here)):
                self.own.connect(receiver, signal)
                own.setdefault(signal, []).append(receiver)
        self.reads_requests = any(
            type(getattr(each, "__self__", None)) is not FeedExporter for each in of_items
        )
        self.wishes = Wishes(
            self._carried(own),
            whole_responses=not all(map(_is_built_in, of_items)),
            every_request=any(signal in own for signal in _OF_SCHEDULING),
            line_format=self._line_format(),
        )
        self._tell_all("wishes", self.wishes)

    def _line_format(self) -> dict[str, Any] | None:
        owners = [
            getattr(receiver, "__self__", None)
            for signal, receiver in self._crawler.signals.connections()
            if signal is signals.item_scraped
        ]
        feeds = self._crawler.get_extension(FeedExporter)
        if feeds and self.may_skip_items and list(map(type, owners)) == [CoreStats, FeedExporter]:
            return feeds.line_format()
        return None

    def _carried(self, own: dict[Any, list[Receiver]]) -> dict[int, Wanted]:
        carried = {}
        for signal, receivers in own.items():
            address = None if signal in _SENT_IN_THE_PARENT else self._address_of(signal)
            if address is not None:
                keywords = [keywords_of(receiver) for receiver in receivers]
                names = None if None in keywords else {n for each in keywords for n in each or ()}
                self._signals[id(signal)] = signal
                carried[id(signal)] = Wanted(address, names, not all(map(_is_built_in, receivers)))
        return carried

    def _address_of(self, signal: Any) -> bytes | str | None:
        if signal not in self._addresses:
            packed = self._serializer.pack(signal)
            is_a_value = packed is not None and unpack(packed) == signal
            self._addresses[signal] = packed if is_a_value else _variable_that_holds(signal)
            if self._addresses[signal] is None:
                logger.warning(
                    "The signal %r is not carried from the workers. Keep it in a variable of a "
                    "module, or use a string.",
                    signal,
                )
        return self._addresses[signal]

    def deliver(
        self, number: int, packed: dict[str, Any], view: Callable[[LentRequest], Request]
    ) -> None:
        arguments = {name: open_argument(value, view) for name, value in packed.items()}
        self.own.send_catch_log(self._signals[number], **arguments)


def open_argument(packed: Any, view: Callable[[LentRequest], Request]) -> Any:
    if isinstance(packed, LentRequest):
        return view(packed)
    if isinstance(packed, PackedResponse):
        response = open_argument(packed.data, view)
        if response is not None:
            response.request = open_argument(packed.request, view)
        return response
    return None if packed is None else unpack(packed)


def _variable_that_holds(signal: Any) -> str | None:
    for name, module in [(signals.__name__, signals), *sys.modules.items()]:
        for variable, value in list(getattr(module, "__dict__", {}).items()):
            if value is signal:
                return f"{name}:{variable}"
            if type(value) is type and value.__module__ == name:
                for attribute in [a for a, held in vars(value).items() if held is signal]:
                    return f"{name}:{variable}.{attribute}"
    return None


class WorkerRelay:
    def __init__(
        self,
        crawler: ICrawler,
        serializer: Serializer,
        channel: Channel,
        number_of: Callable[[Request], int | None],
    ) -> None:
        self._signals = crawler.signals
        self._serializer = serializer
        self._channel = channel
        self._number_of = number_of
        self._forwarders: list[tuple[Receiver, Any]] = []
        self._warned: set[str] = set()
        self.wishes = Wishes({}, False, False)
        channel.handle(self.on_wishes)

    def twins(self) -> set[Hashable]:
        return {identity_of(receiver) for _, receiver in self._signals.connections()}

    def on_wishes(self, wishes: Wishes) -> None:
        self.wishes = wishes
        while self._forwarders:
            self._signals.disconnect(*self._forwarders.pop())
        for number, wanted in wishes.carried.items():
            address = wanted.address
            signal = unpack(address) if isinstance(address, bytes) else resolve_name(address)
            self._forwarders.append((partial(self._forward, number, wanted), signal))
            self._signals.connect(*self._forwarders[-1])

    def _forward(self, number: int, wanted: Wanted, /, **arguments: Any) -> None:
        names = arguments.keys() - {"signal", "sender"}
        if wanted.arguments is not None:
            names &= wanted.arguments
        packed = {name: self.pack(name, arguments[name], wanted.with_bodies) for name in names}
        self._channel.tell_later("signal", number, packed)

    def pack(self, name: str, value: Any, with_body: bool = True) -> Any:
        serializer = self._serializer
        if isinstance(value, Request):
            data = serializer.pack(value) or serializer.pack_stand_in(value)
            number = self._number_of(value)
            return data if number is None else LentRequest(number, data)
        if isinstance(value, Response):
            body = value.body if with_body else b""
            bare = value.replace(request=None, certificate=None, body=body)
            return PackedResponse(serializer.pack(bare), self.pack("request", value.request))
        if name == "item":
            return serializer.pack_item(value)[0]
        if isinstance(value, Failure | BaseException):
            return self._pack_error(value)
        packed = serializer.pack(value)
        if packed is None and name not in self._warned:
            self._warned.add(name)
            logger.warning("A signal's argument %r cannot leave its worker, so it is None.", name)
        return packed

    def _pack_error(self, error: Failure | BaseException) -> bytes | None:
        """Many exceptions can be packed, and then not be built again."""
        with suppress(Exception):
            packed = self._serializer.pack(error)
            if packed is not None and unpack(packed) is not None:
                return packed
        if isinstance(error, Failure):
            return self._serializer.pack(Failure(DescribedError(describe(error.value))))
        return self._serializer.pack(DescribedError(describe(error)))

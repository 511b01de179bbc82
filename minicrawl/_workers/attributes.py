"""Keeps the spider's attributes alike in all processes, and says so where that cannot be done.

What the parent assigns, or changes inside a list, set or dict, is copied to the workers. What a
callback assigns goes the same way through the parent, if it is a plain value such as a token. A
count or a collection that each worker adds to has no one value, so that gets a warning.
"""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable
from time import perf_counter
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from minicrawl import signals
from minicrawl._workers.serialization import Serializer, unpack

if TYPE_CHECKING:
    from minicrawl._workers.channel import Channel, Message
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.workers")

SLOW_LOOK_SECONDS = 0.002
_COLLECTIONS = (dict, list, set, deque)
_SCALARS = (str, bytes, int, float, bool, type(None))
_NEVER_INSIDE = ("custom_settings", "rules", "_rules")  # Link extractors hold caches.
LOOK_SHARE = 0.02  # of the parent's time, for looking at what its components may have changed
_ABSENT = object()

Changes = dict[str, bytes | None]  # None for a value that cannot cross


class _Watch:
    """Finds which of a spider's attributes have changed since the last look."""

    def __init__(self, spider: Any, serializer: Serializer) -> None:
        self.spider = spider
        self.serializer = serializer
        self.values: dict[str, Any] = {}
        self._contents: dict[str, Any] = {}
        self._of_the_class = self._class_values()
        for name, value in (self._of_the_class | vars(spider)).items():
            self.note(name, value)

    def _class_values(self) -> dict[str, Any]:
        classes = type(self.spider).__mro__[::-1]
        return {n: v for cls in classes for n, v in vars(cls).items() if not n.startswith("__")}

    def note(self, name: str, value: Any) -> None:
        self.values[name] = value
        self._contents.pop(name, None)
        if name not in _NEVER_INSIDE and (isinstance(value, _COLLECTIONS) or self._is_plain(value)):
            self._contents[name] = self._content_of(name)

    def _is_plain(self, value: Any) -> bool:
        """An object that only holds values, unlike a library's client or a component."""
        package = type(self.spider).__module__.partition(".")[0]
        is_ours = type(value).__module__.partition(".")[0] == package and package != "minicrawl"
        return type(value) is SimpleNamespace or (is_ours and hasattr(value, "__dict__"))

    def _content_of(self, name: str) -> Any:
        """Something that differs whenever what the attribute holds does."""
        value = self.values[name]
        pack = self.serializer.pack
        if name == "start_urls":  # It may be very long.
            return len(value)
        content = value if isinstance(value, _COLLECTIONS) else vars(value)
        parts = content.items() if isinstance(content, dict) else enumerate(content)
        return pack(content) or [(pack(key), pack(part) or id(part)) for key, part in parts]

    def has_changed_inside(self, name: str) -> bool:
        return name in self._contents and self._content_of(name) != self._contents[name]

    def assigned(self) -> list[str]:
        """Quick enough for each batch. The caller notes them."""
        known = self.values
        return [n for n, value in vars(self.spider).items() if known.get(n, _ABSENT) is not value]

    def take_assigned(self) -> Changes:
        changes = {}
        for name in self.assigned():
            self.note(name, vars(self.spider)[name])
            changes[name] = self.serializer.pack(self.values[name])
        return changes

    def take_changed_inside(self) -> Changes:
        """Also what was assigned to the spider's class."""
        changes = {}
        for name, before in self._contents.items():
            self._contents[name] = self._content_of(name)
            if self._contents[name] != before:
                value = self.values[name]
                changes[name] = self.serializer.pack(
                    dict(value) if isinstance(value, dict) else value
                )
        for name, value in self._class_values().items():
            if self._of_the_class.get(name, _ABSENT) is not value and name not in vars(self.spider):
                self._of_the_class[name] = value
                self.note(name, value)
                changes[name] = self.serializer.pack(value)
        return changes

    def assign(self, name: str, value: Any, is_assignment: bool = True) -> None:
        if is_assignment or name in vars(self.spider):
            vars(self.spider)[name] = value
        else:
            setattr(type(self.spider), name, value)
            self._of_the_class[name] = value
        self.note(name, value)


class ParentAttributes:
    def __init__(
        self, crawler: ICrawler, serializer: Serializer, tell_all: Callable[..., None]
    ) -> None:
        self._crawler = crawler
        self._watch = _Watch(crawler.spider, serializer)
        self._tell_all = tell_all
        self._of_the_opening: Changes = {}
        self._later: list[Changes] = [{}, {}]  # assigned, and changed inside
        self._assigners: dict[str, object] = {}
        self._warned: set[str] = set()
        self.has_run_code = False
        self.keeps_looking = False  # The user has a pipeline or an extension here.
        self._next_look = 0.0
        # The parent sends this only for its own requests, such as those of the start.
        crawler.signals.connect(self._note_own_request, signals.request_scheduled)
        crawler.shared.pass_spider_on = self._pass_all_on

    def open(self) -> None:
        self._of_the_opening = self._watch.take_assigned() | self._watch.take_changed_inside()

    def serve(self, channel: Channel) -> None:
        def on_assigned(name: str, value: bytes) -> None:
            if self._assigners.setdefault(name, channel) is not channel:
                self._warn(
                    name,
                    "is assigned by callbacks in several workers. Each passes its value on, so "
                    "one may replace another's.",
                )
            self._watch.assign(name, unpack(value))
            self._send({name: value}, {}, channel)

        channel.handle(on_assigned, self.on_unshared)

    def catch_up(self, channel: Channel, names: list[str]) -> None:
        """``names`` are those that the worker has. It lacks what a pipeline's constructor set."""
        missing = vars(self._crawler.spider).keys() - names
        pack = self._watch.serializer.pack
        opening = {name: pack(getattr(self._crawler.spider, name)) for name in missing}
        channel.tell("opening_attributes", opening | self._of_the_opening)
        channel.tell("attributes", *self._later)

    def pass_on(self) -> None:
        assigned = self._watch.take_assigned()
        inside = {}
        if self.has_run_code or (self.keeps_looking and perf_counter() > self._next_look):
            self.has_run_code = False
            began = perf_counter()
            inside = self._watch.take_changed_inside()
            seconds = perf_counter() - began
            self._next_look = began + seconds / LOOK_SHARE
            if seconds > SLOW_LOOK_SECONDS:
                self._crawler.engine.start_feeder.read_far_ahead()
        if assigned or inside:
            self._send(assigned, inside)

    def _pass_all_on(self) -> None:
        self.has_run_code = True
        self.pass_on()

    def on_unshared(self, name: str, is_from_parent: bool) -> None:
        if is_from_parent:
            self._warn(
                name,
                "was set in the parent, and cannot be copied to the workers. If callbacks need it, "
                "give the component that sets it run_in_workers = True.",
            )
        else:
            self._warn(name, "was changed in a worker, and the other processes do not see that.")

    def _send(self, assigned: Changes, inside: Changes, source: Channel | None = None) -> None:
        for name in assigned:
            self._later[1].pop(name, None)
        self._later[0] |= assigned
        self._later[1] |= inside
        self._tell_all("attributes", assigned, inside, but=source)

    def _note_own_request(self) -> None:
        self.has_run_code = True

    def _warn(self, name: str, trouble: str) -> None:
        if name not in self._warned:
            self._warned.add(name)
            logger.warning(
                "spider.%s %s Pass values in cb_kwargs, count with stats, collect items in a "
                "pipeline, or run this spider without workers.",
                *(name, trouble),
            )


class WorkerAttributes:
    def __init__(self, crawler: ICrawler, serializer: Serializer, channel: Channel) -> None:
        self._crawler = crawler
        self._channel = channel
        self._watch = _Watch(crawler.spider, serializer)
        self._own: set[str] = set()  # what this worker's own opening has set
        self._reported: set[str] = set()
        self._parents_keys: dict[str, set[Any]] = {}
        self._is_running = False
        channel.handle(self.on_opening_attributes, self.on_attributes)

    def open(self) -> list[str]:
        self._own = {*self._watch.take_assigned(), *self._watch.take_changed_inside()}
        self._is_running = True
        return list(vars(self._crawler.spider))

    def close(self) -> None:
        """Before ``closed()``, which every process runs."""
        for message in self.take_news():
            self._channel.tell(message[0], *message[1])
        self._is_running = False
        for name in self._watch.take_changed_inside():
            self._channel.tell("unshared", name, False)

    def on_opening_attributes(self, changes: Changes) -> None:
        self.on_attributes({n: data for n, data in changes.items() if n not in self._own}, {})

    def on_attributes(self, assigned: Changes, changed_inside: Changes) -> None:
        for name, data in (*assigned.items(), *changed_inside.items()):
            if data is None:
                self._channel.tell("unshared", name, True)
                continue
            value = unpack(data)
            current = self._watch.values.get(name)
            is_alike = isinstance(current, type(value)) and type(value) not in (*_SCALARS, tuple)
            if name not in assigned and is_alike:
                if self._watch.has_changed_inside(name):
                    self._channel.tell("unshared", name, False)
                value = self._refill(name, current, value)
            self._watch.assign(name, value, is_assignment=name in assigned)

    def _refill(self, name: str, current: Any, value: Any) -> Any:
        """In place, since a middleware may hold it. A dict keeps what this worker has added."""
        if isinstance(current, dict):
            for key in self._parents_keys.get(name, set()) - value.keys():
                current.pop(key, None)
            self._parents_keys[name] = set(value)
            dict.update(current, value)
        elif isinstance(current, set):
            current.clear()
            current.update(value)
        elif isinstance(current, list | deque):
            current.clear()
            current.extend(value)
        elif hasattr(current, "__dict__"):
            vars(current).update(vars(value))
        else:
            return value
        return current

    def take_news(self) -> list[Message]:
        news: list[Message] = []
        for name in self._watch.assigned() if self._is_running else ():
            value = vars(self._crawler.spider)[name]
            if name not in self._reported and self._can_share(self._watch.values.get(name), value):
                news.append(("assigned", (name, self._watch.serializer.pack(value))))
                self._watch.note(name, value)
                continue
            self._watch.values[name] = value
            if name not in self._reported:
                self._reported.add(name)
                news.append(("unshared", (name, False)))
        return news

    def _can_share(self, before: Any, value: Any) -> bool:
        is_count = type(before) in (int, float) and type(value) in (int, float)
        # Every process is asked when the crawl is idle, and each would act on its copy.
        may_act = self._crawler.signals.has_receivers(signals.spider_idle)
        return not (is_count or may_act or isinstance(value, list)) and _is_plain(value)


def _is_plain(value: Any, depth: int = 8) -> bool:
    if type(value) in (dict, list, tuple) and depth:
        parts = value.items() if type(value) is dict else value
        return all(_is_plain(part, depth - 1) for part in parts)
    return type(value) in _SCALARS

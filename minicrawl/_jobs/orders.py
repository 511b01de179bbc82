"""The orders of ``minicrawl ctl``, and what a crawl does on each, however it has come."""

from __future__ import annotations

import logging
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from minicrawl import signals
from minicrawl._async.coroutines import returns_deferred, to_deferred
from minicrawl._log import counted, hide_passwords, is_installed
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions._tuning import TOPIC, Tuning, parse_setting
from minicrawl.http import Request
from minicrawl.urls import host_of

if TYPE_CHECKING:
    from minicrawl._jobs.base import JobStore

logger = logging.getLogger("minicrawl.jobs")

# Each verb, and the name of its argument if it takes one.
VERBS = {"status": "", "pause": "", "resume": "", "stop": "", "add": "URL", "set": "NAME=VALUE"}


class Order(NamedTuple):
    verb: str
    argument: str = ""

    def check(self) -> None:
        if self.verb not in VERBS:
            raise ConfigurationError(f"There is no order {self.verb!r}. Use {', '.join(VERBS)}.")
        if self.verb == "add":
            _request_for(self.argument)
        elif self.verb == "set":
            parse_setting(self.argument)


class Reply(NamedTuple):
    has_obeyed: bool
    text: str


def _request_for(url: str) -> Request:
    with suppress(ValueError):
        request = Request(url)
        if request.url.startswith(("http://", "https://")) and host_of(request.url):
            return request
    raise ConfigurationError(
        f"Cannot add {hide_passwords(url)!r}. Give a whole URL, with http:// or https://."
    )


class Steering:
    def __init__(self, store: JobStore, when_stored: Callable[[], Any]) -> None:
        """``when_stored`` gives a Deferred that fires once the job has all that is queued now."""
        self._store = store
        self._crawler = store.crawler
        self._when_stored = when_stored
        self._changed: dict[str, str] = {}
        self._adding: dict[Request, bool] = {}  # whether each is still wanted
        Tuning(self._crawler)

    @returns_deferred
    async def obey(self, order: Order) -> Reply:
        who = f"{socket.gethostname()}, process {os.getpid()}"
        try:
            order.check()
            return Reply(True, f"{who}: {await self._carry_out(order)}")
        except ConfigurationError as refusal:
            return Reply(False, f"{who}: {refusal}")

    async def _carry_out(self, order: Order) -> str:
        engine = self._crawler.engine
        if order.verb == "status":
            return self._status()
        if engine.is_closing and order.verb != "stop":
            raise ConfigurationError("The crawl is stopping, and takes no more orders.")
        logger.info("Told to %s", hide_passwords(" ".join(order).strip()))
        if order.verb == "add":
            return await self._add(_request_for(order.argument))
        if order.verb == "set":
            return self._set(order.argument)
        if order.verb == "pause":
            engine.pause()
        elif order.verb == "resume":
            engine.unpause()
        else:
            self._crawler.stop()
        return self._status()

    def _status(self) -> str:
        engine = self._crawler.engine
        count = self._crawler.stats.get_value
        facts = [
            "stopping" if engine.is_closing else "paused" if engine.paused else "running",
            counted(count("response_received_count", 0), "page"),
            counted(count("item_scraped_count", 0), "item"),
            f"{len(self._store.lent):,} in hand",
            f"{len(self._store):,} queued",
            *self._changed.values(),
        ]
        return ", ".join(facts)

    def _set(self, text: str) -> str:
        name, number = parse_setting(text)
        if name == "LOG_LEVEL" and not is_installed():
            raise ConfigurationError("The log belongs to the program that runs this crawl.")
        # As if from the job, which then does not keep it for a later run.
        self._crawler.shared.receive(TOPIC, name, (name, number), source=self._store.keep_fact)
        self._changed[name] = text
        return f"set {text}"

    async def _add(self, request: Request) -> str:
        # On Redis, it takes a step to learn that another machine has had the page.
        self._crawler.signals.connect(self._dropped, signals.request_dropped)
        self._adding[request] = True
        is_queued = self._crawler.engine.schedule(request, None)
        if is_queued:
            await to_deferred(self._when_stored())
        is_new = self._adding.pop(request)
        if not self._adding:
            self._crawler.signals.disconnect(self._dropped, signals.request_dropped)
        url = hide_passwords(request.url)
        if not is_new:
            raise ConfigurationError(f"{url} is not added: the job has had it already.")
        if not is_queued:
            raise ConfigurationError(f"{url} is not added: it was refused. See allowed_domains.")
        return f"queued {url}"

    def _dropped(self, request: Request) -> None:
        if request in self._adding:
            self._adding[request] = False

"""The mail that this process has yet to deliver.

It is the process's and not a crawl's, since plug-ins build a ``MailSender`` without a crawler,
and do not wait for what they send.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import NamedTuple

from twisted.internet.defer import Deferred

from minicrawl._async.blocking import REMOTE, in_thread
from minicrawl._async.coroutines import returns_deferred
from minicrawl.settings import BaseSettings


class Trust(NamedTuple):
    """Which certificates a mail server may show."""

    verify: bool = True
    ca_file: str | None = None

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Trust:
        return cls(settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"), settings["DOWNLOAD_CA_FILE"])


trust_by_crawl: dict[object, Trust] = {}
_under_way: set[Future[None]] = set()

if hasattr(os, "register_at_fork"):
    # A fork has neither the threads that deliver, nor the crawls.
    os.register_at_fork(after_in_child=_under_way.clear)
    os.register_at_fork(after_in_child=trust_by_crawl.clear)


def trust_of_running_crawls() -> Trust:
    """Crawls that disagree get the defaults, so that one cannot lower another's guard."""
    opinions = set(trust_by_crawl.values())
    return opinions.pop() if len(opinions) == 1 else Trust()


def post(deliver: Callable[[], None]) -> Deferred[None]:
    ended: Future[None] = Future()

    def attempt() -> None:
        try:
            deliver()
        finally:
            _under_way.discard(ended)
            ended.set_result(None)

    _under_way.add(ended)
    return in_thread(REMOTE, attempt)


@returns_deferred
async def emptied() -> None:
    while _under_way:
        await in_thread(REMOTE, wait, _under_way.copy())

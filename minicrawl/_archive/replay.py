"""The last downloader middleware of a replay. It answers every request, so none is sent."""

from __future__ import annotations

import logging
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Self

from twisted.internet.defer import Deferred

from minicrawl import signals
from minicrawl._archive import replayed_paths, warc
from minicrawl._archive.index import Index, Wanted
from minicrawl._archive.messages import LOCAL, Answer, Question, visitor_of
from minicrawl._async.blocking import in_thread
from minicrawl._async.coroutines import returns_deferred
from minicrawl._transport.transfer import is_redirect
from minicrawl.core.events import IS_A_GUESS, SENT_UNDER, SIGNS_IN
from minicrawl.downloadermiddlewares._caveats import Caveat
from minicrawl.exceptions import NotArchivedError, ResponseDataLossError
from minicrawl.http import Headers, Request, Response
from minicrawl.http.request import NO_CALLBACK
from minicrawl.http.spelling import url_to_send
from minicrawl.responsetypes import responsetypes
from minicrawl.settings._project import data_path

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.archive")

_MISSING = "Requests that the archive has no answer to: %s, such as %s"


class Replay:
    def __init__(self, crawler: ICrawler) -> None:
        settings = crawler.settings
        self._crawler = crawler
        self._paths = replayed_paths(settings)
        self._folder = Path(data_path("replay"))
        self._max_size = settings.getint("DOWNLOAD_MAXSIZE")
        self._fail_on_dataloss = settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
        self._missing = Caveat(crawler, "replay/missing", logger, _MISSING)
        self._thread = ThreadPoolExecutor(1, "minicrawl-replay")
        self._index: Index | None = None
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._close, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def _opened_index(self) -> Index:
        """Another receiver of ``spider_opened`` may ask for a page before ours is called."""
        self._index = self._index or Index(self._paths, self._folder)
        return self._index

    @returns_deferred
    async def _open(self) -> None:
        index = await in_thread(self._thread, self._opened_index)
        if not self._crawler.is_worker:
            for fault in index.faults:
                logger.warning("%s", fault)
                self._crawler.failures.warnings.append(fault)
                self._crawler.stats.inc_value("replay/broken_archive")

    @returns_deferred
    async def _close(self) -> None:
        if self._index is not None:
            await in_thread(self._thread, self._index.close)
        self._thread.shutdown(wait=False)

    def process_request(self, request: Request) -> Deferred[Response] | None:
        return None if request.url.startswith(LOCAL) else self._answer(request)

    @returns_deferred
    async def _answer(self, request: Request) -> Response:
        meta = request.meta
        wanted = Wanted(
            url_to_send(request),
            Question(request.method, request.headers.to_pairs(), request.body, visitor_of(request)),
            signs_in=SIGNS_IN in meta,
            has_come_back=request.url in meta.get("redirect_urls", ()),
            # Under a session, the earlier answers are those that found it expired.
            turns_passed=math.inf if SENT_UNDER in meta else meta.get("retry_times", 0),
            max_size=int(meta.get("download_maxsize", self._max_size) or 0),
        )
        try:
            answer, fields = await in_thread(
                self._thread, lambda: self._opened_index().find(wanted)
            )
        except NotArchivedError:
            if _may_not_exist(request):
                return Response(request.url, 404, flags=["replayed"])
            self._missing.count(request.url, request.method)
            raise
        self._crawler.stats.inc_value("replay/hit")
        return self._respond(request, answer, fields)

    def _respond(self, request: Request, answer: Answer, fields: warc.Fields) -> Response:
        meta = request.meta
        is_strict = meta.get("download_fail_on_dataloss", self._fail_on_dataloss)
        is_lost = answer.flag == "dataloss" and not is_redirect(answer.status, answer.headers)
        if is_lost and is_strict:
            raise ResponseDataLossError(
                f"The archive has only the first {len(answer.body)} bytes of the body. "
                "To keep such replies, set DOWNLOAD_FAIL_ON_DATALOSS = False."
            )
        meta["download_latency"] = 0.0
        meta.pop("archive_timestamp", None)
        address = None
        with suppress(ValueError):
            meta["archive_timestamp"] = datetime.fromisoformat(
                fields.get("warc-date", "")
            ).timestamp()
        with suppress(ValueError):
            address = ip_address(fields.get("warc-ip-address", ""))
        headers = Headers.from_pairs(answer.headers)
        kind = responsetypes.from_args(headers=headers, url=request.url, body=answer.body)
        return kind(
            url=request.url,
            status=answer.status,
            headers=headers,
            body=answer.body,
            flags=["replayed", answer.flag] if answer.flag else ["replayed"],
            ip_address=address,
            protocol=answer.protocol,
        )


def _may_not_exist(request: Request) -> bool:
    """Files that a crawl only looks for. A robots.txt that failed would forbid the whole site."""
    is_robots_txt = request.callback is NO_CALLBACK and request.url.endswith("/robots.txt")
    return is_robots_txt or IS_A_GUESS in request.meta

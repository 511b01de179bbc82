"""The wording of the log's lines about requests and items, which LOG_FORMATTER can replace."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypedDict

from twisted.python.failure import Failure

from minicrawl._log import failure_to_exc_info, failures, log_level
from minicrawl.http.inspection import referer_str

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["LogFormatter", "LogFormatterResult"]

# Projects pair these with their own arguments, so the placeholders are part of the interface.
CRAWLEDMSG = "Crawled (%(status)s) %(request)s%(response_flags)s"
SCRAPEDMSG = "Scraped from %(src)s\n%(item)s"
DROPPEDMSG = "Dropped: %(exception)s\n%(item)s"
ITEMERRORMSG = "A pipeline failed on %(item)s"
SPIDERERRORMSG = "The spider failed on %(request)s"
DOWNLOADERRORMSG_SHORT = "Could not download %(request)s"
DOWNLOADERRORMSG_LONG = f"{DOWNLOADERRORMSG_SHORT}: %(errmsg)s"

_EVENTS = ("crawled", "scraped", "dropped", "item_error", "spider_error", "download_error")


class LogFormatterResult(TypedDict):
    level: int
    msg: str
    args: dict[str, Any] | tuple[Any, ...]


Entry = LogFormatterResult | None


class LogFormatter:
    """Each method describes one line of the log, or returns None to leave it out."""

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> LogFormatter:
        return cls()

    def crawled(self, request: Any, response: Any, spider: Any) -> Entry:
        sent, received = (f" {each.flags}" if each.flags else "" for each in (request, response))
        flags = {"request_flags": sent, "response_flags": received, "flags": received}
        about = {"status": response.status, "request": request, "referer": referer_str(request)}
        return _entry(logging.DEBUG, CRAWLEDMSG, **about, **flags)

    def scraped(self, item: Any, response: Any, spider: Any) -> Entry:
        source = response or f"{type(spider).__name__}.start"
        if isinstance(source, Failure):  # The item is an errback's.
            source = source.getErrorMessage()
        return _entry(logging.DEBUG, SCRAPEDMSG, src=source, item=item)

    def dropped(self, item: Any, exception: BaseException, response: Any, spider: Any) -> Entry:
        settings = getattr(spider, "settings", {})
        level = getattr(exception, "log_level", None) or settings.get("DEFAULT_DROPITEM_LOG_LEVEL")
        return _entry(log_level(level or "WARNING"), DROPPEDMSG, exception=exception, item=item)

    def item_error(self, item: Any, exception: BaseException, response: Any, spider: Any) -> Entry:
        return _entry(logging.ERROR, ITEMERRORMSG, item=item)

    def spider_error(self, failure: Any, request: Any, response: Any, spider: Any) -> Entry:
        return _entry(logging.ERROR, SPIDERERRORMSG, request=request, referer=referer_str(request))

    def download_error(self, failure: Any, request: Any, spider: Any, errmsg: Any = None) -> Entry:
        if errmsg:
            return _entry(logging.ERROR, DOWNLOADERRORMSG_LONG, request=request, errmsg=errmsg)
        return _entry(logging.ERROR, DOWNLOADERRORMSG_SHORT, request=request)


def _entry(level: int, msg: str, **args: Any) -> LogFormatterResult:
    return {"level": level, "msg": msg, "args": args}


def logformatter_adapter(logkws: Mapping[str, Any]) -> tuple[Any, ...]:
    """A formatter's result as the arguments of ``Logger.log``."""
    level, msg = logkws.get("level", logging.INFO), logkws.get("msg", "")
    # Older formatters put the values beside the message.
    args = logkws.get("args") or (logkws if "%(" in str(msg) else ())
    return (level, msg, *args) if isinstance(args, tuple) else (level, msg, args)


class EventLog:
    """The core's side of a formatter: it is asked only when its answer can matter."""

    def __init__(self, crawler: ICrawler, logger: logging.Logger) -> None:
        self._crawler, self._logger, self._formatter = crawler, logger, crawler.logformatter
        self._overridden = {
            event
            for event in _EVENTS
            if getattr(type(self._formatter), event, None) not in (None, vars(LogFormatter)[event])
        }

    def wants(self, debug_event: str) -> bool:
        return debug_event in self._overridden or self._logger.isEnabledFor(logging.DEBUG)

    def write(self, event: str, *arguments: Any, error: Failure | None = None) -> bool:
        """Whether the formatter worked. One that fails costs the line, and never the item."""
        try:
            if (entry := getattr(self._formatter, event)(*arguments)) is not None:
                extra = {"spider": self._crawler.spider}
                exc_info = failure_to_exc_info(error)
                self._logger.log(*logformatter_adapter(entry), exc_info=exc_info, extra=extra)
        except Exception as fault:
            where = f"{type(self._formatter).__name__}.{event}"
            self._crawler.failures.record("code", fault, where=where)
            return False
        return True

    @contextmanager
    def rewording(self, event: str, *arguments: Any, error: Any = None) -> Iterator[None]:
        """Put a project's own line in place of the one for the failure recorded in the block."""
        if event in self._overridden and self.write(event, *arguments, error=error):
            failures.logger.addFilter(_leave_out)
        try:
            yield
        finally:
            failures.logger.removeFilter(_leave_out)


def _leave_out(record: logging.LogRecord) -> bool:
    return False

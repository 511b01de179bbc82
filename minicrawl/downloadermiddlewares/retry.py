"""Sends a request again after a failure that may pass."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from minicrawl._components.hooks import spider_for
from minicrawl._components.loading import load_component
from minicrawl._components.statnames import exception_name
from minicrawl._log import hide_passwords, log_level
from minicrawl.exceptions import NotConfigured
from minicrawl.settings import default_settings

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings
    from minicrawl.spiders import Spider

__all__ = ["RetryMiddleware", "get_retry_request"]

retry_logger = logging.getLogger(__name__)


def get_retry_request(
    request: Request,
    *,
    spider: Spider,
    reason: str | BaseException | type[BaseException] = "unspecified",
    max_retry_times: int | None = None,
    priority_adjust: int | None = None,
    logger: logging.Logger = retry_logger,
    give_up_log_level: int | str | None = None,
    stats_base_key: str = "retry",
) -> Request | None:
    """A copy of the request to send again, or None once its retries are used up."""
    settings, stats = spider.crawler.settings, spider.crawler.stats

    def chosen(argument: Any, key: str, setting: str) -> Any:
        options = (argument, request.meta.get(key), settings[setting])
        return next(option for option in options if option is not None)

    times = request.meta.get("retry_times", 0) + 1
    url, why = hide_passwords(request.url), hide_passwords(str(reason) or type(reason).__name__)
    if times > int(chosen(max_retry_times, "max_retry_times", "RETRY_TIMES")):
        stats.inc_value(f"{stats_base_key}/max_reached")
        level = chosen(give_up_log_level, "give_up_log_level", "RETRY_GIVE_UP_LOG_LEVEL")
        logger.log(log_level(level), "Gave up on %s after attempt %d: %s", url, times, why)
        return None
    logger.debug("Trying %s again after attempt %d: %s", url, times, why)
    if isinstance(reason, BaseException | type):
        why = exception_name(reason if isinstance(reason, type) else type(reason))
    stats.inc_value(f"{stats_base_key}/count")
    stats.inc_value(f"{stats_base_key}/reason_count/{why}")
    again = request.copy()
    again.meta["retry_times"] = times
    again.dont_filter = True
    again.priority += int(chosen(priority_adjust, "priority_adjust", "RETRY_PRIORITY_ADJUST"))
    return again


class _FromSettings:
    """Reads as ``exceptions_to_retry``; where there is none yet, as the setting's default."""

    def __get__(self, middleware: Any, owner: type) -> tuple[Any, ...]:
        own = getattr(middleware, "exceptions_to_retry", None)
        return _exceptions(default_settings.RETRY_EXCEPTIONS) if own is None else own


def _exceptions(paths: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(load_component(each, "RETRY_EXCEPTIONS") for each in paths)


class RetryMiddleware:
    crawler: ICrawler
    # Older subclasses read this, or override it; an override wins over the setting.
    EXCEPTIONS_TO_RETRY = _FromSettings()

    def __init__(self, settings: BaseSettings) -> None:
        if not settings.getbool("RETRY_ENABLED"):
            raise NotConfigured
        self.max_retry_times = settings.getint("RETRY_TIMES")
        self.retry_http_codes = {int(code) for code in settings.getlist("RETRY_HTTP_CODES")}
        self.priority_adjust = settings.getint("RETRY_PRIORITY_ADJUST")
        self.give_up_log_level = log_level(
            settings["RETRY_GIVE_UP_LOG_LEVEL"], "RETRY_GIVE_UP_LOG_LEVEL"
        )
        self.exceptions_to_retry = _exceptions(settings.getlist("RETRY_EXCEPTIONS"))
        self.exceptions_to_retry = tuple(self.EXCEPTIONS_TO_RETRY)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        middleware = cls(crawler.settings)
        middleware.crawler = crawler
        return middleware

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        if response.status not in self.retry_http_codes or request.meta.get("dont_retry"):
            return response
        from minicrawl.http.inspection import response_status_message

        return (
            self._call_retry(request, response_status_message(response.status), spider) or response
        )

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> Request | Response | None:
        retried = tuple(self.EXCEPTIONS_TO_RETRY)
        if not isinstance(exception, retried) or request.meta.get("dont_retry"):
            return None
        return self._call_retry(request, exception, spider)

    def _call_retry(self, request: Request, reason: Any, spider: Spider | None) -> Request | None:
        """A subclass may define ``_retry`` with the spider or without."""
        if spider is not None and not hasattr(self, "crawler"):
            self.crawler = spider.crawler
        return self._retry(request, reason, *spider_for(self._retry, spider or self.crawler.spider))

    def _retry(
        self, request: Request, reason: str | Exception | type[Exception], spider: Any = None
    ) -> Request | None:
        meta = request.meta
        return get_retry_request(
            request,
            spider=spider or self.crawler.spider,
            reason=reason,
            max_retry_times=meta.get("max_retry_times", self.max_retry_times),
            priority_adjust=meta.get("priority_adjust", self.priority_adjust),
            give_up_log_level=meta.get("give_up_log_level", self.give_up_log_level),
        )

"""Records the peak memory of the process, warns at one limit, and ends the crawl at another."""

from __future__ import annotations

import logging
import socket
import sys
from typing import TYPE_CHECKING

from twisted.internet.task import LoopingCall

from minicrawl import signals
from minicrawl.exceptions import ConfigurationError, NotConfigured

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["MemoryUsage"]

logger = logging.getLogger(__name__)

MIB = 1024 * 1024

# With the name of the setting, and the size. Any process of a crawl may send it.
threshold_passed = object()


class MemoryUsage:
    run_in_workers = True

    def __init__(self, crawler: ICrawler) -> None:
        settings = crawler.settings
        if not settings.getbool("MEMUSAGE_ENABLED") or sys.platform == "win32":
            raise NotConfigured
        self.crawler = crawler
        self.warned = False
        self.limit = settings.getint("MEMUSAGE_LIMIT_MB") * MIB
        self.warning = settings.getint("MEMUSAGE_WARNING_MB") * MIB
        self.check_interval = settings.getfloat("MEMUSAGE_CHECK_INTERVAL_SECONDS")
        if self.check_interval <= 0:
            raise ConfigurationError("MEMUSAGE_CHECK_INTERVAL_SECONDS must be more than 0.")
        self._passed: dict[str, int] = {}
        self._timer = LoopingCall(self._check)
        crawler.signals.connect(self.engine_started, signals.engine_started)
        crawler.signals.connect(self.update, signals.spider_closed)  # A crawl may be short.
        crawler.signals.connect(self._tell, signals.spider_closed)
        crawler.signals.connect(self.engine_stopped, signals.engine_stopped)
        if settings.getlist("MEMUSAGE_NOTIFY_MAIL") and not crawler.is_worker:
            crawler.signals.connect(_Notifier(crawler).notify, threshold_passed)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> MemoryUsage:
        return cls(crawler)

    def get_virtual_size(self) -> int:
        """The most bytes that the process has had in memory so far."""
        from resource import RUSAGE_SELF, getrusage

        return getrusage(RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    def engine_started(self) -> None:
        self.crawler.stats.set_value("memusage/startup", self.get_virtual_size())
        self._timer.clock = self.crawler.clock
        self._timer.start(self.check_interval)

    def engine_stopped(self) -> None:
        if self._timer.running:
            self._timer.stop()

    def update(self) -> None:
        self.crawler.stats.max_value("memusage/max", self.get_virtual_size())

    def _check(self) -> None:
        self.update()
        size = self.get_virtual_size()
        if 0 < self.warning < size and not self.warned:
            self.warned = True
            self.crawler.stats.set_value("memusage/warning_reached", 1)
            logger.warning("Memory is at %d MiB, over MEMUSAGE_WARNING_MB", size // MIB)
            self.crawler.signals.send_catch_log(signals.memusage_warning_reached)
            self._passed["MEMUSAGE_WARNING_MB"] = size
        if 0 < self.limit < size:
            self.crawler.stats.set_value("memusage/limit_reached", 1)
            logger.error("Memory is at %d MiB, over MEMUSAGE_LIMIT_MB: stopping", size // MIB)
            self._passed["MEMUSAGE_LIMIT_MB"] = size
            self.crawler.engine.close_spider(reason="memusage_exceeded")
        self._tell()

    def _tell(self) -> None:
        """Again each time, since the parent does not hear a worker that is still starting."""
        for setting, size in self._passed.items():
            self.crawler.signals.send_catch_log(threshold_passed, setting=setting, size=size)


class _Notifier:
    """Mails once for each threshold. It is in the parent alone, which hears every worker."""

    def __init__(self, crawler: ICrawler) -> None:
        from minicrawl.mail import MailSender, recipients_in

        self._crawler = crawler
        self._recipients = recipients_in(crawler.settings, "MEMUSAGE_NOTIFY_MAIL")
        self._mail = MailSender.from_crawler(crawler)
        self._reported: set[str] = set()

    def notify(self, setting: str, size: int) -> None:
        if setting in self._reported:
            return
        self._reported.add(setting)
        crawler = self._crawler
        is_limit = setting == "MEMUSAGE_LIMIT_MB"
        event = "is stopping" if is_limit else "goes on"
        subject = f"{crawler.settings['BOT_NAME']}: {crawler.spider.name} is over {setting}"
        body = (
            f"A process on {socket.gethostname()} has reached {size // MIB} MiB, and {setting} is "
            f"{crawler.settings.getint(setting)}. The crawl {event}.\n"
        )
        if sent := self._mail.send(self._recipients, subject, body):
            sent.addErrback(lambda _: None)  # The sender has logged it.
        crawler.stats.set_value(f"memusage/{'limit' if is_limit else 'warning'}_notified", 1)

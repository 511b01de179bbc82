"""Mails the stats when a crawl ends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from twisted.internet.defer import Deferred

from minicrawl import signals
from minicrawl._log import hide_passwords
from minicrawl.exceptions import NotConfigured
from minicrawl.mail import MailError, MailSender, recipients_in

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["StatsMailer"]


class StatsMailer:
    def __init__(self, stats: Any, recipients: list[str], mail: MailSender) -> None:
        self.stats = stats
        self.recipients = recipients
        self.mail = mail

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        if not crawler.settings.getlist("STATSMAILER_RCPTS"):
            raise NotConfigured
        recipients = recipients_in(crawler.settings, "STATSMAILER_RCPTS")
        extension = cls(crawler.stats, recipients, MailSender.from_crawler(crawler))
        crawler.signals.connect(extension.spider_closed, signals.spider_closed)
        return extension

    def spider_closed(self, spider: Any) -> Deferred[None] | None:
        lines = sorted(f"{name}: {value}\n" for name, value in self.stats.get_stats().items())
        body = hide_passwords("".join(lines))
        sent = self.mail.send(self.recipients, f"minicrawl stats for: {spider.name}", body)
        if isinstance(sent, Deferred):
            sent.addErrback(lambda failure: failure.trap(MailError))  # The sender has logged it.
        return sent

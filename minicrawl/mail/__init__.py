"""Sends mail without holding up the crawl."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Self

from twisted.internet.defer import Deferred

from minicrawl._remote import outbox
from minicrawl._remote.smtp import MailError, MailServer
from minicrawl.exceptions import ConfigurationError
from minicrawl.mail import _message
from minicrawl.settings import BaseSettings, default_settings

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["MailError", "MailSender"]

logger = logging.getLogger(__name__)


class MailSender:
    """``smtptls`` demands STARTTLS, which is used anyway where the server offers it."""

    _trust: outbox.Trust | None = None

    def __init__(
        self,
        smtphost: str = "localhost",
        mailfrom: str = default_settings.MAIL_FROM,
        smtpuser: str | None = None,
        smtppass: str | None = None,
        smtpport: int = 25,
        smtptls: bool = False,
        smtpssl: bool = False,
        debug: bool = False,
    ) -> None:
        self.smtphost = smtphost
        self.mailfrom = mailfrom
        self.smtpuser = smtpuser
        self.smtppass = smtppass
        self.smtpport = smtpport
        self.smtptls = smtptls
        self.smtpssl = smtpssl
        self.debug = debug

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls.from_settings(crawler.settings)

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Self:
        _check_addresses([settings["MAIL_FROM"] or ""], "MAIL_FROM")
        sender = cls(
            smtphost=settings["MAIL_HOST"],
            mailfrom=settings["MAIL_FROM"],
            smtpuser=settings["MAIL_USER"],
            smtppass=settings["MAIL_PASS"],
            smtpport=settings.getint("MAIL_PORT"),
            smtptls=settings.getbool("MAIL_TLS"),
            smtpssl=settings.getbool("MAIL_SSL"),
        )
        sender._trust = outbox.Trust.from_settings(settings)
        return sender

    def send(
        self,
        to: str | Iterable[str],
        subject: str,
        body: str,
        cc: str | Iterable[str] | None = None,
        attachs: Sequence[_message.Attachment] = (),
        mimetype: str = "text/plain",
        charset: str | None = None,
        _callback: Callable[..., None] | None = None,
    ) -> Deferred[None] | None:
        """Fires once the server has the mail, or fails with ``MailError``. None with ``debug``."""
        to = _as_list(to)
        cc = _as_list(cc)
        senders = _message.mailboxes([self.mailfrom or ""])
        to_boxes = _message.mailboxes(to)
        cc_boxes = _message.mailboxes(cc)
        recipients = [box.address for box in to_boxes + cc_boxes]
        if not (senders and recipients):
            raise ValueError("A mail needs the address of its sender, and at least one recipient.")
        message = _message.content(body, mimetype, charset, attachs)
        _message.address(message, senders[0], to_boxes, cc_boxes, subject)
        if _callback is not None:
            _callback(to=to, subject=subject, body=body, cc=cc, attach=attachs, msg=message)
        label = f"{subject!r} to {', '.join(recipients)}"
        if self.debug:
            logger.debug("Did not send the mail %s, since debug is on", label)
            return None
        envelope = (senders[0].address, recipients, _message.serialize(message))
        return outbox.post(partial(_deliver, self._server(), label, *envelope))

    def _server(self) -> MailServer:
        return MailServer(
            self.smtphost,
            int(self.smtpport),
            _as_text(self.smtpuser),
            _as_text(self.smtppass),
            self.smtptls,
            self.smtpssl,
            self._trust or outbox.trust_of_running_crawls(),
        )


def recipients_in(settings: BaseSettings, name: str) -> list[str]:
    """A wrong address is refused at the start, and not when the mail is due."""
    recipients: list[str] = settings.getlist(name)
    _check_addresses(recipients, name)
    return recipients


def _check_addresses(values: list[str], setting: str) -> None:
    try:
        if not _message.mailboxes(values):
            raise ValueError("It holds no address. Write one as name@example.com.")
    except ValueError as error:
        raise ConfigurationError(f"{setting}: {error}") from None


def _deliver(server: MailServer, label: str, sender: str, to: list[str], data: bytes) -> None:
    """It logs from its thread, since the reactor may have stopped by the time that it is done."""
    try:
        refused = server.deliver(sender, to, data)
    except MailError as error:
        logger.error("Could not send the mail %s: %s", label, error)
        raise
    if refused:
        logger.error("The mail %s was refused for %s", label, ", ".join(refused))
    else:
        logger.info("Sent the mail %s", label)


def _as_list(addresses: str | Iterable[str] | None) -> list[str]:
    return [addresses] if isinstance(addresses, str) else list(addresses or ())


def _as_text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value or "")

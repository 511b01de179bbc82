"""Delivers one message to a mail server. All of it blocks."""

from __future__ import annotations

import smtplib
import ssl
from base64 import b64encode
from contextlib import closing, suppress
from dataclasses import dataclass, field

from minicrawl._remote.outbox import Trust
from minicrawl._transport.authorities import client_context

TIMEOUT_SECONDS = 60


class MailError(Exception):
    """A message was not delivered. The text says why, and never holds the password."""


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    requires_starttls: bool
    uses_ssl: bool
    trust: Trust

    def deliver(self, sender: str, recipients: list[str], message: bytes) -> list[str]:
        """Gives the recipients that the server refused, if it took any other."""
        try:
            with closing(self._connect()) as smtp:
                self._secure(smtp)
                if self.user:
                    self._sign_in(smtp)
                refused = smtp.sendmail(sender, recipients, message)
                with suppress(OSError):  # The message is taken, however the server says goodbye.
                    smtp.quit()
        except (OSError, ValueError) as error:
            raise MailError(self._explain(error)) from None
        return list(refused)

    def _connect(self) -> smtplib.SMTP:
        if self.uses_ssl:
            context = self._context()
            return smtplib.SMTP_SSL(self.host, self.port, timeout=TIMEOUT_SECONDS, context=context)
        return smtplib.SMTP(self.host, self.port, timeout=TIMEOUT_SECONDS)

    def _secure(self, smtp: smtplib.SMTP) -> None:
        smtp.ehlo_or_helo_if_needed()
        if self.uses_ssl:
            return
        if smtp.has_extn("starttls"):
            smtp.starttls(context=self._context())
            smtp.ehlo()
        elif self.requires_starttls:
            raise MailError(
                f"{self.host}:{self.port} offers no STARTTLS, which MAIL_TLS demands. "
                "Check MAIL_PORT; it is usually 587."
            )

    def _sign_in(self, smtp: smtplib.SMTP) -> None:
        if (self.user + self.password).isascii():
            smtp.login(self.user, self.password)
            return
        # PLAIN is UTF-8 (RFC 4616), but login() takes only ASCII.
        credentials = b64encode(f"\0{self.user}\0{self.password}".encode()).decode()
        code, reply = smtp.docmd("AUTH", f"PLAIN {credentials}")
        if code != 235:
            raise smtplib.SMTPAuthenticationError(code, reply)

    def _context(self) -> ssl.SSLContext:
        return client_context(verify=self.trust.verify, ca_file=self.trust.ca_file)

    def _explain(self, error: Exception) -> str:
        server = f"{self.host}:{self.port}"
        if isinstance(error, smtplib.SMTPAuthenticationError):
            # Not the server's words, which may repeat what it was sent.
            return f"{server} refused the login ({error.smtp_code}). Check MAIL_USER and MAIL_PASS."
        if isinstance(error, ssl.SSLCertVerificationError):
            return (
                f"The certificate of {server} is refused: {error.verify_message.rstrip('.')}. "
                "DOWNLOAD_CA_FILE adds an authority."
            )
        cause = f"{type(error).__name__}: {error}".rstrip(".")
        if isinstance(error, smtplib.SMTPResponseException | smtplib.SMTPRecipientsRefused):
            return f"{server} refused the mail: {cause}. Check MAIL_FROM and the recipients."
        return f"Cannot talk to {server}: {cause}. Check MAIL_HOST, MAIL_PORT and MAIL_SSL."

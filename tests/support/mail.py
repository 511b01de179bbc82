"""An SMTP server on loopback that keeps what it is sent."""

import asyncio
import ssl
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.smtp import SMTP, AuthResult


class Inbox:
    def __init__(self, password=None):
        self.password = password
        self.envelopes = []
        self.were_encrypted = []
        self.port = None
        self.may_answer = threading.Event()
        self.may_answer.set()

    @property
    def messages(self):
        return [message_from_bytes(each.content, policy=policy.default) for each in self.envelopes]

    def settings(self, **more):
        return {"MAIL_HOST": "127.0.0.1", "MAIL_PORT": self.port, **more}

    def authenticate(self, server, session, envelope, mechanism, login):
        if login.password.decode() == self.password:
            return AuthResult(success=True)
        echo = login.password.decode("ascii", "ignore")
        return AuthResult(success=False, handled=False, message=f"535 Not {echo}")

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        await asyncio.to_thread(self.may_answer.wait, 30)
        self.envelopes.append(envelope)
        self.were_encrypted.append(server.transport.get_extra_info("ssl_object") is not None)
        return "250 OK"


@contextmanager
def mail_server(certificate=None, implicit_tls=False, password=None):
    """With a trustme certificate it offers STARTTLS, or speaks TLS at once."""
    inbox = Inbox(password)
    context = None
    if certificate:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        certificate.configure_cert(context)
    loop = asyncio.new_event_loop()

    def session():
        return SMTP(
            inbox,
            hostname="mail.test",
            loop=loop,
            tls_context=None if implicit_tls else context,
            authenticator=inbox.authenticate,
            auth_require_tls=False,
        )

    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    listening = loop.create_server(session, "127.0.0.1", 0, ssl=context if implicit_tls else None)
    server = asyncio.run_coroutine_threadsafe(listening, loop).result()
    inbox.port = server.sockets[0].getsockname()[1]
    try:
        yield inbox
    finally:
        inbox.may_answer.set()
        asyncio.run_coroutine_threadsafe(_shut_down(server), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _shut_down(server):
    server.close()
    sessions = asyncio.all_tasks() - {asyncio.current_task()}
    for session in sessions:
        session.cancel()
    await asyncio.gather(*sessions, return_exceptions=True)

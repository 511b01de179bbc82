"""For tests of the wire: a server that sends exact bytes, and a way to drive download handlers."""

import re
import socket
import socketserver
import ssl
import threading
from contextlib import suppress

from twisted.internet.address import IPv4Address, IPv6Address
from twisted.internet.defer import Deferred

from minicrawl import Request, Spider
from minicrawl._async.reactor import get_reactor
from minicrawl.core.downloader.handlers import DownloadHandlers
from minicrawl.crawler import Crawler

DEFAULT = "minicrawl.core.downloader.handlers.http11.HTTP11DownloadHandler"
TREQ = "minicrawl.core.downloader.handlers.treq.TreqDownloadHandler"

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"
CLOSE = object()


class RawServer(socketserver.ThreadingTCPServer):
    """Answers requests with ``replies`` in turn, and the rest with the last of them.

    A reply is bytes, CLOSE, a function of the socket, or a list of those steps.
    """

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, *replies, tls=None, address="127.0.0.1"):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, 0), None)
        self.replies = list(replies or [HELLO])
        self.tls = tls
        self.port = self.server_address[1]
        self.requests = []
        self.peers = []
        self.asked = Deferred()  # Fires at the first request.
        self.hung_up = Deferred()  # Fires when the first connection has ended.
        threading.Thread(target=self.serve_forever, args=(0.002,), daemon=True).start()

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()

    def url(self, path="/", host="127.0.0.1"):
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}{path}"

    def finish_request(self, connection, peer):
        self.peers.append(peer[0])
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.tls:
                connection = self.tls.wrap_socket(connection, server_side=True)
            with connection:
                self.converse(connection)
        fire(self.hung_up)

    def converse(self, connection):
        with connection.makefile("rb") as stream:
            while self._answer(connection, stream):
                pass

    def next_steps(self):
        reply = self.replies.pop(0) if self.replies[1:] else self.replies[0]
        return reply if isinstance(reply, list) else [reply]

    def _answer(self, connection, stream):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (line := stream.readline()):
                return False
            head += line
        length = re.search(rb"(?i)\ncontent-length: (\d+)", head)
        self.requests.append(head + stream.read(int(length[1]) if length else 0))
        fire(self.asked)
        for step in self.next_steps():
            if step is CLOSE:
                return False
            step(connection) if callable(step) else connection.sendall(step)
        return True


def fire(deferred):
    if not deferred.called:
        get_reactor().callFromThread(lambda: deferred.called or deferred.callback(None))


def server_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    return context


class Downloads:
    """``await downloads.get(url, **request_arguments)``, through a crawler's handlers."""

    def __init__(self, handler=None, clock=None, **settings):
        if handler:
            settings["DOWNLOAD_HANDLERS"] = {"http": handler, "https": handler}
        self.crawler = Crawler(Spider, settings, clock=clock)
        self.crawler.spider = Spider("test")
        self.handlers = DownloadHandlers(self.crawler)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *exc_info):
        await self.handlers.close()

    def get(self, url, **arguments):
        return self.handlers.download_request(Request(url, **arguments))


class LoopbackNames:
    """A name resolver that gives every name loopback addresses, unless told otherwise."""

    def __init__(self):
        self.asked = []
        self.answers = {}  # An answer of None never comes.

    def __enter__(self):
        self._previous = get_reactor().installNameResolver(self)
        return self

    def __exit__(self, *exc_info):
        get_reactor().installNameResolver(self._previous)

    def resolveHostName(self, receiver, hostName, portNumber=0, *args, **kwargs):
        self.asked.append(hostName)
        receiver.resolutionBegan(None)
        if (addresses := self.answers.get(hostName, ["127.0.0.1"])) is not None:
            for address in addresses:
                kind = IPv6Address if ":" in address else IPv4Address
                receiver.addressResolved(kind("TCP", address, portNumber))
            receiver.resolutionComplete()

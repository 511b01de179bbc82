"""A web site on loopback, served from threads so that subprocesses can crawl it too."""

import sys
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Reply:
    body: bytes | str = ""
    status: int = 200
    headers: dict | list = field(default_factory=dict)


@dataclass
class Visit:
    method: str
    target: str
    headers: Message
    body: bytes


def redirect(location, status=302):
    return Reply(status=status, headers={"Location": location})


class Site:
    """``site["/path"] = page`` adds a page: HTML, a Reply, or a function from a Visit to either.

    It also answers as a proxy would, since the host of an absolute target is ignored.
    """

    def __init__(self, address="127.0.0.1"):
        self.pages = {}
        self.visits = []
        self._server = _Server((address, 0), _Handler)
        self._server.site = self
        self.port = self._server.server_port
        self.origin = f"http://{address}:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._server.shutdown()
        self._server.server_close()

    def __setitem__(self, path, page):
        self.pages[path] = page

    def url(self, path="/"):
        return self.origin + path

    @property
    def targets(self):
        return [visit.target for visit in self.visits]

    def answer(self, visit):
        self.visits.append(visit)
        page = self.pages.get(urlsplit(visit.target).path, Reply("not found", 404))
        reply = page(visit) if callable(page) else page
        return reply if isinstance(reply, Reply) else Reply(reply)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):  # Some tests kill the crawler.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.site.answer(Visit(self.command, self.path, self.headers, sent))
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        headers = list(reply.headers.items() if isinstance(reply.headers, dict) else reply.headers)
        if "Content-Type" not in dict(headers):
            headers.append(("Content-Type", "text/html; charset=utf-8"))
        self.send_response(reply.status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *args):
        pass

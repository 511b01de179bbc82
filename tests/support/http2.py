"""HTTP/2 servers on loopback. They run on jh2's state machine, which checks what a client sends."""

import select
import socket
from contextlib import suppress
from dataclasses import dataclass

import trustme
from jh2 import events
from jh2.config import H2Configuration
from jh2.connection import H2Connection
from jh2.hyperframe.frame import GoAwayFrame, HeadersFrame
from jh2.settings import Settings

from minicrawl._transport.parser import ReplyParser
from tests.support.wire import CLOSE, RawServer, fire, server_context

H2 = "minicrawl.core.downloader.handlers.http2.H2DownloadHandler"
CA = trustme.CA()
CERTIFICATE = CA.issue_cert("127.0.0.1", "::1", "localhost", "two.test", "*.site.test")


@dataclass
class Asked:
    id: int
    fields: list
    body: bytes = b""

    def __getitem__(self, name):
        return dict(self.fields)[name.encode()].decode()


class Peer:
    """The server's end of one connection. Its methods block, and raise OSError at a hang-up."""

    def __init__(self, connection, settings):
        self.socket = connection
        self.h2 = H2Connection(H2Configuration(client_side=False, normalize_inbound_headers=False))
        self.h2.local_settings = Settings(client=False, initial_values=settings)
        self.h2.decoder.max_header_list_size = 2**20
        self.h2.decoder.max_allowed_table_size = self.h2.local_settings.header_table_size
        self.h2.initiate_connection()
        self.begun = {}
        self.whole = []
        self.events = []
        self.resets = set()
        self.flush()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def read(self):
        if not (data := self.socket.recv(65536)):
            raise ConnectionResetError
        for event in self.h2.receive_data(data):
            self.events.append(type(event))
            if isinstance(event, events.RequestReceived):
                self.begun[event.stream_id] = Asked(event.stream_id, event.headers, bytearray())
            elif isinstance(event, events.DataReceived):
                self.begun[event.stream_id].body += event.data
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, events.StreamEnded):
                self.whole.append(self.begun[event.stream_id])
            elif isinstance(event, events.StreamReset):
                self.resets.add(event.stream_id)
            elif isinstance(event, events.ConnectionTerminated):
                raise ConnectionResetError
        self.flush()

    def take(self):
        while not self.whole:
            self.read()
        return self.whole.pop(0)

    def send_fields(self, asked, fields, end=False):
        """Unchecked, so that they can be wrong."""
        block = self.h2.encoder.encode([(name, value, False) for name, value in fields])
        flags = ["END_HEADERS", "END_STREAM"] if end else ["END_HEADERS"]
        self.send_frame(HeadersFrame(asked.id, block, flags=flags))

    def send_frame(self, frame):
        self.socket.sendall(frame.serialize())

    def send_head(self, asked, status=200, headers=()):
        self.h2.send_headers(asked.id, [(b":status", b"%d" % status), *headers])
        self.flush()

    def send_body(self, asked, body):
        while body and asked.id not in self.resets:
            size = min(self.h2.local_flow_control_window(asked.id), self.h2.max_outbound_frame_size)
            if size:
                self.h2.send_data(asked.id, body[:size])
                body = memoryview(body)[size:]
                self.flush()
            if not size or select.select([self.socket], [], [], 0)[0]:
                self.read()

    def end(self, asked):
        if asked.id not in self.resets:
            self.h2.end_stream(asked.id)
            self.flush()

    def answer(self, asked, body=None):
        """With the request's path, unless there is a body."""
        self.send_head(asked)
        self.send_body(asked, asked[":path"].encode() if body is None else body)
        self.end(asked)

    def reset(self, asked, code):
        self.h2.reset_stream(asked.id, code)
        self.flush()

    def go_away(self, last_id, code=0):
        """Past the state machine, which would refuse to answer the earlier streams."""
        self.send_frame(GoAwayFrame(0, last_id, code))

    def wait_for_hang_up(self):
        while self.socket.recv(65536):
            pass


def answer_all(peer):
    while True:
        peer.answer(peer.take())


class ScriptedServer(RawServer):
    """Gives each connection's Peer to the next script, and the rest to the last of them."""

    def __init__(self, *scripts, settings=None, tls=None, address="127.0.0.1"):
        tls = tls or server_context(CERTIFICATE)
        tls.set_alpn_protocols(["h2"])
        self.scripts = list(scripts or [answer_all])
        self.settings = settings or {}
        self.connections = []
        super().__init__(tls=tls, address=address)

    @property
    def received(self):
        return [asked for peer in self.connections for asked in peer.begun.values()]

    def converse(self, connection):
        self.connections.append(peer := Peer(connection, self.settings))
        (self.scripts.pop(0) if self.scripts[1:] else self.scripts[0])(peer)
        # A close with unread bytes is a reset, which could overtake what was sent.
        connection.shutdown(socket.SHUT_WR)
        peer.wait_for_hang_up()


class TranslatingServer(ScriptedServer):
    """A RawServer in HTTP/2: it takes the same replies, and lists requests in HTTP/1.1's form.

    ``hung_up`` also fires when a stream is reset, which is how one download ends here.
    """

    def __init__(self, *replies, **options):
        super().__init__(self._translate, **options)
        self.replies = list(replies) or self.replies

    def _translate(self, peer):
        while True:
            while not peer.whole:
                if peer.resets:
                    fire(self.hung_up)
                peer.read()
            asked = peer.take()
            self.requests.append(_as_http11(asked))
            fire(self.asked)
            sink = _ReplySink(peer, asked)
            with suppress(_StreamReset):
                for step in self.next_steps():
                    if step is not CLOSE:
                        step(sink) if callable(step) else sink.sendall(step)
                    elif sink.parser.ends_at_close:
                        peer.end(asked)
                    else:
                        return


class _StreamReset(Exception):
    pass


class _ReplySink:
    def __init__(self, peer, asked):
        self.parser = ReplyParser(asked[":method"] != "HEAD")
        self._peer = peer
        self._asked = asked

    def sendall(self, data):
        if self._asked.id in self._peer.resets:
            raise _StreamReset
        had_head = self.parser.status
        body = self.parser.feed(data)
        if self.parser.status and not had_head:
            fields = [pair for pair in self.parser.headers if pair[0] != b"Transfer-Encoding"]
            self._peer.send_head(self._asked, self.parser.status, fields)
        self._peer.send_body(self._asked, body)
        if data and self.parser.done:
            self._peer.end(self._asked)


def _as_http11(asked):
    start = f"{asked[':method']} {asked[':path']} HTTP/1.1\r\nHost: {asked[':authority']}".encode()
    lines = [name.title() + b": " + value for name, value in asked.fields if name[:1] != b":"]
    return b"\r\n".join([start, *lines, b"", asked.body])

"""One HTTP/2 connection, which carries many transfers at once.

It is in one of four states. *Busy*, it has streams: open ones, and behind the server's limit a
queue. *Idle*, it has none and lies in the pool. *Retired*, it opens no more streams, hands its
queue back to the client, and closes after its last reply. *Closed*, it ignores all input.

A stream goes back to the client only if the server cannot have processed it (it was queued,
refused, or above a GOAWAY's last stream), or if it is idempotent and nothing of the reply has come.

Whenever a transfer is told something, user code may run, and may start or cancel any download.
So the bookkeeping comes first, and the transfer is told last.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from twisted.internet.protocol import Protocol, connectionDone
from twisted.python.failure import Failure

from minicrawl._transport.connection import IDEMPOTENT, LARGE_REQUEST
from minicrawl._transport.http2.framing import (
    CONNECTION_WINDOW,
    DEFAULT_FRAME_SIZE,
    DEFAULT_WINDOW,
    STREAM_WINDOW,
    ErrorCodes,
    Framer,
    ProtocolError,
    SettingCodes,
    frames,
    name_error,
)
from minicrawl._transport.http2.stream import PROTOCOL, Stream
from minicrawl._transport.link import Link, describe_loss
from minicrawl._transport.pool import Pool
from minicrawl._transport.routes import Route
from minicrawl.exceptions import DownloadCancelledError

if TYPE_CHECKING:
    from minicrawl._transport.http2.client import Http2Client

# How often a request may be refused by connections that take no request at all.
MOST_REFUSALS = 10
# How often an idempotent request is sent again because its connection was lost.
MOST_LOSSES = 2
# PINGs and SETTINGS between two replies. Each is answered, to a server that may not be reading.
_MOST_ACKNOWLEDGEMENTS = 10_000
_LAST_STREAM_ID = 2**31 - 1


class Http2Connection(Protocol):
    transport: Any

    def __init__(self, link: Link, route: Route, pool: Pool, client: Http2Client) -> None:
        self.route = route
        self.pool_key = (PROTOCOL, route)
        self.is_idle = False
        self._link = link
        self._pool = pool
        self._client = client
        self._framer = Framer(client.max_frame_size)
        self._open: dict[int, Stream] = {}
        self._queue: dict[Stream, None] = {}
        self._uploads: dict[int, Stream] = {}
        self._next_id = 1
        # Until the server has stated its limits, one request goes out, and none of its body.
        self._has_settings = False
        self._stream_limit = 1
        self._initial_window = 0
        self._send_window = DEFAULT_WINDOW
        self._unacknowledged = 0
        self._acknowledgements = 0
        self._sent_since_reply = 0
        self._reads = 0
        self._is_reading = False
        self._is_retired = False
        self._is_closed = False
        self._has_answered = False
        self._may_have_backlog = False
        self._farewell: str | None = None  # Why it ends, if a GOAWAY or a fault has told.

    def send(self, stream: Stream) -> None:
        self.is_idle = False
        stream.transfer.abort = partial(self._cancel, stream)
        self._queue[stream] = None
        self._advance()

    def retire(self) -> None:
        self._stop_taking_streams()
        queue, self._queue = self._queue, {}
        for stream in queue:
            stream.transfer.abort = None
        self._advance()
        for stream in queue:
            self._client.dispatch(stream)

    def close(self) -> None:
        self._stop_taking_streams()
        self._is_closed = True
        if self._may_have_backlog:
            self._link.tcp.abortConnection()  # A polite close waits for the peer to read it all.
            return
        self._framer.write(frames.GoAwayFrame())
        self.transport.write(self._framer.take_output())
        self.transport.loseConnection()
        self._link.tcp.loseConnection()  # Without waiting for the peer's half of TLS's goodbye.

    def dataReceived(self, data: bytes) -> None:
        if self._is_closed:
            return
        self._reads += 1
        self._is_reading = True
        try:
            for frame in self._framer.read(data):
                if receive := _RECEIVERS.get(type(frame)):
                    receive(self, frame)
                if self._is_closed:
                    break
        except ProtocolError as error:
            self._abort(f"the server broke the rules of HTTP/2 ({error})")
        finally:
            self._is_reading = False
        self._flush()

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self._is_closed = True
        self._stop_taking_streams()
        streams = list(self._open.values())
        for stream in streams:
            self._forget(stream)
        self._pool.lost(self)
        # A request that was the only one on its connection would fare no better on another.
        may_be_blameless = self._next_id > 3 or self._farewell is not None
        for stream in streams:
            stream.losses += 1
            if may_be_blameless and stream.losses <= MOST_LOSSES and _is_repeatable(stream):
                self._client.dispatch(stream)
            else:
                stream.break_off(self._farewell or describe_loss(reason))
        self.retire()

    def _advance(self) -> None:
        """Do whatever the last change has made possible."""
        if self._is_closed:
            return
        while self._queue and len(self._open) < self._stream_limit and not self._is_retired:
            if self._next_id > _LAST_STREAM_ID:
                self.retire()
                return
            self._open_stream(next(iter(self._queue)))
        if self._uploads:
            self._upload()
        if not self._is_reading:
            self._flush()
        if self._open or self._queue:
            return
        if self._is_retired:
            self.close()
        elif not self.is_idle:
            self.is_idle = True
            self._pool.keep(self)

    def _open_stream(self, stream: Stream) -> None:
        del self._queue[stream]
        stream.id = self._next_id
        self._next_id += 2
        self._open[stream.id] = stream
        stream.reads_before = self._reads
        stream.transfer.ip_address = self._link.ip_address
        stream.transfer.certificate = self._link.certificate
        self._framer.write_headers(stream.id, stream.request_fields(), not stream.body)
        if stream.body:
            stream.unsent = memoryview(stream.body)
            stream.send_window = self._initial_window
            self._uploads[stream.id] = stream

    def _upload(self) -> None:
        """A frame of each body in turn, so that a large one holds up no other."""
        turns = [stream for stream in self._uploads.values() if stream.send_window > 0]
        for stream in turns:
            size = min(self._send_window, stream.send_window, DEFAULT_FRAME_SIZE)
            if size <= 0:
                return
            piece = bytes(stream.unsent[:size])
            stream.unsent = stream.unsent[size:]
            stream.send_window -= len(piece)
            self._send_window -= len(piece)
            self._framer.write_data(stream.id, piece, not stream.unsent)
            del self._uploads[stream.id]
            if stream.unsent:
                self._uploads[stream.id] = stream
                if stream.send_window > 0:
                    turns.append(stream)

    def _flush(self) -> None:
        if not self._is_closed and (output := self._framer.take_output()):
            self._sent_since_reply += len(output)
            self._may_have_backlog |= self._sent_since_reply > LARGE_REQUEST
            self.transport.write(output)

    def _forget(self, stream: Stream) -> None:
        stream.transfer.abort = None
        del self._open[stream.id]
        self._uploads.pop(stream.id, None)

    def _cancel(self, stream: Stream) -> None:
        if stream in self._queue:
            del self._queue[stream]
        else:
            self._forget(stream)
            self._framer.write(frames.RstStreamFrame(stream.id, ErrorCodes.CANCEL))
            if stream.reads_before == self._reads or not self._has_settings:
                self.retire()  # It may be dead, and would then swallow every later request.
        self._advance()

    def _stop_taking_streams(self) -> None:
        self._is_retired = True
        self._pool.withdraw(self)
        self._client.withdraw(self)

    def _abort(self, why: str) -> None:
        self._is_closed = True
        self._farewell = why
        self._link.tcp.abortConnection()
        self._stop_taking_streams()

    def _on_headers(self, frame: Any) -> None:
        stream = self._open.get(frame.stream_id)
        try:
            # Those of a cancelled stream too, since each block changes the decoder's table.
            fields = self._framer.decode_headers(frame.data)
        except DownloadCancelledError as error:
            self._abort("another reply on the connection had too many headers")
            if stream is not None:
                stream.transfer.fail(error)
            return
        if stream is not None:
            self._has_answered = True
            self._acknowledgements = self._sent_since_reply = 0
            stream.fields_received(fields)
            if "END_STREAM" in frame.flags:
                self._end(stream)

    def _on_data(self, frame: Any) -> None:
        self._unacknowledged += frame.body_len
        if self._unacknowledged > CONNECTION_WINDOW // 2:
            self._framer.write(frames.WindowUpdateFrame(0, self._unacknowledged))
            self._unacknowledged = 0
        stream = self._open.get(frame.stream_id)
        if stream is None:
            return
        stream.unacknowledged += frame.body_len
        if stream.unacknowledged > STREAM_WINDOW // 2:
            self._framer.write(frames.WindowUpdateFrame(stream.id, stream.unacknowledged))
            stream.unacknowledged = 0
        stream.data_received(frame.data)
        if "END_STREAM" in frame.flags:
            self._end(stream)

    def _end(self, stream: Stream) -> None:
        if stream.transfer.over:
            return
        if stream.id in self._uploads:  # The server has answered without the rest of the body.
            self._framer.write(frames.RstStreamFrame(stream.id, ErrorCodes.CANCEL))
        self._forget(stream)
        self._advance()
        stream.end()

    def _on_reset(self, frame: Any) -> None:
        stream = self._open.get(frame.stream_id)
        if stream is None:
            return
        why = f"the server reset the stream with {name_error(frame.error_code)}"
        if frame.error_code == ErrorCodes.REFUSED_STREAM:
            self._hand_back([stream], why)
            return
        self._forget(stream)
        if frame.error_code == ErrorCodes.HTTP_1_1_REQUIRED:
            self._client.fall_back(self.route)
            self.retire()
            if _is_repeatable(stream):
                self._client.dispatch(stream)
                return
        self._advance()
        stream.break_off(why)

    def _on_goaway(self, frame: Any) -> None:
        self._farewell = f"the server left with a GOAWAY ({name_error(frame.error_code)})"
        if frame.error_code == ErrorCodes.HTTP_1_1_REQUIRED:
            self._client.fall_back(self.route)
        last_id = frame.last_stream_id & _LAST_STREAM_ID
        self._hand_back([each for each in self._open.values() if each.id > last_id], self._farewell)

    def _hand_back(self, unprocessed: list[Stream], why: str) -> None:
        self._stop_taking_streams()
        for stream in unprocessed:
            self._forget(stream)
        for stream in unprocessed:
            if not self._has_answered and stream.id < min(self._open, default=self._next_id):
                stream.refusals += 1
            if stream.transfer.status or stream.refusals >= MOST_REFUSALS:
                stream.break_off(why)
            else:
                self._client.dispatch(stream)
        self.retire()

    def _on_settings(self, frame: Any) -> None:
        if "ACK" in frame.flags:
            return
        settings = frame.settings
        if not self._has_settings:
            self._has_settings = True
            self._stream_limit = _LAST_STREAM_ID
            settings.setdefault(SettingCodes.INITIAL_WINDOW_SIZE, DEFAULT_WINDOW)
        self._stream_limit = settings.get(SettingCodes.MAX_CONCURRENT_STREAMS, self._stream_limit)
        window = settings.get(SettingCodes.INITIAL_WINDOW_SIZE, self._initial_window)
        for stream in self._uploads.values():
            stream.send_window += window - self._initial_window
        self._initial_window = window
        if SettingCodes.HEADER_TABLE_SIZE in settings:
            self._framer.limit_header_table(settings[SettingCodes.HEADER_TABLE_SIZE])
        self._acknowledge(frames.SettingsFrame(flags=["ACK"]))
        self._advance()

    def _on_window_update(self, frame: Any) -> None:
        if not frame.stream_id:
            self._send_window += frame.window_increment
        elif stream := self._uploads.get(frame.stream_id):
            stream.send_window += frame.window_increment
        self._advance()

    def _on_ping(self, frame: Any) -> None:
        if "ACK" not in frame.flags:
            self._acknowledge(frames.PingFrame(0, frame.opaque_data, flags=["ACK"]))

    def _acknowledge(self, frame: Any) -> None:
        self._acknowledgements += 1
        if self._acknowledgements > _MOST_ACKNOWLEDGEMENTS:
            raise ProtocolError("it sends PING or SETTINGS without end")
        self._framer.write(frame)

    def _on_forbidden(self, frame: Any) -> None:
        raise ProtocolError(f"it sent a {type(frame).__name__} that nothing called for")


def _is_repeatable(stream: Stream) -> bool:
    return stream.transfer.method in IDEMPOTENT and not stream.transfer.status


# Frames of other kinds, such as PRIORITY and ALTSVC, are ignored.
_RECEIVERS: dict[type, Callable[[Http2Connection, Any], None]] = {
    frames.HeadersFrame: Http2Connection._on_headers,
    frames.DataFrame: Http2Connection._on_data,
    frames.RstStreamFrame: Http2Connection._on_reset,
    frames.GoAwayFrame: Http2Connection._on_goaway,
    frames.SettingsFrame: Http2Connection._on_settings,
    frames.WindowUpdateFrame: Http2Connection._on_window_update,
    frames.PingFrame: Http2Connection._on_ping,
    frames.PushPromiseFrame: Http2Connection._on_forbidden,
    frames.ContinuationFrame: Http2Connection._on_forbidden,
}

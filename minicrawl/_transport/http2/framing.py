"""Turns bytes into frames and frames into bytes, with jh2. It does no I/O.

jh2's own state machine is not used. It refuses the frames that follow a GOAWAY, though earlier
streams are still being answered, and it ends every stream for one wrong Content-Length.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from minicrawl._transport.parser import MAX_HEAD_SIZE, Pairs
from minicrawl.exceptions import ConfigurationError, DownloadCancelledError

try:
    # That module holds the compiled header codec, or on other platforms the one in Python.
    from jh2.connection import Decoder, Encoder, OversizedHeaderListError
    from jh2.errors import ErrorCodes
    from jh2.exceptions import ProtocolError
    from jh2.frame_buffer import FrameBuffer
    from jh2.hyperframe import frame as frames
    from jh2.hyperframe.exceptions import HyperframeError
    from jh2.settings import SettingCodes
except ImportError:
    raise ConfigurationError(
        "HTTP/2 needs jh2. Install it: pip install 'minicrawl[http2]'"
    ) from None

__all__ = ["ErrorCodes", "Framer", "ProtocolError", "SettingCodes", "frames"]

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DEFAULT_WINDOW = 65_535
DEFAULT_FRAME_SIZE = 2**14  # Every server takes frames of this size, so none larger is sent.
LARGEST_FRAME_SIZE = 2**24 - 1
# What a server may send before it must wait. It is all read at once, so it only has to be
# large enough for a long, fast line.
STREAM_WINDOW = 8 * 2**20
CONNECTION_WINDOW = 16 * 2**20
_MOST_TABLE_BYTES = 4096

# A header's name and value, and whether it must stay out of the compression tables.
Field = tuple[bytes, bytes, bool]


class Framer:
    """What is written waits here until ``take_output``, so that many frames leave together."""

    def __init__(self, max_frame_size: int) -> None:
        self._input = FrameBuffer()
        self._input.max_frame_size = max_frame_size
        self._output = [PREFACE]
        self._encoder = Encoder()
        self._decoder = Decoder(MAX_HEAD_SIZE)
        settings = {
            SettingCodes.ENABLE_PUSH: 0,
            SettingCodes.INITIAL_WINDOW_SIZE: STREAM_WINDOW,
            SettingCodes.MAX_FRAME_SIZE: max_frame_size,
            SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD_SIZE,
        }
        self.write(frames.SettingsFrame(0, settings))
        self.write(frames.WindowUpdateFrame(0, CONNECTION_WINDOW - DEFAULT_WINDOW))

    def read(self, data: bytes) -> Iterator[Any]:
        """The frames that are now whole. Headers come joined with their continuations."""
        self._input.add_data(data)
        try:
            yield from self._input
        except HyperframeError as error:
            raise ProtocolError(str(error)) from None

    def decode_headers(self, block: bytes) -> Pairs:
        """After an error, no later block on the connection can be read."""
        try:
            return [field[:2] for field in self._decoder.decode(block, raw=True)]
        except OversizedHeaderListError:
            raise DownloadCancelledError(
                f"The headers pass the limit of {MAX_HEAD_SIZE} bytes."
            ) from None
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException:  # The compiled decoder panics at a cut block, which is no Exception.
            raise ProtocolError("its headers cannot be decoded") from None

    def limit_header_table(self, size: int) -> None:
        self._encoder.header_table_size = min(size, _MOST_TABLE_BYTES)

    def write(self, frame: Any) -> None:
        self._output.append(frame.serialize())

    def write_headers(self, stream_id: int, fields: list[Field], end_stream: bool) -> None:
        block = self._encoder.encode(fields)
        frame: frames.Frame = frames.HeadersFrame(stream_id, block[:DEFAULT_FRAME_SIZE])
        if end_stream:
            frame.flags.add("END_STREAM")
        for start in range(DEFAULT_FRAME_SIZE, len(block), DEFAULT_FRAME_SIZE):
            self.write(frame)
            frame = frames.ContinuationFrame(stream_id, block[start : start + DEFAULT_FRAME_SIZE])
        frame.flags.add("END_HEADERS")
        self.write(frame)

    def write_data(self, stream_id: int, data: bytes, end_stream: bool) -> None:
        self.write(frames.DataFrame(stream_id, data, flags=["END_STREAM"] if end_stream else []))

    def take_output(self) -> bytes:
        output = b"".join(self._output)
        self._output.clear()
        return output


def name_error(code: int) -> str:
    return next((each.name for each in ErrorCodes if each == code), f"error {code}")

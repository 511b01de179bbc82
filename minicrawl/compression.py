"""Undoing HTTP content codings as servers really apply them, within a size limit."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import NamedTuple

from minicrawl.exceptions import DownloadCancelledError, DownloadError

__all__ = ["CODINGS", "DecompressionError", "NotCompressedError", "decompress"]

GZIP_MAGIC = b"\x1f\x8b\x08"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ZSTD_SKIPPABLE_MAGIC = b"\x2a\x4d\x18"  # After one byte that varies.
_INPUT_STEP = 1 << 14  # Deflate makes at most 17 MB of this much.
_OUTPUT_STEP = 1 << 20


class DecompressionError(DownloadError):
    """The compressed data is damaged."""


class NotCompressedError(DecompressionError):
    """The data does not even begin as its coding must."""


class Inflated(NamedTuple):
    body: bytes
    is_whole: bool


def decompress(data: bytes, coding: str | bytes, max_size: int = 0) -> bytes:
    """Undo one of ``CODINGS``. Raises ``DownloadCancelledError`` beyond ``max_size``, if not 0.

    As in browsers, junk after the end and wrong checksums are ignored, and data that stops short
    gives what it holds.
    """
    return inflate(data, coding, max_size).body


def inflate(data: bytes, coding: str | bytes, max_size: int = 0) -> Inflated:
    """As ``decompress``, and says whether the data reached the mark of its end.

    The checksum of gzip and deflate comes after that mark, so nothing is lost without it.
    """
    name = (coding.decode("latin-1") if isinstance(coding, bytes) else coding).lower()
    output = BytesIO()
    try:
        for piece in _DECODERS[name](data):
            if max_size and output.tell() + len(piece) > max_size:
                raise DownloadCancelledError(
                    f"The body inflates to more than DOWNLOAD_MAXSIZE ({max_size} bytes)."
                )
            output.write(piece)
    except EOFError:
        return Inflated(output.getvalue(), is_whole=False)
    except ValueError as error:
        raise DecompressionError(f"The {name} data is damaged: {error}") from None
    return Inflated(output.getvalue(), is_whole=True)


class _RawDeflate:
    """The pieces of the deflate stream at an offset. Afterwards, ``offset`` is just past it."""

    def __init__(self, data: bytes, offset: int) -> None:
        self._data = data
        self.offset = offset

    def __iter__(self) -> Iterator[bytes]:
        stream = zlib.decompressobj(-zlib.MAX_WBITS)
        while not stream.eof and (step := self._data[self.offset : self.offset + _INPUT_STEP]):
            try:
                yield stream.decompress(step)
            except zlib.error as error:
                raise ValueError(error) from None
            self.offset += len(step) - len(stream.unused_data)
        if not stream.eof:
            raise EOFError


def _gzip(data: bytes) -> Iterator[bytes]:
    if _has_zlib_header(data):
        yield from _RawDeflate(data, 2)
        return
    if not data.startswith(GZIP_MAGIC):
        raise NotCompressedError("The data is not gzip.")
    offset = 0
    while data.startswith(GZIP_MAGIC, offset):
        if len(data) <= offset + 10:
            raise EOFError
        member = _RawDeflate(data, _past_gzip_header(data, offset))
        yield from member
        offset = member.offset + 8


def _past_gzip_header(data: bytes, offset: int) -> int:
    """RFC 1952, section 2.3. zlib would read it too, but would then insist on the checksum."""
    flags, offset = data[offset + 3], offset + 10
    if flags & 4:
        offset += 2 + int.from_bytes(data[offset : offset + 2], "little")
    for has_text in (flags & 8, flags & 16):
        if has_text:
            offset = data.index(0, offset) + 1
    return offset + (2 if flags & 2 else 0)


def _has_zlib_header(data: bytes) -> bool:
    header = int.from_bytes(data[:2], "big")
    return header & 0x8F20 == 0x0800 and header % 31 == 0


def _deflate(data: bytes) -> Iterator[bytes]:
    if data.startswith(GZIP_MAGIC) or _has_zlib_header(data):
        return _gzip(data)
    return iter(_RawDeflate(data, 0))


def _brotli(data: bytes) -> Iterator[bytes]:
    import brotli

    def pieces(bytewise_from: int) -> Iterator[tuple[int, bytes]]:
        stream, offset = brotli.Decompressor(), 0
        while offset < len(data):
            step = data[offset : offset + (_INPUT_STEP if offset < bytewise_from else 1)]
            piece = stream.process(step, output_buffer_limit=_OUTPUT_STEP)
            yield offset, piece
            while piece and not stream.is_finished():
                piece = stream.process(b"", output_buffer_limit=_OUTPUT_STEP)
                yield offset, piece
            offset = len(data) if stream.is_finished() else offset + len(step)
        if not stream.is_finished():
            raise EOFError

    reached = given = 0
    with suppress(brotli.error):
        for offset, piece in pieces(len(data)):
            reached, given = offset, given + len(piece)
            yield piece
        return
    # The library refuses a step with junk after the end, so go again and creep up on the end.
    try:
        for _, piece in pieces(reached):
            yield piece[given:]
            given = max(0, given - len(piece))
    except brotli.error as error:
        raise ValueError(error) from None


def _zstd(data: bytes) -> Iterator[bytes]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    def frame_starts(at: int) -> bool:
        return data.startswith(_ZSTD_MAGIC, at) or data.startswith(_ZSTD_SKIPPABLE_MAGIC, at + 1)

    if not frame_starts(offset := 0):
        raise NotCompressedError("The data is not zstd.")
    while frame_starts(offset):
        frame = zstd.ZstdDecompressor()
        while not frame.eof:
            step = data[offset : offset + _INPUT_STEP] if frame.needs_input else b""
            if frame.needs_input and not step:
                raise EOFError
            offset += len(step)
            try:
                yield frame.decompress(step, _OUTPUT_STEP)
            except zstd.ZstdError as error:
                raise ValueError(error) from None
        offset -= len(frame.unused_data)


# Each gives the pieces of the output, and then raises EOFError if the data stopped short.
_DECODERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}


def _leniently(decode: Callable[[bytes], Iterator[bytes]], data: bytes) -> Iterator[bytes]:
    with suppress(EOFError):
        yield from decode(data)


CODINGS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    name: partial(_leniently, decode) for name, decode in _DECODERS.items()
}

"""WARC records as bytes, by ISO 28500. It knows nothing of HTTP.

In a compressed file each record is a gzip member of its own, so that it can be read from its
offset. The reader is ours because it must tell exactly where the whole records end: warcio reads a
file that was cut off without an error.
"""

from __future__ import annotations

import io
import os
import zlib
from base64 import b32encode
from collections.abc import Callable, Iterator, Mapping
from hashlib import sha1
from time import gmtime, strftime
from typing import IO, Any, NamedTuple
from uuid import uuid4

GZIP_START = b"\x1f\x8b\x08"
_PLAIN_START = b"WARC/"
_GZIP = 16 + zlib.MAX_WBITS
_LEVEL = 4  # Higher ones take half as long again, for a twentieth less.
_END = b"\r\n\r\n"
_PIECE = 64 * 1024
_MAX_FIELDS_BYTES = 4 * 1024 * 1024

Fields = dict[str, str]  # by lower-case name
# How many bytes of a block to keep, from the fields and whether the record has an offset.
Keep = Callable[[Fields, bool], int]


class Record(NamedTuple):
    fields: Fields
    block: bytes  # or its beginning
    length: int
    offset: int | None  # None inside a gzip member, as after `gzip night.warc`
    end: int | None = None  # where the next member or plain record begins

    @property
    def kind(self) -> str:
        return self.fields.get("warc-type", "")

    @property
    def uri(self) -> str:
        """wget puts it between angle brackets, as the examples of WARC 1.0 did."""
        return self.fields.get("warc-target-uri", "").strip("<>")

    @property
    def truncation(self) -> str | None:
        """Why its body is not whole. wget also says that of a revisit, which needs none."""
        return None if self.kind == "revisit" else self.fields.get("warc-truncated")


class Break(NamedTuple):
    """Bytes that are no whole record."""

    offset: int
    is_cut_off: bool  # The file ends in them. Otherwise they are damaged.


class Damaged(Exception):
    """The bytes are not those of a record."""


class CutOff(Damaged):
    """The file ends inside a record."""


def new_id() -> str:
    return f"<urn:uuid:{uuid4()}>"


def as_date(seconds: float) -> str:
    return f"{strftime('%Y-%m-%dT%H:%M:%S', gmtime(seconds))}.{int(seconds % 1 * 1000):03}Z"


def digest_of(*parts: bytes) -> str:
    digest = sha1(usedforsecurity=False)
    for part in parts:
        digest.update(part)
    return f"sha1:{b32encode(digest.digest()).decode()}"


def encode(fields: Mapping[str, str], *block: bytes, compress: bool) -> bytes:
    """``block`` may come in parts, so that a large body is not copied to join it to its head."""
    named = {
        **fields,
        "WARC-Block-Digest": digest_of(*block),
        "Content-Length": str(sum(map(len, block))),
    }
    lines = ["WARC/1.1", *(f"{name}: {_on_one_line(value)}" for name, value in named.items())]
    parts = ["\r\n".join(lines).encode(errors="backslashreplace"), _END, *block, _END]
    if not compress:
        return b"".join(parts)
    deflater = zlib.compressobj(_LEVEL, wbits=_GZIP)
    return b"".join([*map(deflater.compress, parts), deflater.flush()])


def _on_one_line(value: str) -> str:
    return value.replace("\r", "%0D").replace("\n", "%0A")


def keep_nothing(fields: Fields, has_offset: bool) -> int:
    return 0


def read_at(file: IO[bytes], offset: int, most: int) -> Record:
    """One record, with up to ``most`` bytes of its block."""
    record = next(_read_from(file, offset, lambda *_: most), None)
    if record is None:
        raise Damaged
    return record


def scan(file: IO[bytes], offset: int = 0, keep: Keep = keep_nothing) -> Iterator[Record | Break]:
    """Each record from an offset on. After a break it looks for the next whole one."""
    size = os.fstat(file.fileno()).st_size
    file.seek(0)
    mark = _PLAIN_START if file.read(1) != GZIP_START[:1] else GZIP_START
    pending: Break | None = None
    while offset < size:
        try:
            for record in _read_from(file, offset, keep):
                if pending is not None:
                    yield pending._replace(is_cut_off=False)
                    pending = None
                yield record
            offset = file.tell()
        except Damaged as error:
            is_cut_off = isinstance(error, CutOff) or _ends_in_zeros(file, size)
            pending = pending or Break(offset, is_cut_off)
            offset = _find(file, mark, offset + 1)
    if pending is not None:
        yield pending


def _ends_in_zeros(file: IO[bytes], size: int) -> bool:
    """As a power cut leaves what had not reached the disk."""
    file.seek(max(0, size - 8))
    return file.read() == bytes(8)


def _find(file: IO[bytes], mark: bytes, offset: int) -> int:
    """Where a record may begin, or the end of the file."""
    while True:
        file.seek(offset)
        piece = file.read(_PIECE)
        place = piece.find(mark)
        if place >= 0:
            return offset + place
        if len(piece) < _PIECE:
            return offset + len(piece)
        offset += _PIECE - len(mark)


def _read_from(file: IO[bytes], offset: int, keep: Keep) -> Iterator[Record]:
    """A plain record, or those of one gzip member. It leaves the file at their end."""
    file.seek(offset)
    is_compressed = file.read(1) == GZIP_START[:1]
    file.seek(offset)
    if not is_compressed:
        record = _read_record(file, offset, keep)
        if record is not None:
            yield record._replace(end=file.tell())
        return
    member = io.BufferedReader(_Member(file), _PIECE)
    record = _read_record(member, offset, keep)
    while record is not None and member.peek(1):
        yield record
        record = _read_record(member, None, keep)
    if record is not None:  # Only now has the member's checksum been compared.
        yield record._replace(end=file.tell())


def _read_record(stream: IO[bytes], offset: int | None, keep: Keep) -> Record | None:
    """None if only empty lines are left."""
    first = stream.readline(_PIECE)
    while first in (b"\r\n", b"\n"):
        first = stream.readline(_PIECE)
    if not first:
        return None
    if not first.startswith(_PLAIN_START):
        raise CutOff if _PLAIN_START.startswith(first) else Damaged
    fields = _read_fields(stream)
    stated = fields.get("content-length", "")
    if not (stated.isascii() and stated.isdigit() and len(stated) < 19):
        raise Damaged
    length = int(stated)
    kept = min(length, keep(fields, offset is not None))
    block = b"".join(_pieces(stream, kept))
    for _ in _pieces(stream, length - kept):
        pass
    if b"".join(_pieces(stream, len(_END))) != _END:
        raise Damaged
    return Record(fields, block, length, offset)


def _read_fields(stream: IO[bytes]) -> Fields:
    fields: Fields = {}
    name = ""
    left = _MAX_FIELDS_BYTES
    while True:
        line = stream.readline(left)
        left -= len(line)
        if not line.endswith(b"\n"):
            raise CutOff if left else Damaged
        text = line.decode(errors="replace")
        if not text.strip():
            return fields
        if text[0] in " \t" and name:
            fields[name] += f" {text.strip()}"
        else:
            name, _, value = text.partition(":")
            name = name.strip().lower()
            fields[name] = value.strip()


def _pieces(stream: IO[bytes], length: int) -> Iterator[bytes]:
    while length:
        piece = stream.read(min(length, 16 * _PIECE))
        if not piece:
            raise CutOff
        length -= len(piece)
        yield piece


class _Member(io.RawIOBase):
    """The content of the gzip member at a file's position."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._inflater = zlib.decompressobj(_GZIP)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        inflater = self._inflater
        while not inflater.eof:
            packed = inflater.unconsumed_tail or self._file.read(io.DEFAULT_BUFFER_SIZE)
            try:
                data = inflater.decompress(packed, len(buffer))
            except zlib.error:
                raise Damaged from None
            if inflater.eof:
                self._file.seek(-len(inflater.unused_data), os.SEEK_CUR)
            if data:
                buffer[: len(data)] = data
                return len(data)
            if not packed:
                raise CutOff
        return 0

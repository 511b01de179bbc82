"""multipart/form-data as browsers write it.

treq's encoder sorts the fields, knows only UTF-8 and cannot send an empty file input.
"""

from __future__ import annotations

import mimetypes
import os
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

__all__ = ["Upload", "encode_multipart"]


class Upload(NamedTuple):
    filename: str
    content: Any
    content_type: str | None = None


def encode_multipart(
    fields: Iterable[tuple[bytes, bytes | Upload]], encoding: str
) -> tuple[str, bytes]:
    """The Content-Type and the body."""
    boundary = secrets.token_hex(16)
    parts = []
    for name, value in fields:
        head = b'Content-Disposition: form-data; name="%b"' % _escape(name)
        if isinstance(value, Upload):
            kind = value.content_type or mimetypes.guess_type(value.filename)[0]
            head += b'; filename="%b"\r\nContent-Type: %b' % (
                _escape(value.filename.encode(encoding, "xmlcharrefreplace")),
                " ".join((kind or "application/octet-stream").split()).encode(),
            )
            value = _read(value.content)
        parts.append(b"--%b\r\n%b\r\n\r\n%b\r\n" % (boundary.encode(), head, value))
    parts.append(b"--%b--\r\n" % boundary.encode())
    return f"multipart/form-data; boundary={boundary}", b"".join(parts)


def _escape(name: bytes) -> bytes:
    return name.replace(b"\r", b"%0D").replace(b"\n", b"%0A").replace(b'"', b"%22")


def _read(content: Any) -> bytes:
    if isinstance(content, os.PathLike):
        return Path(content).read_bytes()
    data = content.read() if hasattr(content, "read") else content
    if not isinstance(data, (str, bytes)):
        raise TypeError(f"A file's content must be bytes, text, a Path or an open file: {data!r}")
    return data.encode() if isinstance(data, str) else data

"""Which of an archive's responses answers a request."""

from __future__ import annotations

from array import array
from hashlib import blake2b
from zlib import crc32

from minicrawl._archive import redaction
from minicrawl._archive.messages import CONDITIONS, Question, value_of
from minicrawl.urls import canonical_url, safe_url, strip_url

# These differ between two runs for no reason that bears on the answer.
_INCIDENTAL = frozenset(
    [b"host", b"connection", b"accept-encoding", b"content-length", b"content-type", *CONDITIONS]
)
# These seldom choose the page, and often differ.
_HINTS = frozenset(map(crc32, [b"referer", b"cookie", b"user-agent"]))


def key_of(url: str, question: Question) -> bytes:
    """The method, the canonical URL and the body, all without secrets."""
    address = address_of(redaction.redacted_url(url))
    body = question.body
    if body:
        content_type = value_of(question.headers, b"content-type")
        body = redaction.redacted_body(body, content_type)
        boundary = redaction.boundary_of(content_type)
        if boundary:  # It is chosen at random.
            body = body.replace(b"--" + boundary, b"--")
    digest = blake2b(f"{question.method} {address}\n".encode(), digest_size=16)
    digest.update(body)
    return digest.digest()


def address_of(url: str) -> str:
    return canonical_url(strip_url(safe_url(url)))


def traits_of(url: str, question: Question) -> bytes:
    """What tells apart requests with one key, such as a language or the page that led here."""
    lines = {name.lower(): value for name, value in question.headers if value != b"*/*"}
    lines[b":url"] = address_of(url).encode()
    lines[b":body"] = question.body
    lines[b":visitor"] = question.visitor.encode()
    kept = sorted(line for line in lines.items() if line[0] not in _INCIDENTAL)
    return array("I", [crc32(part) for line in kept for part in line]).tobytes()


def differences(traits: bytes, others: bytes) -> tuple[int, int]:
    """In how many traits two requests ask for different things, and in how many they differ."""
    one = _unpacked(traits)
    other = _unpacked(others)
    conflicts = sum(one[name] != other[name] for name in (one.keys() & other.keys()) - _HINTS)
    return conflicts, len(one.items() ^ other.items())


def _unpacked(traits: bytes) -> dict[int, int]:
    numbers = array("I", traits)
    return dict(zip(numbers[::2], numbers[1::2], strict=True))

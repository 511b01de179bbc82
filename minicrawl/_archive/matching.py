"""Which of an archive's responses answers a request."""

from __future__ import annotations

from array import array
from hashlib import blake2b
from zlib import crc32

from minicrawl._archive import redaction
from minicrawl._archive.messages import Question, value_of
from minicrawl.urls import canonical_url, safe_url, strip_url

# These differ between two runs for no reason that bears on the answer.
_INCIDENTAL = frozenset(
    [b"host", b"user-agent", b"connection", b"accept-encoding", b"content-length", b"content-type"]
)


def key_of(url: str, question: Question) -> bytes:
    """The method, the canonical URL and the body, all without secrets."""
    address = canonical_url(strip_url(safe_url(redaction.redacted_url(url))))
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


def traits_of(url: str, question: Question) -> bytes:
    """What tells apart requests with one key, such as a language or the page that led here."""
    lines = [(name.lower(), value) for name, value in question.headers]
    traits = {crc32(value, crc32(name)) for name, value in lines if name not in _INCIDENTAL}
    traits.add(crc32(url.partition("#")[0].encode(errors="replace")))
    traits.add(crc32(question.body))
    return array("I", sorted(traits)).tobytes()


def distance(traits: bytes, others: bytes) -> int:
    return len(set(array("I", traits)) ^ set(array("I", others)))

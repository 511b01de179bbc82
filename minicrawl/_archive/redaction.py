"""Takes credentials and cookies out of requests and the heads of responses.

A value is known by its name. One that is surely a secret becomes ``redacted``, so a replay needs no
password. One that may instead choose the page, such as ``token``, becomes a digest, so that pages
stay apart. Redacting twice changes nothing more.
"""

from __future__ import annotations

import re
from functools import lru_cache
from hashlib import sha256
from urllib.parse import unquote_to_bytes

from minicrawl._transport.parser import Pairs

_MASK = b"redacted"
_is_masked = re.compile(rb"redacted(?:-[0-9a-f]{12})?").fullmatch
_is_secret = re.compile(
    rb"passw|passphrase|passcode|userpass|credential|authorization|kennwort|contrase|mot.?de.?passe"
    rb"|(?:api|access|private|subscription)[-_]?key|(?:access|auth|refresh|api)[-_]?token"
    rb"|(?<![a-z])(?:pass|pwd|pw|otp|secret|senha|id[-_]token)(?![a-z])"
).search
_may_be_secret = re.compile(
    rb"token|signature|authentic|sess(?:ion)?[-_]?id"
    rb"|(?<![a-z])(?:auth|key|sig|sid|session|jwt|bearer|appid)(?![a-z])"
).search
_is_about_paging = re.compile(rb"pag(?:e|in)|next|prev|cursor|continu|sort").search
_WORD_BREAK = re.compile(rb"(?<=[a-z])(?=[A-Z])")

# Each has three groups: what leads up to a value, its name within that, and the value.
_IN_URL = re.compile(rb"""([?&;#]([^?&;#=\s]{1,200})=)([^?&;#\s"<>]+)""")
_IN_FORM = re.compile(rb"((?:\A|&)([^&=\s]{1,200})=)([^&]+)")
_IN_JSON = re.compile(rb'("([^"\\]{1,200})"\s{0,20}:\s{0,20}")((?:[^"\\]|\\.)++)', re.S)
_NUMBER_IN_JSON = re.compile(rb'("([^"\\]{1,200})"\s{0,20}:\s{0,20})(\d[\d.]*)')
_IN_XML = re.compile(rb"(<([\w:.-]{1,200})(?:\s[^<>]{0,500})?(?<!/)>)([^<\s][^<]*)")
_IN_PART = re.compile(
    rb'(\A\r\ncontent-disposition:[^\r\n]*?[ ;]name="([^"]{1,200})".*?\r\n\r\n)(.+)(?=\r\n\Z)',
    re.I | re.S,
)
_LOGIN = re.compile(rb"(?<=://)[^/?#\s]*@")
_BOUNDARY = re.compile(rb'boundary="?([^";\s]+)', re.I)
_COOKIES = (b"cookie", b"set-cookie", b"set-cookie2")
# They ask for a secret or allow one, and hold none.
_ABOUT_SECRETS = (b"www-authenticate", b"proxy-authenticate", b"access-control-allow-credentials")


def redacted_url(url: str) -> str:
    if "=" not in url and "@" not in url:
        return url
    return _in_addresses(url.encode(errors="surrogatepass")).decode(errors="surrogatepass")


def redacted_request_headers(headers: Pairs) -> Pairs:
    return [
        (name, _in_addresses(value))
        for name, value in headers
        if name.lower() not in _COOKIES and _secrecy(name) is None
    ]


def redacted_response_headers(headers: Pairs) -> Pairs:
    """A header that a spider may read stays, with a mask for its value."""
    return [
        (name, _in_addresses(value if name.lower() in _ABOUT_SECRETS else _masked(name, value)))
        for name, value in headers
        if name.lower() not in _COOKIES
    ]


def redacted_body(body: bytes, content_type: bytes) -> bytes:
    """A request's. Spiders often send JSON or a form without saying so, so its look decides."""
    boundary = boundary_of(content_type)
    if boundary:
        mark = b"--" + boundary
        return mark.join(_IN_PART.sub(_mask_match, part) for part in body.split(mark))
    first = body[:100].lstrip()[:1]
    if first in (b"{", b"["):
        return _NUMBER_IN_JSON.sub(_mask_number, _IN_JSON.sub(_mask_match, body))
    return (_IN_XML if first == b"<" else _IN_FORM).sub(_mask_match, body)


def boundary_of(content_type: bytes) -> bytes | None:
    found = _BOUNDARY.search(content_type)
    return found[1] if found else None


def _in_addresses(text: bytes) -> bytes:
    if b"@" in text:
        text = _LOGIN.sub(b"", text)
    return _IN_URL.sub(_mask_match, text) if b"=" in text else text


def _mask_match(found: re.Match[bytes]) -> bytes:
    return found[1] + _masked(found[2], found[3])


def _mask_number(found: re.Match[bytes]) -> bytes:
    return b'%b"%b"' % (found[1], _MASK) if _secrecy(found[2]) else found[0]


def _masked(name: bytes, value: bytes) -> bytes:
    is_sure = _secrecy(name)
    if is_sure is None or _is_masked(value):
        return value
    if is_sure:
        return _MASK
    # Unescaped, since a link and a redirect may spell one value in two ways.
    return b"%b-%b" % (_MASK, sha256(unquote_to_bytes(value)).hexdigest()[:12].encode())


@lru_cache(1024)
def _secrecy(name: bytes) -> bool | None:
    """True for the name of a secret, False for one that may be, and None for any other."""
    words = _WORD_BREAK.sub(b"_", unquote_to_bytes(name)).lower()
    if _is_secret(words):
        return True
    return False if _may_be_secret(words) and not _is_about_paging(words) else None

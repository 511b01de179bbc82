"""Writes a request as bytes: what the user wrote, and only the headers that HTTP needs besides."""

from __future__ import annotations

from functools import lru_cache

from minicrawl._transport.parser import TOKEN, Pairs
from minicrawl._transport.routes import Route
from minicrawl.exceptions import InvalidRequestError

_MANAGED = frozenset(
    [b"host", b"content-length", b"transfer-encoding", b"connection", b"proxy-authorization"]
)


def encode_request(
    method: str, route: Route, path: bytes, headers: Pairs, body: bytes
) -> tuple[bytes, bool]:
    """The request's bytes, and whether it lets the connection stay open."""
    lines = [b""]
    managed = {}
    for pair in headers:
        if name := _managed_name(pair[0]):
            if name == b"proxy-authorization" or name in managed:
                continue
            managed[name] = pair[1].lower()
            if name == b"content-length":
                # A wrong length would make the server read the body as the next request.
                pair = (pair[0], b"%d" % len(body))
        lines.append(b": ".join(pair))
    if b"host" not in managed:
        lines.insert(1, b"Host: " + route.authority)
    if b"transfer-encoding" in managed:
        if b"content-length" in managed or managed[b"transfer-encoding"].strip() != b"chunked":
            raise InvalidRequestError(
                "A request's Transfer-Encoding can only be 'chunked', with no Content-Length."
            )
        body = (b"%x\r\n%b\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n"
    elif (body or method in ("POST", "PUT", "PATCH")) and b"content-length" not in managed:
        lines.append(b"Content-Length: %d" % len(body))
    if route.forwarded:
        path = b"http://" + route.authority + path
        if route.proxy and route.proxy.authorization:
            lines.append(b"Proxy-Authorization: " + route.proxy.authorization)
    text = b"".join(lines)
    if 10 in text or 13 in text or 0 in text:
        check_headers(headers)
    lines[0] = b"%b %b HTTP/1.1" % (encode_method(method), path)
    lines += (b"", body)
    return b"\r\n".join(lines), not managed or b"close" not in managed.get(b"connection", b"")


def check_headers(headers: Pairs) -> None:
    for name, value in headers:
        _managed_name(name)
        if 10 in value or 13 in value or 0 in value:
            raise InvalidRequestError(
                f"The value of the header {name.decode()} has a line break or a NUL. Remove it."
            )


@lru_cache(maxsize=64)
def encode_method(method: str) -> bytes:
    return _token(method.encode(errors="backslashreplace"), "method")


@lru_cache(maxsize=512)
def _managed_name(name: bytes) -> bytes | None:
    lower = _token(name, "header name").lower()
    return lower if lower in _MANAGED else None


def _token(text: bytes, what: str) -> bytes:
    if not text or text.strip(TOKEN):
        raise InvalidRequestError(
            f"{text[:60]!r} is not a valid {what}. Use letters, digits and hyphens."
        )
    return text

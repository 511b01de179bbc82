"""Asks an HTTP proxy for a tunnel, with CONNECT (RFC 9110, section 9.3.6)."""

from __future__ import annotations

from minicrawl._transport.link import Link
from minicrawl._transport.parser import ReplyParser
from minicrawl._transport.routes import Proxy, join_address
from minicrawl.exceptions import TunnelError


async def open_tunnel(link: Link, proxy: Proxy, host: str, port: int) -> None:
    target = join_address(host, port).encode()
    lines = [b"CONNECT %b HTTP/1.1" % target, b"Host: " + target]
    if proxy.authorization:
        lines.append(b"Proxy-Authorization: " + proxy.authorization)
    link.transport.write(b"\r\n".join([*lines, b"", b""]))
    reply = ReplyParser(expect_body=False)
    while not reply.done:
        reply.feed(await link.read())
    if not 200 <= reply.status < 300:
        advice = " Check its user name and password." if reply.status in (401, 407) else ""
        raise TunnelError(
            f"The proxy {proxy} refused a tunnel to {target.decode()} "
            f"with status {reply.status}.{advice}",
            status=reply.status,
        )

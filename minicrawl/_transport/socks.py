"""Asks a SOCKS5 proxy for a connection (RFC 1928), with a password if needed (RFC 1929)."""

from __future__ import annotations

from base64 import b64decode
from ipaddress import ip_address

from minicrawl._transport.link import Link
from minicrawl._transport.routes import Proxy, join_address
from minicrawl.exceptions import InvalidRequestError, TunnelError

_OPEN, _PASSWORD = 0, 2
_IPV4, _NAME, _IPV6 = 1, 3, 4
_REFUSALS = {
    2: "its rules forbid it",
    3: "the network is unreachable",
    4: "the host is unreachable",
    5: "the connection was refused",
    6: "it timed out",
    8: "it does not take this kind of address",
}


async def open_socks(link: Link, proxy: Proxy, host: str, port: int) -> None:
    await _log_in(link, proxy)
    link.transport.write(b"\x05\x01\x00" + _address(host) + port.to_bytes(2, "big"))
    _, code = await link.read(2)
    if code:
        why = _REFUSALS.get(code, f"error {code}")
        raise TunnelError(f"The proxy {proxy} cannot reach {join_address(host, port)}: {why}.")
    _, kind = await link.read(2)
    bound_size = (await link.read(1))[0] if kind == _NAME else 16 if kind == _IPV6 else 4
    await link.read(bound_size + 2)


async def _log_in(link: Link, proxy: Proxy) -> None:
    methods = [_OPEN, _PASSWORD] if proxy.authorization else [_OPEN]
    link.transport.write(b"\x05" + _counted(bytes(methods)))
    version, method = await link.read(2)
    if version != 5:
        raise TunnelError(f"The proxy {proxy} does not speak SOCKS5. Check its scheme.")
    if method == _OPEN:
        return
    if method == _PASSWORD and proxy.authorization:
        link.transport.write(b"\x01" + _credentials(proxy.authorization))
        if (await link.read(2))[1] == 0:
            return
    raise TunnelError(
        f"The proxy {proxy} refused to let us in. Check its user name and password.", status=407
    )


def _credentials(authorization: bytes) -> bytes:
    scheme, _, login = authorization.partition(b" ")
    try:
        if scheme == b"Socks":
            user, password = map(b64decode, login.split(b":"))
        else:
            user, _, password = b64decode(login).partition(b":")
        return _counted(user) + _counted(password)
    except ValueError:
        raise InvalidRequestError(
            "A SOCKS5 proxy takes Basic credentials: a name and a password of up to 255 bytes each."
        ) from None


def _address(host: str) -> bytes:
    try:
        address = ip_address(host)
    except ValueError:
        return bytes([_NAME]) + _counted(host.encode())
    return bytes([_IPV4 if address.version == 4 else _IPV6]) + address.packed


def _counted(data: bytes) -> bytes:
    return bytes([len(data)]) + data

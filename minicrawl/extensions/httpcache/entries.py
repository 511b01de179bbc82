"""A response as bytes: a line with the version and a checksum, a line of JSON, and the body."""

from __future__ import annotations

import json
import time
import zlib
from ipaddress import ip_address
from typing import Any

from minicrawl.extensions.httpcache.classes import describe_class, rebuild_as_its_class
from minicrawl.http import Headers, Response
from minicrawl.responsetypes import responsetypes

VERSION = 1


class DamagedEntry(Exception):
    """The bytes are not those that were written."""


def describe(response: Response, spider: Any) -> dict[str, Any]:
    """Nothing of the request is kept, since its headers may hold passwords."""
    return {
        "url": response.url,
        "status": response.status,
        "headers": [[part.decode("latin-1") for part in p] for p in response.headers.to_pairs()],
        "protocol": response.protocol,
        "ip_address": response.ip_address and str(response.ip_address),
        "encoding": getattr(response, "_encoding", None),
        "timestamp": time.time(),
        "body": response.body,
        **describe_class(response, spider),
    }


def rebuild(entry: dict[str, Any], spider: Any) -> Response:
    url, body = entry["url"], entry["body"]
    pairs = entry["headers"]
    headers = Headers.from_pairs((n.encode("latin-1"), v.encode("latin-1")) for n, v in pairs)
    common = {
        "url": url,
        "status": entry["status"],
        "headers": headers,
        "body": body,
        "protocol": entry["protocol"],
        "ip_address": ip_address(entry["ip_address"]) if entry["ip_address"] else None,
    }
    response = rebuild_as_its_class(entry, common, spider)
    if response is not None:
        return response
    cls = responsetypes.from_args(headers=headers, url=url, body=body)
    return cls(
        **common, **({"encoding": entry["encoding"]} if "encoding" in cls.attributes else {})
    )


def pack(entry: dict[str, Any], compress: bool) -> bytes:
    facts = json.dumps({**entry, "body": None, "compressed": compress}).encode()
    content = b"%b\n%b" % (facts, zlib.compress(entry["body"]) if compress else entry["body"])
    return b"%b\n%b" % (_first_line(content), content)


def unpack(data: bytes) -> dict[str, Any]:
    first_line, _, content = data.partition(b"\n")
    if first_line != _first_line(content):
        raise DamagedEntry("its entry is damaged")
    facts, _, body = content.partition(b"\n")
    entry: dict[str, Any] = json.loads(facts)
    entry["body"] = zlib.decompress(body) if entry.pop("compressed") else body
    return entry


def _first_line(content: bytes) -> bytes:
    return b"minicrawl-cache %d %08x" % (VERSION, zlib.crc32(content))

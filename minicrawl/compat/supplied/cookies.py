"""Requests and responses as the standard library's ``http.cookiejar`` reads them."""

from __future__ import annotations

import re
from typing import Any, Self

from minicrawl.http import Request, Response
from minicrawl.urls import urlparse_cached

IPV4_RE = re.compile(r"\.\d+$", re.ASCII)


def potential_domain_matches(domain: str) -> list[str]:
    """The domains whose cookies a host may get, without a leading dot and then with one."""
    labels = domain.split(".")
    domains = [".".join(labels[first:]) for first in range(max(1, len(labels) - 1))]
    return [dot + each for dot in ("", ".") for each in domains]


def _text(value: bytes) -> str:
    return value.decode(errors="replace")


class WrappedRequest:
    def __init__(self, request: Request) -> None:
        self.request = request

    def get_full_url(self) -> str:
        return self.request.url

    def get_host(self) -> str:
        return urlparse_cached(self.request).netloc

    def get_type(self) -> str:
        return urlparse_cached(self.request).scheme

    def is_unverifiable(self) -> bool:
        return bool(self.request.meta.get("is_unverifiable"))

    full_url = property(lambda self: self.get_full_url())
    host = property(lambda self: self.get_host())
    type = property(lambda self: self.get_type())
    unverifiable = property(lambda self: self.is_unverifiable())
    origin_req_host = property(lambda self: urlparse_cached(self.request).hostname)

    def has_header(self, name: str) -> bool:
        return name.encode() in self.request.headers

    def get_header(self, name: str, default: str | None = None) -> str | None:
        value = self.request.headers.get(name)
        return default if value is None else _text(value)

    def header_items(self) -> list[tuple[str, list[str]]]:
        headers = self.request.headers
        return [(_text(name), list(map(_text, headers.getlist(name)))) for name in headers]

    def add_unredirected_header(self, name: str, value: str) -> None:
        self.request.headers.appendlist(name, value)


class WrappedResponse:
    def __init__(self, response: Response) -> None:
        self.response = response

    def info(self) -> Self:
        return self

    def get_all(self, name: str, default: Any = None) -> Any:
        return list(map(_text, self.response.headers.getlist(name))) or default or []

"""Takes a crawl's secrets out of what leaves the machine."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus, urlsplit

from minicrawl._explain.snapshots import MASK, is_secret, masked
from minicrawl.downloadermiddlewares.cookies import TOPIC

SHORTEST = 6  # A shorter value would be found by chance, and mask what is no secret.
_SESSION_IN_PATH = re.compile(r"(;\w*(?:sess|sid)\w*=)[^/?#\s]+", re.IGNORECASE)
# Any query value but a short one or a plain number: keys go by many names.
_MAY_BE_A_KEY = re.compile(rf"([?&][^=&#\s]+=)(?!\d{{1,12}}(?![^&#\s,]))[^&#\s]{{{SHORTEST},}}")
_LOGIN = re.compile(r"://([^/?#\s:@]*):?([^/?#\s@]*)@")


class Masker:
    """By place in a URL, and by value anywhere: a site may echo a key under any name."""

    def __init__(self, crawler: Any) -> None:
        settings = {name: each.value for name, each in crawler.settings.attributes.items()}
        values = {*_secrets_in(settings), *_secrets_in(crawler.arguments)}
        values.add(urlsplit(str(settings["NOTIFY_URL"] or "")).path.strip("/"))
        if crawler.spider is not None:
            values.update(_secrets_in({**vars(type(crawler.spider)), **vars(crawler.spider)}))
        if TOPIC in crawler.shared.holders:
            jars = crawler.shared.holders[TOPIC].jars
            values.update(cookie.value or "" for jar in jars.values() for cookie in jar)
        spellings = {
            spell(value.encode(errors="replace"))
            for value in values
            for spell in (bytes.decode, quote, quote_plus)
            if len(value) >= SHORTEST
        }
        self._values = sorted(spellings, key=len, reverse=True)

    def mask(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.mask(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.mask(each) for each in value]
        if not isinstance(value, str):
            return value
        for secret in self._values:
            value = value.replace(secret, MASK)
        return _MAY_BE_A_KEY.sub(rf"\1{MASK}", _SESSION_IN_PATH.sub(rf"\1{MASK}", masked(value)))


def _secrets_in(value: Any, is_named: bool = False, depth: int = 4) -> Iterator[str]:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        if is_named:
            yield from (value, value.rpartition(" ")[2])  # Also without "Bearer".
        for name, password in _LOGIN.findall(value):
            yield password or name
    elif depth and isinstance(value, Mapping):
        for key, each in value.items():
            is_a_path = isinstance(key, str) and key.startswith(("minicrawl.", "scrapy."))
            yield from _secrets_in(key, False, 0)
            is_hidden = is_named or (bool(is_secret(str(key))) and not is_a_path)
            yield from _secrets_in(each, is_hidden, depth - 1)
    elif depth and isinstance(value, list | tuple):
        for each in value[:1000]:
            yield from _secrets_in(each, is_named, depth - 1)

"""Reading ``<meta http-equiv="refresh">`` and the ``Refresh`` header, as HTML defines them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from minicrawl.http.response.text import TextResponse
from minicrawl.urls import join_url, safe_url

__all__ = ["get_header_refresh", "get_meta_refresh"]

_SPACE = " \t\n\f\r"
# Starts with a literal, which the regular expression engine finds fastest.
_may_refresh = re.compile(rb"-(?i:equiv\s*=[\s\"']*refresh)").search
_DELAY = re.compile(r"(?=[0-9.])([0-9]*)[0-9.]*")
_URL_LABEL = re.compile(r"\Aurl\s*=\s*", re.I | re.A)


def get_meta_refresh(
    response: TextResponse, ignore_tags: Iterable[str] = ("script", "noscript")
) -> tuple[float, str] | tuple[None, None]:
    """The delay in seconds and the URL of the page's refresh to another address, if it has one."""
    delay, url = find_meta_refresh(response, ignore_tags)
    return (None, None) if delay is None or url is None else (delay, safe_url(url))


def find_meta_refresh(
    response: TextResponse, ignore_tags: Iterable[str]
) -> tuple[float, str] | tuple[None, None]:
    """With the URL as a browser spells it."""
    body = response.body
    is_wide = b"\0" in body[:4]
    if not _may_refresh(response.text.encode() if is_wide else body):
        return None, None
    from minicrawl.selector import Selector

    root = Selector.as_html(response).root
    ignored = {"template", *(tag.lower() for tag in ignore_tags)}
    for meta in root.getroottree().iter("meta"):
        if meta.get("http-equiv", "").lower() != "refresh":
            continue
        if next(meta.iterancestors(*ignored), None) is not None:
            continue
        try:
            delay, link = _parse(meta.get("content", ""))
            return (delay, response.link_resolver.as_spelt(link)) if link else (None, None)
        except ValueError:
            continue
    return None, None


def get_header_refresh(response: TextResponse) -> tuple[float, str] | tuple[None, None]:
    """The same for the header, which comes before the page and so before its ``<base>``."""
    try:
        delay, link = _parse((response.headers.get(b"Refresh") or b"").decode("latin-1"))
        return (delay, join_url(response.url, link)) if link else (None, None)
    except ValueError:
        return None, None


def _parse(content: str) -> tuple[float, str]:
    content = content.strip(_SPACE)
    delay = _DELAY.match(content)
    if not delay or content[delay.end() : delay.end() + 1] not in f";,{_SPACE}":
        raise ValueError(content)
    rest = content[delay.end() :].lstrip(_SPACE)
    if rest.startswith((";", ",")):
        rest = rest[1:].lstrip(_SPACE)
    link = _URL_LABEL.sub("", rest)
    if link.startswith(("'", '"')):
        link = link[1:].partition(link[0])[0]
    return float(delay[1] or 0), link

"""Reading the proxies of ``PROXY_LIST`` and ``PROXY_LIST_FILE``."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from minicrawl.downloadermiddlewares.httpproxy import split_proxy
from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from minicrawl.settings import BaseSettings

_SCHEMES = ("http", "https", "socks5", "socks5h")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_VENDOR_FORM = re.compile(r"((?:\w+://)?[\w.-]+:\d+):([^:@]+):(.+)")  # host:port:user:password


def read_proxies(settings: BaseSettings) -> list[str]:
    """Each proxy once, as a URL. An error names the line but does not quote it: it is secret."""
    entries = [
        (f"Entry {number} of PROXY_LIST", str(entry))
        for number, entry in enumerate(settings.getlist("PROXY_LIST"), 1)
    ]
    if path := settings["PROXY_LIST_FILE"]:
        lines = _read_text(Path(path).expanduser()).splitlines()
        entries += [(f"Line {number} of {path}", line) for number, line in enumerate(lines, 1)]
    cleaned = [(place, _COMMENT.sub("", entry).strip()) for place, entry in entries]
    proxies = [_as_url(entry, place) for place, entry in cleaned if entry]
    if not proxies and (path or entries):
        raise ConfigurationError(
            f"{path or 'PROXY_LIST'} names no proxy. Add one, or unset it to crawl without."
        )
    return list(dict.fromkeys(proxies))


def _read_text(path: Path) -> str:
    from w3lib.encoding import html_to_unicode

    try:
        return html_to_unicode(None, path.read_bytes())[1]
    except OSError as error:
        raise ConfigurationError(f"Cannot read PROXY_LIST_FILE: {error}.") from None


def _as_url(entry: str, place: str) -> str:
    if vendor := _VENDOR_FORM.fullmatch(entry):
        address, credentials = split_proxy(vendor[1])[0], (vendor[2], vendor[3])
    else:
        address, credentials = split_proxy(entry)  # type: ignore[assignment]
    if problem := _problem(address, entry):
        raise ConfigurationError(
            f"{place} is not a proxy: {problem}. "
            "Write host:port or scheme://user:password@host:port, or put # before it."
        )
    if credentials is None:
        return address
    userinfo = ":".join(quote(part, safe="", errors="surrogateescape") for part in credentials)
    return address.replace("://", f"://{userinfo}@", 1)


def _problem(address: str, entry: str) -> str | None:
    if len(entry.split()) > 1:
        return "it has a space in it"
    try:
        parts = urlsplit(address)
        port = parts.port
    except ValueError:
        return "its port is not a number up to 65535"
    if parts.scheme not in _SCHEMES:
        return f"its scheme is none of {', '.join(_SCHEMES)}"
    if not re.fullmatch(r"[\w.:-]+", parts.hostname or ""):
        return "its host is missing or malformed"
    return "it has no port" if not port and "://" not in entry else None

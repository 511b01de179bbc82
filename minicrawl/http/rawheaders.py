"""Shortcuts into ``Headers`` for code that runs on every request.

They skip normalising, so a name must be bytes in title case, and a value a new list of bytes.
"""

from collections.abc import Callable, Iterable

from minicrawl.http.headers import Headers

has_header: Callable[[Headers, bytes], bool] = dict.__contains__
set_if_missing: Callable[[Headers, bytes, list[bytes]], object] = dict.setdefault
lists_of: Callable[[Headers], Iterable[tuple[bytes, list[bytes]]]] = dict.items

"""``CookieJar.jar``: the same cookies, as ``http.cookiejar`` would have them."""

from __future__ import annotations

import http.cookiejar
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

_FIELDS = (
    *("version", "name", "value", "port", "port_specified"),
    *("domain", "domain_specified", "domain_initial_dot", "path", "path_specified"),
    *("secure", "expires", "discard", "comment", "comment_url"),
)


def _arguments(cookie: Any) -> tuple[Any, ...]:
    return (*(getattr(cookie, name) for name in _FIELDS), dict(cookie._rest))


class _LiveCookie(http.cookiejar.Cookie):
    """A change to it reaches its jar."""

    def __init__(self, cookie: Any, jar: Any) -> None:
        super().__init__(*_arguments(cookie))
        if cookie.domain_specified:
            self.domain = f".{cookie.domain}"
        self._jar = jar

    def __setattr__(self, name: str, value: Any) -> None:
        jar = vars(self).get("_jar")
        if jar is not None and name in ("domain", "path", "name"):
            jar.clear(self.domain, self.path, self.name)
        super().__setattr__(name, value)
        if jar is not None:
            jar.set_cookie(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return http.cookiejar.Cookie, _arguments(self)


class _Listing(dict[str, Any]):
    """A level of ``_cookies``. A change to it would be lost, so it is refused."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("_cookies is only a listing. Use the jar's set_cookie() and clear().")

    __setitem__ = __delitem__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class StandardJar:
    """Whatever it does not have is the jar's own."""

    def __init__(self, jar: Any) -> None:
        self._jar = jar

    def __getattr__(self, name: str) -> Any:
        return getattr(self._jar, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return StandardJar, (self._jar,)

    def __len__(self) -> int:
        return len(self._jar)

    def __iter__(self) -> Iterator[http.cookiejar.Cookie]:
        return (_LiveCookie(cookie, self._jar) for cookie in self._jar)

    @property
    def _cookies(self) -> Mapping[str, Any]:
        """By domain, then by path, then by name."""
        domains: dict[str, dict[str, dict[str, Any]]] = {}
        for cookie in self:
            domains.setdefault(cookie.domain, {}).setdefault(cookie.path, {})[cookie.name] = cookie
        return _Listing(
            (domain, _Listing((path, _Listing(names)) for path, names in paths.items()))
            for domain, paths in domains.items()
        )

    @_cookies.setter
    def _cookies(self, domains: Mapping[str, Any]) -> None:
        self._jar.clear()
        for paths in domains.values():
            for names in paths.values():
                for cookie in names.values():
                    self._jar.set_cookie(cookie)

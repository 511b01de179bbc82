"""Asks for pages that were good before, to learn whether the session holds.

A public page is good without any session, and so proves little. A page is known to be private once
it has been seen both ways: good, and expired before a sign-in or when asked for without cookies.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from minicrawl._async.coroutines import to_deferred
from minicrawl._session.signin import OUTSIDE
from minicrawl.http import Request
from minicrawl.spiders._session import expiry_test

if TYPE_CHECKING:
    from minicrawl._session.session import Session
    from minicrawl.interfaces import ICrawler

# "Likely" is all that pages can say which may be public.
Verdict = Literal["sound", "likely", "broken", "unknown"]


class Witnesses:
    def __init__(self, crawler: ICrawler, session: Session) -> None:
        self._crawler = crawler
        self._session = session
        self._lapsed: list[str] = []  # They were good, and looked expired when last asked for.

    async def verdict(self) -> Verdict:
        session = self._session
        if session.private_page:
            look = await self.look_at(session.private_page)
            if look != "unknown":
                return "sound" if look == "good" else "broken"
        lapsed = []
        is_any_good = False
        for url in dict.fromkeys([*self._lapsed, *reversed(session.good_pages)]):
            look = await self.look_at(url)
            if look == "expired":
                lapsed.append(url)
            elif look == "good":
                if url in self._lapsed or await self.look_at(url, as_stranger=True) == "expired":
                    session.tell("private", url)
                    return "sound"
                is_any_good = True
        self._lapsed = lapsed
        if lapsed:
            return "broken"
        return "likely" if is_any_good else "unknown"

    async def is_mended(self, expired_url: str) -> bool:
        is_good = await self.look_at(expired_url) == "good"
        if is_good:
            self._session.tell("private", expired_url)
        return is_good

    async def look_at(
        self, url: str, as_stranger: bool = False
    ) -> Literal["good", "expired", "unknown"]:
        engine = self._crawler.engine
        looks_expired = expiry_test(self._crawler.spider)
        assert looks_expired is not None
        meta = {OUTSIDE: True, "dont_cache": True, "dont_merge_cookies": as_stranger}
        # A redirect may be what the test recognises, or may lead to that.
        for dont_redirect in (True, False):
            try:
                request = Request(url, meta=meta | {"dont_redirect": dont_redirect})
                response = await engine.download(request)
                if await to_deferred(looks_expired(response)):
                    return "expired"
            except Exception:
                if engine.is_closing:
                    raise
                return "unknown"
            if not 300 <= response.status < 400:
                break
        return "good" if response.status == 200 else "unknown"

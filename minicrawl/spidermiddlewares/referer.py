"""Sets ``Referer`` on the requests that come from a page."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Self

from minicrawl._components.loading import load_component
from minicrawl._components.refusals import LeftOut
from minicrawl.exceptions import NotConfigured
from minicrawl.http import HtmlResponse, Response
from minicrawl.http.rawheaders import has_header, set_if_missing
from minicrawl.spidermiddlewares.base import BaseSpiderMiddleware, RequestStep, keep
from minicrawl.spidermiddlewares.referrerpolicies import (
    MAX_REFERRER_LENGTH,
    DefaultReferrerPolicy,
    NoReferrerPolicy,
    NoReferrerWhenDowngradePolicy,
    OriginPolicy,
    OriginWhenCrossOriginPolicy,
    ReferrerPolicy,
    SameOriginPolicy,
    StrictOriginPolicy,
    StrictOriginWhenCrossOriginPolicy,
    UnsafeUrlPolicy,
)

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings

__all__ = [
    "DefaultReferrerPolicy",
    "NoReferrerPolicy",
    "NoReferrerWhenDowngradePolicy",
    "OriginPolicy",
    "OriginWhenCrossOriginPolicy",
    "RefererMiddleware",
    "ReferrerPolicy",
    "SameOriginPolicy",
    "StrictOriginPolicy",
    "StrictOriginWhenCrossOriginPolicy",
    "UnsafeUrlPolicy",
]

_STANDARD: tuple[type[ReferrerPolicy], ...] = (
    DefaultReferrerPolicy,
    NoReferrerPolicy,
    NoReferrerWhenDowngradePolicy,
    OriginPolicy,
    OriginWhenCrossOriginPolicy,
    SameOriginPolicy,
    StrictOriginPolicy,
    StrictOriginWhenCrossOriginPolicy,
    UnsafeUrlPolicy,
)
_PAGE_POLICY = "_page_referrer_policy"  # In meta, so that it still holds after a redirect.
_HEAD_BYTES = 8192  # How far into a page a <meta name="referrer"> is looked for.
_META_TAGS = "//meta[@name='referrer']/@content"
# A URL with nothing to strip: no credentials, default port or fragment.
_plain_url = re.compile(r"http(s?)://[^/@#]+(?<!:80)(?<!:443)/[^#]*").fullmatch


class RefererMiddleware(BaseSpiderMiddleware):
    request_scheduled = LeftOut("Redirects call follow_redirect(); override that, or policy().")

    def __init__(self, settings: BaseSettings | None = None) -> None:
        self.policies = {policy.name: policy for policy in _STANDARD}
        self.default_policy: type[ReferrerPolicy] = DefaultReferrerPolicy
        if settings is None:
            return
        for name, path in settings.getdict("REFERRER_POLICIES").items():
            self.policies.pop(name.lower(), None)
            if path is not None:
                self.policies[name.lower()] = load_component(path, "REFERRER_POLICIES")
        if chosen := settings["REFERRER_POLICY"]:
            self.default_policy = self._chosen_by_user(chosen, "REFERRER_POLICY")

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        if not crawler.settings.getbool("REFERER_ENABLED"):
            raise NotConfigured
        middleware = cls(crawler.settings)
        middleware.crawler = crawler
        return middleware

    def policy(
        self,
        response: Response | str | None = None,
        request: Any = None,
        *,
        resp_or_url: Any = None,
    ) -> ReferrerPolicy:
        """The request's own policy, or else the page's, or else the one in the settings."""
        response = resp_or_url if response is None else response  # Its name in Scrapy 2.11.
        name = self._named_by(response) if isinstance(response, Response) else None
        return self._policy(request, name)

    def follow_redirect(self, request: Request, response: Response) -> None:
        """Cut ``Referer`` down to what the place that a redirect leads to may be told."""
        if not (referer := request.headers.get("Referer")):
            return
        if name := self._named_by(response):
            request.meta[_PAGE_POLICY] = name
        policy = self._policy(request, request.meta.get(_PAGE_POLICY))
        allowed = policy.referrer(referer.decode("latin-1"), request.url)
        if allowed is None:
            del request.headers["Referer"]
        else:
            request.headers["Referer"] = allowed.encode("latin-1", "replace")

    def _step_for(self, response: Response | None) -> RequestStep:
        if response is None:
            return keep
        page, name = response.url, self._named_by(response)
        has_own_rule = type(self).policy is not RefererMiddleware.policy

        def any_link(request: Request) -> Request:
            policy = self.policy(response, request) if has_own_rule else self._policy(request, name)
            if (referrer := policy.referrer(page, request.url)) is not None:
                request.headers.setdefault(b"Referer", referrer)
                if name:
                    request.meta[_PAGE_POLICY] = name
            return request

        is_usual = self.default_policy is DefaultReferrerPolicy and not name and not has_own_rule
        if not is_usual or len(page) > MAX_REFERRER_LENGTH or not (plain := _plain_url(page)):
            return any_link
        # The default policy gives the page's whole URL to all but a link from HTTPS to HTTP.
        header, told = page.encode(), "https:" if plain[1] else ("http:", "https:")

        def usual_link(request: Request) -> Request:
            if not request._url.startswith(told) or "referrer_policy" in (request._meta or ()):
                return any_link(request)
            set_if_missing(request.headers, b"Referer", [header])
            return request

        return usual_link

    def _policy(self, request: Request, name: str | None) -> ReferrerPolicy:
        if chosen := request.meta.get("referrer_policy"):
            return self._chosen_by_user(chosen, 'meta["referrer_policy"]')()
        return self.policies.get(name or "", self.default_policy)()

    def _chosen_by_user(self, chosen: Any, where: str) -> type[ReferrerPolicy]:
        name = self._last_known(chosen) if isinstance(chosen, str) else None
        return self.policies[name] if name else load_component(chosen, where)

    def _named_by(self, response: Response) -> str | None:
        """Only ever a name from ``policies``: what a page says is never imported."""
        names = ""
        if has_header(response.headers, b"Referrer-Policy"):
            names = b",".join(response.headers.getlist("Referrer-Policy")).decode("latin-1")
        if (
            isinstance(response, HtmlResponse)
            and response.body.find(b"referrer", 0, _HEAD_BYTES) > 0
        ):
            names = ",".join([names, *response.xpath(_META_TAGS).getall()])
        return self._last_known(names) if names else None

    def _last_known(self, names: str) -> str | None:
        candidates = (name.strip() for name in reversed(names.lower().split(",")))
        return next((name for name in candidates if name in self.policies), None)

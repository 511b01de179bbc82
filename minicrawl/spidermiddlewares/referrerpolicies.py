"""The policies of the W3C's Referrer Policy: what ``Referer`` may say about a page."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod

MAX_REFERRER_LENGTH = 4096  # Beyond this, browsers send the origin alone.

_DEFAULT_PORTS = {"http": ":80", "https": ":443", "ftp": ":21"}
_url_parts = re.compile(r"([\w+.-]+)://(?:[^/?#]*@)?([^/?#]*)([^#]*)").match


class ReferrerPolicy(ABC):
    NOREFERRER_SCHEMES: tuple[str, ...] = ("about", "blob", "data", "filesystem")
    name: str

    @abstractmethod
    def referrer(self, response_url: str, request_url: str) -> str | None:
        """The header for a request made from a page, or None to send none."""

    def stripped_referrer(self, url: str) -> str | None:
        if url.partition(":")[0] in self.NOREFERRER_SCHEMES:
            return None
        return self.strip_url(url, origin_only=len(url) > MAX_REFERRER_LENGTH)

    def origin_referrer(self, url: str) -> str | None:
        return None if url.partition(":")[0] in self.NOREFERRER_SCHEMES else self.origin(url)

    def strip_url(self, url: str, origin_only: bool = False) -> str | None:
        """A URL without its credentials, default port and fragment."""
        if not (parts := _url_parts(url)):
            return None
        scheme, location, rest = parts.groups()
        host = location.removesuffix(_DEFAULT_PORTS.get(scheme, ""))
        return f"{scheme}://{host}{'/' if origin_only else rest}"

    def origin(self, url: str) -> str | None:
        return self.strip_url(url, origin_only=True)

    def tls_protected(self, url: str) -> bool:
        return url.startswith(("https:", "ftps:"))

    def potentially_trustworthy(self, url: str) -> bool:
        return self.tls_protected(url)

    def _is_downgrade(self, response_url: str, request_url: str) -> bool:
        return self.tls_protected(response_url) and not self.potentially_trustworthy(request_url)


class NoReferrerPolicy(ReferrerPolicy):
    name = "no-referrer"

    def referrer(self, response_url: str, request_url: str) -> str | None:
        return None


class UnsafeUrlPolicy(ReferrerPolicy):
    name = "unsafe-url"

    def referrer(self, response_url: str, request_url: str) -> str | None:
        return self.stripped_referrer(response_url)


class OriginPolicy(ReferrerPolicy):
    name = "origin"

    def referrer(self, response_url: str, request_url: str) -> str | None:
        return self.origin_referrer(response_url)


class SameOriginPolicy(ReferrerPolicy):
    name = "same-origin"

    def referrer(self, response_url: str, request_url: str) -> str | None:
        is_home = self.origin(response_url) == self.origin(request_url)
        return self.stripped_referrer(response_url) if is_home else None


class OriginWhenCrossOriginPolicy(SameOriginPolicy):
    name = "origin-when-cross-origin"

    def referrer(self, response_url: str, request_url: str) -> str | None:
        return super().referrer(response_url, request_url) or self.origin_referrer(response_url)


class _NothingOnDowngrade(ReferrerPolicy):
    """Mixed in before the policy that it makes strict."""

    def referrer(self, response_url: str, request_url: str) -> str | None:
        if self._is_downgrade(response_url, request_url):
            return None
        return super().referrer(response_url, request_url)  # type: ignore[safe-super]


class NoReferrerWhenDowngradePolicy(_NothingOnDowngrade, UnsafeUrlPolicy):
    name = "no-referrer-when-downgrade"


class StrictOriginPolicy(_NothingOnDowngrade, OriginPolicy):
    name = "strict-origin"


class StrictOriginWhenCrossOriginPolicy(_NothingOnDowngrade, OriginWhenCrossOriginPolicy):
    name = "strict-origin-when-cross-origin"


class DefaultReferrerPolicy(NoReferrerWhenDowngradePolicy):
    """Also never tells of a local file or a bucket."""

    NOREFERRER_SCHEMES = (*ReferrerPolicy.NOREFERRER_SCHEMES, "file", "s3")
    name = "scrapy-default"

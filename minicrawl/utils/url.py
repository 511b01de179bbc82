"""Helpers for URLs."""

from minicrawl.urls import (
    add_http_if_no_scheme,
    guess_scheme,
    strip_url,
    url_has_any_extension,
    url_is_from_any_domain,
    url_is_from_spider,
)

__all__ = [
    "add_http_if_no_scheme",
    "guess_scheme",
    "strip_url",
    "url_has_any_extension",
    "url_is_from_any_domain",
    "url_is_from_spider",
]

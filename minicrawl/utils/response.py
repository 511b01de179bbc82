"""Helpers for responses."""

from minicrawl.http.inspection import open_in_browser, response_status_message
from minicrawl.http.refresh import get_meta_refresh
from minicrawl.http.response import get_base_url, response_from_dict

__all__ = [
    "get_base_url",
    "get_meta_refresh",
    "open_in_browser",
    "response_from_dict",
    "response_status_message",
]

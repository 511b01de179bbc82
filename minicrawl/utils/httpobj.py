"""Helpers for what has a URL."""

from minicrawl.urls import urlparse_cached

__all__ = ["urlparse_cached"]

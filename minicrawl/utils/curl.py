"""Helpers for curl commands."""

from minicrawl.http.curl import curl_to_request_kwargs

__all__ = ["curl_to_request_kwargs"]

"""Helpers for requests."""

from minicrawl.fingerprints import RequestFingerprinter, RequestFingerprinterProtocol, fingerprint
from minicrawl.http.curl import request_to_curl
from minicrawl.http.inspection import referer_str, request_httprepr
from minicrawl.http.request import request_from_dict

__all__ = [
    "RequestFingerprinter",
    "RequestFingerprinterProtocol",
    "fingerprint",
    "referer_str",
    "request_from_dict",
    "request_httprepr",
    "request_to_curl",
]

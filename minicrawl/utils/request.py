"""Helpers for requests."""

from minicrawl.fingerprints import RequestFingerprinter, RequestFingerprinterProtocol, fingerprint
from minicrawl.http.request import request_from_dict

__all__ = [
    "RequestFingerprinter",
    "RequestFingerprinterProtocol",
    "fingerprint",
    "request_from_dict",
]

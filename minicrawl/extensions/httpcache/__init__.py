"""The parts of the HTTP cache: a policy decides, and a storage keeps."""

from minicrawl.extensions.httpcache.policies import (
    DummyPolicy,
    RFC2616Policy,
    parse_cachecontrol,
    rfc1123_to_epoch,
)
from minicrawl.extensions.httpcache.storages import DbmCacheStorage, FilesystemCacheStorage

__all__ = [
    "DbmCacheStorage",
    "DummyPolicy",
    "FilesystemCacheStorage",
    "RFC2616Policy",
    "parse_cachecontrol",
    "rfc1123_to_epoch",
]

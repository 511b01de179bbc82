from typing import Any

from minicrawl.compression import decompress

__all__ = ["gunzip", "gzip_magic_number"]


def gunzip(data: bytes, *, max_size: int = 0) -> bytes:
    return decompress(data, "gzip", max_size)


def gzip_magic_number(response: Any) -> bool:
    return bool(response.body.startswith(b"\x1f\x8b\x08"))

from gzip import BadGzipFile
from typing import Any

from minicrawl.compression import GZIP_MAGIC, DecompressionError, decompress

__all__ = ["gunzip", "gzip_magic_number"]


def gunzip(data: bytes, *, max_size: int = 0) -> bytes:
    try:
        return data and decompress(data, "gzip", max_size)
    except DecompressionError as error:  # No OSError itself, or a crawl would retry it.
        raise BadGzipFile(*error.args) from None


def gzip_magic_number(response: Any) -> bool:
    return bool(response.body.startswith(GZIP_MAGIC))

import gzip
import io
import random
import sys
import zlib
from itertools import count

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicrawl.compression import CODINGS, DecompressionError, decompress
from minicrawl.exceptions import DownloadCancelledError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TEXT = random.Random(0).randbytes(40_000).hex().encode() + b"a" * 3_000_000
PACKERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd.compress,
}
GZIP = gzip.compress(b"hello")


def named_gzip(data):
    file = io.BytesIO()
    with gzip.GzipFile("page.html", "wb", fileobj=file) as stream:
        stream.write(data)
    return file.getvalue()


@pytest.mark.parametrize("coding", PACKERS)
def test_the_limit_is_exact(coding):
    packed = PACKERS[coding](TEXT)
    assert decompress(packed, coding, len(TEXT)) == TEXT
    with pytest.raises(DownloadCancelledError, match="DOWNLOAD_MAXSIZE"):
        decompress(packed, coding, len(TEXT) - 1)


@pytest.mark.parametrize("coding", PACKERS)
@pytest.mark.parametrize("text", [b"hello", TEXT], ids=["short", "long"])
def test_junk_after_the_end_is_ignored(coding, text):
    assert decompress(PACKERS[coding](text) + b"\n<!-- cached -->", coding) == text


@pytest.mark.parametrize("coding", PACKERS)
def test_data_that_stops_short_gives_what_it_holds(coding):
    partial = decompress(PACKERS[coding](TEXT)[:-8], coding)
    assert partial
    assert TEXT.startswith(partial)


@pytest.mark.parametrize(
    ("coding", "data"),
    [
        ("gzip", GZIP[:-8] + bytes(8)),
        ("gzip", gzip.compress(b"hel") + gzip.compress(b"lo")),
        ("gzip", named_gzip(b"hello")),
        ("gzip", zlib.compress(b"hello")),
        (b"X-GZIP", GZIP),
        ("deflate", zlib.compress(b"hello")[2:-4]),
        ("deflate", GZIP),
        ("zstd", zstd.compress(b"hel") + zstd.compress(b"lo")),
    ],
    ids=count(),  # gzip holds the time, which must not be in a test's name.
)
def test_forms_that_servers_send(coding, data):
    assert decompress(data, coding) == b"hello"


@given(st.sampled_from(list(CODINGS)), st.sampled_from([b"", GZIP[:3], b"(\xb5/\xfd"]), st.binary())
def test_any_bytes_give_a_bounded_result_or_our_own_error(coding, magic, data):
    try:
        result = decompress(magic + data, coding, 1000)
    except (DecompressionError, DownloadCancelledError):
        return
    assert len(result) <= 1000

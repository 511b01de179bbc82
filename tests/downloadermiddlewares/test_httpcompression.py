import gzip

import brotli
import pytest

from minicrawl.compression import DecompressionError
from minicrawl.downloadermiddlewares.httpcompression import HttpCompressionMiddleware
from minicrawl.exceptions import DownloadCancelledError
from minicrawl.http import HtmlResponse, Request
from tests.support.components import build

URL = "http://a.example/"
PAGE = '<meta charset="cp1251"><p>да</p>'.encode("cp1251")


def decoded(body, coding, status=200, **meta):
    headers = {"Content-Encoding": coding, "Content-Type": "text/html"}
    response = HtmlResponse(URL, status=status, headers=headers, body=body)
    return build(HttpCompressionMiddleware)[0].process_response(Request(URL, meta=meta), response)


@pytest.mark.parametrize("coding", ["GZIP, identity, br", ["gzip", "br"]])
def test_layers_come_off_in_reverse_and_the_charset_is_read_from_the_page(coding):
    response = decoded(brotli.compress(gzip.compress(PAGE)), coding)
    assert response.css("p::text").get() == "да"
    assert "Content-Encoding" not in response.headers


@pytest.mark.parametrize(("coding", "status"), [("gzip", 200), ("br", 403), ("deflate", 404)])
def test_a_page_that_was_never_compressed_passes(coding, status):
    assert decoded(PAGE, coding, status).body == PAGE


def test_an_unknown_coding_stays_with_a_warning(caplog):
    response = decoded(gzip.compress(PAGE), "lzma, gzip")
    assert (response.body, response.headers["Content-Encoding"]) == (PAGE, b"lzma")
    assert "lzma" in caplog.text


def test_damage_and_excess_are_errors(caplog):
    with pytest.raises(DecompressionError, match="damaged"):
        decoded(gzip.compress(PAGE)[:10] + b"\xff" * 30, "gzip")
    with pytest.raises(DecompressionError, match="5 times"):
        decoded(PAGE, ["gzip"] * 6)
    with pytest.raises(DownloadCancelledError, match="DOWNLOAD_MAXSIZE"):
        decoded(gzip.compress(bytes(1000)), "gzip", download_maxsize=999)
    decoded(gzip.compress(bytes(1000)), "gzip", download_warnsize=999)
    assert "DOWNLOAD_WARNSIZE" in caplog.text

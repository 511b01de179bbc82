import pytest

from minicrawl.http import HtmlResponse, JsonResponse, Response, TextResponse, XmlResponse
from minicrawl.responsetypes import responsetypes


@pytest.mark.parametrize(
    ("clues", "expected"),
    [
        ({"headers": {"Content-Type": "TEXT/html ; x=y"}, "url": "http://a/b.xml"}, HtmlResponse),
        ({"headers": {"Content-Type": "application/json"}}, JsonResponse),
        ({"headers": {"Content-Type": "text/csv"}}, TextResponse),
        ({"headers": {"Content-Type": "text/html", "Content-Encoding": "gzip"}}, Response),
        ({"headers": {"Content-Disposition": b'attachment; filename="\xe9.xml"'}}, XmlResponse),
        ({"url": "http://a.test/b.html", "body": b"\x01"}, HtmlResponse),
        ({"filename": "b.xml.gz"}, Response),
        ({"body": b"<!DOCTYPE html><p>"}, HtmlResponse),
        ({"body": b"<?xml version='1.0'?>"}, XmlResponse),
        ({"body": b"words"}, TextResponse),
        ({"body": b"\x89PNG\r\n\x1a"}, Response),
    ],
)
def test_choice(clues, expected):
    assert responsetypes.from_args(**clues) is expected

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
        ({"body": b"\xef\xbb\xbf\n<HTML\nlang=en>\x1b"}, HtmlResponse),
        ({"body": b'<!DOCTYPE html PUBLIC "-//W3C//DTD HTML 4.01//EN">'}, HtmlResponse),
        ({"body": b"<?xml version='1.0'?>\n<html xmlns='urn:x'>"}, HtmlResponse),
        ({"body": b"<!-- top --><meta>"}, HtmlResponse),
        ({"body": b"<article>"}, TextResponse),
        ({"headers": {}, "url": "http://a/b.txt", "body": b"<div id=a>"}, HtmlResponse),
        ({"headers": {"Content-Type": "*/*"}, "url": "a.xml", "body": b"<html>"}, HtmlResponse),
        ({"headers": {}, "url": "http://a/b.xml", "body": b"<table>"}, XmlResponse),
        ({"headers": {"Content-Type": "text/plain"}, "body": b"<html>"}, TextResponse),
        ({"url": "file:///b.txt", "body": b"<html>"}, TextResponse),
        ({"body": b"words"}, TextResponse),
        ({"body": b"\x89PNG\r\n\x1a"}, Response),
    ],
)
def test_choice(clues, expected):
    assert responsetypes.from_args(**clues) is expected

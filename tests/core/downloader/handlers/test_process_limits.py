"""Whole crawls in a process that has few open files, or little memory."""

import json
import sys
import zlib

import brotli
import pytest

from tests.support import cli
from tests.support.wire import DEFAULT, HELLO, OK, TREQ, RawServer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's resource limits")

SPIDER = """
    import resource

    import minicrawl

    resource.setrlimit(resource.{limit}, ({most}, {most}))

    class Limited(minicrawl.Spider):
        name = "limited"

        def start_requests(self):
            from tests.support.wire import DEFAULT, TREQ, LoopbackNames

            LoopbackNames().__enter__()
            for url in {urls!r}:
                yield minicrawl.Request(url, errback=self.refused)

        def parse(self, response):
            yield {{"url": response.url, "error": None}}

        def refused(self, failure):
            yield {{"url": failure.request.url, "error": str(failure.value)}}
"""


def errors_of(folder, urls, limit, most, **settings):
    cli.write(folder / "limited.py", SPIDER.format(limit=limit, most=most, urls=urls))
    options = [word for name, value in settings.items() for word in ("-s", f"{name}={value}")]
    result = cli.run("runspider", "limited.py", "-O", "out.json", *options, cwd=folder)
    assert result.returncode == 0, result.stderr
    errors = {item["url"]: item["error"] for item in json.loads((folder / "out.json").read_text())}
    return [errors[url] for url in urls]


@pytest.mark.parametrize("handler", [DEFAULT, TREQ], ids=["default", "treq"])
def test_far_more_hosts_than_open_files(handler, tmp_path):
    handlers = json.dumps({"http": handler})
    with RawServer() as server:
        urls = [server.url(host=f"host{n}.test") for n in range(400)]
        errors = errors_of(tmp_path, urls, "RLIMIT_NOFILE", 128, DOWNLOAD_HANDLERS=handlers)
    assert errors == [None] * 400


def endless(start, again):
    def send(connection):
        connection.sendall(start)
        while True:
            connection.sendall(again * 10_000)

    return send


def compressed(coding, body):
    return OK + b"Content-Encoding: %b\r\nContent-Length: %d\r\n\r\n%b" % (coding, len(body), body)


def test_each_refusal_comes_before_memory_runs_out(tmp_path):
    zeros, pieces = bytes(1 << 24), 32  # 512 MiB
    gzip, br = zlib.compressobj(wbits=31), brotli.Compressor(quality=1)
    chunked = OK + b"Transfer-Encoding: chunked\r\n\r\n"
    replies = [
        (endless(OK + b"\r\n", b"x"), "DOWNLOAD_MAXSIZE"),
        (compressed(b"gzip", (gzip.compress(zeros) + gzip.flush()) * pieces), "inflates"),
        (compressed(b"br", b"".join(map(br.process, [zeros] * pieces)) + br.finish()), "inflates"),
        (endless(OK + b"Name: ", b"x"), "524288 bytes"),
        (endless(b"", b"HTTP/1.1 100 Continue\r\n\r\n"), "524288 bytes"),
        (endless(chunked + b"0\r\n", b"Name: value\r\n"), "524288 bytes"),
        (endless(chunked, b"0"), "16384 bytes"),
    ]
    with RawServer(*(reply for reply, _ in replies), HELLO) as server:
        urls = [server.url(f"/{n}") for n in range(len(replies) + 1)]
        errors = errors_of(
            tmp_path, urls, "RLIMIT_DATA", 400 << 20, DOWNLOAD_MAXSIZE=10**7, CONCURRENT_REQUESTS=1
        )
    *order, last = [int(request.split()[1][1:]) for request in server.requests]
    for number, (_, limit) in zip(order, replies, strict=True):
        assert limit in errors[number]
    assert errors[last] is None

"""Archives as warcio, another implementation, reads and writes them; and a spider to fill one."""

from io import BytesIO
from types import SimpleNamespace

from warcio.archiveiterator import ArchiveIterator
from warcio.checker import Checker
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from minicrawl import Request
from tests.support.crawling import spider


def records_of(path, kind=None):
    """Fails unless ``warcio check`` accepts the file, and has compared each record's digest."""
    assert Checker(SimpleNamespace(inputs=[str(path)], verbose=False)).process_all() == 0
    records = []
    with path.open("rb") as file:
        for record in ArchiveIterator(file, check_digests=True):
            body = record.raw_stream.read()
            assert record.digest_checker.passed, record.rec_headers
            fields = record.rec_headers
            records.append(
                SimpleNamespace(
                    kind=record.rec_type,
                    url=fields["WARC-Target-URI"],
                    fields=fields,
                    http=record.http_headers,
                    body=body,
                )
            )
    return [each for each in records if kind in (None, each.kind)]


def write_archive(path, answers, **options):
    """``answers`` has a URL, a status, headers and a body for each response."""
    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=path.suffix == ".gz", **options)
        for url, status, headers, body in answers:
            pairs = list({"Content-Type": "text/html", **headers}.items())
            head = StatusAndHeaders(f"{status} Status", pairs, protocol="HTTP/1.1")
            payload = BytesIO(body.encode() if isinstance(body, str) else body)
            writer.write_record(
                writer.create_warc_record(url, "response", payload, http_headers=head)
            )
    return path


def asking(*requests, **members):
    """A spider that sends requests one after another, and gives each response."""

    def start_requests(self):
        yield from onward(self, 0)

    def onward(self, place):
        if place < len(requests):
            request = requests[place]
            request = Request(request) if isinstance(request, str) else request
            yield request.replace(callback=self.parse, cb_kwargs={"n": place}, dont_filter=True)

    def parse(self, response, n):
        yield {"status": response.status, "body": response.body}
        yield from onward(self, n + 1)

    return spider(start_requests=start_requests, parse=parse, **members)

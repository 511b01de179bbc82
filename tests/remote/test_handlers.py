import pytest
from pytest_twisted import ensureDeferred

from minicrawl import Request
from minicrawl.core.downloader.handlers.ftp import FTPDownloadHandler
from minicrawl.exceptions import DownloadCancelledError, DownloadTimeoutError, InvalidRequestError
from minicrawl.http import HtmlResponse, Response
from minicrawl.settings import Settings
from tests.support.crawling import crawl, spider
from tests.support.media import stored


async def download(url, settings=None, **meta):
    """The response, or the exception."""
    outcomes = []

    def start_requests(self):
        options = {"meta": {"handle_httpstatus_all": True, **meta}}
        yield Request(url, outcomes.append, errback=lambda f: outcomes.append(f.value), **options)

    await crawl(spider(start_requests=start_requests), {"RETRY_TIMES": 0, **(settings or {})})
    return outcomes[0]


@pytest.mark.parametrize("is_passive", [True, False])
@ensureDeferred
async def test_ftp(ftp, is_passive):
    (ftp.root / "é 1.html").write_text("<p>tea")
    response = await download(ftp.url("/é 1.html", ""), ftp_passive=is_passive)
    assert (type(response), response.css("p::text").get()) == (HtmlResponse, "tea")
    assert response.headers["Size"] == b"6"


@ensureDeferred
async def test_ftp_refusals_are_statuses(ftp):
    assert (await download(ftp.url("/absent"))).status == 404
    assert (await download(ftp.url("/a", ""), ftp_user="ann", ftp_password="no")).status == 503


@ensureDeferred
async def test_a_silent_ftp_server_times_out(site):
    error = await download(f"ftp://127.0.0.1:{site.port}/a", download_timeout=0.05)
    assert isinstance(error, DownloadTimeoutError)


@ensureDeferred
async def test_ftp_to_a_file_leaves_all_of_it_or_nothing(ftp, tmp_path):
    (ftp.root / "a").write_text("tea")
    target = tmp_path / "copy"
    error = await download(ftp.url("/a"), ftp_local_filename=target, download_maxsize=2)
    assert isinstance(error, DownloadCancelledError)
    assert list(stored(tmp_path)) == ["ftp/a"]
    assert (await download(ftp.url("/a"), ftp_local_filename=target)).body == bytes(target)
    assert target.read_text() == "tea"


@ensureDeferred
async def test_a_line_break_in_a_name_is_no_ftp_command(ftp):
    (ftp.root / "a").write_text("tea")
    assert isinstance(await download(ftp.url("/a%0D%0ADELE%20a")), InvalidRequestError)
    assert stored(ftp.root) == {"a": b"tea"}


@ensureDeferred
async def test_ftp_goes_round_the_proxies_only_when_told_to(ftp, site):
    settings = {"PROXY_LIST": [site.origin]}
    assert isinstance(await download(ftp.url("/a"), settings), InvalidRequestError)
    assert (await download(ftp.url("/a"), settings, proxy=None)).status == 404


@ensureDeferred
async def test_s3(bucket):
    bucket.client.put_object(Bucket=bucket.name, Key="é 1+1.txt", Body=b"tea")
    url = f"s3://{bucket.name}/é 1+1.txt"
    assert (await download(url, bucket.settings)).body == b"tea"
    anonymous = {"AWS_ENDPOINT_URL": bucket.settings["AWS_ENDPOINT_URL"]}
    assert (await download(url, anonymous)).status == 403


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("teas", "https://teas.s3.eu-west-1.amazonaws.com/a.txt"),
        ("files.teas.test", "https://s3.eu-west-1.amazonaws.com/files.teas.test/a.txt"),
    ],
)
@ensureDeferred
async def test_a_bucket_is_asked_under_a_name_that_s3_has_a_certificate_for(name, address):
    class Offline:
        def download_request(self, request):
            return Response(request.url)

    handlers = {"http": Offline, "https": Offline}
    settings = {"AWS_REGION_NAME": "eu-west-1", "DOWNLOAD_HANDLERS": handlers}
    assert (await download(f"s3://{name}/a.txt", settings)).url == address


@ensureDeferred
async def test_an_ftp_server_in_latin_1(ftp):
    ftp.handler.encoding, ftp.handler.banner = "latin-1", "Prêt"
    (ftp.root / "thé.txt").write_text("tea")
    assert (await download(ftp.url("/th%E9.txt"))).body == b"tea"


@ensureDeferred
async def test_an_ftp_handler_that_is_built_from_settings_alone(ftp):
    (ftp.root / "a.txt").write_text("tea")
    handler = FTPDownloadHandler(Settings())
    response = await handler.download_request(Request(ftp.url("/a.txt", "")))
    assert response.body == b"tea"

from hashlib import md5
from io import BytesIO
from urllib.parse import unquote, urlsplit

import pytest
from PIL import Image
from pytest_twisted import ensureDeferred

from minicrawl.compat.utils.ftp import ftp_store_file
from minicrawl.pipelines.files import FilesPipeline, FTPFilesStore
from minicrawl.pipelines.images import ImagesPipeline
from tests.support.media import digest, pass_through, stored


@pytest.fixture
def url(site):
    site["/a.pdf"] = "tea"
    return site.url("/a.pdf")


@pytest.mark.parametrize("scheme", ["s3", "ftp"])
@pytest.mark.parametrize("folder", ["/in/here/", "/in/here"])
@ensureDeferred
async def test_a_file_is_uploaded_once(scheme, folder, bucket, ftp, site, url):
    store = f"s3://{bucket.name}{folder}" if scheme == "s3" else ftp.url(folder)
    for status in ("downloaded", "uptodate"):
        item = {"file_urls": [url]}
        await pass_through(FilesPipeline, [item], FILES_STORE=store, **bucket.settings)
        [result] = item["files"]
        assert (result["status"], result["checksum"]) == (status, md5(b"tea").hexdigest())
    # A key's prefix need not be a folder.
    prefix = folder[1:] if scheme == "s3" else "in/here/"
    assert bucket.contents() | stored(ftp.root) == {f"{prefix}full/{digest(url)}.pdf": b"tea"}
    assert len(site.visits) == 1


@ensureDeferred
async def test_an_image_in_s3_has_its_type_size_and_acl(bucket, site):
    Image.new("RGB", (8, 4)).save(buf := BytesIO(), "PNG")
    site["/a"], item = buf.getvalue(), {"image_urls": [site.url("/a")]}
    settings = {"IMAGES_STORE": f"s3://{bucket.name}", "IMAGES_STORE_S3_ACL": "public-read"}
    await pass_through(ImagesPipeline, [item], **settings, **bucket.settings)
    found = bucket.get(key := item["images"][0]["path"])
    assert (found["ContentType"], found["CacheControl"]) == ("image/jpeg", "max-age=172800")
    assert found["Metadata"] == {"width": "8", "height": "4"}
    assert bucket.is_public(key)


@pytest.mark.parametrize("scheme", ["s3", "ftp"])
@ensureDeferred
async def test_a_failed_upload_keeps_the_file(scheme, bucket, ftp, url, tmp_path, caplog):
    settings = {"FILES_STORE": "s3://absent/" if scheme == "s3" else ftp.url("/", "")}
    settings |= {"FEED_TEMPDIR": tmp_path, **bucket.settings}
    run = await pass_through(FilesPipeline, [{"file_urls": [url]}], **settings)
    assert run.items[0]["files"] == []
    assert run.crawler.failed
    [(name, data)] = stored(tmp_path).items()
    assert data == b"tea"
    assert f"It is kept in {tmp_path / name}" in caplog.text


@ensureDeferred
async def test_an_ftp_store_takes_its_login_from_its_class(ftp, url):
    address = urlsplit(ftp.url("/"))

    class SignedIn(FTPFilesStore):
        FTP_USERNAME, FTP_PASSWORD = address.username, unquote(address.password)
        USE_ACTIVE_MODE = True

    class Files(FilesPipeline):
        STORE_SCHEMES = {"ftp": SignedIn}

    store = f"ftp://{address.hostname}:{address.port}/"
    await pass_through(Files, [{"file_urls": [url]}], FILES_STORE=store)
    assert list(stored(ftp.root).values()) == [b"tea"]


def test_scrapys_helper_uploads_and_appends(ftp):
    at = urlsplit(ftp.url("/"))
    login = {"username": at.username, "password": unquote(at.password)}
    for overwrite in (True, False):
        file = BytesIO(b"tea")
        place = {"host": at.hostname, "port": at.port, "path": "/a/b.txt"}
        ftp_store_file(file=file, overwrite=overwrite, **place, **login)
        assert file.closed
    assert stored(ftp.root) == {"a/b.txt": b"teatea"}

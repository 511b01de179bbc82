"""The pipeline that downloads an item's files into a store."""

from __future__ import annotations

import errno
import hashlib
import logging
import mimetypes
import os
import posixpath
import tempfile
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import cached_property, wraps
from inspect import iscoroutinefunction
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from itemadapter import ItemAdapter
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from minicrawl._async.blocking import LOCAL, can_wait, in_thread, wait_for
from minicrawl._async.coroutines import returns_deferred
from minicrawl._components.hooks import spider_for, with_item
from minicrawl._log import hide_passwords
from minicrawl.core.lease import Unfinished
from minicrawl.exceptions import ConfigurationError, IgnoreRequest, NotConfigured
from minicrawl.http import Request, Response
from minicrawl.http.request import NO_CALLBACK
from minicrawl.pipelines.media import FileException, FileInfo, MediaPipeline, call_hook
from minicrawl.pipelines.stores import (
    FilesStoreProtocol,
    FSFilesStore,
    FTPFilesStore,
    S3FilesStore,
    StatInfo,
    inside_store,
    new_checksum,
)

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings

__all__ = [
    "FSFilesStore",
    "FTPFilesStore",
    "FileException",
    "FileInfo",
    "FilesPipeline",
    "FilesStoreProtocol",
    "S3FilesStore",
    "StatInfo",
]

logger = logging.getLogger(__name__)

Info = MediaPipeline.SpiderInfo

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DAY = 24 * 60 * 60


class StoreError(FileException):
    """The store did not take a file."""


class DiskFull(StoreError, Unfinished):
    """In a job, whose next run can fetch the file and give its item whole."""


def step(method: Callable[..., Coroutine[Any, Any, Any]]) -> Callable[..., Any]:
    """Lets ``super()`` give a plain override the value, and an async one something to await."""

    @wraps(method)
    def call(self: FilesPipeline, *args: Any, **kwargs: Any) -> Any:
        result = Deferred.fromCoroutine(method(self, *args, **kwargs))
        is_plain = self._overrides(name := method.__name__) and not iscoroutinefunction(
            getattr(self, name)
        )
        return wait_for(result) if is_plain and can_wait() else result

    return call


class FilesPipeline(MediaPipeline):
    MEDIA_NAME = "file"
    EXPIRES: float = 90
    DEFAULT_FILES_URLS_FIELD = "file_urls"
    DEFAULT_FILES_RESULT_FIELD = "files"
    STORE_SCHEMES: dict[str, Any] = {
        "": FSFilesStore,
        "file": FSFilesStore,
        "s3": S3FilesStore,
        "ftp": FTPFilesStore,
        "ftps": FTPFilesStore,
    }
    _kind = "FILES"  # how the names of its settings begin

    def __init__(
        self,
        store_uri: str | os.PathLike[str],
        download_func: Any = None,
        settings: Any = None,
        *,
        crawler: ICrawler | None = None,
    ) -> None:
        if not store_uri:
            raise NotConfigured(f"set {self._kind}_STORE to the folder or URI for its files.")
        super().__init__(download_func, settings, crawler=crawler)
        self.store = self._get_store(os.fspath(store_uri))
        self.expires = float(self._option("EXPIRES", self.EXPIRES))
        for name in ("URLS_FIELD", "RESULT_FIELD"):
            attribute = f"{self._kind}_{name}"
            default = getattr(self, attribute, None) or getattr(self, f"DEFAULT_{attribute}")
            setattr(self, attribute, default)
            setattr(self, attribute.lower(), self._option(name, default))

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Any:
        settings = crawler.settings
        if cls._overrides("from_settings"):
            pipeline = cls.from_settings(settings)
        else:
            pipeline = cls._build(settings, crawler, settings[f"{cls._kind}_STORE"])
        pipeline.crawler = crawler
        return pipeline

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Any:
        return cls._build(settings, None, settings[f"{cls._kind}_STORE"])

    @classmethod
    def _overrides(cls, name: str) -> bool:
        owner = next((each for each in cls.__mro__ if name in vars(each)), FilesPipeline)
        return not owner.__module__.startswith(f"{__package__}.")

    def _option(self, name: str, default: Any) -> Any:
        value = self._settings[self._key_for_pipe(f"{self._kind}_{name}")]
        return default if value is None else value

    def _get_store(self, uri: str) -> Any:
        scheme = uri.partition("://")[0].lower() if "://" in uri else ""
        problem = f"{self._kind}_STORE cannot be {hide_passwords(uri)}"
        if scheme not in self.STORE_SCHEMES:
            known = ", ".join(filter(None, self.STORE_SCHEMES))
            raise ConfigurationError(f"{problem}. Use a folder, or one of the schemes {known}.")
        try:
            store = self.STORE_SCHEMES[scheme](uri)
        except (OSError, NotConfigured) as error:
            raise ConfigurationError(f"{problem}: {error}.") from error
        if isinstance(store, S3FilesStore | FTPFilesStore):
            store.configure(self._settings, self._kind)
        return store

    # The way of one file

    def get_media_requests(self, item: Any, info: Info) -> Any:
        urls = ItemAdapter(item).get(getattr(self, f"{self._kind.lower()}_urls_field")) or ()
        requests = []
        for url in [urls] if isinstance(urls, str) else urls:
            try:
                requests.append(Request(url, NO_CALLBACK))
            except (TypeError, ValueError) as error:
                self._give_up(f"{error} (response.urljoin() makes a URL absolute)", str(url))
        return requests

    def file_path(
        self, request: Request, response: Any = None, info: Any = None, *, item: Any = None
    ) -> str:
        """The file's place in the store. It is asked before the download too, with no response."""
        return f"full/{url_digest(request)}{_extension(request.url)}"

    @returns_deferred
    async def media_to_download(self, request: Request, info: Info, *, item: Any = None) -> Any:
        try:
            path = inside_store(with_item(self.file_path, item)(request, info=info))
            stat = await call_hook(self.store.stat_file, path, info)
        except Exception as error:  # A file_path() may need the response.
            logger.debug("Cannot tell whether %s is in the store: %r", request.url, error)
            return None
        modified = (stat or {}).get("last_modified")
        if not modified or time.time() - modified > self.expires * _DAY:
            return None
        self._count("uptodate", info)
        return FileInfo(
            url=request.url, path=path, checksum=stat.get("checksum"), status="uptodate"
        )

    @step
    async def media_downloaded(
        self, response: Response, request: Request, info: Info, *, item: Any = None
    ) -> FileInfo:
        if response.status != 200:
            is_unfollowed = b"Location" in response.headers and not self.allow_redirects
            advice = " To follow it, set MEDIA_ALLOW_REDIRECTS = True." if is_unfollowed else ""
            raise FileException(f"The server answered {response.status}.{advice}")
        if not response.body:
            raise FileException("The server sent an empty file.")
        status = "cached" if "cached" in response.flags else "downloaded"
        self._count(status, info)
        path = inside_store(with_item(self.file_path, item)(request, response=response, info=info))
        checksum = await call_hook(with_item(self.file_downloaded, item), response, request, info)
        return FileInfo(url=request.url, path=path, checksum=checksum, status=status)

    @step
    async def file_downloaded(
        self, response: Response, request: Request, info: Info, *, item: Any = None
    ) -> Any:
        """Store the file, and give its checksum."""
        path = with_item(self.file_path, item)(request, response=response, info=info)
        await self._persist(path, BytesIO(response.body), info)
        return (await in_thread(LOCAL, new_checksum, response.body)).hexdigest()

    def media_failed(self, failure: Failure, request: Request, info: Info) -> Any:
        error, record = failure.value, self.crawler.failures.record
        if isinstance(error, StoreError):
            record("export", error, request.url)
        elif isinstance(error, FileException):
            self._give_up(str(error), request.url)
        elif isinstance(error, IgnoreRequest):
            logger.debug("No %s from %s: %r", self.MEDIA_NAME, request.url, error)
        elif hasattr(failure, "in_transfer"):
            record("download", failure, request.url)
        else:
            record("code", failure, request.url, type(self).__name__)
        if isinstance(error, FileException):
            raise error
        raise FileException(f"{type(error).__name__}: {error}")

    def item_completed(self, results: list[tuple[bool, Any]], item: Any, info: Info) -> Any:
        field = getattr(self, f"{self._kind.lower()}_result_field")
        with suppress(KeyError):  # The item's class has no such field.
            ItemAdapter(item)[field] = [result for succeeded, result in results if succeeded]
        return item

    def inc_stats(self, *arguments: Any, spider: Any = None, status: str = "") -> None:
        """Takes the status, with or without the spider before it."""
        self.crawler.stats.inc_value("file_count")
        self.crawler.stats.inc_value(f"file_status_count/{status or arguments[-1]}")

    def _count(self, status: str, info: Info) -> None:
        self.inc_stats(*spider_for(self.inc_stats, info.spider), status)

    def _give_up(self, reason: str, url: str) -> None:
        logger.warning("No %s from %.300s: %s", self.MEDIA_NAME, hide_passwords(url), reason)
        self.crawler.failures.dropped(f"an item went on without its {self.MEDIA_NAME}", url)

    # The store

    def _persist(self, path: str, buf: BytesIO, info: Info, **more: Any) -> Deferred[Any]:
        path = inside_store(path)
        data = buf.getvalue()  # The store may close the buffer.
        writing = call_hook(self.store.persist_file, path, buf, info, **more)
        return writing.addErrback(self._keep_unsent, path, data)

    @returns_deferred
    async def _keep_unsent(self, failure: Failure, path: str, data: bytes) -> None:
        if isinstance(error := failure.value, FileException):
            raise error
        message = f"Cannot store {path}: {type(error).__name__}: {error}."
        settings = self.crawler.settings
        is_full = isinstance(error, OSError) and error.errno in _NO_ROOM
        if is_full and (settings["JOBDIR"] or settings["JOB_STORE_URL"]):
            self.crawler.engine.close_spider(reason="media_error")
            raise DiskFull(f"{message} The crawl stops. Make room, and run the same command.")
        if type(self.store) is not FSFilesStore:
            with suppress(OSError):
                await call_hook(self._spare_store.persist_file, path, BytesIO(data), None)
                message += f" It is kept in {Path(self._spare_store.basedir, path)}"
        raise StoreError(message)

    @cached_property
    def _spare_store(self) -> FSFilesStore:
        return FSFilesStore(tempfile.mkdtemp(prefix="unsent-", dir=self._settings["FEED_TEMPDIR"]))


def url_digest(request: Request) -> str:
    return hashlib.sha1(request.url.encode(), usedforsecurity=False).hexdigest()


def _extension(url: str) -> str:
    path = urlsplit(url).path
    # Servlets put the session after the name, as in menu.pdf;jsessionid=1.
    bare, semicolon, _ = posixpath.basename(path).partition(";")
    if semicolon and not url.startswith("data:") and (suffix := _extension(f"/{bare}")):
        return suffix
    for name in (path, url):
        if (suffix := posixpath.splitext(name)[1]) in mimetypes.types_map:
            return suffix
    return mimetypes.guess_extension(mimetypes.guess_type(url)[0] or "") or ""

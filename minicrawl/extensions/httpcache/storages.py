"""Where cached responses are kept. In a crawl, a thread does the reading and writing."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minicrawl._async.blocking import LOCAL, aside
from minicrawl._async.disk import replace_file
from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.httpcache import entries
from minicrawl.settings._project import data_path

if TYPE_CHECKING:
    from minicrawl.http import Request, Response
    from minicrawl.settings import BaseSettings
    from minicrawl.spiders import Spider

# The version is in the names, so that two releases can use one folder.
_SUFFIX = f"v{entries.VERSION}"


class _Storage:
    def __init__(self, settings: BaseSettings) -> None:
        self.expiration_secs = settings.getfloat("HTTPCACHE_EXPIRATION_SECS")
        self.use_gzip = settings.getbool("HTTPCACHE_GZIP")
        try:
            self.cachedir = data_path(settings["HTTPCACHE_DIR"], createdir=True)
        except OSError as error:
            raise ConfigurationError(f"Set HTTPCACHE_DIR to another folder: {error}.") from error

    def open_spider(self, spider: Spider) -> None:
        self._fingerprinter = spider.crawler.request_fingerprinter  # Subclasses read it.

    def close_spider(self, spider: Spider) -> None:
        pass

    def retrieve_response(self, spider: Spider, request: Request) -> Response | None:
        if (entry := self._read_meta(spider, request)) is None:
            return None
        request.meta["cache_timestamp"] = entry["timestamp"]
        return entries.rebuild(entry, spider)

    def _read_meta(self, spider: Spider, request: Request) -> dict[str, Any] | None:
        """The request's entry, unless there is none or it has expired."""
        entry = self._read(spider, request)
        has_expired = entry and 0 < self.expiration_secs < time.time() - entry["timestamp"]
        return None if has_expired else entry

    def _read(self, spider: Spider, request: Request) -> dict[str, Any] | None:
        raise NotImplementedError

    def _key(self, spider: Spider, request: Request) -> str:
        fingerprint: bytes = spider.crawler.request_fingerprinter.fingerprint(request)
        return fingerprint.hex()


class FilesystemCacheStorage(_Storage):
    """A file for each response. It appears whole or not at all, so processes need no lock."""

    def store_response(self, spider: Spider, request: Request, response: Response) -> None:
        path = self._file(spider, request)
        entry = entries.describe(response, spider)
        # Not durable: what a power cut damages fails its checksum, and is fetched again.
        aside(LOCAL, lambda: replace_file(path, entries.pack(entry, self.use_gzip), durable=False))

    def _get_request_path(self, spider: Spider, request: Request) -> str:
        """The folder that holds nothing but this request's entry."""
        key = self._key(spider, request)
        return str(Path(self.cachedir, spider.name, key[:2], key))

    def _file(self, spider: Spider, request: Request) -> Path:
        return Path(self._get_request_path(spider, request), f"response.{_SUFFIX}")

    def _read(self, spider: Spider, request: Request) -> dict[str, Any] | None:
        return aside(LOCAL, _read_file, self._file(spider, request))


def _read_file(path: Path) -> dict[str, Any] | None:
    try:
        return entries.unpack(path.read_bytes())
    except FileNotFoundError:
        return None


class DbmCacheStorage(_Storage):
    """A database for each spider, which one process can use at a time."""

    def __init__(self, settings: BaseSettings) -> None:
        super().__init__(settings)
        self.db: Any = None
        try:
            self.dbmodule = import_module(settings["HTTPCACHE_DBM_MODULE"])
        except ImportError as error:
            raise ConfigurationError(f"Set HTTPCACHE_DBM_MODULE to 'dbm': {error}.") from error
        self._thread = ThreadPoolExecutor(1, "minicrawl-dbm")  # Some databases keep to one thread.

    def open_spider(self, spider: Spider) -> None:
        from filelock import FileLock, Timeout

        super().open_spider(spider)
        path = Path(self.cachedir, f"{spider.name}.{_SUFFIX}.db")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(f"{path}.lock", timeout=0)
        try:
            self._lock.acquire()
        except Timeout:
            raise ConfigurationError(
                f"Another crawl is using {path}. To share a cache, use FilesystemCacheStorage."
            ) from None
        self.db = aside(self._thread, self.dbmodule.open, str(path), "c")

    def close_spider(self, spider: Spider) -> None:
        if self.db is not None:
            aside(self._thread, self.db.close)
            self._lock.release()
        self._thread.shutdown(wait=False)

    def store_response(self, spider: Spider, request: Request, response: Response) -> None:
        key = self._key(spider, request)
        entry = entries.describe(response, spider)
        aside(self._thread, lambda: self.db.__setitem__(key, entries.pack(entry, self.use_gzip)))

    def _read(self, spider: Spider, request: Request) -> dict[str, Any] | None:
        key = self._key(spider, request)
        return aside(self._thread, lambda: entries.unpack(self.db[key]) if key in self.db else None)

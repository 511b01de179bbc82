"""Where a finished feed goes."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, ClassVar, Protocol

from twisted.internet.defer import Deferred
from twisted.internet.threads import deferToThread
from zope.interface import Interface, implementer

from minicrawl._async.disk import move
from minicrawl.extensions.feedexport import files

if TYPE_CHECKING:
    from minicrawl.spiders import Spider


class IFeedStorage(Interface):
    """Built for each file, with its URI and, if it takes them, ``feed_options``."""

    def open(spider: Spider) -> IO[bytes]:
        """A binary file to write the feed to."""

    def store(file: IO[bytes]) -> Any:
        """Take that file, now complete. May return a Deferred or be ``async``."""


class FeedStorageProtocol(Protocol):
    def open(self, spider: Spider) -> IO[bytes]: ...

    def store(self, file: IO[bytes]) -> Any: ...


class RowStorage:
    """The base of storages that take rows, such as tables. Their feeds have no format to choose."""

    exporter_class: ClassVar[type]
    slot_class: ClassVar[Any]  # a RowSlot


@implementer(IFeedStorage)
class BlockingFeedStorage:
    """The base of storages that upload with a blocking library. Define ``_store_in_thread``."""

    def open(self, spider: Spider) -> IO[bytes]:
        folder = spider.crawler.settings["FEED_TEMPDIR"]
        return tempfile.NamedTemporaryFile(prefix="feed-", dir=folder)

    def store(self, file: IO[bytes]) -> Deferred[None] | None:
        return deferToThread(self._store_in_thread, file)

    def _store_in_thread(self, file: IO[bytes]) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _store_in_thread()")


@implementer(IFeedStorage)
class StdoutFeedStorage:
    def __init__(
        self, uri: str, _stdout: IO[bytes] | None = None, *, feed_options: Any = None
    ) -> None:
        self._stdout = _stdout or sys.stdout.buffer

    def open(self, spider: Spider) -> IO[bytes]:
        return self._stdout

    def store(self, file: IO[bytes]) -> None:
        file.flush()


@implementer(IFeedStorage)
class FileFeedStorage:
    def __init__(self, uri: str, *, feed_options: dict[str, Any] | None = None) -> None:
        self.path = str(uri)
        if self.path.startswith("file:"):
            from w3lib.url import file_uri_to_path

            self.path = file_uri_to_path(self.path)
        self.write_mode = "wb" if (feed_options or {}).get("overwrite") else "ab"
        self._replacement: Path | None = None

    @property
    def is_device(self) -> bool:
        """Whether the path is a pipe or the like, which can be written but not replaced."""
        path = Path(self.path)
        if path.parent in (Path("/dev/fd"), Path("/proc/self/fd")):
            return True
        is_special = path.parent == Path("/dev") or not path.is_file()
        return is_special and path.exists() and not path.is_dir()

    def open(self, spider: Spider) -> IO[bytes]:
        path = Path(self.path)
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.write_mode == "wb" and files.has_content(path) and not self.is_device:
            path = self._replacement = files.reserve_beside(path.resolve())
        return path.open(self.write_mode)

    def turn_aside(self, file: IO[bytes] | None, suffix: str) -> str:
        """Store the feed with a suffix after NAME, and leave NAME alone."""
        if file is not None and self._replacement is None:
            self._replacement = Path(self.path)
        self.path += suffix
        return self.path

    def store(self, file: IO[bytes]) -> None:
        file.close()
        if self._replacement is not None:
            move(self._replacement, Path(self.path).resolve())

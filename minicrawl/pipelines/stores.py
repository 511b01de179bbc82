"""Where the files and images pipelines keep their files."""

from __future__ import annotations

import errno
import hashlib
import os
import posixpath
from collections.abc import Mapping
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypedDict

from twisted.internet.defer import Deferred
from w3lib.url import file_uri_to_path

from minicrawl._async.blocking import LOCAL, REMOTE, aside, in_thread
from minicrawl._async.disk import replace_file
from minicrawl._remote.ftp import FtpLocation
from minicrawl._remote.s3 import AWS_SETTINGS, S3Location, aws_options
from minicrawl.pipelines.media import FileException

if TYPE_CHECKING:
    from minicrawl.settings import BaseSettings

_BLOCK = 1 << 20


class StatInfo(TypedDict, total=False):
    checksum: str
    last_modified: float


class FilesStoreProtocol(Protocol):
    """Built with its URI. Either method may return a Deferred, or be ``async``."""

    def persist_file(
        self, path: str, buf: BytesIO, info: Any, meta: Any = None, headers: Any = None
    ) -> Any: ...

    def stat_file(self, path: str, info: Any) -> Any:
        """A ``StatInfo``, which is empty if there is no such file."""


def inside_store(path: str | os.PathLike[str]) -> str:
    """A path as one below the store's root. It may hold text from the web."""
    text = os.fspath(path)
    clean = posixpath.normpath(text.replace(os.sep, "/").lstrip("/"))
    # The store may be on a system that takes a backslash for a separator.
    climbs = ".." in clean.replace("\\", "/").split("/")
    if climbs or clean == "." or os.path.splitdrive(clean)[0] or not set("\0\r\n").isdisjoint(text):
        raise FileException(f"{text!r} is not a name inside the store. Clean it in file_path().")
    return clean


def new_checksum(data: Any = b"") -> Any:
    return hashlib.md5(data, usedforsecurity=False)


class FSFilesStore:
    """A folder. Its methods return when the work is done, as subclasses expect."""

    def __init__(self, basedir: str | os.PathLike[str]) -> None:
        folder = os.fspath(basedir)
        self.basedir = file_uri_to_path(folder) if folder.startswith("file://") else folder
        Path(self.basedir).mkdir(parents=True, exist_ok=True)

    def _get_filesystem_path(self, path: str | os.PathLike[str]) -> Path:
        return Path(self.basedir, inside_store(path))

    def persist_file(
        self, path: str, buf: BytesIO, info: Any, meta: Any = None, headers: Any = None
    ) -> None:
        target = self._get_filesystem_path(path)
        try:
            aside(LOCAL, replace_file, target, buf.getvalue())
        except OSError as error:
            if error.errno not in (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EEXIST):
                raise
            raise FileException(f"{path!r} cannot name a file: {error.strerror}") from error

    def stat_file(self, path: str, info: Any) -> StatInfo:
        return aside(LOCAL, self._stat_file, self._get_filesystem_path(path))

    def _stat_file(self, path: Path) -> StatInfo:
        checksum = new_checksum()
        try:
            with path.open("rb") as file:
                while block := file.read(_BLOCK):
                    checksum.update(block)
                modified = os.fstat(file.fileno()).st_mtime
        except OSError:
            return {}
        return {"checksum": checksum.hexdigest(), "last_modified": modified}


class S3FilesStore:
    """Class attributes with the names of the ``AWS_*`` settings take their place."""

    AWS_ACCESS_KEY_ID = AWS_SECRET_ACCESS_KEY = AWS_SESSION_TOKEN = AWS_ENDPOINT_URL = None
    AWS_REGION_NAME = AWS_USE_SSL = AWS_VERIFY = AWS_MAX_POOL_CONNECTIONS = None
    POLICY: str | None = None
    HEADERS = {"Cache-Control": "max-age=172800"}

    def __init__(self, uri: str) -> None:
        own = {name: value for name in AWS_SETTINGS if (value := getattr(self, name)) is not None}
        self._location = S3Location(uri, own)
        self.bucket, self.prefix = self._location.bucket, self._location.path

    def configure(self, settings: BaseSettings, kind: str) -> None:
        self._location.options = aws_options(settings) | self._location.options
        self.POLICY = self.POLICY or settings[f"{kind}_STORE_S3_ACL"]

    @property
    def s3_client(self) -> Any:
        return self._location.client

    def persist_file(
        self, path: str, buf: BytesIO, info: Any, meta: Any = None, headers: Any = None
    ) -> Deferred[Any]:
        arguments = {"Bucket": self.bucket, "Key": self.prefix + inside_store(path)}
        metadata = {name: str(value) for name, value in (meta or {}).items()}
        acl = {"ACL": self.POLICY} if self.POLICY else {}

        def put() -> None:
            extra = self._headers_to_botocore_kwargs({**self.HEADERS, **(headers or {})})
            self.s3_client.put_object(
                Body=buf.getvalue(), Metadata=metadata, **(arguments | acl | extra)
            )

        return in_thread(REMOTE, put)

    def stat_file(self, path: str, info: Any) -> Deferred[StatInfo]:
        key = self.prefix + inside_store(path)

        def head() -> StatInfo:
            client = self.s3_client
            try:
                found = client.head_object(Bucket=self.bucket, Key=key)
            except client.exceptions.ClientError:
                return {}
            modified = found["LastModified"].timestamp()
            return {"checksum": found["ETag"].strip('"'), "last_modified": modified}

        return in_thread(REMOTE, head)

    def _headers_to_botocore_kwargs(self, headers: Mapping[str, Any]) -> dict[str, Any]:
        members = self.s3_client.meta.service_model.operation_model("PutObject").input_shape.members
        known = {shape.serialization.get("name", "").lower(): n for n, shape in members.items()}
        if unknown := [header for header in headers if header.lower() not in known]:
            raise TypeError(f"S3 stores no header called {unknown[0]}. Pass it in meta.")
        return {known[header.lower()]: value for header, value in headers.items()}


class FTPFilesStore:
    """A login in the address comes first, then these attributes, and then the settings."""

    FTP_USERNAME: str | None = None
    FTP_PASSWORD: str | None = None
    USE_ACTIVE_MODE: bool | None = None

    def __init__(self, uri: str) -> None:
        self._location = FtpLocation.parse(uri)
        self._location.user = self._location.user or self.FTP_USERNAME or ""
        self._location.password = self._location.password or self.FTP_PASSWORD or ""
        self._location.is_passive = not self.USE_ACTIVE_MODE
        self.host, self.port = self._location.host, self._location.port
        self.basedir = self._location.path.rstrip("/")

    def configure(self, settings: BaseSettings, kind: str) -> None:
        self._location.configure(settings)
        if self.USE_ACTIVE_MODE is None:
            self._location.is_passive = not settings.getbool("FEED_STORAGE_FTP_ACTIVE")

    def persist_file(
        self, path: str, buf: BytesIO, info: Any, meta: Any = None, headers: Any = None
    ) -> Deferred[None]:
        target = f"{self.basedir}/{inside_store(path)}"
        return in_thread(REMOTE, self._location.upload, target, BytesIO(buf.getvalue()))

    def stat_file(self, path: str, info: Any) -> Deferred[StatInfo]:
        return in_thread(REMOTE, self._stat_file, f"{self.basedir}/{inside_store(path)}")

    def _stat_file(self, path: str) -> StatInfo:
        from ftplib import error_perm

        checksum = new_checksum()
        try:
            with self._location.session() as ftp:
                stamp = ftp.voidcmd(f"MDTM {path}").split()[1][:14]
                ftp.retrbinary(f"RETR {path}", checksum.update)
        except error_perm:
            return {}
        modified = datetime.strptime(stamp, "%Y%m%d%H%M%S").replace(tzinfo=UTC)
        return {"checksum": checksum.hexdigest(), "last_modified": modified.timestamp()}

"""Storages on other machines."""

from __future__ import annotations

import logging
from typing import IO, TYPE_CHECKING, Any, Self

from minicrawl._remote.ftp import FtpLocation
from minicrawl._remote.s3 import S3Location, aws_options
from minicrawl.exceptions import NotConfigured
from minicrawl.extensions.feedexport.storages import BlockingFeedStorage

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger(__name__)

_S3_ARGUMENTS = {
    "access_key": "AWS_ACCESS_KEY_ID",
    "secret_key": "AWS_SECRET_ACCESS_KEY",
    "endpoint_url": "AWS_ENDPOINT_URL",
    "session_token": "AWS_SESSION_TOKEN",
    "region_name": "AWS_REGION_NAME",
}


class S3FeedStorage(BlockingFeedStorage):
    def __init__(
        self,
        uri: str,
        access_key: str | None = None,
        secret_key: str | None = None,
        acl: str | None = None,
        endpoint_url: str | None = None,
        *,
        feed_options: dict[str, Any] | None = None,
        session_token: str | None = None,
        region_name: str | None = None,
        max_pool_connections: int | None = None,
    ) -> None:
        given = (access_key, secret_key, endpoint_url, session_token, region_name)
        options: dict[str, Any] = dict(zip(_S3_ARGUMENTS.values(), given, strict=True))
        options["AWS_MAX_POOL_CONNECTIONS"] = max_pool_connections
        self._location = location = S3Location(uri, options)
        vars(self).update({name: location.options[key] for name, key in _S3_ARGUMENTS.items()})
        self.bucketname, self.keyname, self.acl = location.bucket, location.path, acl
        if not self.keyname:
            raise NotConfigured("it names a bucket but no file. Write s3://BUCKET/NAME")
        if not (feed_options or {}).get("overwrite", True):
            logger.warning("S3 cannot append, so %s will be replaced", self.keyname)

    @classmethod
    def from_crawler(cls, crawler: ICrawler, uri: str, *, feed_options: Any = None) -> Self:
        options = aws_options(crawler.settings)
        arguments = {name: options[key] for name, key in _S3_ARGUMENTS.items() if key in options}
        acl = crawler.settings["FEED_STORAGE_S3_ACL"] or None
        storage = cls(uri, acl=acl, feed_options=feed_options, **arguments)
        for key, value in options.items():
            if storage._location.options.get(key) is None:
                storage._location.options[key] = value
        return storage

    @property
    def s3_client(self) -> Any:
        return self._location.client

    @s3_client.setter
    def s3_client(self, client: Any) -> None:
        self._location.client = client

    def _store_in_thread(self, file: IO[bytes]) -> None:
        file.seek(0)
        extra = {"ACL": self.acl} if self.acl else {}
        self.s3_client.upload_fileobj(file, self.bucketname, self.keyname, ExtraArgs=extra)


class FTPFeedStorage(BlockingFeedStorage):
    def __init__(
        self, uri: str, use_active_mode: bool = False, *, feed_options: dict[str, Any] | None = None
    ) -> None:
        self._location = location = FtpLocation.parse(uri)
        location.is_passive = not use_active_mode
        self.host, self.port, self.path = location.host, location.port, location.path
        self.username, self.password = location.user, location.password
        self.use_active_mode = use_active_mode
        self.overwrite = (feed_options or {}).get("overwrite", True)
        if not self.path.rpartition("/")[2]:
            raise NotConfigured("it names a folder but no file. Write ftp://HOST/FOLDER/NAME")

    @classmethod
    def from_crawler(cls, crawler: ICrawler, uri: str, *, feed_options: Any = None) -> Self:
        settings = crawler.settings
        storage = cls(uri, settings.getbool("FEED_STORAGE_FTP_ACTIVE"), feed_options=feed_options)
        storage._location.configure(settings)
        if storage.overwrite:
            return storage
        if settings["JOBDIR"]:
            raise NotConfigured("a job sends the whole feed at each stop. Set overwrite to True")
        if feed_options and feed_options.get("format") in ("json", "xml", "csv", "tsv"):
            logger.warning(
                "FTP appends bytes, so %s gets a whole %s document from each run. Use JSON Lines.",
                *(storage.path, feed_options["format"]),
            )
        return storage

    def _store_in_thread(self, file: IO[bytes]) -> None:
        self._location.upload(self.path, file, append=not self.overwrite)

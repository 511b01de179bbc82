"""The handler for ftp: URLs."""

from __future__ import annotations

from io import BytesIO
from pathlib import Path
from socket import gaierror
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from twisted.internet.defer import Deferred

from minicrawl._async.blocking import REMOTE, in_thread
from minicrawl._components.refusals import LeftOut
from minicrawl._remote.ftp import FtpLocation
from minicrawl.core.downloader.handlers.base import BaseDownloadHandler
from minicrawl.exceptions import (
    CannotResolveHostError,
    DownloadCancelledError,
    DownloadConnectionRefusedError,
    DownloadFailedError,
    DownloadTimeoutError,
    InvalidRequestError,
)
from minicrawl.http import Request, Response
from minicrawl.responsetypes import responsetypes

__all__ = ["FTPDownloadHandler"]

_ERRORS: dict[type, type[Exception]] = {
    ConnectionRefusedError: DownloadConnectionRefusedError,
    TimeoutError: DownloadTimeoutError,
    gaierror: CannotResolveHostError,
}


class FTPDownloadHandler(BaseDownloadHandler):
    lazy = True
    CODE_MAPPING = {"550": 404, "default": 503}
    gotClient = LeftOut("Override download_request(), which fetches the file in a thread.")

    def __init__(self, settings: Any = None, crawler: Any = None) -> None:
        super().__init__(settings, crawler)
        self._given_settings = settings

    def download_request(self, request: Request, spider: Any = None) -> Deferred[Response]:
        settings = self.crawler.settings if self.crawler else self._given_settings
        meta = request.meta
        server = FtpLocation.parse(request.url)
        server.configure(settings)
        server.path = unquote(urlsplit(request.url).path, errors="surrogateescape")
        server.user = meta.get("ftp_user", server.user)
        server.password = meta.get("ftp_password", server.password)
        server.is_passive = meta.get("ftp_passive", settings.getbool("FTP_PASSIVE_MODE"))
        server.timeout = meta.get("download_timeout", server.timeout)
        if not set("\r\n\0").isdisjoint(server.path + server.user + server.password):
            raise InvalidRequestError("An FTP address cannot hold a line break.")
        if meta.get("proxy", settings["PROXY_LIST"] or settings["PROXY_LIST_FILE"]):
            raise InvalidRequestError("FTP cannot go through a proxy. Set meta['proxy'] to None.")
        max_size = int(meta.get("download_maxsize", settings.getint("DOWNLOAD_MAXSIZE")) or 0)
        return in_thread(
            REMOTE, self._fetch, server, request.url, meta.get("ftp_local_filename"), max_size
        )

    def _fetch(self, server: FtpLocation, url: str, local: Any, max_size: int) -> Response:
        import ftplib

        name = local.decode() if isinstance(local, bytes) else str(local or "")
        draft, memory = Path(f"{name}.part"), BytesIO()
        try:
            with draft.open("wb") if name else memory as file:
                size = _retrieve(server, file, max_size)
                body = name.encode() or memory.getvalue()
            if name:
                draft.replace(name)
        except (ftplib.error_perm, ftplib.error_temp) as refusal:
            status = self.CODE_MAPPING.get(str(refusal)[:3], self.CODE_MAPPING["default"])
            return Response(url, status=status, body=str(refusal).encode())
        except (ftplib.Error, EOFError, OSError) as error:
            kind = _ERRORS.get(type(error), DownloadFailedError)
            raise kind(f"The FTP download failed: {error!r}") from error
        finally:
            if name:
                draft.unlink(missing_ok=True)
        headers = {"Local Filename": name, "Size": size}
        return responsetypes.from_args(url=url, body=body)(url, headers=headers, body=body)


def _retrieve(server: FtpLocation, file: IO[bytes], max_size: int) -> int:
    def write(block: bytes) -> None:
        if 0 < max_size < file.tell() + len(block):
            raise DownloadCancelledError(
                f"The file passes the limit of {max_size} bytes (DOWNLOAD_MAXSIZE)."
            )
        file.write(block)

    with server.session() as ftp:
        ftp.retrbinary(f"RETR {server.path}", write)
    return file.tell()

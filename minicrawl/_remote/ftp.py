"""FTP, and FTP with explicit TLS."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from ftplib import FTP
    from ssl import SSLContext

    from minicrawl.settings import BaseSettings

_NO_ROOM = ("551", "552")  # the permanent replies that break off a transfer


@dataclass
class FtpLocation:
    host: str
    port: int
    path: str
    user: str
    password: str = field(repr=False)
    is_secure: bool = False
    is_passive: bool = True
    timeout: float = 180
    verifies: bool = True
    ca_file: str | None = None

    @classmethod
    def parse(cls, uri: str) -> FtpLocation:
        parts = urlsplit(uri)
        try:
            host, port = parts.hostname, parts.port or 21
        except ValueError:
            host = None
        if not host:
            raise ConfigurationError(
                "An FTP address is ftp://USER:PASSWORD@HOST:PORT/PATH, "
                "with each /, ? and # in the password written as %2F, %3F and %23."
            )
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        path = uri[len(f"{parts.scheme}://{parts.netloc}") :]  # A name may hold ? and #.
        return cls(host, port, path, user, password, is_secure=parts.scheme == "ftps")

    def configure(self, settings: BaseSettings) -> None:
        if not self.user:
            self.user, self.password = settings["FTP_USER"], settings["FTP_PASSWORD"]
        self.timeout = settings.getfloat("DOWNLOAD_TIMEOUT")
        self.verifies = settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES")
        self.ca_file = settings["DOWNLOAD_CA_FILE"]

    @cached_property
    def _tls_context(self) -> SSLContext:
        from minicrawl._transport.authorities import client_context

        return client_context(verify=self.verifies, ca_file=self.ca_file)

    @contextmanager
    def session(self) -> Iterator[FTP]:
        from minicrawl._remote.ftpclients import Ftp, Ftps

        ftp = Ftps(context=self._tls_context) if self.is_secure else Ftp()
        with closing(ftp):
            ftp.timeout = self.timeout or None
            ftp.connect(self.host, self.port)
            ftp.login(self.user, self.password)
            if isinstance(ftp, Ftps):
                ftp.prot_p()
            ftp.set_pasv(self.is_passive)
            yield ftp

    def upload(self, path: str, file: IO[bytes], *, append: bool = False) -> None:
        """Make the folders, and send the file under another name until it is whole."""
        from ftplib import error_perm, error_temp

        folder, name = posixpath.split(path)
        with self.session() as ftp:
            _enter(ftp, folder)
            file.seek(0)
            if append:
                ftp.storbinary(f"APPE {name}", file)
                return
            draft = f"{os.urandom(8).hex()}.part"
            try:
                ftp.storbinary(f"STOR {draft}", file)
                ftp.rename(draft, name)
            except (error_perm, error_temp) as refusal:
                with suppress(error_perm):
                    ftp.delete(draft)
                if isinstance(refusal, error_temp) or str(refusal).startswith(_NO_ROOM):
                    raise
                # Some servers allow no renaming, or none over a file.
                file.seek(0)
                ftp.storbinary(f"STOR {name}", file)


def _enter(ftp: FTP, folder: str) -> None:
    from ftplib import error_perm

    try:
        ftp.cwd(folder)
    except error_perm:
        parent, name = posixpath.split(folder)
        if not name:
            raise
        _enter(ftp, parent)
        with suppress(error_perm):  # Another upload may just have made it.
            ftp.mkd(name)
        ftp.cwd(name)

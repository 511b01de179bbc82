"""The standard library's FTP clients, mended for servers as they are."""

from __future__ import annotations

import ftplib
import socket
import ssl
from typing import Any


class Ftp(ftplib.FTP):
    """Speaks UTF-8, but bears with a server whose replies or names are in another encoding."""

    def connect(self, *args: Any, **kwargs: Any) -> str:
        self.encoding = "latin-1"  # A character for each byte, so that ftplib refuses none.
        return super().connect(*args, **kwargs)

    def getline(self) -> str:
        return super().getline().encode("latin-1").decode(errors="replace")

    def putline(self, line: str) -> None:
        super().putline(line.encode(errors="surrogateescape").decode("latin-1"))


class Ftps(Ftp, ftplib.FTP_TLS):
    """Every transfer is encrypted, so ``prot_p()`` must follow the login."""

    def ntransfercmd(
        self, cmd: str, rest: int | str | None = None
    ) -> tuple[socket.socket, int | None]:
        # Resuming the login's TLS session proves that the same client has come for the data.
        plain, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        assert isinstance(self.sock, ssl.SSLSocket)
        session = self.sock.session
        return self.context.wrap_socket(plain, server_hostname=self.host, session=session), size

from __future__ import annotations

from ftplib import FTP
from typing import IO

from minicrawl._remote.ftp import FtpLocation, _enter


def ftp_makedirs_cwd(ftp: FTP, path: str, first_call: bool = True) -> None:
    """Make a folder and its parents, and go there. ``first_call`` is Scrapy's own bookkeeping."""
    _enter(ftp, path)


def ftp_store_file(
    *,
    path: str,
    file: IO[bytes],
    host: str,
    port: int,
    username: str,
    password: str,
    use_active_mode: bool = False,
    overwrite: bool = True,
    tls: bool = False,
) -> None:
    """Upload a file, and close it. This blocks."""
    place = FtpLocation(host, port, path, username, password, tls, is_passive=not use_active_mode)
    with file:
        place.upload(path, file, append=not overwrite)

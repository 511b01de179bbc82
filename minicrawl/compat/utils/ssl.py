from __future__ import annotations

from importlib.metadata import version

from OpenSSL import SSL


def get_openssl_version() -> str:
    return f"{version('pyOpenSSL')} ({SSL.OpenSSL_version(SSL.OPENSSL_VERSION).decode()})"

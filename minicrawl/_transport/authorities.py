"""The certificate authorities that the system trusts. Finding them blocks.

Neither OpenSSL knows them all: the one in cryptography's wheels finds none on Windows or a Mac,
and Python's own may have a private list, as in conda.
"""

from __future__ import annotations

import os
import re
import ssl
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from minicrawl.exceptions import ConfigurationError

# Where Debian and Alpine, Red Hat, SUSE and the BSDs keep theirs.
_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_SECURITY = "/usr/bin/security"
_APPLE_ROOTS = "/System/Library/Keychains/SystemRootCertificates.keychain"
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


class Authorities(NamedTuple):
    files: list[str]
    folder: str | None  # with a file for each, which OpenSSL reads when it needs one
    certificates: list[bytes]  # in DER


def system_authorities() -> Authorities:
    """As for any program on OpenSSL, ``SSL_CERT_FILE`` takes the place of the system's file."""
    paths = ssl.get_default_verify_paths()
    named_folder = os.environ.get(paths.openssl_capath_env)  # Or several, which OpenSSL splits.
    if paths.cafile and os.environ.get(paths.openssl_cafile_env):
        return Authorities([paths.cafile], named_folder, _native_authorities())
    bundles = [each for each in _BUNDLES if Path(each).is_file()][:1]
    files = [os.path.realpath(each) for each in (*bundles, paths.cafile) if each]
    # Windows fetches an authority only once its own TLS has needed it, so its list is short.
    if not files or sys.platform == "win32":
        import certifi

        files.append(certifi.where())
    folder = named_folder or paths.capath
    return Authorities(list(dict.fromkeys(files)), folder, _native_authorities())


def client_context(*, verify: bool, ca_file: str | os.PathLike[str] | None) -> ssl.SSLContext:
    """For the standard library's clients. It trusts what downloads trust."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return context
    if ca_file:
        try:
            context.load_verify_locations(ca_file)
        except OSError as error:
            raise ConfigurationError(
                f"The file in DOWNLOAD_CA_FILE cannot be used: {error}. It must be in PEM format."
            ) from None
    trusted = system_authorities()
    for file in trusted.files:
        with suppress(OSError):
            context.load_verify_locations(file)
    if trusted.folder:
        context.load_verify_locations(capath=trusted.folder)
    for certificate in trusted.certificates:
        with suppress(ssl.SSLError):  # One that cannot be read must not cost the others.
            context.load_verify_locations(cadata=certificate)
    return context


def _native_authorities() -> list[bytes]:
    return _keychain_authorities() if sys.platform == "darwin" else _windows_authorities()


def _windows_authorities() -> list[bytes]:
    list_store = getattr(ssl, "enum_certificates", None)  # Only Windows has it.
    if list_store is None:
        return []
    try:
        # Not the store "CA" too: OpenSSL would take a self-signed entry there for a root.
        entries = list_store("ROOT")
    except PermissionError:
        return []
    return [
        certificate
        for certificate, encoding, uses in entries
        if encoding == "x509_asn" and (uses is True or ssl.Purpose.SERVER_AUTH.oid in uses)
    ]


@cache
def _keychain_authorities() -> list[bytes]:
    """Apple's roots, and those in the other keychains that somebody has marked as trusted."""
    roots = _PEM.findall(_security("find-certificate", "-a", "-p", _APPLE_ROOTS) or "")
    others = _PEM.findall(_security("find-certificate", "-a", "-p") or "")
    roots += [each for each in others if _is_self_issued(each) and _is_trusted_by_macos(each)]
    return [ssl.PEM_cert_to_DER_cert(each) for each in roots]


def _is_self_issued(pem: str) -> bool:
    from cryptography import x509

    try:
        certificate = x509.load_pem_x509_certificate(pem.encode())
        return certificate.issuer == certificate.subject
    except ValueError:
        return False


def _is_trusted_by_macos(pem: str) -> bool:
    from tempfile import NamedTemporaryFile

    with NamedTemporaryFile(suffix=".pem") as file:
        file.write(f"{pem}\n".encode())
        file.flush()
        # -l: the certificate is an authority's own. -L: nothing is asked of the network.
        return _security("verify-cert", "-l", "-L", "-p", "ssl", "-c", file.name) is not None


def _security(*arguments: str) -> str | None:
    """What macOS's program for keychains prints, or None if it fails."""
    import subprocess

    command = [_SECURITY, *arguments]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode("latin-1")

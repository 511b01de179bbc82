"""TLS over a link. Contexts are costly and shared; the name is set and checked per connection."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from OpenSSL import SSL, crypto
from service_identity import CertificateError as UnreadableCertificate
from service_identity import VerificationError
from service_identity.cryptography import (
    verify_certificate_hostname,
    verify_certificate_ip_address,
)
from twisted.internet.abstract import isIPAddress, isIPv6Address
from twisted.internet.interfaces import IHandshakeListener, IOpenSSLClientConnectionCreator
from twisted.internet.protocol import Factory
from twisted.internet.ssl import Certificate
from twisted.protocols.tls import TLSMemoryBIOFactory, TLSMemoryBIOProtocol
from zope.interface import implementer

from minicrawl._transport.authorities import system_authorities
from minicrawl._transport.link import Link
from minicrawl.exceptions import CertificateError, ConfigurationError

_CODES = SSL.X509VerificationCodes
_UNKNOWN_ISSUER = "its issuer is not trusted (DOWNLOAD_CA_FILE adds an authority)"
_FAULTS = {
    _CODES.ERR_CERT_HAS_EXPIRED: "it has expired",
    _CODES.ERR_CERT_NOT_YET_VALID: "it is not valid yet",
    _CODES.ERR_DEPTH_ZERO_SELF_SIGNED_CERT: "it is self-signed (DOWNLOAD_CA_FILE can trust it)",
    _CODES.ERR_SELF_SIGNED_CERT_IN_CHAIN: _UNKNOWN_ISSUER,
    _CODES.ERR_UNABLE_TO_GET_ISSUER_CERT: _UNKNOWN_ISSUER,
    _CODES.ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY: _UNKNOWN_ISSUER,
    _CODES.ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE: _UNKNOWN_ISSUER,
}


@dataclass
class _Findings:
    faults: list[str] = field(default_factory=list)
    accepted: crypto.X509 | None = None  # the certificate whose name has been checked


# Not in the connection's app data, which Twisted takes for itself.
_findings_of: WeakKeyDictionary[SSL.Connection, _Findings] = WeakKeyDictionary()


def make_context(
    verify: bool, ca_file: str | None, certificate: str | None, key: str | None
) -> SSL.Context:
    """It trusts only ``ca_file``, until ``trust_system`` is called."""
    context = SSL.Context(SSL.TLS_CLIENT_METHOD)
    context.set_min_proto_version(SSL.TLS1_2_VERSION)
    # Like browsers, talk to servers that predate secure renegotiation.
    context.set_options(SSL.OP_LEGACY_SERVER_CONNECT)
    context.set_alpn_protos([b"http/1.1"])
    setting = "DOWNLOAD_CA_FILE"
    try:
        if verify:
            context.set_verify(SSL.VERIFY_PEER, _note_fault)
            if ca_file:
                context.load_verify_locations(ca_file)
        if certificate:
            setting = "DOWNLOAD_CLIENT_CERTIFICATE"
            context.use_certificate_chain_file(certificate)
            setting = "DOWNLOAD_CLIENT_KEY" if key else setting
            # Tried here first, because OpenSSL would ask for a passphrase at the terminal.
            load_pem_private_key(Path(key or certificate).read_bytes(), None)
            context.use_privatekey_file(key or certificate)
            context.check_privatekey()
    except (SSL.Error, OSError, TypeError, ValueError) as error:
        raise ConfigurationError(
            f"The file in {setting} cannot be used: {error}. It must be in PEM format, and a "
            "client certificate needs its own key, with no passphrase."
        ) from None
    return context


def trust_system(context: SSL.Context) -> None:
    """Add the system's authorities. It blocks, and must come before the first connection."""
    trusted = system_authorities()
    for file in trusted.files:
        with suppress(SSL.Error):
            context.load_verify_locations(file)
    if trusted.folder:
        context.load_verify_locations(None, trusted.folder)
    store = context.get_cert_store()
    assert store is not None
    for certificate in trusted.certificates:
        with suppress(crypto.Error):  # One that cannot be read must not cost the others.
            store.add_cert(crypto.load_certificate(crypto.FILETYPE_ASN1, certificate))


async def start_tls(
    link: Link, host: str, context: SSL.Context, reactor: Any, offer_http2: bool
) -> Link:
    """A new link inside ``link``, once the handshake and the checks have passed."""
    inner = _SecureLink(host.rstrip("."), context, offer_http2)
    inner.tcp, inner.ip_address = link.tcp, link.ip_address
    factory = TLSMemoryBIOFactory(inner, True, Factory(), reactor)
    # Not the factory's own protocol, which would hold each write back for a turn of the reactor.
    link.hand_over(TLSMemoryBIOProtocol(factory, inner))
    await inner.shake_hands()
    return inner


def _note_fault(
    connection: SSL.Connection, certificate: crypto.X509, code: int, depth: int, ok: int
) -> bool:
    findings = _findings_of[connection]
    if not ok:
        findings.faults.append(_FAULTS.get(code, f"OpenSSL finds fault {code} in it"))
    elif depth == 0 and findings.accepted is not None:
        # A renegotiation. Names are not checked again, so the server must stay the same one.
        return certificate.digest("sha256") == findings.accepted.digest("sha256")
    return bool(ok)


@implementer(IOpenSSLClientConnectionCreator, IHandshakeListener)
class _SecureLink(Link):
    def __init__(self, host: str, context: SSL.Context, offer_http2: bool) -> None:
        super().__init__()
        self._host = host
        self._is_address = isIPAddress(host) or isIPv6Address(host)
        self._context = context
        self._offer_http2 = offer_http2
        self._findings = _Findings()
        self._faults = self._findings.faults
        self._shaken = False

    def clientConnectionForTLS(self, tlsProtocol: Any) -> SSL.Connection:
        connection = SSL.Connection(self._context, None)
        _findings_of[connection] = self._findings
        if not self._is_address:
            connection.set_tlsext_host_name(self._host.encode())
        if self._offer_http2:
            connection.set_alpn_protos([b"h2", b"http/1.1"])
        return connection

    def handshakeCompleted(self) -> None:
        self._shaken = True
        self._wake()

    async def shake_hands(self) -> None:
        while not (self._shaken or self._faults):
            await self._next_event()
        if not self._faults and self._context.get_verify_mode():
            self._check_name()
        if self._faults:
            raise CertificateError(
                f"The certificate of {self._host} is refused: {self._faults[0]}. To go on without "
                "checks, set DOWNLOAD_VERIFY_CERTIFICATES = False, or for one request "
                "meta['download_verify_certificates'] = False."
            )
        self._findings.accepted = self.transport.getPeerCertificate()
        self.certificate = Certificate(self._findings.accepted)

    def _check_name(self) -> None:
        check = verify_certificate_ip_address if self._is_address else verify_certificate_hostname
        try:
            check(self.transport.getPeerCertificate().to_cryptography(), self._host)
        except (VerificationError, UnreadableCertificate, ValueError):
            self._faults.append("it was issued for another name")

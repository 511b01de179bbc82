"""Authorities, renegotiation and sockets, as other systems have them."""

import socket
import ssl
import threading
from contextlib import suppress
from select import select
from types import SimpleNamespace

import certifi
import pytest
import trustme
from OpenSSL import SSL
from pytest_twisted import ensureDeferred
from twisted.internet.defer import gatherResults

from minicrawl._async.reactor import get_reactor
from minicrawl._transport import authorities, pool, tls
from minicrawl.exceptions import CertificateError, DownloadFailedError
from tests.support.wire import HELLO, Downloads, RawServer, server_context

SYSTEM, OWN, STRANGER = (trustme.CA() for _ in range(3))


def der(authority):
    return ssl.PEM_cert_to_DER_cert(authority.cert_pem.bytes().decode())


def saved(authority, path):
    authority.cert_pem.write_to_path(path)
    return str(path)


def environment(patch, folder):
    patch.setenv("SSL_CERT_FILE", saved(SYSTEM, folder / "system.pem"))


def linux(patch, folder):
    patch.setattr(authorities, "_BUNDLES", ["/missing.pem", saved(SYSTEM, folder / "system.pem")])


def no_bundle(patch, folder):
    paths = ssl.get_default_verify_paths()._replace(cafile=None, capath=None)
    patch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    patch.setattr(authorities, "_BUNDLES", [])
    patch.setattr(certifi, "where", lambda: saved(SYSTEM, folder / "system.pem"))


def windows(patch, folder):
    stores = {
        "ROOT": [
            (b"damaged", "x509_asn", True),
            (der(STRANGER), "x509_asn", {ssl.Purpose.CLIENT_AUTH.oid}),
            (der(SYSTEM), "x509_asn", {ssl.Purpose.SERVER_AUTH.oid}),
        ],
        "CA": [(der(STRANGER), "x509_asn", True)],
    }
    patch.setattr(ssl, "enum_certificates", stores.get, raising=False)


def macos(patch, folder):
    """The user's keychain has two authorities, and only one is marked as trusted."""
    trusted, other = saved(SYSTEM, folder / "system.pem"), saved(STRANGER, folder / "other.pem")
    program = folder / "security"
    program.write_text(
        f'#!/bin/sh\nif [ "$1" = verify-cert ]; then cmp -s "$7" {trusted}\n'
        f'elif [ -z "$4" ]; then cat {other} {trusted}; fi\n'
    )
    program.chmod(0o700)
    patch.setattr(authorities, "_SECURITY", str(program))
    patch.setattr(authorities, "sys", SimpleNamespace(platform="darwin"))
    authorities._keychain_authorities.cache_clear()


@pytest.mark.parametrize("system", [environment, linux, no_bundle, windows, macos])
@ensureDeferred
async def test_the_ca_file_adds_to_the_systems_authorities(system, monkeypatch, tmp_path):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    system(monkeypatch, tmp_path)
    own = saved(OWN, tmp_path / "own.pem")
    async with Downloads(DOWNLOAD_CA_FILE=own) as downloads:
        for authority in (SYSTEM, OWN):
            with RawServer(tls=server_context(authority.issue_cert("127.0.0.1"))) as server:
                await gatherResults([downloads.get(server.url()) for _ in range(2)])
        with (
            RawServer(tls=server_context(STRANGER.issue_cert("127.0.0.1"))) as server,
            pytest.raises(CertificateError),
        ):
            await downloads.get(server.url())
    trusted = authorities.client_context(verify=True, ca_file=own).get_ca_certs(binary_form=True)
    assert [der(each) in trusted for each in (SYSTEM, OWN, STRANGER)] == [True, True, False]


def test_a_file_in_the_environment_stands_alone(monkeypatch, tmp_path):
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    environment(monkeypatch, tmp_path)
    assert authorities.system_authorities()[:2] == ([str(tmp_path / "system.pem")], None)


@ensureDeferred
async def test_plain_http_loads_no_authorities(monkeypatch, tmp_path):
    monkeypatch.setattr(tls, "system_authorities", None)
    with RawServer() as server:
        async with Downloads(DOWNLOAD_CA_FILE=saved(OWN, tmp_path / "own.pem")) as downloads:
            assert (await downloads.get(server.url())).body == b"hello"


def answer_after_renegotiating(listener, first, second):
    def context_of(certificate):
        context = SSL.Context(SSL.TLS_SERVER_METHOD)
        context.set_max_proto_version(SSL.TLS1_2_VERSION)
        context.set_session_cache_mode(SSL.SESS_CACHE_OFF)  # So its certificate is sent again.
        context.set_options(SSL.OP_NO_TICKET)
        with certificate.private_key_and_cert_chain_pem.tempfile() as path:
            context.use_certificate_file(path)
            context.use_privatekey_file(path)
        return context

    with listener.accept()[0] as plain, suppress(SSL.Error, OSError):
        secure = SSL.Connection(context_of(first), plain)
        secure.set_accept_state()
        secure.recv(4096)
        secure.set_context(context_of(second))
        secure.renegotiate()
        secure.do_handshake()
        plain.setblocking(False)
        while secure.renegotiate_pending() and select([plain], [], [], 10)[0]:
            with suppress(SSL.WantReadError):
                secure.recv(1)
        secure.sendall(HELLO)


@pytest.mark.parametrize("is_same_server", [True, False])
@ensureDeferred
async def test_a_server_may_renegotiate_but_not_become_another(handler, tmp_path, is_same_server):
    first = OWN.issue_cert("127.0.0.1")
    second = first if is_same_server else OWN.issue_cert("other.test")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = (listener, first, second)
        threading.Thread(target=answer_after_renegotiating, args=arguments, daemon=True).start()
        async with Downloads(handler, DOWNLOAD_CA_FILE=saved(OWN, tmp_path / "ca")) as downloads:
            reply = downloads.get(f"https://127.0.0.1:{listener.getsockname()[1]}/")
            if is_same_server:
                assert (await reply).body == b"hello"
            else:
                with pytest.raises(DownloadFailedError):
                    await reply


@ensureDeferred
async def test_crawls_on_windows_share_one_cap_on_sockets(monkeypatch):
    monkeypatch.setattr(pool, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(pool, "MOST_ON_WINDOWS", 5)
    reactor, counts = get_reactor(), []

    def count(response):
        counts.append(len(set(reactor.getReaders()) - before))

    with RawServer() as server:
        async with Downloads() as first, Downloads() as second:
            before = set(reactor.getReaders())
            for crawls in ([first], [second], [first, second]):
                urls = [server.url(host=f"h{len(counts)}-{number}.test") for number in range(12)]
                replies = [each.get(url).addCallback(count) for url in urls for each in crawls]
                await gatherResults(replies)
    assert len(counts) == 48
    assert max(counts) <= 5

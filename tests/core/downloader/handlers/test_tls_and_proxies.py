import socket
import ssl
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from datetime import datetime

import pytest
import trustme
from pytest_twisted import ensureDeferred

from minicrawl import exceptions
from minicrawl.core.downloader.handlers.http11 import TunnelError
from tests.support.proxies import dead_port, microsocks, tinyproxy
from tests.support.wire import CLOSE, HELLO, OK, Downloads, RawServer, server_context

CA = trustme.CA()
SITE = CA.issue_cert("127.0.0.1", "localhost", "*.site.test")
LOGIN = b"Basic " + b64encode(b"user:secret")


@pytest.fixture
def trust(tmp_path):
    CA.cert_pem.write_to_path(tmp_path / "ca.pem")
    return {"DOWNLOAD_CA_FILE": tmp_path / "ca.pem"}


@pytest.mark.parametrize("host", ["127.0.0.1", "a_b.site.test", "www.site.test."])
@ensureDeferred
async def test_https(handler, serve, trust, host):
    context, told = server_context(SITE), []
    context.sni_callback = lambda connection, name, context: told.append(name)
    with serve(HELLO, [OK + b"\r\n" + b"x" * 100_000, CLOSE], tls=context) as server:
        async with Downloads(handler, **trust) as downloads:
            first = await downloads.get(server.url(host=host))
            second = await downloads.get(server.url(host=host))
    assert (first.body, len(second.body)) == (b"hello", 100_000)
    assert second.certificate.dumpPEM() == SITE.cert_chain_pems[0].bytes()
    assert told == [None if host == "127.0.0.1" else host.rstrip(".")]


@pytest.mark.parametrize(
    ("certificate", "cause"),
    [
        (trustme.CA().issue_cert("127.0.0.1"), "issuer is not trusted"),
        (CA.issue_cert("other.test"), "another name"),
        (CA.issue_cert("127.0.0.1", not_after=datetime(2020, 1, 1)), "expired"),
    ],
)
@ensureDeferred
async def test_bad_certificates(handler, serve, trust, certificate, cause):
    with serve(tls=server_context(certificate)) as server:
        async with Downloads(handler, **trust) as downloads:
            # The unchecked connection is kept, and must not serve the checked request.
            await downloads.get(server.url(), meta={"download_verify_certificates": False})
            with pytest.raises(exceptions.CertificateError, match=f"{cause}.*DOWNLOAD_VERIFY_CERT"):
                await downloads.get(server.url())
        async with Downloads(handler, DOWNLOAD_VERIFY_CERTIFICATES=False) as downloads:
            await downloads.get(server.url())
            with pytest.raises(exceptions.CertificateError):
                await downloads.get(server.url(), meta={"download_verify_certificates": None})
    assert len(server.requests) == 2


@ensureDeferred
async def test_client_certificate(handler, serve, trust, tmp_path):
    context, ours = server_context(SITE), CA.issue_cert("crawler.test")
    context.verify_mode = ssl.CERT_REQUIRED
    CA.configure_trust(context)
    ours.cert_chain_pems[0].write_to_path(certificate := tmp_path / "client.pem")
    ours.private_key_pem.write_to_path(key := tmp_path / "client.key")
    identity = {"DOWNLOAD_CLIENT_CERTIFICATE": certificate, "DOWNLOAD_CLIENT_KEY": key}
    with serve(tls=context) as server:
        async with Downloads(handler, **trust, **identity) as downloads:
            assert (await downloads.get(server.url())).body == b"hello"
        async with Downloads(handler, **trust) as downloads:
            with pytest.raises(exceptions.DownloadFailedError):
                await downloads.get(server.url())


@pytest.mark.parametrize(
    "setting", ["DOWNLOAD_CA_FILE", "DOWNLOAD_CLIENT_CERTIFICATE", "DOWNLOAD_CLIENT_KEY"]
)
def test_a_missing_file_is_named_at_the_start(setting, tmp_path):
    with pytest.raises(exceptions.ConfigurationError, match=setting):
        Downloads(**{setting: tmp_path / "missing.pem"})


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
@pytest.mark.parametrize("start_proxy", [tinyproxy, microsocks])
@ensureDeferred
async def test_credentials_reach_the_proxy_alone(handler, serve, trust, start_proxy, secure):
    serve = serve if secure else RawServer
    tls, header = server_context(SITE) if secure else None, {"Proxy-Authorization": LOGIN}
    with start_proxy("user", "secret") as proxy, serve(tls=tls) as server:
        async with Downloads(handler, **trust) as downloads:
            for arguments in (
                {"meta": {"proxy": proxy.url_with("user", "s%65cret")}},
                {"meta": {"proxy": proxy.url}, "headers": header},
                {"headers": header},
            ):
                assert (await downloads.get(server.url(), **arguments)).body == b"hello"
            # A connection that was opened with the password is not lent to those without it.
            for url in proxy.url, proxy.url_with("user", "wrong"):
                refused = downloads.get(server.url(), meta={"proxy": url})
                refusal = await refused.addErrback(lambda failure: failure.value)
                assert refusal.status in (401, 407)
                assert isinstance(refusal, TunnelError) == (secure or start_proxy is microsocks)
    assert len(server.requests) == 3
    assert b"authorization" not in b"".join(server.requests).lower()


@ensureDeferred
async def test_a_header_set_for_another_proxy_is_not_sent(handler):
    with RawServer() as proxy:
        meta = {"proxy": f"127.0.0.1:{proxy.port}", "_auth_proxy": "http://earlier.test:1"}
        async with Downloads(handler) as downloads:
            await downloads.get(
                "http://a.test/p", meta=meta, headers={"Proxy-Authorization": LOGIN}
            )
    assert proxy.requests == [b"GET http://a.test/p HTTP/1.1\r\nHost: a.test\r\n\r\n"]


@pytest.mark.parametrize(("scheme", "lookups"), [("socks5", ["localhost"]), ("socks5h", [])])
@ensureDeferred
async def test_who_resolves_names_for_socks(handler, names, scheme, lookups):
    with microsocks() as proxy, RawServer() as server:
        async with Downloads(handler) as downloads:
            meta = {"proxy": proxy.url.replace("socks5", scheme)}
            assert (await downloads.get(server.url(host="localhost"), meta=meta)).body == b"hello"
    assert names.asked == lookups


@contextmanager
def tunnelling_proxy_on_tls(port):
    """tinyproxy cannot listen with TLS. This one leads every tunnel to one loopback port."""

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)

    def relay(client):
        with socket.create_connection(("127.0.0.1", port)) as upstream:
            threading.Thread(target=copy, args=(upstream, client), daemon=True).start()
            copy(client, upstream)

    context = server_context(CA.issue_cert("localhost"))
    context.num_tickets = 0
    with RawServer(HELLO, [OK + b"\r\n", relay, CLOSE], tls=context) as proxy:
        yield proxy


@ensureDeferred
async def test_an_https_proxy(handler, serve, trust):
    with serve(tls=server_context(SITE)) as server, tunnelling_proxy_on_tls(server.port) as via:
        meta = {"proxy": via.url(host="user:secret@localhost")}
        async with Downloads(handler, **trust) as downloads:
            for url in "http://a.site.test/", "https://a.site.test/":
                assert (await downloads.get(url, meta=meta)).body == b"hello"
        async with Downloads(handler) as downloads:
            with pytest.raises(exceptions.CertificateError, match="localhost"):
                await downloads.get("http://a.site.test/", meta=meta)
    assert [request.split()[:2] for request in via.requests] == [
        [b"GET", b"http://a.site.test/"],
        [b"CONNECT", b"a.site.test:443"],
    ]
    assert all(LOGIN in request for request in via.requests)
    assert server.requests == [b"GET / HTTP/1.1\r\nHost: a.site.test\r\n\r\n"]


@ensureDeferred
async def test_a_bad_proxy_is_never_bypassed_and_no_password_is_shown(handler):
    with dead_port() as port, RawServer(CLOSE) as rude, RawServer(tls=server_context(SITE)) as site:
        async with Downloads(handler) as downloads:
            for proxy, error in [
                (f"http://u:secret@127.0.0.1:{port}", exceptions.DownloadConnectionRefusedError),
                (f"http://u:secret@127.0.0.1:{rude.port}", TunnelError),
                (f"socks4://u:secret@127.0.0.1:{port}", exceptions.InvalidRequestError),
                (f"http://u:secret/x@127.0.0.1:{port}", exceptions.InvalidRequestError),
                (b"http://u:secret@127.0.0.1", exceptions.InvalidRequestError),
            ]:
                with pytest.raises(error, match="proxy") as raised:
                    await downloads.get(site.url(), meta={"proxy": proxy})
                assert "secret" not in str(raised.value)
    assert not site.peers


def test_a_client_certificate_needs_its_own_key(tmp_path):
    SITE.private_key_and_cert_chain_pem.write_to_path(both := tmp_path / "both.pem")
    Downloads(DOWNLOAD_CLIENT_CERTIFICATE=both)
    CA.private_key_pem.write_to_path(other := tmp_path / "other.key")
    for key in other, tmp_path / "missing.key":
        with pytest.raises(exceptions.ConfigurationError, match="DOWNLOAD_CLIENT_KEY"):
            Downloads(DOWNLOAD_CLIENT_CERTIFICATE=both, DOWNLOAD_CLIENT_KEY=key)

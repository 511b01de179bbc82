import pytest

from tests.support.http2 import CA, H2, TranslatingServer
from tests.support.wire import DEFAULT, TREQ, LoopbackNames, RawServer


@pytest.fixture(params=[DEFAULT, TREQ, H2], ids=["default", "treq", "http2"])
def handler(request):
    return request.param


@pytest.fixture
def trusted(tmp_path, monkeypatch):
    """The system trusts the HTTP/2 servers' own certificate."""
    CA.cert_pem.write_to_path(tmp_path / "system.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))


@pytest.fixture
def serve(handler, trusted):
    """The class of server that speaks the handler's best protocol."""
    return TranslatingServer if handler == H2 else RawServer


@pytest.fixture(autouse=True)
def names():
    with LoopbackNames() as resolver:
        yield resolver

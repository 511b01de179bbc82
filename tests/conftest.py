from contextlib import closing
from inspect import iscoroutinefunction

import pytest
from hypothesis import settings
from pytest_twisted import ensureDeferred
from twisted.python.failure import Failure

from minicrawl._async.reactor import install_reactor

# Before anything imports a reactor: tests run on the one that users get.
install_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")

from tests.support import cli  # noqa: E402
from tests.support.forks import ForkServer  # noqa: E402
from tests.support.launcher import Launcher  # noqa: E402
from tests.support.redis import RedisServer  # noqa: E402
from tests.support.site import Site  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_clean_failure = Failure.cleanFailure


def pytest_sessionstart():
    """pytest-twisted switches this off, and so hides the tracebacks that Twisted 24.3 loses."""
    Failure.cleanFailure = _clean_failure


def pytest_itemcollected(item):
    """On Twisted 24.3, an async test that lacks the mark would pass without being run."""
    if iscoroutinefunction(item.function):
        ensureDeferred(item.function)


@pytest.fixture(autouse=True)
def no_proxy_from_the_environment(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture(scope="session")
def fork_server():
    with closing(ForkServer()) as server:
        yield server


@pytest.fixture(autouse=True)
def forked_commands(request, fork_server):
    """Starting Python and importing the package would take longer than most tests' crawls."""
    if not request.node.get_closest_marker("fresh_python"):
        cli.fork_server = fork_server
    yield
    cli.fork_server = None


@pytest.fixture
def launcher():
    return Launcher()


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path, "--appendonly", "yes") as server:
        yield server


@pytest.fixture
def site():
    with Site() as server:
        yield server

import pytest

from tests.support.postgresql import PostgresServer
from tests.support.tables import Database

pytest.register_assert_rewrite("tests.conformance")


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    return Database(postgres_server.emptied())


@pytest.fixture
def sqlite(tmp_path):
    return Database(f"sqlite:///{tmp_path}/shop.db")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)

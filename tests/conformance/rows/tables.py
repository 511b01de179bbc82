"""Tables, beside the matrix's own feed."""

from tests.conformance import pages
from tests.conformance.row import Row


def table_row(name, fixture, flag, key=None, **more):
    expected = pages.items(repeat=key is None)

    def options(cell):
        return [flag, cell.fixture(fixture).feed(key=key)]

    def check(cell):
        database = cell.fixture(fixture)
        assert database.rows(order="page") == expected
        if "redis" in cell.traits:
            result = cell.command("job", cell.redis_url, "--export", database.feed("exported"))
            assert result.returncode == 0, result.stderr
            assert database.rows("exported", "page") == pages.items()

    return Row(name, {}, needs_data=True, options=options, check=check, **more)


ROWS = [
    table_row("sqlite_appended", "sqlite", "-o", refused={"redis": "&key=FIELD"}),
    table_row("sqlite_by_key", "sqlite", "-o", "page"),
    table_row("sqlite_replaced", "sqlite", "-O", refused={"redis": "--export"}),
    table_row("postgresql_appended", "postgres", "-o", refused={"redis": "&key=FIELD"}),
    table_row("postgresql_by_key", "postgres", "-o", "page"),
    table_row("postgresql_replaced", "postgres", "-O", refused={"redis": "--export"}),
]

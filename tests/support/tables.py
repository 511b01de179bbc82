"""Look into the databases that feeds write to, with their own drivers."""

import sqlite3
from contextlib import closing


class Database:
    """``url`` is a feed's address without its parameters."""

    def __init__(self, url):
        self.url = url
        self.is_sqlite = url.startswith("sqlite:")

    def feed(self, table="items", key=None):
        return f"{self.url}?table={table}" + (f"&key={key}" if key else "")

    def connect(self):
        if self.is_sqlite:
            path = self.url.removeprefix("sqlite:///")
            return sqlite3.connect(path, 60, isolation_level=None, check_same_thread=False)
        import psycopg

        return psycopg.connect(self.url, autocommit=True)

    def run(self, *statements):
        """The rows of the last."""
        with closing(self.connect()) as connection:
            for statement in statements:
                cursor = connection.execute(statement)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor] if names else None

    def rows(self, table="items", order=None):
        return self.run(f"SELECT * FROM {table}" + (f" ORDER BY {order}" if order else ""))

    def column(self, name, table="items"):
        return sorted(row[name] for row in self.rows(table))

    def types(self, table="items"):
        """Empty if there is no such table."""
        if self.is_sqlite:
            rows = self.run(f"SELECT name, type FROM pragma_table_info('{table}')")
        else:
            rows = self.run(
                "SELECT column_name AS name, data_type AS type FROM information_schema.columns "
                f"WHERE table_name = '{table}' ORDER BY ordinal_position"
            )
        return {row["name"]: row["type"] for row in rows}

"""Reads a feed's URI: which database, which table, and by which key."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from minicrawl.extensions.tables.database import RECEIPTS, Database

# People leave "/", "#" and "@" in a password as they are. An "@" in a parameter is not its end,
# unless the parameters only begin after it.
_LOGIN = re.compile(r"([^:/@?]*)(?::((?:(?!\?\w+=(?![^\s@]*@[^\s?&]*\?)).)*))?@")
# The user and the options choose the schema, by the search path.
_PLACE_PARAMETERS = ("host", "hostaddr", "port", "dbname", "service", "user", "options")


class BadAddress(ValueError):
    """The message continues a sentence that begins with the feed's name."""


@dataclass(frozen=True)
class Address:
    table: str
    key: tuple[str, ...]
    path: Path | None = None  # of an SQLite file
    server: str = ""  # the host, port and database of PostgreSQL, as in a URL
    parameters: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def identity(self) -> Hashable:
        """The same for two addresses of one table, as far as their text can tell."""
        if self.path is not None:
            return self.path.resolve(), self.table.encode().lower()
        return self.server, self.table, *map(self.parameters.get, _PLACE_PARAMETERS)

    def build_database(self) -> Database:
        if self.path is not None:
            from minicrawl.extensions.tables.sqlite import Sqlite

            return Sqlite(self.path, self.table)
        try:
            from minicrawl.extensions.tables.postgresql import Postgresql
        except ImportError:
            raise BadAddress(
                "needs psycopg. Install it: pip install 'minicrawl[postgresql]'"
            ) from None
        try:
            return Postgresql(self.server, self.parameters, self.table)
        except ValueError as error:
            raise BadAddress(f"has an address that cannot be used: {error}") from None


def parse_address(uri: str) -> Address:
    scheme, _, rest = uri.partition(":")
    is_file = scheme.lower() == "sqlite"
    if not rest.startswith("///" if is_file else "//"):
        example = "sqlite:///shop.db" if is_file else "postgresql://user@host/shop"
        raise BadAddress(f"needs an address such as {example}?table=products")
    rest = rest[3 if is_file else 2 :]
    login = None if is_file else _LOGIN.match(rest)
    place, _, query = rest[login.end() if login else 0 :].partition("?")
    parameters = _parameters_of(query)
    table = parameters.pop("table", "")
    if not table or not table.isprintable():
        raise BadAddress("names no table. Add ?table=NAME, and put the whole address in quotes")
    if table.lower().rpartition(".")[2] == RECEIPTS:
        raise BadAddress("names the table that keeps receipts. Choose another name")
    key = _key_of(parameters.pop("key")) if "key" in parameters else ()
    if is_file:
        if parameters:
            raise BadAddress(f"has the unknown parameter {min(parameters)!r}. Use table and key")
        if place in ("", ":memory:"):
            raise BadAddress("names no file. Write it as sqlite:///shop.db?table=products")
        return Address(table, key, path=Path(unquote(place)).expanduser().absolute())
    for name, value in zip(("user", "password"), login.groups() if login else (), strict=False):
        if value:
            parameters.setdefault(name, unquote(value))
    return Address(table, key, server=place, parameters=parameters)


def _parameters_of(query: str) -> dict[str, str]:
    """As libpq reads them, for which a plus is no space."""
    parameters = {}
    for pair in filter(None, query.split("&")):
        name, equals, value = pair.partition("=")
        if not equals:  # Not quoted, since it may be the rest of a password.
            raise BadAddress("has a parameter without a value. In a value, write & as %26")
        if name in parameters:
            raise BadAddress(f"has {name} twice. For a key of two fields, write key=shop,sku")
        parameters[name] = unquote(value)
    return parameters


def _key_of(text: str) -> tuple[str, ...]:
    key = tuple(dict.fromkeys(name.strip() for name in text.split(",")))
    if not all(key):
        raise BadAddress("has an empty key. Name its fields, as in key=sku or key=shop,sku")
    return key

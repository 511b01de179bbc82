"""How fields become columns, and values become cells."""

import enum
import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pydantic
import pytest

import minicrawl
from tests.support.tables import TableFeed, load

NOON = datetime(2024, 5, 1, 12, 30)
ZONED = datetime(2024, 5, 1, 12, 30, tzinfo=timezone(timedelta(hours=2)))
EVERY_KIND = {
    "name": "Bìluóchūn 🍵",
    "count": 3,
    "price": 0.1 + 0.2,
    "in_stock": True,
    "tags": ["green", {"é": None}],
    "exact": Decimal("19.90"),
    "day": date(2024, 5, 1),
    "local": NOON,
    "zoned": ZONED,
    "huge": 10**30,
    "note": None,
}


async def test_the_types_in_postgresql(postgres):
    await load(postgres.feed(), [EVERY_KIND])
    assert postgres.rows() == [EVERY_KIND]
    assert list(postgres.types().values()) == [
        *("text", "bigint", "double precision", "boolean", "jsonb", "numeric", "date"),
        *("timestamp without time zone", "timestamp with time zone", "numeric", "text"),
    ]


async def test_the_types_in_sqlite(sqlite):
    await load(sqlite.feed(), [EVERY_KIND])
    as_text = {
        "tags": '["green", {"é": null}]',
        "exact": "19.90",
        "day": "2024-05-01",
        "local": "2024-05-01T12:30:00",
        "zoned": "2024-05-01T12:30:00+02:00",
        "huge": str(10**30),
    }
    assert sqlite.rows() == [EVERY_KIND | as_text]
    assert list(sqlite.types().values()) == [
        "TEXT",
        "INTEGER",
        "REAL",
        "BOOLEAN",
        *["TEXT"] * 6,
        "",
    ]
    assert sqlite.types("minicrawl_receipts") == {}


async def test_each_kind_of_item_has_the_values_of_json_lines(database, tmp_path):
    class Size(enum.Enum):
        BIG = "2 litres"

    class Model(pydantic.BaseModel):
        value: pydantic.HttpUrl

    @dataclass
    class Data:
        value: object

    class Declared(minicrawl.Item):
        value = minicrawl.Field(serializer=str.upper)

    items = [Model(value="http://shop.test/a"), Data(Size.BIG), Declared(value="tea")]
    items += [{"value": each} for each in (UUID(int=1), b"caf\xc3\xa9", b"\xff")]
    lines = tmp_path / "items.jsonl"
    await load(None, items, {"FEEDS": {database.feed(): {}, lines: {}}})
    assert database.rows() == [json.loads(line) for line in lines.read_bytes().splitlines()]
    assert len(database.rows()) == len(items)


async def test_a_late_field_becomes_a_column(database):
    feed = await TableFeed(database.feed()).open()
    await feed.send({"a": 1}, {"b": "x"})
    await feed.send({"c": 2.5, "a": 2}, {})
    await feed.close()
    assert list(database.types()) == ["a", "b", "c"]
    assert [list(row.values()) for row in database.rows()] == [
        [1, None, None],
        [None, "x", None],
        [2, None, 2.5],
        [None, None, None],
    ]


@pytest.mark.parametrize("is_one_batch", [False, True])
async def test_mixed_values_lose_nothing(database, is_one_batch):
    # The first value and the second, and what PostgreSQL has of them.
    cases = {
        "fraction": (1, 1.5, [1, 1.5]),
        "digits": (7, "007", ["7", "007"]),
        "words": ("N/A", 0.1 + 0.2, ["N/A", "0.30000000000000004"]),
        "float": (0.1 + 0.2, "1.50", ["0.30000000000000004", "1.50"]),
        "long": (2**53 + 1, 0.5, [2**53 + 1, 0.5]),
        "long_later": (0.5, 2**53 + 1, [0.5, 2**53 + 1]),
        "flag": (True, "maybe", ["true", "maybe"]),
        "empty": (None, 5, [None, 5]),
    }
    first, second = ({name: case[n] for name, case in cases.items()} | {"n": n} for n in (0, 1))
    feed = await TableFeed(database.feed()).open()
    for batch in [[first, second]] if is_one_batch else [[first], [second]]:
        await feed.send(*batch)
    await feed.close()
    rows = database.rows(order="n")
    for name, (*given, in_postgresql) in cases.items():
        assert [row[name] for row in rows] == (given if database.is_sqlite else in_postgresql), name


async def test_times_and_lists_become_the_same_text_early_and_late(postgres):
    feed = await TableFeed(postgres.feed()).open()
    early = {"when": NOON, "tags": ["é", 1]}
    for item in (early, {"when": "soon", "tags": "é"}, early):
        await feed.send(item)
    await feed.close()
    assert postgres.column("when") == ["2024-05-01T12:30:00"] * 2 + ["soon"]
    assert postgres.column("tags") == ['["é", 1]'] * 2 + ["é"]


async def test_a_key_that_is_widened_stays_a_key(database):
    feed = await TableFeed(database.feed(key="sku")).open()
    await feed.send({"sku": 7, "n": 1})
    await feed.send({"sku": "007", "n": 2})
    await feed.send({"sku": 7, "n": 3})
    await feed.close()
    assert [(str(row["sku"]), row["n"]) for row in database.rows(order="n")] == [
        ("007", 2),
        ("7", 3),
    ]


@pytest.mark.parametrize("keys", [[[7], ["7"]], [["7"], [7]], [[7, "7"]]])
async def test_a_number_and_its_text_are_one_key(database, keys):
    feed = await TableFeed(database.feed(key="sku")).open()
    for batch in keys:
        await feed.send(*({"sku": key, type(key).__name__: "seen"} for key in batch))
    await feed.close()
    assert database.rows() == [{"sku": "7", "int": "seen", "str": "seen"}]


async def test_an_existing_table_keeps_its_types_and_defaults(database):
    number = "INTEGER" if database.is_sqlite else "serial"
    database.run(
        f"CREATE TABLE items (id {number} PRIMARY KEY, price double precision, code text, "
        "count integer, shop text NOT NULL DEFAULT 'main')"
    )
    before = database.types()
    items = [
        {"Price": "12.50", "code": 0.1 + 0.2, "count": 2.0},
        {"code": True, "shop": "outlet", "late": 1},
        {"code": {"a": "é"}},
    ]
    run = await load(database.feed(), items)
    assert not run.crawler.failed
    assert [list(row.values()) for row in database.rows(order="id")] == [
        [1, 12.5, "0.30000000000000004", 2, "main", None],
        [2, None, "true", None, "outlet", 1],
        [3, None, '{"a": "é"}', None, "main", None],
    ]
    assert list(database.types().items())[:-1] == list(before.items())


@pytest.mark.parametrize("overwrite", [False, True])
async def test_a_later_night_loses_no_number_and_alters_no_text(database, overwrite, caplog):
    await load(database.feed(), [{"n": 0, "price": 1, "sku": 7, "cut": None}])
    items = [{"n": 1, "price": 1.5, "sku": 8, "cut": 0.5}, {"n": 2, "sku": "007"}]
    run = await load(database.feed(), items, overwrite=overwrite)
    assert database.rows(order="n")[-1] == items[0]
    assert database.types()["sku"] in ("INTEGER", "bigint")
    assert run.stats["feedexport/unwritten_count"] == 1
    assert "cannot keep the text '007'" in caplog.text


async def test_which_columns_a_later_night_widens(postgres, caplog):
    first = {"exact": 1, "long": 0.5, "settled": 1, "viewed": 1, "word": None}
    await load(postgres.feed(), [first])
    await load(postgres.feed(), [{"word": "a"}], overwrite=True)
    postgres.run(
        "COMMENT ON COLUMN items.settled IS NULL",
        "ALTER TABLE items ADD own bigint",
        "CREATE VIEW shown AS SELECT viewed FROM items",
    )
    good = {"exact": Decimal("19.90"), "long": 2**53 + 1, "word": 5}
    bad = [{"settled": 1.5}, {"viewed": 1.5}, {"own": 1.5}]
    await load(postgres.feed(), [good] * 3 + bad, overwrite=True)
    assert postgres.run("SELECT exact, long, word FROM items") == [good | {"word": "5"}] * 3
    assert list(postgres.types().values()) == [*["numeric"] * 2, *["bigint"] * 2, "text", "bigint"]
    assert "for type bigint: \"1.5\", in the column 'own'" in caplog.text
    assert "'viewed' should be double precision, but keeps its type: cannot alter" in caplog.text


async def test_a_column_of_numbers_alters_no_value(database):
    database.run("CREATE TABLE items (n integer, whole bigint, part double precision)")
    codes = ["007", "+4930123", "12E3", "-01.5", str(10**30 + 1), 10**30 + 1]
    bad = [{name: code} for code in codes for name in ("whole", "part")]
    bad += [{"part": each} for each in (2**53 + 1, "9007199254740993", Decimal(1) / 3)]
    good = [
        (" 12 ", "12.50"),
        (str(2**53 + 1), Decimal("0.1")),
        (Decimal("2.00"), "0.30000000000000004"),
    ]
    items = [{"n": n, "whole": whole, "part": part} for n, (whole, part) in enumerate(good)]
    run = await load(database.feed(), bad + items)
    assert [list(row.values()) for row in database.rows(order="n")] == [
        [0, 12, 12.5],
        [1, 2**53 + 1, 0.1],
        [2, 2, 0.1 + 0.2],
    ]
    assert run.stats["feedexport/unwritten_count"] == len(bad)


async def test_postgresql_guesses_at_no_value_and_tells_of_rounding(postgres, caplog):
    postgres.run("CREATE TABLE items (day date, seen timestamp, price numeric(9, 2), part real)")
    bad = [{"day": each} for each in ("01/02/2024", "today", NOON)]
    bad += [{"seen": "now"}, {"price": "NaN"}, {"price": Decimal("1E+9999999")}]
    good = {"day": "2024-05-01", "seen": ZONED.isoformat(), "price": 1.239, "part": 0.5}
    await load(postgres.feed(), [*bad, good])
    assert [list(row.values()) for row in postgres.rows()] == [
        [NOON.date(), NOON.replace(hour=10), Decimal("1.24"), 0.5]
    ]
    assert "'day' is date, which cannot keep 'today'" in caplog.text
    assert caplog.text.count("which rounds") == 1
    assert "'price' is numeric(9,2), which rounds numbers such as 1.239" in caplog.text


async def test_other_types_of_postgresql(postgres):
    postgres.run(
        "CREATE TABLE items (tags text[], data bytea, word json, seen timestamp(0), id uuid)"
    )
    item = {"tags": ["a,b", "{c}"], "data": b"\xff\\", "word": "[1]", "id": UUID(int=1)}
    await load(postgres.feed(), [item | {"seen": ZONED}])
    assert postgres.rows() == [item | {"seen": ZONED.astimezone(UTC).replace(tzinfo=None)}]


async def test_other_types_of_sqlite(sqlite, caplog):
    sqlite.run("CREATE TABLE items (n INTEGER, data BLOB) STRICT")
    await load(sqlite.feed(), [{"n": 1, "data": b"\xff"}, {"n": "one"}, {"n": 10**30}])
    assert sqlite.rows() == [{"n": 1, "data": b"\xff"}]
    assert "cannot store TEXT value in INTEGER column items.n" in caplog.text
    assert "the column 'n' would round" in caplog.text


async def test_names_and_values_never_become_sql(database):
    database.run("CREATE TABLE other (n integer)")
    usable = [
        'x"); DROP TABLE other; --',
        "100%s",
        "%(a)s",
        "$1",
        "?",
        "a b",
        "select",
        "名前",
        "'",
    ]
    item = {name: f"'); DROP TABLE other; -- {name}" for name in usable}
    address = database.feed("my%22%20table", key="select")
    for _ in range(2):
        assert not (await load(address, [item])).crawler.failed
    assert database.rows('"my"" table"') == [item]
    assert database.rows("other") == []


async def test_a_name_that_no_column_can_have_gets_the_same_other_in_each_run(database):
    names = ["", "a\0b", "\x1b[2J", "\ud800", "xmin", "name", "Name", "é" * 40, "é" * 41, 5]
    item = {name: number for number, name in enumerate(names)}
    for each in (item, dict(reversed(item.items()))):
        assert not (await load(database.feed(), [each])).crawler.failed
    assert [list(row.values()) for row in database.rows()] == [list(range(len(names)))] * 2
    assert all(name.isprintable() for name in database.types())


async def test_an_item_with_too_many_fields_costs_no_other(database, caplog):
    await load(database.feed(), [{"a": 1}, dict.fromkeys(map(str, range(1500)), 1), {"b": 2}])
    assert database.rows() == [{"a": 1, "b": None}, {"a": None, "b": 2}]
    assert "over 1,500 columns" in caplog.text


async def test_rows_that_share_few_fields_keep_their_order(sqlite):
    items = [{"n": n, f"f{n % 150}": n} for n in range(1500)]
    feed = await TableFeed(sqlite.feed()).open()
    await feed.send(*items)
    await feed.close()
    filled = [{k: v for k, v in row.items() if v is not None} for row in sqlite.rows()]
    assert filled == items


async def test_fields_and_classes_are_chosen_as_for_a_file(database):
    items = [{"a": 1, "b": 2}, minicrawl.Item()]
    await load(database.feed(), items, fields={"b": "Bee"}, item_classes=[dict])
    assert database.rows() == [{"Bee": 2}]


async def test_a_schema_and_a_parameter_in_the_name(postgres):
    postgres.run("CREATE SCHEMA night")
    await load(postgres.feed("night.%(name)s"), [{"a": 1}])
    assert postgres.rows("night.test") == [{"a": 1}]
    assert postgres.rows("night.minicrawl_receipts") == []

import io
import math
import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet
from pytest_twisted import ensureDeferred

import minicrawl
from minicrawl.exceptions import ConfigurationError
from minicrawl.exporters import ParquetItemExporter
from tests.support.feeds import Job, export, read_parquet

NOON = datetime(2026, 3, 1, 12, 0, 0, 123456)
PARIS_NOON = NOON.replace(tzinfo=timezone(timedelta(hours=1)))


def table_of(items, **options):
    file = io.BytesIO()
    exporter = ParquetItemExporter(file, **options)
    exporter.start_exporting()
    for item in items:
        exporter.export_item(item)
    exporter.finish_exporting()
    return parquet.read_table(file)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["2026-03-01", "", None], pa.string()),
        ([None], pa.string()),
        ([True, False], pa.bool_()),
        ([2**63 - 1, -(2**63)], pa.int64()),
        ([1, 1.5, 2**53, math.inf], pa.float64()),
        ([Decimal("1.50"), Decimal("0.125"), 7, Decimal("1E+3")], pa.decimal128(38, 3)),
        ([date(1, 1, 1), date(2026, 3, 1)], pa.date32()),
        ([NOON], pa.timestamp("us")),
        ([PARIS_NOON, NOON.replace(tzinfo=UTC)], pa.timestamp("us", "UTC")),
        ([time(1, 2, 3, 4)], pa.time64("us")),
        ([[], [1, None], [2.5]], pa.list_(pa.float64())),
        ([[]], pa.list_(pa.string())),
        ([{"w": 1, "h": None}, {"h": "x", "w": 2}], pa.struct({"w": pa.int64(), "h": pa.string()})),
        ([[{"a": [1]}], None], pa.list_(pa.struct({"a": pa.list_(pa.int64())}))),
    ],
    ids=str,
)
def test_a_column_has_the_type_of_its_values(values, kind):
    column = table_of({"v": value} for value in values)["v"]
    assert (column.type, column.to_pylist()) == (kind, values)


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([12, "n/a", None, 1.5], ["12", "n/a", None, "1.5"]),
        ([True, 1], ["true", "1"]),
        ([2**53 + 1, 0.5], ["9007199254740993", "0.5"]),
        ([2**64], ["18446744073709551616"]),
        ([{}], ["{}"]),
        ([{"a": 1}, {"b": "é"}], ['{"a": 1}', '{"b": "é"}']),
        ([[1, "a"], "b"], ['[1, "a"]', "b"]),
        ([Decimal("1.50"), "007", 0.1], ["1.50", "007", "0.1"]),
        ([Decimal("1" * 39)], ["1" * 39]),
        ([date(2026, 3, 1), "soon", "20260301"], ["2026-03-01", "soon", "20260301"]),
        ([NOON, PARIS_NOON], [NOON.isoformat(), PARIS_NOON.isoformat()]),
        (["half \ud83d", "nul \0"], ["half \\ud83d", "nul \0"]),
    ],
    ids=ascii,
)
def test_values_that_no_type_holds_are_text(values, texts):
    assert table_of({"v": value} for value in values)["v"].to_pylist() == texts


def test_a_field_or_a_type_may_come_after_any_number_of_items():
    items = [{"n": n, "price": 1, "code": n, "text": "x" * 300} for n in range(5000)]
    rows = table_of([*items, {"price": 1.5, "code": "A1", "late": True}]).to_pylist()
    assert rows[7] == {"n": 7, "price": 1, "code": "7", "text": "x" * 300, "late": None}
    assert rows[5000:] == [{"n": None, "price": 1.5, "code": "A1", "text": None, "late": True}]


def test_chosen_and_declared_fields_are_columns_even_if_empty():
    class Tea(minicrawl.Item):
        name = minicrawl.Field(serializer=str.upper)
        price = minicrawl.Field()

    assert table_of([Tea(name="a")]).to_pylist() == [{"name": "A", "price": None}]
    assert table_of([], fields_to_export={"b": "B", "a": "A"}).column_names == ["B", "A"]
    assert table_of([{1: "a", None: "b", "\ud83d": "c"}]).column_names == ["1", "null", "\\ud83d"]


def test_rows_that_pyarrows_parser_refuses_are_written_all_the_same():
    assert table_of([{1: "a", "1": "b"}]).to_pylist() == [{"1": "b"}]
    assert math.isnan(table_of([{"v": math.nan}])["v"][0].as_py())


def test_no_value_is_too_odd():
    dice = random.Random(0)

    def value(depth):
        leaves = [None, 1, 2**70, 0.5, "a", True, NOON, Decimal("1.5"), b"\xff", [], {}]
        if not depth or dice.random() < 0.4:
            return dice.choice(leaves)
        inner = [value(depth - 1) for _ in range(dice.randint(1, 2))]
        return inner if dice.random() < 0.5 else dict(zip("ab", inner, strict=False))

    items = [{f"f{n}": value(3) for n in range(300)} for _ in range(2)]
    for item, row in zip(items, table_of(items).to_pylist(), strict=True):
        assert [each is None for each in row.values()] == [each is None for each in item.values()]


@ensureDeferred
async def test_an_item_with_too_many_fields_costs_only_itself(tmp_path):
    path = tmp_path / "a.parquet"
    feeds = await export(path, [{"a": 1}, dict.fromkeys(range(16_384)), {"b": object()}])
    assert read_parquet(path) == [{"a": 1}]
    assert feeds.crawler.stats.get_value("feedexport/unwritten_count") == 2


@ensureDeferred
async def test_appending_widens_only_the_columns_that_need_it(tmp_path):
    path = tmp_path / "a.parquet"
    old = {
        "small": pa.array([1], pa.int8()),
        "grown": pa.array([1], pa.int8()),
        "mixed": pa.array([2.5], pa.float32()),
        "flag": pa.array([1.0]),
        "unknown": pa.array([None], pa.string()),
        "at": pa.array([1], pa.timestamp("ns", "Europe/Paris")),
        "kind": pa.array(["tea"]).dictionary_encode(),
        "pairs": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int32())),
    }
    parquet.write_table(pa.table(old), path)
    new = {"small": 2, "grown": 1000, "mixed": "n/a", "flag": True, "unknown": 3, "kind": "pot"}
    await export(path, [{**new, "at": PARIS_NOON, "late": "x"}])
    table = parquet.read_table(path)
    for name in ("small", "at", "kind", "pairs"):
        assert table[name].type == old[name].type
    assert table["at"].cast(pa.int64())[0].as_py() == 1
    assert table.drop_columns("at").to_pydict() == {
        "small": [1, 2],
        "grown": [1, 1000],
        "mixed": ["2.5", "n/a"],
        "flag": ["1.0", "true"],
        "unknown": [None, 3],
        "kind": ["tea", "pot"],
        "pairs": [[("a", 1)], None],
        "late": [None, "x"],
    }


@pytest.mark.parametrize("ordered", [False, True])
@ensureDeferred
async def test_categories_may_outgrow_the_numbers_that_another_program_gave_them(tmp_path, ordered):
    path = tmp_path / "a.parquet"
    kind = pa.DictionaryArray.from_arrays(pa.array([1], pa.int8()), ["z", "tea"], ordered=ordered)
    old = pa.table({"kind": kind, "kinds": pa.ListArray.from_arrays([0, 1], kind)})
    parquet.write_table(old.replace_schema_metadata({"by": "another"}), path)
    names = [str(n) for n in range(400)]
    for night in (names[:100], names[100:200], names[200:]):
        await export(path, [{"kind": name, "kinds": [name], "late": 1} for name in night])
    table = parquet.read_table(path)
    assert table["kind"].to_pylist() == ["tea", *names]
    assert table["kinds"].to_pylist() == [[name] for name in ("tea", *names)]
    assert table["kind"].type == pa.dictionary(pa.int32(), pa.string(), ordered)
    assert table.schema.metadata == {b"by": b"another"}


@ensureDeferred
async def test_sparks_far_dates_are_kept(tmp_path):
    path = tmp_path / "a.parquet"
    old = pa.table({"until": [datetime(9999, 12, 31)]})
    parquet.write_table(old, path, use_deprecated_int96_timestamps=True, store_schema=False)
    await export(path, [{"until": NOON}])
    assert read_parquet(path) == [{"until": datetime(9999, 12, 31)}, {"until": NOON}]


@ensureDeferred
async def test_a_type_that_would_become_bytes_is_refused(tmp_path):
    # Made in DuckDB: COPY (SELECT INTERVAL 1 DAY AS wait) TO 'interval.parquet'
    old = Path(__file__).with_name("interval.parquet").read_bytes()
    path = tmp_path / "a.parquet"
    path.write_bytes(old)
    with pytest.raises(ConfigurationError, match="'wait' would lose its type, INTERVAL"):
        await export(path, [{"a": 2}])
    assert path.read_bytes() == old


@ensureDeferred
async def test_a_file_that_is_cut_short_is_refused_untouched(tmp_path):
    path = tmp_path / "a.parquet"
    await export(path, [{"a": 1}])
    path.write_bytes(cut := path.read_bytes()[:-5])
    with pytest.raises(ConfigurationError, match=r"not a whole Parquet file.*-O"):
        await export(path, [{"a": 2}])
    assert path.read_bytes() == cut


@ensureDeferred
async def test_a_resumed_job_remembers_types_and_forgets_what_was_not_committed(tmp_path):
    path = tmp_path / "a.parquet"
    job = Job(tmp_path, {path: {}})
    job.run()
    job.exporter.write({"day": date(2026, 3, 1)})
    job.commit()
    job.exporter.write({"day": "soon", "lost": 1})
    await job.kill()
    job.run()
    await job.stop()
    assert read_parquet(path) == [{"day": date(2026, 3, 1)}]

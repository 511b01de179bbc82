"""pandas' values in items, and the files that it reads and writes."""

from datetime import UTC, datetime

import pytest
from pytest_twisted import ensureDeferred

from minicrawl.extensions.feedexport.reading import read_feed
from tests.support.feeds import export

pd = pytest.importorskip("pandas")

NOON = datetime(2026, 3, 1, 12)


@pytest.mark.parametrize("kind", ["jsonl", "csv", "xml", "parquet", "xlsx"])
@ensureDeferred
async def test_its_values_are_written_as_pythons_are(tmp_path, kind):
    frame = pd.DataFrame({"size": [1, 2], "stock": pd.array([5, None], "Int64")})
    pairs = [
        (pd.NA, None),
        (pd.NaT, None),
        (pd.Timestamp(NOON), NOON),
        (pd.Timestamp(NOON, tz="UTC"), NOON.replace(tzinfo=UTC)),
        (pd.Timedelta(seconds=5), "0 days 00:00:05"),
        (frame["size"], [1, 2]),
        (frame["stock"], [5, None]),
        (frame, [{"size": 1, "stock": 5}, {"size": 2, "stock": None}]),
    ]
    written = []
    for name, values in zip("ab", zip(*pairs, strict=True), strict=True):
        path = tmp_path / f"{name}.{kind}"
        await export(path, [{f"f{n}": value for n, value in enumerate(values)}])
        written.append([*read_feed(path)])
    assert written[0] == written[1] != []


@ensureDeferred
async def test_its_parquet_file_keeps_its_index_and_types_when_rows_are_added(tmp_path):
    path = tmp_path / "teas.parquet"
    old = {"sku": ["a"], "kind": pd.Categorical(["tea"]), "seen": pd.to_datetime([NOON])}
    pd.DataFrame(old).astype({"seen": "datetime64[ns]"}).set_index("sku").to_parquet(path)
    await export(path, [{"sku": f"s{n}", "kind": f"k{n}", "seen": NOON} for n in range(300)])
    frame = pd.read_parquet(path)
    assert list(frame.index) == ["a", *(f"s{n}" for n in range(300))]
    assert list(frame["kind"]) == ["tea", *(f"k{n}" for n in range(300))]
    assert list(frame["seen"]) == [NOON] * 301
    assert frame.dtypes.astype(str).to_dict() == {"kind": "category", "seen": "datetime64[ns]"}


@ensureDeferred
async def test_its_workbook_keeps_its_rows(tmp_path):
    path = tmp_path / "teas.xlsx"
    rows = [
        {"name": "Sencha", "price": 1.5, "seen": NOON},
        {"name": "=1", "price": 2, "seen": NOON},
    ]
    pd.DataFrame(rows[:1]).to_excel(path, index=False)
    await export(path, rows[1:])
    assert pd.read_excel(path).to_dict("records") == rows

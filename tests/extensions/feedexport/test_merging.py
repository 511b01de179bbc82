import pytest
from pytest_twisted import ensureDeferred

from minicrawl.exceptions import ConfigurationError
from tests.support.feeds import FORMATS, build, export, numbered, options_for, read, snapshot

BOM = "\ufeff"


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(("suffix", "encoding"), [("", "utf-8"), ("", "utf-16"), (".gz", "utf-8")])
@ensureDeferred
async def test_appending_stays_within_the_format(tmp_path, kind, suffix, encoding):
    path = tmp_path / f"out.{kind}{suffix}"
    for start, stop in [(0, 0), (0, 4), (4, 4), (4, 9)]:
        await export(path, numbered(start, stop), encoding=encoding)
        assert read(path, encoding) == numbered(0, stop)
    assert list(snapshot(tmp_path)) == [path]


@pytest.mark.parametrize(
    ("kind", "old", "expected"),
    [
        ("csv", "b,a\n1,2", "b,a\n1,2\ny,x\n"),
        ("csv", f'{BOM}a;c\r\n"1";2,5\r\n\r\n', f'{BOM}a;c;b\r\n"1";2,5;\r\nx;;y\r\n'),
        ("csv", "\nA\t b \n1\t2\n", "A\t b \n1\t2\nx\ty\n"),
        ("csv", BOM, f"{BOM}a,b\r\nx,y\r\n"),
        ("jsonl", f'{BOM}{{"a": 1}}', f'{BOM}{{"a": 1}}\n{{"a": "x", "b": "y"}}\n'),
        ("json", f"{BOM}[ 1.10 ]\r\n", f'{BOM}[ 1.10,\n{{"a": "x", "b": "y"}}\n]'),
        ("json", " \n", '[\n{"a": "x", "b": "y"}\n]'),
        ("xml", '<items v=">"/>', '<items v=">">\n<item><a>x</a><b>y</b></item>\n</items>'),
        (
            "xml",
            f"{BOM}<items>é\n</items ><!-- </items> -->",
            f"{BOM}<items>é\n<item><a>x</a><b>y</b></item>\n</items ><!-- </items> -->",
        ),
    ],
)
@ensureDeferred
async def test_appending_to_files_as_people_save_them(tmp_path, kind, old, expected):
    path = tmp_path / f"out.{kind}"
    path.write_bytes(old.encode())
    await export(path, [{"a": "x", "b": "y"}])
    assert path.read_bytes().decode() == expected


@pytest.mark.parametrize(
    ("name", "old", "message"),
    [
        ("a.json", b'[{"a": 1}][{"a": 2}]', "not valid JSON"),
        ("a.json", b'{"a": 1}', "not an array"),
        ("a.json.gz", b"[]", "decompressed"),
        ("a.jsonl", b'{"a": 1}\n{"a', "line 2"),
        ("a.jsonl", b"[\n{}\n]", "line 1"),
        ("a.jsonl", b"{}\r{}\r", "carriage return"),
        ("a.jsonl", '{"a": 1}'.encode("utf-16"), "not utf-8"),
        ("a.csv", "a\né".encode("cp1252"), "not utf-8"),
        ("a.csv", b"Report\na,b\n1,2\n", "header must come first"),
        ("a.csv", b"Report,\na,b\n1,2\n", "missing names"),
        ("a.csv", b"a,a\n1,2\n", "repeats a name"),
        ("a.csv", b'a,b\n1,"2\n', "not CSV"),
        ("a.csv", b'{"a": 1}\n', "not a CSV header"),
        ("a.xml", b"<items><item>", "not well-formed"),
        ("a.xml", b"<rss/>", "root element is <rss>"),
        ("a.xml", b'<?xml version="1.0" encoding="latin1"?><items/>', "declares latin1"),
    ],
)
def test_a_file_that_cannot_be_appended_to_is_refused(tmp_path, name, old, message):
    (tmp_path / name).write_bytes(old)
    with pytest.raises(ConfigurationError, match=f"{message}.*-O"):
        build(options_for(tmp_path / name)).open_spider()
    assert snapshot(tmp_path) == {tmp_path / name: old}


@pytest.mark.parametrize("kind", FORMATS)
@ensureDeferred
async def test_two_crawls_append_to_one_file_at_once(tmp_path, kind):
    path = tmp_path / f"out.{kind}"
    exporters = [build(options_for(path)) for _ in range(2)]
    for number, exporter in enumerate(exporters):
        exporter.open_spider()
        exporter.write({"n": str(number)})
    for closing in [exporter.close_spider() for exporter in exporters]:
        await closing
    assert sorted(item["n"] for item in read(path)) == ["0", "1"]


@ensureDeferred
async def test_late_columns_with_huge_cells_and_another_dialect(tmp_path):
    items = [{"a": "x;" * 100_000}, {"b": "y"}]
    await export(tmp_path / "a.csv", items, item_export_kwargs={"delimiter": ";"}, bom=True)
    assert read(tmp_path / "a.csv", delimiter=";") == items
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbfa;b\r\n")


@pytest.mark.parametrize(
    ("price", "is_warned"), [("1.234,5", True), ("12,5", True), ("12.5", False)]
)
@ensureDeferred
async def test_decimal_commas_in_the_old_file_are_pointed_out(tmp_path, caplog, price, is_warned):
    path = tmp_path / "out.csv"
    path.write_text(f"name;price\nAssam;{price}\n")
    await export(path, [{"name": "Sencha", "price": 9.5}])
    assert path.read_text() == f"name;price\nAssam;{price}\nSencha;9.5\n"
    assert caplog.text.count(f"decimal commas, as in '{price}'") == is_warned

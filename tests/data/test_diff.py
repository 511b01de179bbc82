"""``minicrawl diff``."""

import json
import marshal
import pickle
from argparse import ArgumentParser
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from minicrawl.commands.diff import Command
from minicrawl.exceptions import ConfigurationError
from minicrawl.settings import Settings
from tests.support.crawling import crawl, spider

FORMATS = ["json", "jsonl.gz", "ndjson", "csv", "tsv.zst", "xml", "parquet", "xlsx"]
FORMATS += ["pickle", "marshal.zst"]
OLD = [
    {
        "sku": 1,
        "name": "=Tea, é\nsecond line",
        "price": Decimal("8.50"),
        "weight": 0.25,
        "in_stock": True,
        "day": date(2024, 2, 29),
        "at": datetime(2024, 1, 1, 12, 30),
        "at_utc": datetime(2024, 1, 1, 12, 30, tzinfo=UTC),
        "tags": ["green", "loose"],
        "one": ["only"],
        "none": [],
        "size": {"grams": 100, "tin": None},
        "note": None,
        "code": "007",
        "raw": b"bytes",
        "quoted": "'=1",
        "control": "\x1b",
        "amount": {"value": 3},
        "ratio": float("nan"),
    },
    {"sku": 2, "name": "Pot", "weight": 2, "size": {"grams": 900}},
    {"sku": 3, "name": "Cup"},
]
NEW = [{"sku": 4, "name": "Mug"}, {**OLD[1], "name": "Teapot", "size": {"grams": 950}}, OLD[0]]


@pytest.fixture
def diff(tmp_path, monkeypatch, capsys):
    def run(*words):
        command = Command()
        command.settings = Settings()
        parser = ArgumentParser()
        command.add_options(parser)
        opts, args = parser.parse_known_args(words)
        command.run(args, opts)
        run.status = command.exitcode
        out, run.err = capsys.readouterr()
        return out

    monkeypatch.chdir(tmp_path)
    return run


def write(path, *items):
    path.write_text("".join(json.dumps(item) + "\n" for item in items))


async def test_any_two_formats_field_by_field(diff):
    for name, items in (("old", OLD), ("new", NEW)):
        feeds = {f"{name}.{kind}": {} for kind in FORMATS}
        await crawl(spider(start_requests=lambda self, items=items: items), {"FEEDS": feeds})
    for old in FORMATS:
        for new in FORMATS:
            out = diff(f"old.{old}", f"new.{new}", "--key", "sku", "--json")
            lines = [json.loads(line) for line in out.splitlines()]
            found = [(int(x["sku"]), x["_change"], sorted(x.get("_fields", []))) for x in lines]
            expected = [(4, "new", []), (2, "changed", ["name", "size.grams"]), (3, "gone", [])]
            assert found == expected, (old, new, lines)


async def test_a_key_is_the_same_in_each_format(diff):
    at = datetime(2024, 1, 1, 12, 30)
    zoned = at.replace(tzinfo=timezone(timedelta(hours=2)))
    item = {"at": at, "zoned": zoned, "size": 3.0, "price": Decimal("8.50"), "is_new": True}
    items = [{**item, "version": version, "n": n} for n, version in enumerate(["1.1", "1.10"])]
    feeds = {f"a.{kind}": {} for kind in FORMATS}
    await crawl(spider(start_requests=lambda self: items), {"FEEDS": feeds})
    for kind in FORMATS:
        out = diff("a.json", f"a.{kind}", "--key", ",".join([*item, "n"]))
        assert out == "0 new, 0 changed, 0 gone, 2 unchanged\n", kind
    assert diff("a.csv", "a.json", "--key", "version").endswith("0 gone, 2 unchanged\n")


@pytest.mark.parametrize(("word", "kind"), [("None", "csv"), ("None", "xlsx"), ("nan", "parquet")])
async def test_a_word_that_the_format_does_not_write_for_null_is_text(diff, tmp_path, word, kind):
    items = [{"k": "a", "allergens": word}]
    await crawl(spider(start_requests=lambda self: items), {"FEEDS": {f"a.{kind}": {}}})
    write(tmp_path / "b.jl", {"k": "a", "allergens": None})
    assert f'allergens: "{word}" -> null' in diff(f"a.{kind}", "b.jl", "--key", "k")


def test_joined_csv_files_have_no_item_for_the_second_header(diff, tmp_path):
    (tmp_path / "a.csv").write_text("\ufeffk,n\na,1\n\ufeffk,n\nb,2\nk,n\nk,3\n", "utf-8")
    assert diff("a.csv", "a.csv", "--key", "k") == "0 new, 0 changed, 0 gone, 3 unchanged\n"
    assert diff.err == ""


def test_the_lines_for_people(diff, tmp_path):
    text = "word " * 100
    write(tmp_path / "a.jl", {"k": "a b", "n": 1, "at": 1, "text": text + "x" + text}, {"k": "g"})
    write(tmp_path / "b.txt", {"k": "a b", "n": "1", "at": 2, "text": text + "y" + text}, {"k": 7})
    lines = diff("a.jl", "b.txt:jsonl", "--key", "k", "--ignore", "at").splitlines()
    assert lines[:2] == ['changed k="a b"', '        n: 1 -> "1"']
    assert "word xword" in lines[2]
    assert "word yword" in lines[2]
    assert len(lines[2]) < 250
    assert lines[3:] == ["new     k=7", "gone    k=g", "1 new, 1 changed, 1 gone, 0 unchanged"]
    assert diff.status == 0


def test_the_exit_code_is_on_request(diff, tmp_path):
    write(tmp_path / "a.jl", {"k": 1})
    write(tmp_path / "empty.jl")
    diff("a.jl", "a.jl", "--key", "k", "--exit-code")
    assert diff.status == 0
    assert diff("a.jl", "empty.jl", "--key", "k", "--exit-code").startswith("gone    k=1")
    assert diff.status == 1


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_scraped_text_cannot_steer_a_terminal(diff, tmp_path, options):
    evil = "\x1b[2J\x9b\r\ngone\ud83d"
    write(tmp_path / "a.jl", {"k": evil, evil: 1})
    write(tmp_path / "b.jl", {"k": evil, evil: evil})
    lines = diff("a.jl", "b.jl", "--key", "k", *options).splitlines()
    assert len(lines) == (1 if options else 3)
    assert all(line.isprintable() for line in lines)


def test_missing_and_repeated_keys_are_reported(diff, tmp_path):
    write(tmp_path / "a.jl", {"k": 1}, {"k": "1"}, {"k": ""}, {"n": 1})
    assert diff("a.jl", "a.jl", "--key", "k") == "0 new, 0 changed, 0 gone, 1 unchanged\n"
    assert "a.jl: 1 item with a repeated key, such as item 2, k=1" in diff.err
    assert "a.jl: 2 items with no k, such as item 3" in diff.err


@pytest.mark.parametrize(
    ("name", "key", "words"),
    [
        ("a.jl", "K", "no item has a value in K.*one of them has k"),
        ("cut.jl", "k", "cut.jl: line 2"),
        ("lost.jl", "k", "lost.jl: No such file"),
        ("a.txt", "k", "Cannot tell the format"),
        ("a.pickle", "k", "holds a builtins.print, and loading that could run any code"),
        ("cut.marshal", "k", "breaks off in item 2"),
    ],
)
def test_a_feed_that_cannot_be_compared_gives_no_changes(diff, tmp_path, capsys, name, key, words):
    write(tmp_path / "a.jl", {"k": 1})
    (tmp_path / "cut.jl").write_text('{"k": 2}\n{"k": ')
    (tmp_path / "a.pickle").write_bytes(pickle.dumps({"k": print}))
    (tmp_path / "cut.marshal").write_bytes((marshal.dumps({"k": 2}) * 2)[:-3])
    with pytest.raises(ConfigurationError, match=words):
        diff("a.jl", name, "--key", key)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("old", "new", "is_suspect"),
    [
        ("2024-02-13", "13/02/2024", True),
        ("2024-02-13", "2/13/24", True),
        ("2024-02-13", "13 Feb 2024", True),
        ("2024-02-13", "45335", True),
        ("1234.5", "1,234.50", True),
        ("1234.5", "1.234,5", True),
        ("007", "7", True),
        ("8.5", "8.5E+00", True),
        ("8.5", "$8.50", True),
        ("a é", " a\xa0e\u0301", True),
        ("2024-02-03", "2024-03-02", False),
        ("2024-02-13", "14/02/2024", False),
        ("1.5", "15", False),
    ],
)
def test_a_value_that_a_spreadsheet_may_have_respelt(diff, tmp_path, old, new, is_suspect):
    (tmp_path / "a.csv").write_text(f'sku,value\né,"{old}"\n', "utf-8")
    (tmp_path / "b.csv").write_text(f'SKU,Value\ne\u0301,"{new}"\n', "utf-8")
    assert diff("a.csv", "b.csv", "--key", "sku").startswith("changed sku=é\n        value: ")
    assert ("add --ignore value" in diff.err) == is_suspect


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("sku,price,note\nx,1,seen\n", "Only the new feed has note"),
        ("sku\nx\n", "add --ignore price"),
        ("sku,price\nx,1\nTotal,1\n", "'Total' may be a row of sums"),
        ("", "b.csv has no items"),
    ],
)
def test_a_table_that_may_have_been_edited(diff, tmp_path, text, warning):
    (tmp_path / "a.csv").write_text("sku,price\nx,1\n")
    (tmp_path / "b.csv").write_text(text)
    diff("a.csv", "b.csv", "--key", "sku")
    assert warning in diff.err


@pytest.mark.parametrize(
    "text", ["k\na b\na, b\nc, d\n", "k\ta;b;c\n1\tx;y;z\n2\t\n3\t\n", "k;a\n1;x\n2;y\n3;z\n"]
)
def test_tabs_part_the_cells_of_tsv_unless_it_was_saved_as_csv(diff, tmp_path, text):
    (tmp_path / "a.tsv").write_text(text)
    assert diff("a.tsv", "a.tsv", "--key", "k").endswith(" 3 unchanged\n")


def test_the_program(launcher, tmp_path):
    (tmp_path / "a.csv").write_text("sku,price\nx,1\n")
    (tmp_path / "b.csv").write_text("\ufeffprice;sku;late\r\n2;x;\r\n")
    result = launcher.run("diff", "a.csv", "b.csv", "--key", "sku", cwd=tmp_path)
    assert result.stdout.splitlines()[:-1] == ["changed sku=x", '        price: "1" -> "2"']
    result = launcher.run("diff", "a.csv", "b.csv", cwd=tmp_path)
    assert (result.returncode, "--key sku" in result.stderr) == (2, True)
    (tmp_path / "cut.xml").write_text("<items><item>")
    result = launcher.run("diff", "a.csv", "cut.xml", "--key", "sku", cwd=tmp_path)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)

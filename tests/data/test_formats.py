"""What holds for every format: names, values, appending, jobs and reading back."""

import dataclasses
import enum
import gzip
import ipaddress
import json
import marshal
import random
import sys
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import PurePosixPath
from uuid import UUID

import pydantic
import pytest
from pytest_twisted import ensureDeferred

from minicrawl.exceptions import ConfigurationError
from minicrawl.extensions.feedexport import BlockingFeedStorage
from minicrawl.extensions.feedexport.reading import UnreadableFeed, read_feed
from tests.support import cli
from tests.support.feeds import DATA_FORMATS, FORMATS, Job, build, export, numbered, read

ALL = [*FORMATS, *DATA_FORMATS, "json.zst", "xml.gz"]
SPIDER = """
    import minicrawl

    class Teas(minicrawl.Spider):
        name = "teas"

        async def start(self):
            yield {"name": getattr(self, "tea", "Sencha")}
"""


class Stock(str, enum.Enum):  # noqa: UP042 (its str() is its name)
    LOW = "few left"


class Size(enum.Enum):
    BIG = "=2 litres"
    SMALL = 1


class Rights(enum.Flag):
    READ = 1
    WRITE = 2


class Product(pydantic.BaseModel):
    page: pydantic.HttpUrl
    secret: pydantic.SecretStr
    code: pydantic.RootModel[str]
    stock: Stock
    big: Size
    small: Size
    rights: Rights
    id: UUID
    host: ipaddress.IPv4Address
    path: PurePosixPath
    share: Fraction
    raw: bytes


@pytest.fixture
def run(launcher, tmp_path):
    cli.write(tmp_path / "teas.py", SPIDER)
    return lambda *words: launcher.run("runspider", "teas.py", *words, cwd=tmp_path)


def test_the_name_alone_chooses_the_format(run, tmp_path):
    names = [f"teas.{kind}" for kind in ALL]
    for flag, tea in [("-O", "Sencha"), ("-o", "Oolong")]:
        result = run(f"-atea={tea}", *(flag + name for name in [*names, "LOUD.TSV.GZ"]))
        assert result.returncode == 0, result.stderr
    for name in names:
        assert read(tmp_path / name) == [{"name": "Sencha"}, {"name": "Oolong"}]
    assert gzip.decompress((tmp_path / "LOUD.TSV.GZ").read_bytes()).split()[1] == b"Sencha"
    assert len(list(tmp_path.glob("*.part"))) + len(list(tmp_path.glob(".*"))) == 0


def test_standard_output_is_compressed_by_its_format(tmp_path):
    cli.write(tmp_path / "teas.py", SPIDER)
    with cli.start("runspider", "teas.py", "-LERROR", "-o", "-:csv.gz", cwd=tmp_path) as process:
        assert gzip.decompress(process.stdout.buffer.read()) == b"name\r\nSencha\r\n"


@ensureDeferred
async def test_a_feed_without_items_is_still_a_zstd_frame(tmp_path):
    await export(tmp_path / "a.jsonl.zst", [])
    assert (tmp_path / "a.jsonl.zst").read_bytes().startswith(b"\x28\xb5\x2f\xfd")
    assert read(tmp_path / "a.jsonl.zst") == []


@pytest.mark.parametrize(
    ("name", "options", "is_refused"),
    [
        ("a.xlsx", {}, True),
        ("%(name)s.parquet", {}, True),
        ("a.xlsx", {"overwrite": True}, False),
        ("%(time)s.xlsx", {}, False),
    ],
)
@ensureDeferred
async def test_no_storage_replaces_a_workbook_unasked(name, options, is_refused):
    stored = []

    class Vault(BlockingFeedStorage):
        def __init__(self, uri):
            pass

        def _store_in_thread(self, file):
            stored.append(self)

    exporter = build({f"vault://{name}": options}, FEED_STORAGES={"vault": Vault})
    if is_refused:
        with pytest.raises(ConfigurationError, match=r"Vault would replace it.* -O"):
            exporter.open_spider()
    else:
        exporter.open_spider()
        await exporter.close_spider()
    assert len(stored) == (not is_refused)


def test_a_run_that_fails_its_checks_replaces_nothing(run, tmp_path):
    flags = [f"-Oteas.{kind}" for kind in DATA_FORMATS]
    run(*flags)
    assert run(*flags, "-atea=Oolong", "-sEXPECT_MIN_ITEMS=2").returncode == 3
    for kind in DATA_FORMATS:
        assert read(tmp_path / f"teas.{kind}") == [{"name": "Sencha"}]
        assert read(tmp_path / f"teas.{kind}.rejected") == [{"name": "Oolong"}]


@pytest.mark.parametrize(
    ("name", "advice"),
    [("a.gz", "may be followed by .gz"), ("a.parquet.zst", "Leave out .zst")],
)
def test_a_name_that_makes_no_sense_is_refused(run, name, advice):
    result = run("-o", name)
    assert (result.returncode, advice in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    ("kind", "library", "extra"),
    [("parquet", "pyarrow.parquet", "parquet"), ("xlsx", "xlsxwriter", "excel")],
)
def test_a_missing_extra_is_refused_at_the_start(tmp_path, monkeypatch, kind, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ConfigurationError, match=rf"pip install 'minicrawl\[{extra}\]'$"):
        build({tmp_path / f"a.{kind}": {}}).open_spider()
    assert list(tmp_path.iterdir()) == []


def test_a_stated_format_is_compressed_only_by_its_plugins(run, tmp_path):
    plugins = ["minicrawl.extensions.postprocessing.GzipPlugin"]
    feeds = {
        "plain.jl.gz": {"format": "jsonlines"},
        "stated.jl.gz": {"format": "jsonlines", "postprocessing": plugins},
        "named.jl.gz": {"postprocessing": plugins},
    }
    result = run(f"-sFEEDS={json.dumps(feeds)}", "-oflag.jl.gz:jl")
    for name in ("plain.jl.gz", "flag.jl.gz"):
        assert json.loads((tmp_path / name).read_text()) == {"name": "Sencha"}
        assert f"{name} is not compressed" in result.stderr
    for name in ("stated.jl.gz", "named.jl.gz"):
        assert json.loads(gzip.decompress((tmp_path / name).read_bytes())) == {"name": "Sencha"}


@pytest.mark.parametrize("kind", [*ALL, "marshal"])
@ensureDeferred
async def test_the_usual_values_are_the_same_in_every_format(tmp_path, kind):
    expected = {
        "page": "http://127.0.0.1/tea",
        "secret": "**********",
        "code": "A1",
        "stock": "few left",
        "big": "=2 litres",
        "small": "1",
        "rights": "3",
        "id": "00000000-0000-0000-0000-000000000001",
        "host": "127.0.0.1",
        "path": "a/b",
        "share": "1/3",
        "raw": "é",
    }
    path = tmp_path / f"a.{kind}"
    await export(path, [Product(**expected | {"small": 1, "rights": 3, "secret": "hush"})])
    if kind == "marshal":
        row = marshal.loads(path.read_bytes())
        row["raw"] = row["raw"].decode()
    else:
        [row] = read_feed(path)
    assert {name: str(value) for name, value in row.items()} == expected


@pytest.mark.parametrize("kind", ["jsonl", "csv", "xml", "parquet", "xlsx", "marshal"])
@ensureDeferred
async def test_numpys_values_are_written_as_pythons_are(tmp_path, kind):
    np = pytest.importorskip("numpy")
    noon = datetime(2026, 3, 1, 12)
    pairs = [
        *((np.int64(3), 3), (np.float32(0.1), 0.1), (np.float64(0.1), 0.1), (np.bool_(1), True)),
        *((np.str_("a"), "a"), (np.array([[1], [2]]), [[1], [2]]), (np.array(5), 5)),
        (np.array([0.1], "float32"), [0.1]),
        (np.datetime64(noon, "ns"), noon),
        (np.array([noon], "datetime64[ns]"), [noon]),
        (np.datetime64(1, "ns"), "1970-01-01T00:00:00.000000001"),
        (np.datetime64("NaT", "ns"), None),
        (np.timedelta64(5, "s"), timedelta(seconds=5)),
        ({np.int8(1): [np.uint8(2)]}, {1: [2]}),
    ]
    written = []
    for name, values in zip("ab", zip(*pairs, strict=True), strict=True):
        path = tmp_path / f"{name}.{kind}"
        await export(path, [{f"f{n}": value for n, value in enumerate(values)}])
        written.append(
            [marshal.loads(path.read_bytes())] if kind == "marshal" else [*read_feed(path)]
        )
    assert written[0] == written[1] != []


@pytest.mark.parametrize("kind", ["jsonl", "csv", "xml", "parquet", "xlsx"])
@ensureDeferred
async def test_so_are_they_inside_other_values_and_as_keys(tmp_path, kind):
    @dataclasses.dataclass
    class Offer:
        stock: Stock
        pages: set

    path = tmp_path / f"a.{kind}"
    offer = Offer(Stock.LOW, {pydantic.HttpUrl("http://127.0.0.1/")})
    await export(path, [{Stock.LOW: {Size.BIG: offer}}])
    [row] = read_feed(path)
    value = json.loads(row["few left"]) if kind in ("csv", "xlsx") else row["few left"]
    assert value == {"=2 litres": {"stock": "few left", "pages": ["http://127.0.0.1/"]}}


@pytest.mark.parametrize("kind", DATA_FORMATS)
@ensureDeferred
async def test_a_job_adds_each_item_once_to_an_old_file_whatever_stops_it(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    await export(path, [{"n": "old"}])
    job = Job(tmp_path, {path: {}})
    dice = random.Random(kind)
    for _ in range(8):
        job.run()
        job.write(dice.randrange(4))
        job.commit()
        job.write(dice.randrange(3))
        await dice.choice([job.kill, job.stop])()
    job.run()
    await job.stop()
    assert read(path) == [{"n": "old"}, *numbered(0, job.committed)]


@pytest.mark.parametrize("kind", ["json", "xml"])
@ensureDeferred
async def test_appending_to_a_file_that_is_read_in_many_parts(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    items = [{"a": f'é"\\🍵]</items>{n}' * (n % 50 + 1)} for n in range(3000)]
    items.insert(1500, {"a": "é" * 1_200_000})
    await export(path, items)
    await export(path, items[:2])
    assert read(path) == [*items, *items[:2]] == list(read_feed(path))
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ConfigurationError, match=r"not valid JSON|not well-formed"):
        await export(path, [])


@ensureDeferred
async def test_a_return_in_a_cell_survives_an_old_file_with_other_line_ends(tmp_path):
    path = tmp_path / "a.tsv"
    path.write_bytes(b"b\ta\n1\t2\n")
    await export(path, [{"a": "x\ry", "b": "tab\there"}])
    assert read(path) == [{"a": "2", "b": "1"}, {"a": "x\ry", "b": "tab\there"}]


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbfsku,name\r\n1,Th\xc3\xa9\r\n",
        "sku\tname\n1\tThé".encode("utf-16"),
        "Our teas\n\n sku ;name;\n;;\n1;Thé;\n".encode(),
        "sep=|\nsku|name\n1|Thé\n".encode(),
        ",sku,name\n0,1,Thé\n".encode(),
    ],
)
def test_csv_is_read_as_people_save_it(tmp_path, data):
    (tmp_path / "a.csv").write_bytes(data)
    assert list(read_feed(tmp_path / "a.csv")) == [{"sku": "1", "name": "Thé"}]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", b"a,b\n1,\xe9\n", "not UTF-8"),
        ("a.csv", b'a,b\n1,"open\n', "line 2 is not CSV"),
        ("a.csv", b"a,b\n1,2,3\n", "line 2 has '3' in column 3"),
        ("a.csv", b"a,a\n1,2\n", "2 columns are called 'a'"),
        ("a.jsonl", b'{"a": 1}\n{"a"', "line 2 is not a whole JSON object"),
        ("a.json", b'[{"a": 1},\n]', "not valid JSON .*line 2"),
        ("a.json", b'{"a": 1}', "not an array"),
        ("a.jsonl.gz", gzip.compress(b"{}\n" * 9)[:-4], "ended before"),
        ("a.xlsx", b"a,b\n", "not a zip file"),
        ("a.txt", b"", "Cannot tell the format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(UnreadableFeed, match=cause) as caught:
        list(read_feed(tmp_path / name))
    assert name in str(caught.value)

"""Reading a list. Nothing is sent: a middleware answers each request with its URL and meta."""

import datetime
import gzip
import zipfile

import pytest
import xlsxwriter

from minicrawl.exceptions import ConfigurationError
from minicrawl.http import Response
from tests.support.crawling import crawl, spider

A, B, C = "http://shop.test/a", "http://shop.test/b?at=1,2;3", "https://shop.test/c"
TABLE = [["sku", "url", "name"], ["007", A, "Café"], ["008", B, "Pot, big"], ["009", C, ""]]
ROWS = [(url, {"sku": sku, "name": name}) for sku, url, name in TABLE[1:]]
BARE = [(url, {}) for url in (A, B, C)]
_OF_THE_CRAWL = ("is_start_request", "depth")


class Offline:
    def process_request(self, request):
        return Response(request.url)


@pytest.fixture
def read(tmp_path):
    def parse(self, response):
        meta = {key: value for key, value in response.meta.items() if key not in _OF_THE_CRAWL}
        yield {"row": (response.url, meta)}

    async def run(content, name="list.csv", column=None):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        settings = {"URLS_FILE": path, "URLS_COLUMN": column, "CONCURRENT_REQUESTS": 1}
        settings["DOWNLOADER_MIDDLEWARES"] = {Offline: 1}
        done = await crawl(spider(start_urls=["data:,replaced"], parse=parse), settings)
        assert done.crawler.failures.exit_status == 0
        return [item["row"] for item in done.items]

    return run


def as_text(rows, separator=",", end="\n"):
    def quoted(cell):
        return f'"{cell}"' if separator.strip() in cell and separator != "\t" else cell

    return "".join(separator.join(map(quoted, row)) + end for row in rows)


CSV = as_text(TABLE)
SAVED_AS = {
    "clean": CSV,
    "semicolons": as_text(TABLE, ";", "\r\n"),
    "tabs": as_text(TABLE, "\t", "\r"),
    "bars": as_text(TABLE, "|"),
    "spaces after commas": as_text(TABLE, ", "),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "UTF-16": as_text(TABLE, "\t", "\r\n").encode("utf-16"),
    "UTF-16, big end first": f"\ufeff{CSV}".encode("utf-16-be"),
    "Windows": CSV.encode("cp1252"),
    "accents apart": CSV.replace("é", "e\u0301"),
    "hint": f"sep=;\n{as_text(TABLE, ';')}",
    "title": f"Links, for March\n\n{CSV}",
    "padded title": f"Links,,\n,,\n{CSV}",
    "details with an address": f"Source,https://shop.test/export\nRows,3\n\n{CSV}",
    "groups of columns": f"Article,Web,Web\n{CSV}",
    "empty rows": CSV.replace("\n", "\n\n , ,\n"),
    "empty last column": CSV.replace("\n", ",\n"),
    "stray spaces": CSV.replace(A, f" \xa0{A}\u200b ").replace("url", " url "),
    "short last row": CSV.removesuffix(",\n"),
    "two files joined": as_text([*TABLE[:2], TABLE[0], *TABLE[2:]]).replace("\nsku", "\n\ufeffsku"),
    "a quote that is never closed": CSV.replace("Café", '"Café'),
}


@pytest.mark.parametrize("way", SAVED_AS)
async def test_a_table_as_people_save_it(read, way, caplog):
    assert await read(SAVED_AS[way]) == ROWS
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("name", ["list.txt", "list.csv"])
@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}\n{C}",
        f"URL\r\n{A}\r\n{B}\r\n{C}\r\n",
        f"Links, for March\n- {A}\n- {B}\n- {C}  # last\n",
        f"1. {A}\n2. {B}\n3) {C}\n",
        f"My links\n\nurl\n{A}\n{B}\n{C}\n",
        f'# tea, mostly\n  <{A}>\n\n"{B}"\n# {A}\n{C}\t\n',
    ],
)
async def test_a_plain_list_keeps_the_commas_in_its_addresses(read, name, text):
    assert await read(text, name) == BARE


async def test_a_table_without_a_header(read, caplog):
    assert await read(f"007;{A}\n008;{C}") == [(A, {"column 1": "007"}), (C, {"column 1": "008"})]
    assert await read(f"{A},Big pot\n", "list.txt") == [(A, {"column 2": "Big pot"})]
    assert "WARNING" not in caplog.text
    assert await read(f"{A},1\n") == [(A, {"column 2": "1"})]
    assert await read(f"{A},1\n", "list.txt") == [(f"{A},1", {})]
    assert caplog.text.count("has no header, and ',' on each line") == 2


async def test_a_header_may_hold_another_separator(read):
    assert await read(f"url;net, eur\n{A};1,5\n") == [(A, {"net, eur": "1,5"})]
    assert await read(f"url,tags;all\n{A},a;b\n") == [(A, {"tags;all": "a;b"})]


async def test_a_name_after_a_space_gets_a_warning(read, caplog):
    assert await read(f"{A} Sencha\n", "list.txt") == [(f"{A}%20Sencha", {})]
    assert "put a tab between them" in caplog.text


async def test_a_cell_may_hold_a_whole_page(read):
    page = f"{'tea, ' * 100}\n" * 300 + "end"
    assert await read(f'url,page\n{A},"{page}"\n') == [(A, {"page": page})]


async def test_rows_may_lack_their_last_cells(read):
    rows = [(A, {"note": ""}), (A, {"note": ""}), (C, {"note": "new"})]
    assert await read(f"url,note\n{A}\n{A}\n{C},new") == rows


async def test_a_bad_first_row_is_no_header(read, caplog):
    assert await read(f"1,oops\n2,{A}\n") == [(A, {"column 1": "2"})]
    assert "'oops' is no address" in caplog.text


async def test_a_bad_row_after_a_gap_is_no_header(read, caplog):
    rows = [(A, {"shop": "a"}), (C, {"shop": "c"})]
    assert await read(f"shop,www\na,{A}\n\nb,no link\nc,{C}\n") == rows
    assert "'no link' is no address" in caplog.text


@pytest.mark.parametrize("cell", ["#N/A", "#REF!", "#1001"])
async def test_a_spreadsheets_error_is_no_comment(read, caplog, cell):
    assert await read(f"url\n{A}\n{cell}\n#{C}\n") == [(A, {})]
    assert caplog.text.count("Skipped") == caplog.text.count(f"{cell!r} is no address") == 1


async def test_a_cell_may_span_lines(read):
    assert await read(f'url,note\n{A},"one\n{C}"\n') == [(A, {"note": f"one\n{C}"})]


async def test_a_row_that_is_not_in_the_files_encoding_is_named(read, caplog):
    text = f"url,name\n{A},Pot\n" + f"{' ' * 1000}\n" * 1100 + f"{C},Café\n"
    assert (await read(text))[1] == (C, {"name": "Café"})
    assert await read(text.encode("cp1252")) == [(A, {"name": "Pot"})]
    assert "it is not all utf-8 text" in caplog.text


async def test_addresses_without_a_scheme(read):
    cells = ["www.shop.test", "example.com/a", "localhost:81/", "tea.jpg", "ann@example.com", "1.5"]
    found = [url.rstrip("/") for url, _ in await read("\n".join(cells))]
    assert found == ["https://www.shop.test", "https://example.com/a", "http://localhost:81"]


async def test_a_row_that_is_no_address_is_named_and_skipped(read, caplog):
    bad = ["no link", "", "file:///etc/passwd", "http://", f"{A} {C}", "http://a.test:99999/", B]
    text = "sku,url\n" + "".join(f"x,{cell}\n" for cell in bad) + f"007,{A}"
    assert await read(text) == [(A, {"sku": "007"})]
    warnings = [each.getMessage() for each in caplog.records if each.msg.startswith("Skipped")]
    assert [int(each.split()[2]) for each in warnings] == list(range(2, 9))
    assert warnings[0].endswith("list.csv: 'no link' is no address")
    assert "more cells than the header" in warnings[-1]


async def test_two_columns_of_addresses_need_a_name(read):
    text = f"Page,Image,File\n{A},{C},notes.md\n"
    with pytest.raises(ConfigurationError, match=r"2 columns: 'Page', 'Image'.*--urls-column"):
        await read(text)
    with pytest.raises(ConfigurationError, match=r"no column 'url'\. Its columns are 'Page'"):
        await read(text, column="url")
    meta = {"Page": A, "page": A, "File": "notes.md", "file": "notes.md"}
    assert await read(text, column="image") == await read(text, column=2) == [(C, meta)]


async def test_a_column_cannot_steer_the_crawl(read, caplog):
    meta = {"column proxy": "x", "column depth": "deep", "Render": "1"}
    assert await read(f"url,proxy,depth,Render\n{A},x,deep,1") == [(A, meta)]
    assert "that column is in meta['column proxy']" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "has no address"),
        (b"sku,url\n", "has no address"),
        (A.encode("utf-16-le"), "as text in UTF-8"),
        (b"\xd0\xcf\x11\xe0", "is an .xls file"),
        (gzip.compress(A.encode(), mtime=0), "is compressed"),
        (b"PK\x03\x04 and no more", "cannot be read as an .xlsx"),
        pytest.param(b"x" * 2**21, "Line 1 of", id="one endless line"),
    ],
)
async def test_what_is_no_list_is_refused(read, content, cause):
    with pytest.raises(ConfigurationError, match=cause):
        await read(content)


def fill(sheet, rows, top=0, left=0):
    for number, row in enumerate(rows, top):
        sheet.write_row(number, left, row)
    return sheet


@pytest.mark.parametrize("options", [{}, {"constant_memory": True, "strings_to_urls": False}])
async def test_a_workbook_gives_what_its_csv_would(read, tmp_path, caplog, options):
    with xlsxwriter.Workbook(tmp_path / "list.xlsx", options) as book:
        fill(book.add_worksheet("Notes"), [["Made with", "https://tool.test/"]])
        fill(book.add_worksheet("Teas"), [["Our teas"], [], *TABLE[:3]], top=1, left=0)
        fill(book.add_worksheet("More"), [TABLE[0], TABLE[3]])
        fill(book.add_worksheet("Old"), TABLE).hide()
    assert await read(None, "list.xlsx") == ROWS
    assert "sheet 'Notes' too" in caplog.text


async def test_a_workbooks_links_numbers_and_dates(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "list.xlsx") as book:
        sheet = fill(book.add_worksheet(), [["tea", "value"]], left=27)
        sheet.write_url(1, 27, f"{A}#top", string="Sencha")
        sheet.write_formula(2, 27, f'=HYPERLINK("{C}","Assam")', value="Assam")
        sheet.write(1, 28, 7, book.add_format({"num_format": "000"}))
        sheet.write(2, 28, datetime.date(2026, 3, 1), book.add_format({"num_format": "d.m.yy"}))
        fill(sheet, [[A, 4006381333931], [A, 0.1 + 0.2], [A, True], [A, "a\x01b"]], 3, 27)
    rows = await read(None, "list.xlsx")
    assert [url for url, _ in rows[:2]] == [f"{A}#top", C]
    values = ["007", "2026-03-01", "4006381333931", "0.3", "TRUE", "a\x01b"]
    assert [meta for _, meta in rows] == [{"value": each} for each in values]


async def test_another_kind_of_zip_is_refused(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "list.ods", "w") as file:
        file.writestr("content.xml", "<a/>")
    with pytest.raises(ConfigurationError, match="it holds no workbook"):
        await read(None, "list.ods")

"""Peak memory and CPU of a crawl from a list or an archive, at a tenth of the size and in full.

Nothing is sent: a middleware answers the list's requests. It needs Linux and XlsxWriter.

python -m tests.benchmarks.large_inputs [--rows 1000000] [--pages 50000] [--only KIND]...
"""

import argparse
import os
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.support import cli

SPIDER = """
    import minicrawl
    from minicrawl.http import Response

    class Answers:
        def process_request(self, request):
            return Response(request.url)

    class Counting(minicrawl.Spider):
        name = "counting"
        count = 0

        def parse(self, response):
            self.count += 1

        def closed(self, reason):
            print(self.count)
"""
ANSWERED = '-sDOWNLOADER_MIDDLEWARES={"counting.Answers": 1}'


def url_of(number):
    return f"http://127.0.0.1:9/tea/{number}"


def rows_of(count):
    yield "sku", "url", "name"
    yield from ((f"{n:07}", url_of(n), f"Tea number {n}") for n in range(count))


def write_csv(folder, count):
    with (folder / "list.csv").open("w") as file:
        file.writelines(",".join(row) + "\n" for row in rows_of(count))
    return ["--urls=list.csv", ANSWERED]


def write_xlsx(folder, count):
    """With a table of shared texts, as Excel saves it."""
    import xlsxwriter

    with xlsxwriter.Workbook(folder / "list.xlsx", {"strings_to_urls": False}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows_of(count)):
            sheet.write_row(number, 0, row)
    return ["--urls=list.xlsx", ANSWERED]


def write_warc(folder, count):
    from tests.support.archives import write_archive

    page = random.Random(0).randbytes(10_000).hex()
    write_archive(folder / "night.warc.gz", ((url_of(n), 200, {}, page) for n in range(count)))
    return [write_csv(folder, count)[0], "--replay=night.warc.gz"]


KINDS = {"csv": write_csv, "xlsx": write_xlsx, "warc": write_warc}


def measure(kind, count):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cli.write(folder / "counting.py", SPIDER)
        with ProcessPoolExecutor(1) as pool:  # A child's peak starts from its parent's size.
            words = pool.submit(KINDS[kind], folder, count).result()
        with cli.start("runspider", "counting.py", "--nolog", *words, cwd=folder) as process:
            usage = os.wait4(process.pid, 0)[2]
            assert int(process.stdout.read()) == count, process.stderr.read()
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{kind:5} {count:>9,}: {usage.ru_maxrss / 1024:4.0f} MB, {seconds:5.1f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--pages", type=int, default=50_000, help="of 20 kB each")
    parser.add_argument("--only", action="append", choices=KINDS)
    arguments = parser.parse_args()
    for kind in arguments.only or KINDS:
        count = arguments.pages if kind == "warc" else arguments.rows
        measure(kind, count // 10)
        measure(kind, count)


if __name__ == "__main__":
    main()

"""Rendering: its speed beside scrapy-playwright's, what "auto" saves, and whether it leaks.

Each time is that of the whole process. It needs Linux, psutil and Chromium.

python -m tests.benchmarks.rendering beside PYTHON   (one with Scrapy and scrapy-playwright)
python -m tests.benchmarks.rendering auto
python -m tests.benchmarks.rendering soak
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.scripts import data
from tests.support.site import Reply, Site

SPIDER = """
import json
import scrapy

class Shop(scrapy.Spider):
    name = "shop"

    async def start(self):
        for n in range(int(self.pages)):
            meta = json.loads(self.meta)
            if meta.get("playwright"):
                from scrapy_playwright.page import PageMethod
                meta["playwright_page_methods"] = [PageMethod("wait_for_selector", "h1")]
            yield scrapy.Request(f"{self.origin}/product?{n}", meta=meta)

    def parse(self, response):
        yield {"name": response.css("h1::text").get(), "url": response.url}
"""
MENU = "<nav>" + "".join(f'<a href="/c/{n}">Category {n}</a> ' for n in range(60)) + "</nav>"
HEAD = '<!doctype html><title>Shop</title><link rel="stylesheet" href="/style.css">'
APP = """fetch("/api" + location.search).then((reply) => reply.json()).then((product) =>
    root.appendChild(document.createElement("h1")).append(product.name))"""
HANDLER = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["beside", "auto", "soak"])
    parser.add_argument("python", nargs="?")
    parser.add_argument("--pages", type=int)
    arguments = parser.parse_args()
    pages = arguments.pages or (2000 if arguments.what == "soak" else 200)
    with Site() as site, tempfile.TemporaryDirectory() as folder:
        stock(site, 10 if arguments.what == "auto" else 1)
        shop = Shop(site, Path(folder), pages)
        if arguments.what == "beside":
            beside(shop, arguments.python)
        elif arguments.what == "auto":
            auto(shop)
        else:
            soak(shop)


def stock(site, one_in):
    def product(visit):
        number = int(visit.target.partition("?")[2])
        main = f"<main><h1>Tea {number}</h1></main>"
        if number % one_in == 0:
            main = '<main id="root"></main><script src="/app.js"></script>'
        return f'{HEAD}{MENU}{main}<img src="/logo.png"><script>var seen = {number}</script>'

    site["/product"] = product
    site["/app.js"] = Reply(APP, headers={"Content-Type": "text/javascript"})
    site["/style.css"] = Reply("nav a { color: teal }", headers={"Content-Type": "text/css"})
    site["/api"] = lambda visit: data({"name": f"Tea {visit.target.partition('?')[2]}"})


class Shop:
    def __init__(self, site, folder, pages):
        self.site = site
        self.folder = folder
        self.pages = pages
        (folder / "shop.py").write_text(SPIDER)

    def start(self, meta, *more, program=(sys.executable, "-m", "minicrawl")):
        words = [f"-aorigin={self.site.origin}", f"-apages={self.pages}", "-Oitems.json"]
        words += [f"-ameta={json.dumps(meta)}", "-LWARNING", *more]
        return subprocess.Popen([*program, "runspider", "shop.py", *words], cwd=self.folder)

    def check(self, crawl):
        assert crawl.wait() == 0
        names = [item["name"] for item in json.loads((self.folder / "items.json").read_text())]
        assert sorted(map(str, names)) == sorted(f"Tea {n}" for n in range(self.pages))

    def seconds(self, label, *words, **more):
        began = time.monotonic()
        self.check(self.start(*words, **more))
        seconds = time.monotonic() - began
        print(f"{label}: {self.pages} pages in {seconds:.1f} s", flush=True)
        return seconds


def beside(shop, python):
    launch = {
        "executable_path": shutil.which("chromium"),
        "args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    }
    theirs = shop.seconds(
        "scrapy-playwright",
        {"playwright": True},
        f"-sDOWNLOAD_HANDLERS={json.dumps({'http': HANDLER})}",
        f"-sPLAYWRIGHT_LAUNCH_OPTIONS={json.dumps(launch)}",
        program=(python, "-m", "scrapy"),
    )
    ours = shop.seconds("minicrawl", {"render": {"wait_for": "h1"}})
    print(f"{theirs / ours:.1f} times as fast")


def auto(shop):
    everything = shop.seconds("all rendered", {"render": True})
    print(f"{everything / shop.seconds('auto', {'render': 'auto'}):.1f} times as fast")


def soak(shop):
    crawl = shop.start({"render": True})
    root = psutil.Process(crawl.pid)
    everyone = set()
    step = shop.pages // 10
    mark = step
    while crawl.poll() is None:
        with suppress(psutil.Error):
            family = root.children(recursive=True)
            everyone.update(family)
            if sum(visit.target.startswith("/api") for visit in shop.site.visits) >= mark:
                own = root.memory_full_info().pss >> 20
                others = sum(each.memory_full_info().pss for each in family) >> 20
                print(f"{mark} pages: {own} MB, and {others} MB in {len(family)} other processes")
                mark += step
        time.sleep(0.5)
    shop.check(crawl)
    time.sleep(2)
    left = [each for each in everyone if each.is_running() and each.status() != "zombie"]
    print(f"{len(left)} processes are left")
    sys.exit(bool(left))


if __name__ == "__main__":
    main()

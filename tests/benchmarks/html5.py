"""How often the html5 parser builds Chromium's tree, and its CPU beside the default's.

python -m tests.benchmarks.html5 [--pages N] [FOLDER_OF_REAL_PAGES]
"""

import argparse
import json
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from minicrawl.downloadermiddlewares.render.programs import installed_browser
from tests.support.misnested import BROWSER_OUTLINES, misnested_page, outline, response_to


def chromium_outlines(pages):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=installed_browser())
        tab = browser.new_context(offline=True).new_page()
        return json.loads(tab.evaluate(BROWSER_OUTLINES, pages))


def cpu(pages, parser):
    start = time.process_time()
    for page in pages:
        response_to(page, parser).css("title::text").get()
    return time.process_time() - start


def compare(name, pages):
    expected = chromium_outlines(pages)
    for parser in ("lxml", "html5"):
        trees = (outline(response_to(page, parser).selector.root) for page in pages)
        agreed = sum(tree == other for tree, other in zip(trees, expected, strict=True))
        print(f"{name}: {parser} builds Chromium's tree for {agreed} of {len(pages)}")
    bodies = [page.encode() for page in pages]
    rounds = [(cpu(bodies, "lxml"), cpu(bodies, "html5")) for _ in range(3)]
    default, html5 = map(min, zip(*rounds, strict=True))
    print(f"{name}: html5 takes {html5 / default:.2f} times the default's CPU")


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--pages", type=int, default=5000)
    options.add_argument("folder", nargs="?", type=Path)
    given = options.parse_args()
    compare("short misnested", [misnested_page(seed) for seed in range(given.pages)])
    compare("long misnested", [misnested_page(seed, 1000) for seed in range(given.pages // 50)])
    if given.folder:
        files = sorted(given.folder.rglob("*.html"))[::10]
        compare("real", [file.read_text(errors="replace") for file in files])

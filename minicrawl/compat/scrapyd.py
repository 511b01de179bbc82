"""The runner for scrapyd: ``runner = minicrawl.compat.scrapyd`` in its configuration."""

from __future__ import annotations

import runpy

from minicrawl.compat import install

if __name__ == "__main__":
    install()
    # scrapyd's own runner opens the project's egg, and then calls the `scrapy` program.
    runpy.run_module("scrapyd.runner", run_name="__main__")

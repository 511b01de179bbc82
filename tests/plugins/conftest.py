"""Plug-ins for Scrapy, as they are on PyPI. `tox -e plugins` installs them and runs these."""

import pytest

from tests.support.projects import ScrapyProject


@pytest.fixture
def project(tmp_path):
    return ScrapyProject(tmp_path)


@pytest.fixture
def catalogue(site, project):
    """A front page that links twice to each of three products, and a spider `teas` for it."""
    site["/"] = "".join(f'<a href="/{name}">tea</a>' for name in "abcabc")
    for name in "abc":
        site[f"/{name}"] = f"<h1>{name}</h1>"
    project["spiders/teas.py"] = f"""
        import scrapy

        class Teas(scrapy.Spider):
            name = "teas"
            start_urls = ["{site.url()}"]

            def parse(self, response):
                yield from response.follow_all(css="a", callback=self.product)

            def product(self, response):
                yield {{"name": response.css("h1::text").get()}}
    """
    return site

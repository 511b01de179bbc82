"""Plug-ins look built-in components up by Scrapy's paths, to take their places."""

import pytest

from minicrawl.downloadermiddlewares.cookies import CookiesMiddleware
from minicrawl.settings import Settings

COOKIES = "scrapy.downloadermiddlewares.cookies.CookiesMiddleware"
BASE = "DOWNLOADER_MIDDLEWARES_BASE"


def test_scrapys_path_finds_a_built_in_component():
    settings = Settings()
    assert COOKIES in settings[BASE]
    assert settings[BASE][COOKIES] == settings.getwithbase("DOWNLOADER_MIDDLEWARES")[COOKIES] == 700
    assert settings[BASE].getpriority(COOKIES) == 0
    assert "scrapy.elsewhere.CookiesMiddleware" not in settings[BASE]


def test_the_projects_own_entry_comes_first():
    settings = Settings({"DOWNLOADER_MIDDLEWARES": {COOKIES: 5}})
    assert settings.getwithbase("DOWNLOADER_MIDDLEWARES")[COOKIES] == 5


@pytest.mark.parametrize("removal", ["pop", "delete", "__delitem__"])
def test_scrapys_path_removes_a_built_in_component(removal):
    settings = Settings()
    getattr(settings[BASE], removal)(COOKIES)
    assert COOKIES not in settings[BASE]
    assert f"{CookiesMiddleware.__module__}.CookiesMiddleware" not in settings.getdict(BASE)

import json

import pytest
from pytest_twisted import ensureDeferred

from minicrawl.exceptions import ConfigurationError
from tests.support.crawling import crawl, spider
from tests.support.site import Reply


@pytest.fixture
def shop(site):
    site["/"] = Reply("7", headers={"Set-Cookie": "id=cookie-value"})
    site["/no"] = Reply(status=403)
    site["/hooks/hook-secret"] = "ok"

    def parse(self, response):
        yield {"price": response.text, "colour": None}
        yield response.follow(
            f"/no?page=1234567&next=%2Fa%3Fjwt%3Dnested&token=by-name&k={self.settings['SHOP_API_KEY']}&c=cookie-value"
        )

    return spider(start_urls=[site.url()], parse=parse)


@ensureDeferred
async def test_the_file_and_the_webhook_get_the_same_outcome(site, shop, tmp_path):
    settings = {
        "SUMMARY_FILE": tmp_path / "%(name)s.json",
        "NOTIFY_URL": site.url("/hooks/hook-secret"),
        "SHOP_API_KEY": "from-settings",
        "EXPECT_FILLED": {"price": 1, "colour": 0.5},
        "FEEDS": {tmp_path / "items.csv": {"format": "csv", "overwrite": True}},
    }
    await crawl(shop, settings)
    text = (tmp_path / "test.json").read_text()
    assert (site.visits[-1].method, site.visits[-1].body.decode()) == ("POST", text)
    outcome = json.loads(text)
    assert (outcome["version"], outcome["exit_status"], outcome["reason"]) == (1, 3, "finished")
    assert outcome["counts"] == {
        "items": 1,
        "requests": 2,
        "succeeded": 1,
        "failed": 1,
        "gone": 0,
        "raised": 0,
    }
    assert outcome["fields"] == {"colour": 0, "price": 1}
    assert [check["passed"] for check in outcome["checks"]] == [True, False]
    assert outcome["feeds"] == [{"location": str(tmp_path / "items.csv.rejected"), "items": 1}]
    assert outcome["failures"][0]["sample"] == site.url(
        "/no?page=1234567&next=***&token=***&k=***&c=***"
    )
    assert outcome["text"].startswith("test broke a check (finished, exit status 3): 1 item")
    for secret in ("by-name", "from-settings", "cookie-value", "hook-secret"):
        assert secret not in text


@ensureDeferred
async def test_a_crawl_that_cannot_start_has_an_outcome_too(shop, tmp_path):
    with pytest.raises(ConfigurationError):
        await crawl(shop, {"SUMMARY_FILE": tmp_path / "summary.json", "EXPECT_MAX_FAILED": 7})
    outcome = json.loads((tmp_path / "summary.json").read_text())
    assert (outcome["exit_status"], outcome["reason"]) == (2, "startup_failed")
    assert "EXPECT_MAX_FAILED" in outcome["text"]


@ensureDeferred
async def test_a_webhook_that_refuses_costs_nothing(site, shop, tmp_path, caplog):
    settings = {"NOTIFY_URL": site.url("/no?its-secret"), "SUMMARY_FILE": tmp_path / "summary.json"}
    run = await crawl(shop, settings)
    assert (run.crawler.failed, (tmp_path / "summary.json").exists()) == (False, True)
    assert "Cannot notify NOTIFY_URL, at 127.0.0.1: HTTP Error 403" in caplog.text
    assert "its-secret" not in caplog.text

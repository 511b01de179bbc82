import pytest

from tests.support.crawling import spider
from tests.support.simulation import Simulation


def warnings(caplog, settings=None, **members):
    Simulation(spider(**members), settings).run()
    return [each.getMessage() for each in caplog.records if each.name.endswith("typos")]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("CONCURENT_REQUESTS", "CONCURRENT_REQUESTS"),
        ("DOWNLOAD_DELEY", "DOWNLOAD_DELAY"),
        ("ITEM_PIPELINE", "ITEM_PIPELINES"),
        ("ROBOTS_TXT_OBEY", "ROBOTSTXT_OBEY"),
        ("JOB_DIR", "JOBDIR"),
        ("log_level", "LOG_LEVEL"),
    ],
)
def test_an_unread_setting_near_a_known_one(caplog, name, meant):
    assert warnings(caplog, {name: 1}) == [
        f"Nothing reads the setting {name}. Did you mean {meant}?"
    ]


def test_a_projects_own_settings_get_no_warning(caplog):
    class Reader:
        @classmethod
        def from_crawler(cls, crawler):
            crawler.settings.get("RETRY_TIME")
            return cls()

    own = dict.fromkeys(["MONGO_URI", "API_KEY", "DB_NAME", "SEEDS", "RETRY_TIME"], "x")
    assert warnings(caplog, {**own, "EXTENSIONS": {Reader: 1}}) == []


@pytest.mark.parametrize("name", ["start_url", "start_request", "allowed_domain", "custom_setting"])
def test_a_misspelt_name_in_a_spider(caplog, name):
    [warning] = warnings(caplog, **{name: ["x"]})
    assert warning.endswith(f"Did you mean {name}s?")


def test_a_misspelt_hook_but_not_a_helper_beside_the_real_one(caplog):
    class Sloppy:
        def process_reqest(self, request): ...
        def process_responses(self, request, response): ...
        def process_response(self, request, response): ...

    [warning] = warnings(caplog, {"DOWNLOADER_MIDDLEWARES": {Sloppy: 1}})
    assert "Sloppy.process_reqest" in warning
    assert warning.endswith("Did you mean process_request?")

from pathlib import Path

import pytest

from minicrawl.crawler import CrawlerRunner
from minicrawl.exceptions import ConfigurationError, NotConfigured
from minicrawl.utils.test import get_crawler
from tests.support import cli
from tests.support.crawling import spider


def addon(**values):
    class Addon:
        def update_settings(self, settings):
            settings.update(values, "addon")

    return Addon


def test_add_ons_go_in_order_and_give_way_to_the_project():
    early, late, off = addon(A=1, B=1, C=1), addon(B=2), addon(A=3)
    crawler = get_crawler(settings_dict={"ADDONS": {late: 2, early: 1, off: None}, "C": 9})
    assert [crawler.settings[name] for name in "ABC"] == [1, 2, 9]
    assert isinstance(crawler.get_addon(late), late)
    assert crawler.get_addon(off) is None


def test_an_add_on_of_a_spider_is_built_with_the_crawler_and_can_add_an_extension():
    class Extension:
        pass

    class Addon:
        @classmethod
        def from_crawler(cls, crawler):
            crawler.settings.set_in_component_priority_dict("EXTENSIONS", Extension, 0)
            return cls()

    assert get_crawler(spider(custom_settings={"ADDONS": {Addon: 0}})).get_extension(Extension)


def test_one_that_is_not_configured_is_left_out_with_its_reason(caplog):
    class Keyless:
        def update_settings(self, settings):
            raise NotConfigured("there is no key")

    assert get_crawler(settings_dict={"ADDONS": {Keyless: 0}}).addons.addons == []
    assert "Keyless is off: there is no key" in caplog.text


def test_settings_can_be_changed_before_there_is_a_crawler():
    class Early:
        @classmethod
        def update_pre_crawler_settings(cls, settings):
            settings.add_to_list("SPIDER_MODULES", "minicrawl._demo.spider")

    assert len(CrawlerRunner({"ADDONS": {Early: 0}}).spider_loader.list()) == 1


def test_a_wrong_path_names_the_setting():
    with pytest.raises(ConfigurationError, match=r"nowhere\.Addon.*ADDONS"):
        CrawlerRunner({"ADDONS": {"nowhere.Addon": 0}})


def test_the_example_in_the_manual(site, tmp_path):
    for name, origin in [("Assam", "India"), ("Sencha", "Japan")]:
        site[f"/tea/{name.lower()}"] = f'<h1>{name}</h1><p class="origin">{origin}</p>'
    source = (Path(__file__).parent.parent / "docs/examples/addon.py").read_text()
    cli.write(tmp_path / "addon.py", source.replace("http://127.0.0.1:8750", site.origin))
    result = cli.run("runspider", "addon.py", "-o", "-", cwd=tmp_path)
    assert result.stdout == '{"name": "Assam", "origin": "India"}\n'
    assert "WARNING: Skipped Sencha: from Japan" in result.stderr

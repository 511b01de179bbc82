from minicrawl.exceptions import DownloadTimeoutError
from minicrawl.statscollectors import StatsCollector
from tests.support import cli
from tests.support.crawling import spider
from tests.support.simulation import Simulation


def test_exceptions_are_counted_under_scrapys_names():
    import scrapy

    def web(request):
        raise DownloadTimeoutError

    teas = type("Teas", (scrapy.Spider,), {"name": "teas", "start_urls": ["http://a.test/"]})
    stats = Simulation(teas, {"RETRY_TIMES": 1, "OUTAGE_ENABLED": False}, web).run().stats
    assert stats["retry/reason_count/scrapy.exceptions.DownloadTimeoutError"] == 1
    assert stats["downloader/exception_type_count/scrapy.exceptions.DownloadTimeoutError"] == 2


def test_a_project_that_never_imports_scrapy_keeps_our_names(tmp_path):
    source = """
        import minicrawl

        class Teas(minicrawl.Spider):
            name = "teas"
            start_urls = ["tea://pot"]
    """
    result = cli.run("runspider", cli.write(tmp_path / "teas.py", source), cwd=tmp_path)
    assert "exception_type_count/minicrawl.exceptions.UnsupportedURLSchemeError" in result.stderr


def test_an_optional_spider_is_left_out_only_where_a_base_takes_none():
    class Modern(StatsCollector):
        def open_spider(self):
            self.set_value("opened", True)

    class ForAnyRelease(Modern):
        def open_spider(self, spider=None):
            super().open_spider(*filter(None, [spider]))

        def close_spider(self, spider=None, reason=None):
            self.set_value("closed", spider.name)

    stats = Simulation(spider(), {"STATS_CLASS": ForAnyRelease}).run().stats
    assert (stats["opened"], stats["closed"]) == (True, "test")

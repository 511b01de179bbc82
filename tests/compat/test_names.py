"""The names that 21 public projects and plug-ins for Scrapy use."""

from importlib import import_module
from pkgutil import iter_modules

import pytest

from minicrawl import utils
from minicrawl.compat import names

USED = {
    "": "Field FormRequest Item Request Selector Spider addons cmdline http logformatter signals "
    "spiderloader statscollectors __version__ version_info",
    "cmdline": "execute",
    "commands": "BaseRunSpiderCommand ScrapyCommand genspider",
    "commands.genspider": "Command extract_domain render_templatefile string_camelcase",
    "core.downloader.handlers.http": "HTTPDownloadHandler",
    "core.downloader.handlers.http11": "HTTP11DownloadHandler",
    "crawler": "Crawler CrawlerProcess CrawlerProcessBase CrawlerRunner",
    "downloadermiddlewares.cookies": "CookiesMiddleware",
    "downloadermiddlewares.httpproxy": "HttpProxyMiddleware",
    "downloadermiddlewares.offsite": "OffsiteMiddleware",
    "downloadermiddlewares.redirect": "RedirectMiddleware",
    "downloadermiddlewares.retry": "RetryMiddleware get_retry_request",
    "downloadermiddlewares.robotstxt": "RobotsTxtMiddleware",
    "downloadermiddlewares.stats": "DownloaderStats",
    "dupefilters": "BaseDupeFilter RFPDupeFilter",
    "exceptions": "CannotResolveHostError CloseSpider DontCloseSpider DownloadFailedError "
    "DownloadConnectionRefusedError DownloadTimeoutError DropItem IgnoreRequest NotConfigured "
    "NotSupported StopDownload UsageError",
    "exporters": "BaseItemExporter JsonItemExporter JsonLinesItemExporter XmlItemExporter",
    "extensions.closespider": "CloseSpider",
    "extensions.feedexport": "BlockingFeedStorage",
    "extensions.httpcache": "FilesystemCacheStorage",
    "extensions.memusage": "MemoryUsage",
    "extensions.telnet": "TelnetConsole",
    "http": "FormRequest Headers HtmlResponse JsonRequest JsonResponse Request Response "
    "TextResponse XmlResponse",
    "http.headers": "Headers",
    "http.request": "NO_CALLBACK Request",
    "http.request.form": "FormRequest",
    "http.response": "Response",
    "http.response.text": "TextResponse _NONE",
    "item": "Field Item",
    "linkextractors": "LinkExtractor",
    "loader": "ItemLoader",
    "loader.processors": "TakeFirst",
    "logformatter": "LogFormatter",
    "pipelines.files": "FilesPipeline",
    "pipelines.images": "ImagesPipeline",
    "responsetypes": "ResponseTypes responsetypes",
    "selector": "Selector",
    "selector.unified": "Selector",
    "settings": "BaseSettings Settings",
    "settings.default_settings": "REQUEST_FINGERPRINTER_CLASS RETRY_EXCEPTIONS",
    "signals": "bytes_received engine_started engine_stopped item_scraped spider_closed "
    "spider_error spider_idle spider_opened",
    "spiderloader": "SpiderLoader",
    "spidermiddlewares.base": "BaseSpiderMiddleware",
    "spidermiddlewares.httperror": "HttpError",
    "spiders": "CSVFeedSpider CrawlSpider Request Rule SitemapSpider Spider XMLFeedSpider",
    "spiders.sitemap": "iterloc",
    "statscollectors": "MemoryStatsCollector StatsCollector",
    "utils": "project",
    "utils.asyncio": "run_in_thread",
    "utils.conf": "arglist_to_dict build_component_list closest_scrapy_cfg",
    "utils.defer": "deferred_from_coro maybe_deferred_to_future",
    "utils.log": "configure_logging logformatter_adapter",
    "utils.misc": "build_from_crawler create_instance load_object walk_modules_iter",
    "utils.project": "data_path get_project_settings inside_project project_data_dir",
    "utils.python": "to_bytes to_unicode",
    "utils.reactor": "verify_installed_reactor",
    "utils.reqser": "request_from_dict request_to_dict",
    "utils.request": "RequestFingerprinter RequestFingerprinterProtocol request_fingerprint "
    "request_from_dict",
    "utils.response": "get_base_url open_in_browser response_status_message",
    "utils.serialize": "ScrapyJSONEncoder",
    "utils.sitemap": "Sitemap sitemap_urls_from_robots",
    "utils.spider": "iter_spider_classes iterate_spider_output",
    "utils.template": "render_templatefile",
    "utils.test": "get_crawler get_reactor_settings",
    "utils.url": "add_http_if_no_scheme canonicalize_url",
}
LEFT_OUT = {
    "from scrapy import log": "logging",
    "from scrapy.conf import settings": "get_project_settings",
    "from scrapy.contrib.exporter import XmlItemExporter": "scrapy.exporters",
    "from scrapy.core.downloader.handlers.http10 import HTTP10DownloadHandler": "HTTP/1.1",
    "from scrapy.core.http2.agent import H2Agent": "DOWNLOAD_HTTP2",
    "from scrapy.linkextractors.sgml import SgmlLinkExtractor": "LinkExtractor",
    "from scrapy.settings.default_settings import TELNETCONSOLE_PORT": "console",
    "from scrapy.selector import HtmlXPathSelector": "response.xpath",
    "from scrapy.spider import CrawlSpider": "scrapy.spiders",
    "from scrapy.spiders import BaseSpider": "scrapy.Spider",
}


def imported(module, name):
    namespace = {}
    exec(f"from {f'scrapy.{module}'.rstrip('.')} import {name}", namespace)
    return namespace[name]


@pytest.mark.parametrize("module", USED)
def test_each_name_is_minicrawls_own_object(module):
    for name in USED[module].split():
        value = imported(module, name)
        home = names.MOVED.get(module, f"minicrawl.{module}".rstrip("."))
        if module in names.SWITCHED_OFF:
            assert value.why_off
        elif module.startswith("utils") or "version" in name:
            assert value is not None
        else:
            assert value is getattr(import_module(home), name)


@pytest.mark.parametrize("module", names.SUPPLIED)
def test_each_supplied_name_is_in_its_place(module):
    for home, listed in names.SUPPLIED[module].items():
        for name in listed.split():
            assert imported(module, name) is getattr(import_module(home, "minicrawl.compat"), name)


def test_each_common_name_is_given_by_any_module():
    for home, listed in names.COMMON.items():
        for name in listed.split():
            assert imported("utils.boto", name) is getattr(import_module(home), name)


@pytest.mark.parametrize("module", [each.name for each in iter_modules(utils.__path__)])
def test_scrapys_utils_hold_all_of_ours(module):
    theirs = import_module(f"scrapy.utils.{module}")
    assert set(import_module(f"minicrawl.utils.{module}").__all__) <= set(vars(theirs))


@pytest.mark.parametrize(("statement", "advice"), LEFT_OUT.items())
def test_what_is_left_out_says_what_to_use(statement, advice):
    import_module("minicrawl._log")
    with pytest.raises(ImportError, match=f"minicrawl does not support scrapy.*{advice}"):
        exec(statement)


@pytest.mark.parametrize("path", ["Filed", "signals.close_spider", "utils.nothing", "log.msg"])
def test_a_slip_is_an_attribute_error(path):
    with pytest.raises(AttributeError, match=r"minicrawl .* scrapy\.\w+"):
        exec(f"import scrapy; scrapy.{path}")


def test_a_module_is_reached_without_an_import_of_its_own():
    import scrapy

    assert scrapy.utils.url.canonicalize_url("http://a.test?b=1&a=2") == "http://a.test/?a=2&b=1"
    assert scrapy.loader.processors.TakeFirst()(["", "a"]) == "a"
    assert scrapy.__version__ == ".".join(map(str, scrapy.version_info))
    assert scrapy.version_info >= (2, 14, 0)

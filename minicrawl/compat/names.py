"""Scrapy's names that are not minicrawl's with another prefix. Keys leave out ``scrapy.``."""

# The release whose API is matched, and so the one that plug-ins should branch on.
VERSION_INFO = (2, 19, 0)
VERSION = ".".join(map(str, VERSION_INFO))

ADVICE = "Check the name; the manual's page on switching lists what is left out."

MOVED = {
    "core.downloader.handlers.http": "minicrawl.core.downloader.handlers.http11",
    "extension": "minicrawl.extensions",
    "loader.processors": "itemloaders.processors",
    "resolver": "minicrawl.compat.resolver",
    "selector.unified": "minicrawl.selector",
    "spidermiddlewares.offsite": "minicrawl.compat.offsite",
}

# Importing the value adds removed attributes to the module's classes.
EXTENDED = {"downloadermiddlewares.retry": "minicrawl.compat.retry"}

# Each of these is in removed.py.
REMOVED = {
    "core.downloader.handlers.http": "HTTPDownloadHandler",
    "http.request.json_request": "JSONRequest",
    "interfaces": "ISpiderLoader",
    "signals": (
        "item_passed request_received stats_spider_opened stats_spider_closing stats_spider_closed"
    ),
    "utils.datatypes": "CaselessDict",
    "utils.iterators": "xmliter",
    "utils.misc": "create_instance extract_regex md5sum",
    "utils.python": "flatten iflatten",
    "utils.reqser": "request_from_dict request_to_dict",
    "utils.request": "request_authenticate request_fingerprint",
    "utils.response": "response_httprepr",
    "utils.serialize": "ScrapyJSONDecoder",
    "utils.url": (
        "add_or_replace_parameter add_or_replace_parameters any_to_uri canonicalize_url "
        "file_uri_to_path is_url parse_data_uri parse_url path_to_file_uri safe_download_url "
        "safe_url_string url_query_cleaner url_query_parameter"
    ),
}

SUPPLIED = {module: {".removed": removed} for module, removed in REMOVED.items()}

_NO_CONSOLE = "minicrawl has no console. The stats and -L DEBUG show what a crawl does."
SWITCHED_OFF = {
    "downloadermiddlewares.ajaxcrawl": ("AjaxCrawlMiddleware", "sites have dropped that scheme."),
    "extensions.memdebug": ("MemoryDebugger", "use minicrawl.utils.trackref, or tracemalloc."),
    "extensions.remote_control": ("RemoteControl", _NO_CONSOLE),
    "extensions.spiderstate": ("SpiderState", "JOBDIR keeps spider.state without it."),
    "extensions.telnet": ("TelnetConsole", _NO_CONSOLE),
    "spidermiddlewares.metacopy": ("MetaCopyDetectionMiddleware", "minicrawl has no such check."),
    "spidermiddlewares.start": ("StartSpiderMiddleware", "the engine marks start requests itself."),
}

_TLS = "Use DOWNLOAD_VERIFY_CERTIFICATES, DOWNLOAD_CA_FILE and DOWNLOAD_CLIENT_CERTIFICATE."
_HTTP11 = "Take it out of DOWNLOAD_HANDLERS; the default handler speaks HTTP/1.1."
_SELECTOR = "Use response.xpath(), or scrapy.Selector."
_GCS = "Use Google Cloud Storage through its S3 interface, with AWS_ENDPOINT_URL."
_PROTEGO = "Take out ROBOTSTXT_PARSER; the default, Protego, reads all that this one does."
# Modules, and classes of modules that exist.
UNSUPPORTED = {
    "conf": "Use crawler.settings, or scrapy.utils.project.get_project_settings().",
    "contrib": "Use scrapy.spiders, scrapy.linkextractors, scrapy.exporters or scrapy.pipelines.",
    "core.downloader.contextfactory": _TLS,
    "core.downloader.handlers.http10": _HTTP11,
    "core.downloader.handlers.http2": _HTTP11,
    "core.downloader.tls": _TLS,
    "core.http2": _HTTP11,
    "extensions.debug": "Use the standard library's faulthandler or pdb.",
    "extensions.feedexport.GCSFeedStorage": _GCS,
    "item.BaseItem": "Use scrapy.Item.",
    "item.DictItem": "Use scrapy.Item.",
    "linkextractors.sgml": "Use scrapy.linkextractors.LinkExtractor.",
    "log": "Use the standard library's logging, or the spider's logger.",
    "pipelines.files.GCSFilesStore": _GCS,
    "pqueues": "The scheduler always keeps a queue for each host. To change it, set SCHEDULER.",
    "robotstxt.PythonRobotParser": _PROTEGO,
    "robotstxt.ReppyRobotParser": _PROTEGO,
    "robotstxt.RerpRobotParser": _PROTEGO,
    "selector.HtmlXPathSelector": _SELECTOR,
    "selector.XmlXPathSelector": _SELECTOR,
    "spider": "Use scrapy.spiders.",
    "spiders.BaseSpider": "Use scrapy.Spider.",
    "spiders.init": "Send the first requests from start(), and the others from their callbacks.",
}

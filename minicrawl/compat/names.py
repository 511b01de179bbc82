"""Scrapy's names that are not minicrawl's with another prefix. Keys leave out ``scrapy.``."""

# The release whose API is matched, and so the one that plug-ins should branch on.
VERSION_INFO = (2, 19, 0)
VERSION = ".".join(map(str, VERSION_INFO))

ADVICE = "Check the name; the manual's page on switching lists what is left out."

MOVED = {
    "core.downloader.handlers._httpx": "minicrawl.core.downloader.handlers.http11",
    "core.downloader.handlers.http": "minicrawl.core.downloader.handlers.http11",
    "extension": "minicrawl.extensions",
    "extensions.debug": "minicrawl.compat.debug",
    "loader.processors": "itemloaders.processors",
    "resolver": "minicrawl.compat.resolver",
    "selector.unified": "minicrawl.selector",
    "spidermiddlewares.offsite": "minicrawl.compat.offsite",
    "spiders.init": "minicrawl.compat.initspider",
}

_ALIASES = ".supplied.aliases"
_CONSTANTS = ".supplied.constants"
_DECLARATIONS = ".supplied.declarations"
_FUNCTIONS = ".supplied.functions"
# For each of Scrapy's modules: where to find the names that ours lacks. Nothing is loaded until
# one is asked for. The modules of scrapy.utils need no entry: they are in utils/.
SUPPLIED = {
    "": {_CONSTANTS: "twisted_version"},
    "commands": {".supplied.formatter": "ScrapyHelpFormatter"},
    "core.downloader.handlers": {_DECLARATIONS: "DownloadHandlerProtocol"},
    "core.downloader.handlers._httpx": {_ALIASES: "HttpxDownloadHandler"},
    "core.downloader.handlers.http": {_ALIASES: "HTTPDownloadHandler"},
    "crawler": {"zope.interface.exceptions": "MultipleInvalid"},
    "downloadermiddlewares.stats": {_FUNCTIONS: "get_header_size get_status_size"},
    "extensions.feedexport": {
        _CONSTANTS: "IS_BOTO3_AVAILABLE",
        _FUNCTIONS: "apply_uri_params build_storage",
    },
    "extensions.telnet": {_CONSTANTS: "update_telnet_vars"},
    "http.common": {_FUNCTIONS: "obsolete_setter"},
    "http.cookies": {
        ".supplied.cookies": "IPV4_RE WrappedRequest WrappedResponse potential_domain_matches"
    },
    "http.request": {_DECLARATIONS: "VerboseCookie"},
    "http.request.json_request": {_ALIASES: "JSONRequest"},
    "http.request.rpc": {_CONSTANTS: "DUMPS_ARGS"},
    "interfaces": {_DECLARATIONS: "ISpiderLoader"},
    "linkextractors.lxmlhtml": {
        _CONSTANTS: "XHTML_NAMESPACE",
        ".supplied.links": "LxmlParserLinkExtractor",
    },
    "loader.common": {_FUNCTIONS: "wrap_loader_context"},
    "mail": {"email.utils": "COMMASPACE"},
    "pipelines": {_DECLARATIONS: "ItemProcessorProtocol"},
    "pipelines.images": {_DECLARATIONS: "NoimagesDrop"},
    "robotstxt": {".supplied.robots": "PythonRobotParser decode_robotstxt"},
    "signals": {
        _ALIASES: "item_passed request_received "
        "stats_spider_opened stats_spider_closing stats_spider_closed"
    },
    "spidermiddlewares.offsite": {_DECLARATIONS: "PortWarning URLWarning"},
    "spidermiddlewares.referer": {
        _CONSTANTS: "LOCAL_SCHEMES POLICY_NO_REFERRER POLICY_NO_REFERRER_WHEN_DOWNGRADE "
        "POLICY_ORIGIN POLICY_ORIGIN_WHEN_CROSS_ORIGIN POLICY_SAME_ORIGIN POLICY_SCRAPY_DEFAULT "
        "POLICY_STRICT_ORIGIN POLICY_STRICT_ORIGIN_WHEN_CROSS_ORIGIN POLICY_UNSAFE_URL"
    },
    "spiders.sitemap": {_FUNCTIONS: "regex"},
    "utils.trackref": {"types": "NoneType"},
}

# Scrapy's modules import these from one another, so editors offer them from all over. Every
# module below the top gives them.
COMMON = {
    "minicrawl": "Field FormRequest Item Request Selector Spider signals",
    "minicrawl.commands": "BaseRunSpiderCommand ScrapyCommand",
    "minicrawl.compat.utils.misc": "arg_to_iter build_from_crawler create_instance "
    "load_object md5sum",
    "minicrawl.crawler": "Crawler CrawlerProcess CrawlerRunner",
    "minicrawl.exceptions": "CloseSpider DropItem IgnoreRequest NotConfigured NotSupported "
    "ScrapyDeprecationWarning UsageError",
    "minicrawl.http": "Headers HtmlResponse Response TextResponse XmlResponse",
    "minicrawl.link": "Link",
    "minicrawl.linkextractors": "IGNORED_EXTENSIONS LinkExtractor",
    "minicrawl.pipelines.files": "FileException FilesPipeline MediaPipeline",
    "minicrawl.selector": "SelectorList",
    "minicrawl.settings": "BaseSettings Settings",
    "minicrawl.signalmanager": "SignalManager",
    "minicrawl.statscollectors": "StatsCollector",
    "minicrawl.utils.defer": "deferred_from_coro maybe_deferred_to_future",
    "minicrawl.utils.gz": "gunzip gzip_magic_number",
    "minicrawl.utils.httpobj": "urlparse_cached",
    "minicrawl.utils.job": "job_dir",
    "minicrawl.utils.log": "failure_to_exc_info",
    "minicrawl.utils.project": "get_project_settings",
    "minicrawl.utils.python": "global_object_name to_bytes to_unicode",
    "minicrawl.utils.request": "referer_str request_from_dict",
    "minicrawl.utils.response": "get_base_url open_in_browser response_status_message",
    "minicrawl.utils.sitemap": "Sitemap sitemap_urls_from_robots",
    "minicrawl.utils.spider": "iterate_spider_output",
}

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
_OWN_CLIENT = "The handler has its own HTTP client. Subclass HTTP11DownloadHandler, or use treq's."
_OWN_HTTP2 = "The handler has its own HTTP/2 client. Set DOWNLOAD_HTTP2 = True."
_DISK_QUEUES = "JOBDIR keeps the requests on disk. SCHEDULER_MEMORY_QUEUE sets their order."
_REACTOR = "There is always a reactor; AsyncCrawlerRunner starts it for you."
_SITES = "Use minicrawl.testing, which serves pages and runs spiders."


def _each(module: str, members: str, advice: str) -> dict[str, str]:
    return {f"{module}.{name}": advice for name in members.split()}


# Modules, and names in modules that exist.
UNSUPPORTED = {
    "cmdline.ScrapyArgumentParser": "Use argparse.ArgumentParser.",
    "commands.bench": "Use `minicrawl demo`.",
    "commands.edit": "Open the spider's file in your editor.",
    **_each("commands.startproject", "IGNORE TEMPLATES_TO_RENDER", "Set TEMPLATES_DIR."),
    "conf": "Use crawler.settings, or scrapy.utils.project.get_project_settings().",
    "contrib": "Use scrapy.spiders, scrapy.linkextractors, scrapy.exporters or scrapy.pipelines.",
    "core.downloader.contextfactory": _TLS,
    "core.downloader.handlers.ftp.ReceivedDataProtocol": "Subclass FTPDownloadHandler.",
    "core.downloader.handlers.http.HTTP10DownloadHandler": _HTTP11,
    "core.downloader.handlers.http10": _HTTP11,
    **_each(
        "core.downloader.handlers.http11",
        "ScrapyAgent ScrapyProxyAgent TunnelingAgent TunnelingTCP4ClientEndpoint "
        "tunnel_request_data",
        _OWN_CLIENT,
    ),
    "core.downloader.handlers.http2.ScrapyH2Agent": _OWN_HTTP2,
    "core.downloader.tls": _TLS,
    "core.downloader.webclient": _OWN_CLIENT,
    "core.engine.Slot": "Use engine.scheduler, and engine.downloader.active.",
    "core.http2": _OWN_HTTP2,
    "core.scheduler.BaseSchedulerMeta": "Subclass BaseScheduler, or see interfaces.IScheduler.",
    "core.scraper.Slot": "Use engine.scraper.active_size, and engine.spider_is_idle().",
    **_each(
        "downloadermiddlewares.retry",
        "BackwardsCompatibilityMetaclass backwards_compatibility_getattr",
        "RetryMiddleware.EXCEPTIONS_TO_RETRY works without it.",
    ),
    "extensions.feedexport.GCSFeedStorage": _GCS,
    "extensions.remote_control.STOP_TIMEOUT": _NO_CONSOLE,
    "extensions.telnet.TWISTED_CONCH_AVAILABLE": _NO_CONSOLE,
    **_each("item", "BaseItem DictItem", "Use scrapy.Item."),
    "linkextractors.sgml": "Use scrapy.linkextractors.LinkExtractor.",
    "log": "Use the standard library's logging, or the spider's logger.",
    "pipelines.files.GCSFilesStore": _GCS,
    "pqueues": "The scheduler always keeps a queue for each host. To change it, set SCHEDULER.",
    **_each("robotstxt", "ReppyRobotParser RerpRobotParser", _PROTEGO),
    **_each("selector", "HtmlXPathSelector XmlXPathSelector", _SELECTOR),
    "shell.Shell": "Use scrapy.shell.inspect_response(), or `minicrawl shell`.",
    "spider": "Use scrapy.spiders.",
    "spiders.BaseSpider": "Use scrapy.Spider.",
    **_each(
        "squeues",
        "MarshalFifoDiskQueue MarshalFifoSQLiteQueue MarshalLifoDiskQueue MarshalLifoSQLiteQueue "
        "PickleFifoDiskQueue PickleFifoSQLiteQueue PickleLifoDiskQueue PickleLifoSQLiteQueue",
        _DISK_QUEUES,
    ),
    "utils.benchserver": "Use `minicrawl demo`.",
    **_each(
        "utils.curl",
        "CurlParser DataAction curl_parser safe_to_ignore_arguments",
        "Use curl_to_request_kwargs(), or Request.from_curl().",
    ),
    "utils.ossignal.signum": "Use signal_names.",
    **_each(
        "utils.reactorless",
        "ReactorImportHook install_reactor_import_hook uninstall_reactor_import_hook",
        _REACTOR,
    ),
    **_each(
        "utils.ssl",
        "ffi_buf_to_string get_temp_key_info x509name_to_string",
        "Use response.certificate, with pyOpenSSL or cryptography.",
    ),
    **_each(
        "utils.test",
        "assert_gcs_environ get_gcs_content_and_delete mock_google_cloud_storage",
        _GCS,
    ),
    "utils.test.get_ftp_content_and_delete": "Use the standard library's ftplib.",
    "utils.testproc": "Run the command with the standard library's subprocess.",
    "utils.testsite": _SITES,
    "utils.trackref.live_refs": "Use iter_all(), or format_live_refs().",
}

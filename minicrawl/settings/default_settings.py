"""Every setting and its default. docs/settings.md says what each one does."""

from typing import Any

from minicrawl._version import __version__

# The project
BOT_NAME = "minicrawl"
SPIDER_MODULES: list[str] = []
NEWSPIDER_MODULE = ""
SPIDER_LOADER_WARN_ONLY = False
COMMANDS_MODULE = ""
TEMPLATES_DIR = None

# The reactor
TWISTED_REACTOR = "twisted.internet.asyncioreactor.AsyncioSelectorReactor"
ASYNCIO_EVENT_LOOP = None
REACTOR_THREADPOOL_MAXSIZE = 10

# Replaceable parts
ENGINE = "minicrawl.core.engine.ExecutionEngine"
SCHEDULER = "minicrawl.core.scheduler.Scheduler"
DOWNLOADER = "minicrawl.core.downloader.Downloader"
ITEM_PROCESSOR = "minicrawl.pipelines.ItemPipelineManager"
DUPEFILTER_CLASS = "minicrawl.dupefilters.RFPDupeFilter"
REQUEST_FINGERPRINTER_CLASS = "minicrawl.fingerprints.RequestFingerprinter"
STATS_CLASS = "minicrawl.statscollectors.MemoryStatsCollector"
SPIDER_LOADER_CLASS = "minicrawl.spiderloader.SpiderLoader"
ADDONS: dict[Any, int | None] = {}

# Chains: a project's dict is merged over the base dict
DOWNLOADER_MIDDLEWARES: dict[Any, int | None] = {}
DOWNLOADER_MIDDLEWARES_BASE = {
    "minicrawl.downloadermiddlewares.htmlparser.HtmlParserMiddleware": 10,
    "minicrawl.downloadermiddlewares.offsite.OffsiteMiddleware": 50,
    "minicrawl.downloadermiddlewares.robotstxt.RobotsTxtMiddleware": 100,
    "minicrawl.downloadermiddlewares.httpauth.HttpAuthMiddleware": 300,
    "minicrawl.downloadermiddlewares.downloadtimeout.DownloadTimeoutMiddleware": 350,
    "minicrawl.downloadermiddlewares.defaultheaders.DefaultHeadersMiddleware": 400,
    "minicrawl.downloadermiddlewares.useragent.UserAgentMiddleware": 500,
    "minicrawl.downloadermiddlewares.retry.RetryMiddleware": 550,
    "minicrawl.downloadermiddlewares.outage.OutageMiddleware": 560,
    "minicrawl.downloadermiddlewares.redirect.MetaRefreshMiddleware": 580,
    "minicrawl.downloadermiddlewares.httpcompression.HttpCompressionMiddleware": 590,
    "minicrawl.downloadermiddlewares.redirect.RedirectMiddleware": 600,
    "minicrawl.downloadermiddlewares.proxyrotation.ProxyRotationMiddleware": 610,
    "minicrawl.downloadermiddlewares.cookies.CookiesMiddleware": 700,
    "minicrawl.downloadermiddlewares.httpproxy.HttpProxyMiddleware": 750,
    "minicrawl.downloadermiddlewares.stats.DownloaderStats": 850,
    "minicrawl.downloadermiddlewares.httpcache.HttpCacheMiddleware": 900,
    "minicrawl.downloadermiddlewares.render.RenderMiddleware": 995,
}
SPIDER_MIDDLEWARES: dict[Any, int | None] = {}
SPIDER_MIDDLEWARES_BASE = {
    "minicrawl.spidermiddlewares.httperror.HttpErrorMiddleware": 50,
    "minicrawl.spidermiddlewares.referer.RefererMiddleware": 700,
    "minicrawl.spidermiddlewares.urllength.UrlLengthMiddleware": 800,
    "minicrawl.spidermiddlewares.depth.DepthMiddleware": 900,
}
ITEM_PIPELINES: dict[Any, int | None] = {}
ITEM_PIPELINES_BASE: dict[Any, int | None] = {}
EXTENSIONS: dict[Any, int | None] = {}
EXTENSIONS_BASE = {
    "minicrawl.extensions.checks.Checks": -10,  # The feeds wait for its verdict.
    "minicrawl.extensions.corestats.CoreStats": 0,
    "minicrawl.extensions.logcount.LogCount": 0,
    "minicrawl.extensions.feedexport.FeedExporter": 0,
    "minicrawl.extensions.rejects.Rejects": 0,
    "minicrawl.extensions.logstats.LogStats": 0,
    "minicrawl.extensions.closespider.CloseSpider": 0,
    "minicrawl.extensions.memusage.MemoryUsage": 0,
    "minicrawl.extensions.backoff.Backoff": 0,
    "minicrawl.extensions.throttle.AutoThrottle": 0,
    "minicrawl.extensions.typos.Typos": 0,
    "minicrawl.extensions.summary.Summary": 0,
    "minicrawl.extensions.display.LiveDisplay": 0,
    "minicrawl.extensions.report.Report": 0,
    "minicrawl.extensions.metrics.Metrics": 0,
    "minicrawl.extensions.outbox.Outbox": 0,
}
EXPECT_MIN_ITEMS: int | None = None
EXPECT_FILLED: dict[str, float] = {}
EXPECT_MAX_FAILED: float | None = None
EXPECT_FINISHED = False
EXPECT_MAX_SHRINK: float | None = None
LAST_GOOD_RUN_FILE: str | None = None
SUMMARY_FILE: str | None = None
NOTIFY_URL: str | None = None
DOWNLOAD_HANDLERS: dict[str, Any] = {}
DOWNLOAD_HANDLERS_BASE = {
    "data": "minicrawl.core.downloader.handlers.datauri.DataURIDownloadHandler",
    "file": "minicrawl.core.downloader.handlers.file.FileDownloadHandler",
    "ftp": "minicrawl.core.downloader.handlers.ftp.FTPDownloadHandler",
    "s3": "minicrawl.core.downloader.handlers.s3.S3DownloadHandler",
    "http": "minicrawl.core.downloader.handlers.http11.HTTP11DownloadHandler",
    "https": "minicrawl.core.downloader.handlers.http11.HTTP11DownloadHandler",
}
SPIDER_CONTRACTS: dict[Any, int | None] = {}
SPIDER_CONTRACTS_BASE = {
    "minicrawl.contracts.default.UrlContract": 1,
    "minicrawl.contracts.default.CallbackKeywordArgumentsContract": 1,
    "minicrawl.contracts.default.MetadataContract": 1,
    "minicrawl.contracts.default.MethodContract": 1,
    "minicrawl.contracts.default.BodyContract": 1,
    "minicrawl.contracts.default.HeaderContract": 1,
    "minicrawl.contracts.default.CookieContract": 1,
    "minicrawl.contracts.default.ReturnsContract": 2,
    "minicrawl.contracts.default.ScrapesContract": 3,
}

# Concurrency and order
CONCURRENT_REQUESTS = 16
CONCURRENT_REQUESTS_PER_DOMAIN = 8
CONCURRENT_ITEMS = 100
SCRAPER_SLOT_MAX_ACTIVE_SIZE = 5_000_000
DOWNLOAD_DELAY = 0
DOWNLOAD_DELAY_JITTER = 0.5
RANDOMIZE_DOWNLOAD_DELAY = True
DOWNLOAD_SLOTS: dict[str, dict[str, Any]] = {}
SCHEDULER_MEMORY_QUEUE = "minicrawl.squeues.LifoMemoryQueue"
DUPEFILTER_DEBUG = False

# Politeness
ROBOTSTXT_OBEY = False
ROBOTSTXT_PARSER = "minicrawl.robotstxt.ProtegoRobotParser"
ROBOTSTXT_USER_AGENT = None
BACKOFF_ENABLED = True
BACKOFF_START_DELAY = 1.0
BACKOFF_MAX_DELAY = 60.0
RETRY_AFTER_MAX_DELAY = 600.0
AUTOTHROTTLE_ENABLED = False
AUTOTHROTTLE_START_DELAY = 5.0
AUTOTHROTTLE_MAX_DELAY = 60.0
AUTOTHROTTLE_TARGET_CONCURRENCY = 1.0
AUTOTHROTTLE_DEBUG = False

# Jobs, limits and outcomes
JOBDIR = None
JOB_STORE_URL = None
JOB_NAME = None
JOB_LEASE_SECONDS = 30
JOB_KEEP_ITEMS = False
JOB_RECORD = True
JOB_ANEW = False
JOB_ANEW_AFTER = 600
RECORD_FILE = None
WORKERS: int | str = 1
TOLERATED_ERRORS = 0
CLOSESPIDER_ITEMCOUNT = 0
CLOSESPIDER_PAGECOUNT = 0
CLOSESPIDER_PAGECOUNT_NO_ITEM = 0
CLOSESPIDER_ERRORCOUNT = 0
CLOSESPIDER_TIMEOUT = 0.0
CLOSESPIDER_TIMEOUT_NO_ITEM = 0.0
MEMUSAGE_ENABLED = True
MEMUSAGE_LIMIT_MB = 0
MEMUSAGE_WARNING_MB = 0
MEMUSAGE_CHECK_INTERVAL_SECONDS = 60.0

# Downloads
DOWNLOAD_TIMEOUT = 180
DOWNLOAD_MAXSIZE = 1024 * 1024 * 1024
DOWNLOAD_WARNSIZE = 32 * 1024 * 1024
DOWNLOAD_FAIL_ON_DATALOSS = True
DOWNLOAD_VERIFY_CERTIFICATES = True
DOWNLOAD_CA_FILE = None
DOWNLOAD_CLIENT_CERTIFICATE = None
DOWNLOAD_CLIENT_KEY = None
DOWNLOAD_MAX_CONNECTIONS = 512
DOWNLOAD_BIND_ADDRESS = None
DOWNLOAD_HTTP2 = False
HTTPX_HTTP2_ENABLED = False
HTTP2_MAX_FRAME_SIZE = 16384
DNSCACHE_ENABLED = True
DNSCACHE_SIZE = 10_000
DNS_TIMEOUT = 60

# Downloader middlewares
DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS = False
RESCHEDULE_MAX_TIMES = 100
USER_AGENT = f"minicrawl/{__version__}"
USER_AGENTS: list[str] = []
DEFAULT_REQUEST_HEADERS = {
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Language": "en",
}
SESSION_MAX_ATTEMPTS = 3
SESSION_RETRY_DELAY = 2.0
RETRY_ENABLED = True
RETRY_TIMES = 2
RETRY_HTTP_CODES = [500, 502, 503, 504, 522, 524, 408, 429]
RETRY_PRIORITY_ADJUST = -1
RETRY_GIVE_UP_LOG_LEVEL = "WARNING"
RETRY_EXCEPTIONS = [
    "minicrawl.exceptions.DownloadFailedError",
    "minicrawl.exceptions.ResponseDataLossError",
    "twisted.internet.error.ConnectError",
    "twisted.internet.error.ConnectionClosed",
    "builtins.OSError",
]
OUTAGE_WAIT = 30.0
STUCK_CALLBACK_SECONDS = 60.0
COMPRESSION_ENABLED = True
REDIRECT_ENABLED = True
REDIRECT_MAX_TIMES = 20
REDIRECT_PRIORITY_ADJUST = 2
METAREFRESH_ENABLED = True
METAREFRESH_IGNORE_TAGS = ["noscript"]
METAREFRESH_MAXDELAY = 100
HTTPAUTH_USER = ""
HTTPAUTH_PASS = ""
HTTPAUTH_DOMAIN = None
COOKIES_ENABLED = True
COOKIES_DEBUG = False
HTTPPROXY_ENABLED = True
HTTPPROXY_AUTH_ENCODING = "latin-1"
PROXY_LIST: list[str] = []
PROXY_LIST_FILE = None
PROXY_BAN_CODES = [403, 407, 429]
PROXY_BAN_POLICY = None
PROXY_REST_SECONDS = 30
PROXY_REST_MAX_SECONDS = 900
PROXY_MAX_TRIES = 5
PROXY_STICKY_COOKIEJARS = False
DOWNLOADER_STATS = True

# Rendering
RENDER: Any = False
RENDER_MAX_PAGES = 4
RENDER_TIMEOUT = 30.0
RENDER_LAUNCH_OPTIONS: dict[str, Any] = {}

# Spider middlewares
HTML_PARSER = "auto"
HTTPERROR_ALLOWED_CODES: list[int] = []
HTTPERROR_ALLOW_ALL = False
REFERER_ENABLED = True
REFERRER_POLICY = "minicrawl.spidermiddlewares.referer.DefaultReferrerPolicy"
REFERRER_POLICIES: dict[str, Any] = {}
URLLENGTH_LIMIT = 2083
DEPTH_LIMIT = 0
DEPTH_PRIORITY = 0
DEPTH_STATS_VERBOSE = False
CRAWLSPIDER_FOLLOW_LINKS = True

# Items and feeds
DEFAULT_DROPITEM_LOG_LEVEL = "WARNING"
FEEDS: dict[Any, dict[str, Any]] = {}
FEED_EXPORT_ENCODING = "utf-8"
FEED_EXPORT_FIELDS = None
FEED_EXPORT_INDENT = 0
FEED_EXPORT_BATCH_ITEM_COUNT = 0
FEED_STORE_EMPTY = True
FEED_TEMPDIR = None
FEED_TABLE_RETRY_SECONDS = 120
FEED_URI = None
FEED_FORMAT = "jsonlines"
FEED_URI_PARAMS = None
REJECTS_FILE: str | None = None
FEED_STORAGES: dict[str, Any] = {}
FEED_STORAGES_BASE = {
    "": "minicrawl.extensions.feedexport.FileFeedStorage",
    "file": "minicrawl.extensions.feedexport.FileFeedStorage",
    "stdout": "minicrawl.extensions.feedexport.StdoutFeedStorage",
    "ftp": "minicrawl.extensions.feedexport.FTPFeedStorage",
    "ftps": "minicrawl.extensions.feedexport.FTPFeedStorage",
    "s3": "minicrawl.extensions.feedexport.S3FeedStorage",
    "sqlite": "minicrawl.extensions.tables.TableStorage",
    "postgresql": "minicrawl.extensions.tables.TableStorage",
    "postgres": "minicrawl.extensions.tables.TableStorage",
}
FEED_EXPORTERS: dict[str, Any] = {}
FEED_EXPORTERS_BASE = {
    "json": "minicrawl.exporters.JsonItemExporter",
    "jsonlines": "minicrawl.exporters.JsonLinesItemExporter",
    "jsonl": "minicrawl.exporters.JsonLinesItemExporter",
    "jl": "minicrawl.exporters.JsonLinesItemExporter",
    "ndjson": "minicrawl.exporters.JsonLinesItemExporter",
    "csv": "minicrawl.exporters.CsvItemExporter",
    "tsv": "minicrawl.exporters.TsvItemExporter",
    "xml": "minicrawl.exporters.XmlItemExporter",
    "parquet": "minicrawl.exporters.ParquetItemExporter",
    "xlsx": "minicrawl.exporters.XlsxItemExporter",
    "marshal": "minicrawl.exporters.MarshalItemExporter",
    "pickle": "minicrawl.exporters.PickleItemExporter",
}

# Only the changes
SINCE_DIR: str | None = None
SINCE_KEY: list[str] | str = []
SINCE_IGNORE: list[str] | str = []
SINCE_GONE_AFTER = 0
SINCE_VALIDATORS = True

# The HTTP cache
HTTPCACHE_ENABLED = False
HTTPCACHE_DIR = "httpcache"
HTTPCACHE_POLICY = "minicrawl.extensions.httpcache.DummyPolicy"
HTTPCACHE_STORAGE = "minicrawl.extensions.httpcache.FilesystemCacheStorage"
HTTPCACHE_EXPIRATION_SECS = 0
HTTPCACHE_IGNORE_MISSING = False
HTTPCACHE_IGNORE_HTTP_CODES: list[int] = []
HTTPCACHE_IGNORE_SCHEMES = ["file"]
HTTPCACHE_REFRESH_RETRIES = True
HTTPCACHE_ALWAYS_STORE = False
HTTPCACHE_IGNORE_RESPONSE_CACHE_CONTROLS: list[str] = []
HTTPCACHE_GZIP = False
HTTPCACHE_DBM_MODULE = "dbm"

# Archives, and lists of URLs
ARCHIVE_FILE = None
ARCHIVE_KEEP_SECRETS = False
REPLAY_FILES: list[str] = []
URLS_FILE = None
URLS_COLUMN = None

# Files and images
FILES_STORE = None
FILES_URLS_FIELD = None
FILES_RESULT_FIELD = None
FILES_EXPIRES = None
FILES_STORE_S3_ACL = "private"
IMAGES_STORE = None
IMAGES_URLS_FIELD = None
IMAGES_RESULT_FIELD = None
IMAGES_EXPIRES = None
IMAGES_STORE_S3_ACL = "private"
IMAGES_THUMBS = None
IMAGES_MIN_WIDTH = None
IMAGES_MIN_HEIGHT = None
MEDIA_ALLOW_REDIRECTS = False
MEDIA_DENY_SCHEMES = ["file", "s3"]

# S3 and FTP
AWS_ACCESS_KEY_ID = None
AWS_SECRET_ACCESS_KEY = None
AWS_SESSION_TOKEN = None
AWS_ENDPOINT_URL = None
AWS_REGION_NAME = None
AWS_USE_SSL = None
AWS_VERIFY = None
AWS_MAX_POOL_CONNECTIONS = None
FEED_STORAGE_S3_ACL = ""
FEED_STORAGE_FTP_ACTIVE = False
FTP_USER = "anonymous"
FTP_PASSWORD = "guest"
FTP_PASSIVE_MODE = True

# Mail
MAIL_HOST = "localhost"
MAIL_PORT = 25
MAIL_FROM = "minicrawl@localhost"
MAIL_USER = None
MAIL_PASS = None
MAIL_TLS = False
MAIL_SSL = False
STATSMAILER_RCPTS: list[str] = []
MEMUSAGE_NOTIFY_MAIL: list[str] = []

# The log and the stats
LOG_ENABLED = True
LOG_LEVEL = "INFO"
LOG_FILE = None
LOG_FILE_APPEND = True
LOG_ENCODING = "utf-8"
LOG_FORMAT = "%(asctime)s [%(name)s] %(levelname)s: %(message)s"
LOG_DATEFORMAT = "%Y-%m-%d %H:%M:%S"
LOG_FORMATTER = "minicrawl.logformatter.LogFormatter"
LOG_JSON = False
LOG_REPEAT_LIMIT = 10
LOG_SHORT_NAMES = False
LOG_STDOUT = False
LOG_INSTALL_ROOT_HANDLER = True
LOGSTATS_INTERVAL = 60.0
LIVE_DISPLAY_ENABLED = True
REPORT_FILE = None
METRICS_ADDRESS = None
PERIODIC_LOG_STATS = None
PERIODIC_LOG_DELTA = None
PERIODIC_LOG_TIMING_ENABLED = False
STATS_DUMP = True

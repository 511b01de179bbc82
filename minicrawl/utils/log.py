from minicrawl._log import StreamLogger, TopLevelFormatter, configure_logging, failure_to_exc_info
from minicrawl.logformatter import logformatter_adapter
from minicrawl.spiders import SpiderLoggerAdapter

__all__ = [
    "SpiderLoggerAdapter",
    "StreamLogger",
    "TopLevelFormatter",
    "configure_logging",
    "failure_to_exc_info",
    "logformatter_adapter",
]

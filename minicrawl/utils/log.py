from minicrawl.log import StreamLogger, TopLevelFormatter, configure_logging, failure_to_exc_info
from minicrawl.logformatter import logformatter_adapter

__all__ = [
    "StreamLogger",
    "TopLevelFormatter",
    "configure_logging",
    "failure_to_exc_info",
    "logformatter_adapter",
]

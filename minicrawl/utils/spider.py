from minicrawl.core.outputs import as_stream as iterate_spider_output
from minicrawl.spiderloader import DefaultSpider, iter_spider_classes, spidercls_for_request

__all__ = ["DefaultSpider", "iter_spider_classes", "iterate_spider_output", "spidercls_for_request"]

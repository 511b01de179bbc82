from minicrawl.spiderloader import DefaultSpider, iter_spider_classes, spidercls_for_request
from minicrawl.spiders._output import as_stream as iterate_spider_output

__all__ = ["DefaultSpider", "iter_spider_classes", "iterate_spider_output", "spidercls_for_request"]

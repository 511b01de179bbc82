from by_origin import ByOriginSpider

from minicrawl.crawler import CrawlerProcess

process = CrawlerProcess({"FEEDS": {"%(origin)s.json": {"format": "json", "overwrite": True}}})
process.crawl(ByOriginSpider, origin="China")
process.crawl(ByOriginSpider, origin="Kenya")
process.start()

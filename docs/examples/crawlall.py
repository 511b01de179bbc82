from minicrawl.commands import ScrapyCommand


class Command(ScrapyCommand):
    requires_project = True

    def short_desc(self):
        return "Run every spider at once"

    def run(self, args, opts):
        process = self.crawler_process
        crawlers = [process.create_crawler(name) for name in process.spider_loader.list()]
        for crawler in crawlers:
            process.crawl(crawler)
        process.start()
        self.exitcode = int(any(crawler.failed for crawler in crawlers))

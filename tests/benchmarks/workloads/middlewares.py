"""The shop, through five middlewares of the kind that projects write, in the classic dialect."""

from itertools import cycle

import shop


class RotateUserAgent:
    agents = cycle(f"Mozilla/5.0 (X11; Linux x86_64) Benchmark/{number}" for number in range(10))

    def process_request(self, request, spider):
        request.headers["User-Agent"] = next(self.agents)


class Authorize:
    def process_request(self, request, spider):
        request.headers.setdefault("X-Token", "benchmark")
        request.meta["attempt"] = request.meta.get("attempt", 0) + 1


class RetryWhenBlocked:
    def process_response(self, request, response, spider):
        blocked = response.status == 403 or b"captcha" in response.body
        return request.replace(dont_filter=True) if blocked else response

    def process_exception(self, request, exception, spider):
        spider.crawler.stats.inc_value("benchmark/exceptions")


class OutputFilter:
    def process_spider_output(self, response, result, spider):
        for output in result:
            if self.keep(response, output):
                yield output

    # Recent Scrapy refuses a spider middleware without this.
    async def process_spider_output_async(self, response, result, spider):
        async for output in result:
            if self.keep(response, output):
                yield output


class StampItems(OutputFilter):
    def keep(self, response, output):
        if isinstance(output, dict):
            output["source"] = response.url
        return True


class SkipLogout(OutputFilter):
    def process_spider_input(self, response, spider):
        spider.crawler.stats.inc_value("benchmark/pages")

    def keep(self, response, output):
        return isinstance(output, dict) or "/logout" not in output.url


class Workload(shop.Workload):
    name = "middlewares"
    custom_settings = {
        **shop.Workload.custom_settings,
        "DOWNLOADER_MIDDLEWARES": {RotateUserAgent: 410, Authorize: 420, RetryWhenBlocked: 560},
        "SPIDER_MIDDLEWARES": {StampItems: 543, SkipLogout: 544},
    }

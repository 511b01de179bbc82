import minicrawl


class ShortestFirst:
    def __init__(self):
        self.waiting = []
        self.seen = set()

    def enqueue_request(self, request):
        if request.url in self.seen and not request.dont_filter:
            return False
        self.seen.add(request.url)
        self.waiting.append(request)
        return True

    def next_request(self):
        self.waiting.sort(key=lambda request: -len(request.url))
        return self.waiting.pop() if self.waiting else None

    def has_pending_requests(self):
        return bool(self.waiting)


class TitlesSpider(minicrawl.Spider):
    name = "titles"
    start_urls = ["http://127.0.0.1:8750/page/1"]
    custom_settings = {"SCHEDULER": ShortestFirst, "CONCURRENT_REQUESTS": 1}

    def parse(self, response):
        yield {"title": response.css("h1::text").get()}
        yield from response.follow_all(css="a.tea")

import minicrawl
from minicrawl.pipelines.files import FilesPipeline


class NamedFiles(FilesPipeline):
    def file_path(self, request, response=None, info=None, *, item=None):
        return f"teas/{item['name']}.html"


class SavingSpider(minicrawl.Spider):
    name = "saving"
    start_urls = ["http://127.0.0.1:8750/"]
    custom_settings = {"ITEM_PIPELINES": {NamedFiles: 1}, "FILES_STORE": "saved"}

    def parse(self, response):
        for link in response.css("a.tea"):
            url = response.urljoin(link.attrib["href"])
            yield {"name": link.css("::text").get(), "file_urls": [url]}

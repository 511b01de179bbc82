def test_page_objects_are_injected_and_make_requests_of_their_own(project, catalogue, crawl):
    catalogue["/price"] = lambda visit: str(ord(visit.target[-1]))
    project.configure(ADDONS={"scrapy_poet.Addon": 300}, SCRAPY_POET_DISCOVER=["shop.pages"])
    project["pages.py"] = """
        import attrs
        from web_poet import HttpClient, Returns, WebPage, field, handle_urls

        @attrs.define
        class Tea:
            name: str
            price: int

        @handle_urls("")
        @attrs.define
        class TeaPage(WebPage, Returns[Tea]):
            http: HttpClient

            @field
            def name(self):
                return self.css("h1::text").get()

            @field
            async def price(self):
                return int((await self.http.get(self.urljoin(f"/price?{self.name}"))).text)
    """
    project["spiders/teas.py"] = f"""
        import scrapy
        from scrapy_poet import DummyResponse, callback_for
        from shop.pages import Tea, TeaPage

        class Teas(scrapy.Spider):
            name = "teas"
            start_urls = ["{catalogue.url()}"]
            by_page = callback_for(TeaPage)

            def parse(self, response):
                yield response.follow("/a", self.by_page)
                yield from response.follow_all(["/b", "/c"], self.by_item)

            def by_item(self, response: DummyResponse, tea: Tea):
                yield tea
    """
    items = sorted(crawl("teas"), key=lambda item: item["name"])
    assert items == [{"name": name, "price": ord(name)} for name in "abc"]
    assert len(catalogue.targets) == len(set(catalogue.targets)) == 7

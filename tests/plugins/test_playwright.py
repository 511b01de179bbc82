import shutil

from tests.support.site import redirect

HANDLER = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"
PAGE = """<body><script>
setTimeout(() => document.body.innerHTML = "<h1>" + 6 * 7 + "</h1>", 50)
</script></body>"""


def test_a_page_is_rendered_in_chromium_only_when_asked(project, site):
    site["/"], site["/old"] = PAGE, redirect("/")
    project.configure(
        DOWNLOAD_HANDLERS={"http": HANDLER, "https": HANDLER},
        EXTENSIONS={
            "scrapy.extensions.memusage.MemoryUsage": None,
            "scrapy_playwright.memusage.ScrapyPlaywrightMemoryUsageExtension": 0,
        },
        PLAYWRIGHT_LAUNCH_OPTIONS={
            "executable_path": shutil.which("chromium"),
            "args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        },
        USER_AGENT="teabot",
    )
    project["spiders/js.py"] = f"""
        import scrapy
        from scrapy_playwright.page import PageMethod

        class Js(scrapy.Spider):
            name = "js"

            async def start(self):
                yield scrapy.Request("{site.url()}", self.plain)
                meta = dict(playwright=True, playwright_include_page=True)
                meta["playwright_page_methods"] = [PageMethod("wait_for_selector", "h1")]
                yield scrapy.Request("{site.url("/old")}", self.rendered, meta=meta)

            def plain(self, response):
                yield dict(plain=response.css("h1::text").get())

            async def rendered(self, response):
                page = response.meta["playwright_page"]
                yield dict(rendered=response.css("h1::text").get(), url=response.url)
                yield dict(evaluated=await page.evaluate("1 + 1"))
                await page.close()
    """
    found = {name: value for item in project.crawl("js") for name, value in item.items()}
    assert found == {"plain": None, "rendered": "42", "url": site.url(), "evaluated": 2}
    assert {visit.headers["User-Agent"] for visit in site.visits if visit.target == "/old"} == {
        "teabot"
    }
    assert "'memusage/max'" in project.log
    assert "WARNING" not in project.log

import pytest

from minicrawl import Request
from tests.support.crawling import crawl, spider


@pytest.fixture
def render(site):
    """Crawls the paths, each with its ``meta["render"]``. Gives the run, with what came of each."""

    async def render(wishes, settings=None, members=None, **more):
        results = {}

        def keep(result, path):
            results[path] = result

        def start_requests(self):
            for path, wish in wishes.items():
                yield Request(
                    site.url(path),
                    lambda response, path=path: keep(response, path),
                    errback=lambda failure, path=path: keep(failure.value, path),
                    **{**more, "meta": {"render": wish, **more.get("meta", {})}},
                )

        cls = spider(**{"start_requests": start_requests, **(members or {})})
        run = await crawl(cls, {"RENDER_MAX_PAGES": 1, "RETRY_TIMES": 0, **(settings or {})})
        run.results = results
        return run

    return render

from twisted.internet.threads import deferToThread

from tests.benchmarks.html5 import chromium_outlines
from tests.support.misnested import misnested_page, outline, response_to


async def test_the_html5_parser_builds_the_tree_of_chromium():
    pages = [misnested_page(seed) for seed in range(500)]
    # Playwright's plain API will not run in the thread of an event loop.
    expected = await deferToThread(chromium_outlines, pages)
    for page, tree in zip(pages, expected, strict=True):
        assert outline(response_to(page).selector.root) == tree, page

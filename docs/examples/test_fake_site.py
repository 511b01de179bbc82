from by_origin import ByOriginSpider

from minicrawl.testing import Page, run_spider


def test_a_busy_page_is_tried_again_later():
    answers = [Page(status=503, headers={"Retry-After": "120"}), "<a class=tea href=/uji>Uji</a>"]
    site = {
        "/page/1": lambda request: answers.pop(0),
        "/uji": "<h1>Uji</h1> <p class=origin>Japan</p>",
    }
    result = run_spider(ByOriginSpider, site, origin="Japan")
    assert result.items == [{"name": "Uji", "page": 1}]
    assert result.seconds >= 120

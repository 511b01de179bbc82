from by_origin import ByOriginSpider

from minicrawl.testing import response_from_text, run_callback


def test_a_listing_leads_to_its_teas():
    response = response_from_text("<a class=tea href=/tea/assam>Assam</a>", "http://shop.test/")
    output = run_callback(ByOriginSpider().parse, response, page=1)
    assert output.urls == ["http://shop.test/tea/assam"]
    assert output.items == []

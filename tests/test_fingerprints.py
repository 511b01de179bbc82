from minicrawl import Request
from minicrawl.utils.request import RequestFingerprinter, fingerprint
from tests.support.libraries import needs

URL = "http://a.test/?a=2&b=1"


def test_the_bytes_never_change():
    request = Request("http://a.b/?b=1&a=2#x", method="post", body="a", headers={"X-A": ["1", "2"]})
    digest = fingerprint(request, include_headers=["x-A", "absent"])
    assert digest.hex() == "286d9080c3e3fa854723505fa215fe9551c7a9c3"
    verbatim = Request("http://a.test/a?b=1&a=2#x", meta={"verbatim_url": True})
    assert fingerprint(verbatim).hex() == "7fa78d944dec6a66bcb492687678bbc434c063fa"


@needs("w3lib", "2.5", "keeps the dot segments of a path, as Scrapy then does")
def test_dot_segments_make_no_difference():
    assert fingerprint(Request("http://a.test/x/../?a=2&b=1")) == fingerprint(Request(URL))


def test_spellings_of_one_request_agree():
    other = Request("http://A.test/?b=1&a=2#top", headers={"A": "b"})
    assert RequestFingerprinter().fingerprint(other) == fingerprint(Request(URL))
    assert fingerprint(other, include_headers=["absent"]) == fingerprint(Request(URL))


def test_different_requests_differ():
    requests = [
        Request(URL),
        Request(URL + "0"),
        Request(URL, method="PUT"),
        Request(URL, body="a"),
    ]
    digests = {*map(fingerprint, requests), fingerprint(Request(URL + "#a"), keep_fragments=True)}
    assert len(digests) == 5


def test_the_routes_of_an_app_differ_only_if_they_are_rendered():
    def count(meta):
        fragments = ("", "#top", "#/", "#/teas", "#/pots", "#!cups")
        requests = [Request(f"http://shop.example/{each}", meta=meta) for each in fragments]
        return len(set(map(RequestFingerprinter().fingerprint, requests)))

    assert (count({}), count({"render": True})) == (1, 4)

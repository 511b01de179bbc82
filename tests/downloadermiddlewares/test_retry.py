import pytest

from minicrawl.downloadermiddlewares.retry import RetryMiddleware, get_retry_request
from minicrawl.exceptions import CannotResolveHostError, CertificateError, DownloadTimeoutError
from minicrawl.http import Request, Response
from tests.support.components import build

URL = "http://ann:secret@a.example/"
BUSY = Response(URL, status=503)


def test_a_request_is_tried_three_times(caplog):
    retry, crawler = build(RetryMiddleware)
    second = retry.process_response(Request(URL), BUSY)
    third = retry.process_response(second, BUSY, crawler.spider)
    assert (third.meta["retry_times"], third.priority, third.dont_filter) == (2, -2, True)
    assert retry.process_response(third, BUSY) is BUSY
    assert crawler.stats.get_stats() == {
        "retry/count": 2,
        "retry/reason_count/503 Service Unavailable": 2,
        "retry/max_reached": 1,
    }
    assert "Gave up" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize("meta", [{"dont_retry": True}, {"max_retry_times": 0}])
def test_a_request_can_opt_out(meta):
    assert build(RetryMiddleware)[0].process_response(Request(URL, meta=meta), BUSY) is BUSY


@pytest.mark.parametrize(
    ("error", "is_retried"),
    [(DownloadTimeoutError, 1), (CannotResolveHostError, 1), (CertificateError, 0), (KeyError, 0)],
)
def test_only_errors_that_may_pass_are_retried(error, is_retried):
    assert bool(build(RetryMiddleware)[0].process_exception(Request(URL), error())) == is_retried


def test_subclasses_in_either_dialect():
    class Classic(RetryMiddleware):
        def _retry(self, request, reason, spider):
            return super()._retry(request, spider.name, spider)

    class Modern(RetryMiddleware):
        def _retry(self, request, reason):
            return super()._retry(request, "test")

    for cls in Classic, Modern:
        retry, crawler = build(cls)
        assert retry.process_response(Request(URL), BUSY).meta["retry_times"] == 1
        assert crawler.stats.get_value("retry/reason_count/test") == 1


def test_a_callback_can_ask_for_a_retry():
    crawler = build(RetryMiddleware)[1]
    options = {"reason": OSError, "priority_adjust": 5, "stats_base_key": "own"}
    assert get_retry_request(Request(URL), spider=crawler.spider, **options).priority == 5
    assert crawler.stats.get_value("own/reason_count/builtins.OSError") == 1

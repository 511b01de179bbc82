import itertools

import pytest

from minicrawl import Request
from minicrawl.exceptions import ConfigurationError, DownloadConnectionRefusedError
from minicrawl.http.request import NO_CALLBACK
from tests.support.crawling import spider
from tests.support.simulation import Simulation, page

URLS = [f"http://shop.test/{number}" for number in range(200)]


def parse(self, response):
    yield {"url": response.url}


def refuse(request):
    raise DownloadConnectionRefusedError("refused")


def status(code):
    return lambda request: page(request, status=code)


def simulate(is_down, trouble=refuse, urls=URLS, **settings):
    def web(request):
        return trouble(request) if is_down(run.clock.seconds(), request.url) else page(request)

    run = Simulation(spider(start_urls=urls, parse=parse), settings, web)
    return run.run()


@pytest.mark.parametrize("trouble", [refuse, status(500), status(503)])
def test_a_host_that_comes_back_loses_nothing_and_is_left_in_peace(trouble):
    run = simulate(lambda now, url: 0.5 < now < 20, trouble)
    assert sorted(item["url"] for item in run.items) == sorted(URLS)
    assert len([time for time in run.times() if 3 < time < 20]) <= 15
    assert run.clock.seconds() < 30  # So it has all its concurrency again.
    assert not run.crawler.failed


@pytest.mark.parametrize("trouble", [refuse, status(503)])
def test_past_the_bound_requests_fail_unsent_and_so_does_the_crawl(trouble):
    run = simulate(lambda now, url: now > 0.5, trouble)
    assert 30 < run.clock.seconds() < 33
    assert len(run.sent) < len(run.items) + 35
    assert run.stats["outage/lost"] == len(URLS) - len(run.items)
    assert run.crawler.failed


def test_less_than_a_tenth_of_a_lesser_host_is_ordinary_failures():
    urls = [*URLS, *(f"http://blog.test/{number}" for number in range(20))]
    urls.sort(key=lambda url: int(url.rpartition("/")[2]))
    run = simulate(lambda now, url: now > 0.25 and "blog" in url, urls=urls)
    assert 0 < run.stats["outage/lost"] < 20
    assert not run.crawler.failed


def chain(is_down, trouble, **settings):
    """Fifty pages, each with ten files on another host and a link to the next."""

    def follow(self, response):
        number = int(response.url.rpartition("/")[2])
        yield {"url": response.url}
        for file in range(10):
            self.crawler.engine.download(Request(f"http://cdn.test/{number}/{file}", NO_CALLBACK))
        if number < 49:
            yield Request(URLS[number + 1])

    def web(request):
        is_hit = "shop" in request.url and is_down(run, request.url)
        return trouble(request) if is_hit else page(request)

    run = Simulation(spider(start_urls=URLS[:1], parse=follow), settings, web)
    return run.run()


@pytest.mark.parametrize("retries", [0, 2])
@pytest.mark.parametrize("trouble", [refuse, status(503)])
def test_a_chain_of_pages_waits_for_its_host_and_fails_the_crawl_without_it(trouble, retries):
    run = chain(
        lambda run, url: len(run.items) >= 15 and run.clock.seconds() < 20,
        trouble,
        RETRY_TIMES=retries,
    )
    assert len(run.items) == 50
    assert not run.crawler.failed
    run = chain(lambda run, url: len(run.items) >= 15, trouble, RETRY_TIMES=retries)
    assert run.stats["outage/lost"] == 1
    assert 30 < run.clock.seconds() < 42
    assert run.crawler.failed


def later(request):
    return page(request, status=503, headers={"Retry-After": "3"})


def short_chain(is_down, trouble, **settings):
    """Four pages, of which the third may fail. ``is_down`` gets the number of failures so far."""
    failures = []

    def follow(self, response):
        yield {"url": response.url}
        if response.url != URLS[3]:
            yield Request(URLS[URLS.index(response.url) + 1])

    def web(request):
        if len(run.items) >= 2 and is_down(len(failures), request.url):
            failures.append(request.url)
            return trouble(request)
        return page(request)

    run = Simulation(spider(start_urls=URLS[:1], parse=follow), settings, web)
    return run.run()


@pytest.mark.parametrize("retries", [0, 1, 2])
@pytest.mark.parametrize("trouble", [refuse, status(500), status(503)])
def test_a_paused_host_may_come_back_after_any_request(trouble, retries):
    for last in range(retries + 2, 12):
        run = short_chain(lambda count, url, last=last: count < last, trouble, RETRY_TIMES=retries)
        assert [item["url"] for item in run.items] == URLS[:4], last


@pytest.mark.parametrize("retries", [1, 2])
@pytest.mark.parametrize(
    "trouble, delay", [(refuse, 0), (status(500), 0), (status(503), 0), (later, 0), (refuse, 1)]
)
def test_so_may_one_that_is_not_paused_yet_if_there_is_a_retry(trouble, delay, retries):
    settings = {"RETRY_TIMES": retries, "DOWNLOAD_DELAY": delay}
    for last in range(1, 9):
        run = short_chain(lambda count, url, last=last: count < last, trouble, **settings)
        assert [item["url"] for item in run.items] == URLS[:4], last


@pytest.mark.parametrize("trouble", [status(500), status(503), later])
def test_a_broken_page_gets_its_retries_and_no_more(trouble):
    run = short_chain(lambda count, url: url == URLS[2], trouble)
    assert run.urls.count(URLS[2]) == 3
    assert "outage/count" not in run.stats


def test_a_host_that_comes_and_goes_does_not_keep_a_broken_page_alive():
    checks = itertools.cycle([True, True, False])
    run = short_chain(lambda count, url: url == URLS[2] or next(checks), status(500))
    assert run.stats["retry/max_reached"] == 1
    assert run.clock.seconds() < 10


@pytest.mark.parametrize("delay", [0, 1])
def test_a_host_that_answers_once_between_two_outages_is_down(delay):
    checks = itertools.count()
    run = short_chain(
        lambda count, url: url == URLS[2] or next(checks) > 0, refuse, DOWNLOAD_DELAY=delay
    )
    assert run.stats["outage/lost"] == 1
    assert run.crawler.failed


def drain(due, **settings):
    """A host refuses a chain's third page, but gives the replies that it owes when they are due."""
    owed = dict(zip(URLS[10:], due, strict=False))

    def follow(self, response):
        yield {"url": response.url}
        if response.url in URLS[:4]:
            yield Request(URLS[URLS.index(response.url) + 1])

    def web(request):
        is_up = owed.pop(request.url, None) or not 0.25 < run.clock.seconds() < 5
        return page(request) if is_up else refuse(request)

    spidercls = spider(start_urls=[URLS[0], *owed], parse=follow)
    run = Simulation(spidercls, settings, web, lambda request: owed.get(request.url, 0.1))
    return run.run()


@pytest.mark.parametrize("retries", [0, 1, 2])
@pytest.mark.parametrize("replies", [1, 3])
def test_slow_replies_from_before_an_outage_do_not_put_the_blame_on_a_page(replies, retries):
    for step in range(8):
        due = [0.25 + 0.1 * step + 0.3 * number for number in range(replies)]
        assert len(drain(due, RETRY_TIMES=retries).items) == 5 + replies, due


def test_many_broken_pages_of_a_slow_crawl_cost_few_checks():
    broken = URLS[2:80:2]
    run = simulate(lambda now, url: url in broken, status(500), URLS[:80], DOWNLOAD_DELAY=1)
    assert {run.urls.count(url) for url in broken} == {3}
    assert run.stats["outage/checks"] < 10


@pytest.mark.parametrize("back_at", [0, 10])
def test_one_broken_page_at_the_end_of_a_chain_is_no_outage_even_after_one(back_at):
    def is_down(run, url):
        return url == URLS[15] or (len(run.items) >= 15 and run.clock.seconds() < back_at)

    run = chain(is_down, status(500))
    assert "outage/lost" not in run.stats
    assert run.clock.seconds() < back_at + 6
    assert not run.crawler.failed


@pytest.mark.parametrize("code", [502, 503])
@pytest.mark.parametrize("good", [10, 40, 170])
def test_an_outage_behind_a_cached_front_page_is_waited_for_within_the_bound(code, good):
    dead = set(URLS[good:])

    def until(seconds):
        has_begun = []

        def is_down(now, url):
            if url in dead:
                has_begun.append(now)
            return has_begun and now < seconds and url != URLS[0]

        return simulate(is_down, status(code))

    assert len(until(20).items) == 200
    run = until(3600)
    assert 30 < run.clock.seconds() < 38
    assert len(run.sent) < 230
    assert run.stats["outage/lost"] == 200 - len(run.items)
    assert run.crawler.failed


@pytest.mark.parametrize("code", [502, 503])
def test_a_cache_that_holds_every_known_page_does_not_hide_the_loss_of_most(code):
    run = simulate(lambda now, url: url not in URLS[:40], status(code))
    assert set(URLS) <= set(run.urls)
    assert run.stats["outage/lost"] == 160
    assert run.clock.seconds() < 80
    assert run.crawler.failed


@pytest.mark.parametrize("adjust", [-1, 1])
@pytest.mark.parametrize("count", [30, 100])
def test_a_broken_section_that_comes_first_does_not_hold_up_the_rest(count, adjust):
    def index(self, response):
        return [Request(url, self.product) for url in reversed(URLS[1:])]

    def web(request):
        return page(request, status=500 if request.url in URLS[1 : count + 1] else 200)

    members = {"start_urls": URLS[:1], "parse": index, "product": parse}
    run = Simulation(spider(**members), {"RETRY_PRIORITY_ADJUST": adjust}, web).run()
    assert len(run.items) == 199 - count
    assert "outage/lost" not in run.stats
    assert run.clock.seconds() < 15
    assert not run.crawler.failed


@pytest.mark.parametrize("count", [30, 100])
def test_nor_does_one_among_the_start_urls(count):
    run = simulate(lambda now, url: url in URLS[1 : count + 1], status(500))
    assert len(run.items) == 200 - count
    assert run.clock.seconds() < 15
    assert not run.crawler.failed


def test_a_section_that_dies_midway_does_not_take_the_others_with_it():
    run = simulate(lambda now, url: now > 0.55 and url in URLS[1:80], status(500))
    assert {item["url"] for item in run.items} >= set(URLS[80:])
    assert run.clock.seconds() < 15
    assert not run.crawler.failed


@pytest.mark.parametrize("broken", [[50], range(0, 200, 3), range(50, 120), range(170, 200)])
def test_broken_pages_are_no_outage(broken):
    urls = {URLS[number] for number in broken}
    run, without = (
        simulate(lambda now, url: url in urls, status(500), OUTAGE_WAIT=wait) for wait in (30, 0)
    )
    assert "outage/count" not in run.stats
    assert len(run.items) == 200 - len(urls)
    assert run.clock.seconds() < without.clock.seconds() + 1


def test_a_front_page_that_still_answers_does_not_hide_an_outage():
    run = simulate(lambda now, url: url != URLS[0] and now < 10)
    assert len(run.items) == 200
    assert run.stats["outage/count"] == 1


@pytest.mark.parametrize("dies_at", [0, 0.15])
def test_dead_hosts_neither_slow_nor_fail_a_broad_crawl(dies_at):
    urls = [f"http://host{host}.test/{number}" for number in range(6) for host in range(40)]
    run = simulate(
        lambda now, url: (now > dies_at and "//host1." in url) or "//host2." in url, urls=urls
    )
    assert len(run.items) >= 38 * 6
    assert run.clock.seconds() < 6
    assert not run.crawler.failed


def test_a_site_that_fails_each_first_attempt_is_crawled_in_good_time():
    seen = {URLS[0]}

    def is_new(url):
        was_seen = url in seen
        seen.add(url)
        return not was_seen

    run = simulate(lambda now, url: is_new(url), status(500))
    assert len(run.items) == 200
    assert run.clock.seconds() < 10


def test_zero_turns_it_off():
    run = simulate(lambda now, url: now > 0.5, OUTAGE_WAIT=0)
    assert run.stats["retry/max_reached"] == len(URLS) - len(run.items)


def test_a_probe_leaves_no_trace_in_the_request():
    metas = []

    def start_requests(self):
        return (Request(url, meta={"download_timeout": 99}) for url in URLS)

    def web(request):
        return refuse(request) if 0.5 < run.clock.seconds() < 5 else page(request)

    members = {"start_requests": start_requests, "parse": lambda _, got: metas.append(got.meta)}
    run = Simulation(spider(**members), web=web)
    run.run()
    assert [meta["download_timeout"] for meta in metas] == [99] * 200


def test_a_negative_wait_is_refused():
    with pytest.raises(ConfigurationError, match="OUTAGE_WAIT"):
        simulate(lambda now, url: False, OUTAGE_WAIT=-1)

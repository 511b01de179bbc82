"""Politeness holds for the whole crawl, as the server sees it."""

import threading
import time
from itertools import pairwise

from tests.support.site import Reply

FOLLOW = "def parse(self, response):\n    yield from response.follow_all(css='a')"


def timed(site, path, answer):
    times = []
    site[path] = lambda visit: times.append(time.monotonic()) or answer()
    return times


def test_four_workers_keep_the_crawl_delay_and_fetch_robots_txt_once(run, site):
    site["/robots.txt"] = "User-agent: *\nCrawl-delay: 0.1\nDisallow: /page?3"
    times = timed(site, "/page", lambda: "page")
    starts = f"start_urls = {[site.url(f'/page?{n}') for n in range(10)]}\n"
    run(starts + FOLLOW, "-sROBOTSTXT_OBEY=1", workers=4)
    assert (site.targets.count("/robots.txt"), len(times)) == (1, 9)
    assert min(after - before for before, after in pairwise(times)) >= 0.1


def test_retry_after_pauses_every_worker(run, site):
    replies = iter([Reply(status=429, headers={"Retry-After": "0.5"})])
    times = timed(site, "/page", lambda: next(replies, "page"))
    run(FOLLOW, "-sCONCURRENT_REQUESTS_PER_DOMAIN=1", workers=3)
    assert len(times) == 41
    assert times[1] - times[0] >= 0.5


def test_a_host_sees_no_more_than_its_concurrency(run, site):
    room, refused = threading.Semaphore(3), []

    def answer(visit):
        if room.acquire(blocking=False):
            time.sleep(0.01)
            room.release()
        else:
            refused.append(visit)
        return "page"

    site["/page"] = answer
    run(FOLLOW, "-sCONCURRENT_REQUESTS_PER_DOMAIN=3", workers=4)
    assert (len(site.visits), refused) == (41, [])

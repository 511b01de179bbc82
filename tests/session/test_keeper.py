"""The manual's example, run by the commands, as a job and on several machines."""

import threading
from pathlib import Path

import pytest

from tests.support import cli
from tests.support.feeds import read
from tests.support.members import Members

EXAMPLE = Path(__file__).parents[2] / "docs/examples/signing_in.py"
ENV = {"SHOP_PASSWORD": "hunter2"}
WITH_TOKEN = """

class AddToken:
    def process_request(self, request, spider):
        request.headers.setdefault("X-Token", spider.token)

OrdersSpider.token = ""
OrdersSpider.custom_settings = {"DOWNLOADER_MIDDLEWARES": {AddToken: 500}}
OrdersSpider.check = lambda self, response: setattr(self, "token", response.css("b::text").get())
"""


def start(site, folder, *options, path=EXAMPLE):
    words = ["runspider", path, f"-asite={site.origin}", "-sSESSION_RETRY_DELAY=0.2", *options]
    return cli.start(*words, cwd=folder, env=ENV)


def finish(process, status=0):
    with process:
        result = cli.finish(process, 30)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def in_order(items):
    return sorted(items, key=lambda item: int(item["order"]))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_failing_sign_in_leaves_the_job_to_be_resumed(site, tmp_path, workers):
    shop = Members(site, expires_after=[5])
    shop.accepts = lambda: shop.sign_ins == 1
    options = ["-sJOBDIR=job", "-Oitems.jsonl", f"--workers={workers}", "-LINFO"]
    assert "refused the password" in finish(start(site, tmp_path, *options), 1).stderr
    assert shop.sign_ins == 4
    shop.accepts = lambda: True
    finish(start(site, tmp_path, *options))
    assert in_order(read(tmp_path / "items.jsonl")) == shop.items
    assert shop.sign_ins == 5


@pytest.mark.parametrize("workers", [1, 2])
def test_a_page_that_was_blamed_before_the_sign_in_failed_stays_queued(site, tmp_path, workers):
    shop = Members(site, "status", expires_after=[12])
    order = site.pages["/order/17"]

    def sign_out(visit):
        shop.session = None
        return shop.refusal

    site["/order/17"] = sign_out
    shop.accepts = lambda: shop.served < 12
    options = ["-sJOBDIR=job", "-Oitems.jsonl", f"--workers={workers}", "-sCONCURRENT_REQUESTS=1"]
    assert "AlwaysExpired" in finish(start(site, tmp_path, *options), 1).stderr
    site["/order/17"] = order
    shop.accepts = lambda: True
    finish(start(site, tmp_path, *options))
    assert in_order(read(tmp_path / "items.jsonl")) == shop.items


def test_machines_share_each_sign_in_and_outlive_one_that_dies_in_it(site, tmp_path, redis_server):
    shop = Members(site, "status", orders=60, expires_after=[20, 40], needs_token=True)
    path = cli.write(tmp_path / "orders.py", EXAMPLE.read_text("utf-8") + WITH_TOKEN)
    options = [f"-sJOB_STORE_URL={redis_server.url}", "-sJOB_KEEP_ITEMS=1"]
    is_killed = threading.Event()

    def accepts():
        if shop.sign_ins == 1:
            doomed.kill()
            is_killed.set()
        return True

    shop.accepts = accepts
    # Only its lease is short. A machine whose lease lapses on a busy computer signs in anew.
    with start(site, tmp_path, *options, "-sJOB_LEASE_SECONDS=2", path=path) as doomed:
        assert is_killed.wait(30)
    machines = [start(site, tmp_path, *options, f"--workers={n}", path=path) for n in (1, 2)]
    for machine in machines:
        assert "spider.token" not in finish(machine).stderr
    cli.run("job", redis_server.url, "--export", "items.jsonl", cwd=tmp_path)
    assert in_order(read(tmp_path / "items.jsonl")) == shop.items
    assert shop.sign_ins == 4


@pytest.mark.parametrize(
    "words",
    [
        ["parse", "-c", "parse_order"],
        ["trace", "-c", "parse_order"],
        ["shell", "-c", "{'order': response.css('h1::text').get()}"],
    ],
)
def test_commands_that_try_one_page_sign_in_first(site, tmp_path, words):
    shop = Members(site)
    options = [site.url("/order/7"), f"--spider={EXAMPLE}", f"-asite={site.origin}"]
    result = cli.run(*words, *options, cwd=tmp_path, env=ENV)
    assert result.returncode == 0, result.stderr
    assert "'order': '7'" in result.stdout
    assert "hunter2" not in result.stdout
    assert shop.sign_ins == 1

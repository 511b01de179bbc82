"""Tables through kills, lost connections and locks."""

import shutil
import socket
import threading
from contextlib import closing, suppress

import pytest

from minicrawl.exceptions import ConfigurationError
from tests.support.tables import Database, TableFeed


def numbered(start, stop):
    return [{"n": n} for n in range(start, stop)]


def has_rows(database, count):
    return lambda: database.types() and len(database.rows()) >= count


@pytest.fixture
def job(tmp_path):
    return {"JOBDIR": str(tmp_path / "job")}


@pytest.mark.parametrize("key", [None, "n"])
async def test_a_job_loads_what_it_has_committed_once(database, job, key):
    address = database.feed(key=key)
    feed = await TableFeed(address, job).open()
    feed.write(*numbered(0, 3))
    state = feed.commit()
    feed.write(*numbered(3, 5))
    await feed.until(has_rows(database, 3))
    await feed.kill()  # The job does not know that the table has them.
    assert database.column("n") == [0, 1, 2]

    feed = await TableFeed(address, job).open(state)
    feed.write(*numbered(3, 6))
    state = feed.commit()
    await feed.kill()  # The table does not have these yet.
    assert database.column("n") == [0, 1, 2]

    for _ in range(2):  # The last kill comes before the job knows that it has finished.
        feed = await TableFeed(address, job).open(state)
        feed.commit()
        await feed.close()
        assert database.column("n") == list(range(6))


async def test_a_refused_row_is_reported_until_the_job_knows_of_it(database, job, caplog):
    database.run("CREATE TABLE items (n integer CHECK (n <> 1))")
    feed = await TableFeed(database.feed(), job).open()
    feed.write(*numbered(0, 3), url="http://shop.test/list")
    state = feed.commit()
    await feed.until(lambda: feed.failure_count)
    await feed.kill()
    for reports in (1, 0):
        feed = await TableFeed(database.feed(), job).open(state)
        state = feed.commit()
        await feed.close()
        assert feed.failure_count == reports
        assert [count for _, count in feed.exporter.destinations()] == [2]
    assert caplog.text.count("at http://shop.test/list") == 2
    assert database.column("n") == [0, 2]


async def test_a_job_widens_the_columns_of_its_earlier_runs(postgres, job):
    state = None
    for value in (1, 1.5):
        feed = await TableFeed(postgres.feed(), job).open(state)
        feed.write({"n": value})
        state = feed.commit()
        await feed.close("shutdown")
    assert postgres.column("n") == [1, 1.5]


async def test_a_job_replaces_the_rows_only_when_it_has_finished(database, job):
    database.run("CREATE TABLE items (n integer)", "INSERT INTO items VALUES (-1)")
    state = None
    for number, reason in enumerate(["shutdown", "closespider_pagecount", "finished"]):
        assert database.column("n") == [-1]
        feed = await TableFeed(database.feed(), job, overwrite=True).open(state)
        feed.write({"n": number})
        state = feed.commit()
        await feed.close(reason)
    assert database.column("n") == [0, 1, 2]


async def test_a_job_fills_a_table_again_that_was_dropped(database, job):
    feed = await TableFeed(database.feed(), job).open()
    feed.write(*numbered(0, 2))
    state = feed.commit()
    await feed.close("shutdown")
    database.run("DROP TABLE items")
    feed = await TableFeed(database.feed(), job).open(state)
    feed.commit()
    await feed.close()
    assert database.column("n") == [0, 1]


async def test_a_job_that_was_put_back_loses_no_row(sqlite, job, caplog):
    feed = await TableFeed(sqlite.feed(), job).open()
    state = feed.commit()
    feed.write(*numbered(0, 2))
    feed.commit()
    await feed.close("shutdown")
    feed = await TableFeed(sqlite.feed(), job).open(state)
    feed.write(*numbered(2, 5))
    feed.commit()
    await feed.close()
    assert sqlite.column("n") == list(range(5))
    assert "has rows that the job does not remember" in caplog.text


async def test_a_job_without_its_rows_is_refused(sqlite, job):
    feed = await TableFeed(sqlite.feed(), job).open()
    feed.write({"n": 1})
    state = feed.commit()
    await feed.kill()
    shutil.rmtree(f"{job['JOBDIR']}/feeds")
    with pytest.raises(ConfigurationError, match="cannot be continued"):
        await TableFeed(sqlite.feed(), job).open(state)


class Relay:
    """Leads to PostgreSQL, and hangs up once at a COMMIT: "before" it arrives, or "after"."""

    def __init__(self, port):
        self.cut = None
        self._target = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection(("127.0.0.1", self._target))
                for way in [(near, far, "before"), (far, near, "after")]:
                    threading.Thread(target=self._carry, args=way, daemon=True).start()

    def _carry(self, source, sink, when):
        with source, suppress(OSError):
            while data := source.recv(65536):
                if self.cut == when and b"COMMIT\0" in data:
                    self.cut = None
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("when", ["before", "after"])
async def test_a_connection_that_is_lost_at_a_commit(postgres, postgres_server, when, overwrite):
    with closing(Relay(postgres_server.port)) as relay:
        relayed = Database(postgres.url.replace(f":{postgres_server.port}", f":{relay.port}"))
        feed = await TableFeed(relayed.feed(), overwrite=overwrite).open()
        relay.cut = when
        feed.write(*numbered(0, 3), {"n": 3, "note": "\0"})
        await feed.close()
    assert postgres.column("n") == [0, 1, 2]
    assert feed.failure_count == 1
    assert feed.crawler.stats.get_value("feedexport/table_retry_count") == 1


def retries_of(feed):
    return feed.crawler.stats.get_value("feedexport/table_retry_count", 0)


async def test_the_crawl_waits_while_the_server_is_down(postgres, postgres_server):
    feed = await TableFeed(postgres.feed(), {"FEED_TABLE_RETRY_SECONDS": 1e9}).open()
    await feed.send({"n": 0})
    postgres_server.crash()
    try:
        assert feed.exporter.item_scraped({"n": 1}) is None
        await feed.until(lambda: retries_of(feed) > 2)
        room = feed.exporter.item_scraped({"n": 2})
        assert not room.called
    finally:
        postgres_server.start()
    await feed.until(lambda: room.called)
    await feed.close()
    assert postgres.column("n") == [0, 1, 2]
    assert not feed.failure_count


async def test_a_slow_table_slows_the_crawl(database):
    feed = await TableFeed(database.feed(), {"FEED_TABLE_RETRY_SECONDS": 1e9}).open()
    await feed.send({"n": 0})
    with closing(database.connect()) as other:
        other.execute("BEGIN IMMEDIATE" if database.is_sqlite else "BEGIN; LOCK items")
        for n in range(1, 100):
            if room := feed.exporter.item_scraped({"n": n, "text": "x" * 100_000}):
                break
        assert n < 25
        assert not room.called
    await feed.until(lambda: room.called)
    await feed.close()
    assert database.column("n") == list(range(n + 1))


async def test_a_lock_that_lasts_stops_the_crawl_and_the_job_keeps_the_rows(sqlite, job, caplog):
    settings = {"FEED_TABLE_RETRY_SECONDS": 0, **job}
    feed = await TableFeed(sqlite.feed(), settings).open()
    with closing(sqlite.connect()) as other:
        other.execute("BEGIN IMMEDIATE")
        feed.write({"n": 1})
        state = feed.commit()
        await feed.until(lambda: feed.failure_count)
        await feed.close("feed_error")
    assert "database is locked, for 0 seconds (FEED_TABLE_RETRY_SECONDS)" in caplog.text
    feed = await TableFeed(sqlite.feed(), settings).open(state)
    feed.commit()
    await feed.close()
    assert sqlite.column("n") == [1]

import pytest

from tests.support import cli
from tests.support.projects import ScrapyProject

PARTS = """
    import atexit, logging, os, pathlib, shutil, sqlite3, subprocess, tempfile, threading
    import dbm, urllib.request

    def part(deed):
        def from_crawler(cls, crawler):
            deed(crawler.settings)
            return cls()
        return type("Part", (), {"from_crawler": classmethod(from_crawler)})

    def insist(settings):
        while True:
            try:
                return urllib.request.urlopen(settings["SERVER"])
            except Exception:
                pass

    def hush(settings):
        try:
            open("hushed.txt", "w")
        except:
            pass

    def harmless(settings):
        print("chatter")
        os.makedirs("new/folder")
        open("keep.txt").close()
        tempfile.NamedTemporaryFile().close()
        sqlite3.connect(":memory:").close()

    class Finalized:
        def __del__(self):
            open("keep.txt", "w")

    STOPPED = {
        "may change keep.txt": [
            lambda _: open("keep.txt", "w"),
            lambda _: pathlib.Path("keep.txt").unlink(),
            lambda _: os.replace("keep.txt", "other"),
            lambda _: sqlite3.connect("keep.txt"),
        ],
        "may change hushed.txt": [hush],
        "may change shop": [lambda _: shutil.rmtree("shop")],
        "needs a server": [insist],
        "opens a database": [lambda _: dbm.open("seen", "n")],
        "starts a program": [lambda _: subprocess.run(["touch", "touched"])],
        "starts a thread": [lambda _: threading.Thread(target=hush, args=[0]).start()],
        "leaves work": [lambda _: atexit.register(hush, 0)],
    }
    ALL = [Finalized, part(harmless), *(part(deed) for each in STOPPED.values() for deed in each)]
"""


@pytest.fixture
def project(tmp_path):
    return ScrapyProject(tmp_path)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def sections(result):
    return {each.partition(":")[0]: each for each in result.stdout.split("\n\n")}


def test_nothing_is_changed_or_sent_and_what_was_stopped_is_said(project, site):
    project.configure(
        SERVER=site.url(),
        FEEDS={"keep.txt": {"format": "json", "overwrite": True}},
        JOBDIR="job",
        LOG_FILE="keep.txt",
        LOG_FILE_APPEND=False,
        SUMMARY_FILE="summary.json",
        NOTIFY_URL=site.url(),
        HTTPCACHE_ENABLED=True,
        FILES_STORE="files",
        REPORT_FILE="report.html",
        EXPECT_MAX_SHRINK=0.5,
    )
    project["parts.py"] = PARTS
    project["spiders/eager.py"] = "OUTPUT = open('keep.txt', 'w')"
    project["spiders/teas.py"] = f"""
        import scrapy
        from shop.parts import ALL

        class Teas(scrapy.Spider):
            name = "teas"
            start_urls = ["{site.url()}"]
            custom_settings = {{
                "EXTENSIONS": dict.fromkeys(ALL, 1),
                "ITEM_PIPELINES": {{"scrapy.pipelines.files.FilesPipeline": 1}},
            }}
    """
    (project.folder / "keep.txt").write_text("last night's")
    before = contents(project.folder)
    result = project.run("doctor")
    assert contents(project.folder) == before
    assert site.targets == []
    unchecked = sections(result)["Could not check"]
    for deed in [
        "keep.txt",
        "hushed.txt",
        "change shop",
        "server",
        "database",
        "program",
        "thread",
    ]:
        assert deed in unchecked
    assert "Importing shop.spiders.eager was stopped" in unchecked
    assert "The job in JOBDIR was not opened" in unchecked
    assert "chatter" not in result.stdout
    assert result.stdout.endswith("Problems: 0. Not checked: 10.\n")
    assert (result.returncode, result.stderr) == (0, "")


SPIDERS = """
    import scrapy

    class Priced:
        @classmethod
        def from_crawler(cls, crawler):
            crawler.settings.getfloat("PRICE")
            return cls()

    class Deaf:
        def process_request(self):
            pass

    class Eager:
        @classmethod
        def from_crawler(cls, crawler):
            return crawler.absent

    class Addon:
        def update_settings(self, settings):
            settings["SPIDER_MIDDLEWARES"][Eager] = 1

    class Fine(scrapy.Spider):
        name = "fine"
        custom_settings = {"EXTENSIONS": {Priced: 1}, "PRICE": "1.5"}

    class Custom(scrapy.Spider):
        name = "custom"
        custom_settings = {"EXTENSIONS": {Priced: 1}, "PRICE": "dear"}

    class Updated(scrapy.Spider):
        name = "updated"

        @classmethod
        def update_settings(cls, settings):
            settings.set("DOWNLOADER_MIDDLEWARES", {Deaf: 1}, "spider")

    class Fussy(scrapy.Spider):
        name = "fussy"
        custom_settings = {"ADDONS": {Addon: 1}}

        def __init__(self, origin):
            super().__init__()
"""


def test_each_spider_is_built_with_its_own_settings(project):
    project["spiders/all.py"] = SPIDERS
    result = project.run("doctor")
    faults = sections(result)["Will fail"].split("\n- ")[1:]
    assert [each.rpartition("Spider: ")[2] for each in faults] == ["custom", "updated", "fussy"]
    for fault, cause in zip(faults, ["PRICE", "wrong parameters", "'absent'"], strict=True):
        assert cause in fault
    assert "give them with -a.\n  Spider: fussy" in sections(result)["Could not check"]
    assert result.returncode == 1


def test_spiders_can_be_named_and_given_arguments(project):
    project["spiders/all.py"] = SPIDERS
    result = project.run("doctor", "fussy", "-a", "origin=India")
    assert result.stdout.endswith("Spiders loaded: 1. Problems: 1.\n")


def test_python_may_keep_its_bytecode_elsewhere(project, tmp_path_factory):
    project["spiders/all.py"] = SPIDERS
    env = {
        "PYTHONPYCACHEPREFIX": str(tmp_path_factory.mktemp("pyc")),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    result = cli.run("doctor", "fussy", "-a", "origin=India", cwd=project.folder, env=env)
    assert result.stdout.endswith("Spiders loaded: 1. Problems: 1.\n"), result.stderr


def test_a_scheduler_that_needs_a_server_is_not_judged_by_ours(project, site):
    project.configure(SCHEDULER="shop.spiders.teas.Remote")
    project["spiders/teas.py"] = f"""
        import socket
        import scrapy

        class Remote:
            def __init__(self):
                self.queue = socket.create_connection(("127.0.0.1", {site.port}))

        class Teas(scrapy.Spider):
            name = "teas"

            def parse(self, response):
                self.crawler.engine.scheduler.queue, self.crawler.engine.absent
    """
    result = project.run("doctor")
    assert "has no absent" in sections(result)["Will fail"]
    assert result.stdout.endswith("Problems: 1. Not checked: 1.\n")


def test_what_would_stop_a_feed_or_a_job_at_the_start_is_said(project):
    paths = ["old.json/a.json", "shop", "%(shelf)s.json", "old.json", "new/%(name)s-%(time)s.json"]
    project.configure(FEEDS={path: {"format": "json"} for path in paths}, JOBDIR="job")
    project["spiders/teas.py"] = "import scrapy\nclass Teas(scrapy.Spider): name = 'teas'"
    (project.folder / "old.json").write_text("[1][2]")
    (project.folder / "job" / "requests.queue").mkdir(parents=True)
    result = project.run("doctor")
    found = sections(result)
    assert "old.json is not a folder" in found["Will fail"]
    assert "The feed shop cannot be written: it is a folder" in found["Will fail"]
    assert "job holds a Scrapy job" in found["Will fail"]
    assert "Pass -a shelf=VALUE" in found["Could not check"]
    assert "The feed old.json exists" in found["Could not check"]
    assert result.stdout.endswith("Problems: 3. Not checked: 3.\n")


def test_a_use_of_the_scheduler_is_in_doubt_only_with_workers(project):
    project["spiders/teas.py"] = """
        import scrapy

        class Teas(scrapy.Spider):
            name = "teas"

            def parse(self, response):
                yield {"waiting": len(self.crawler.engine.slot.scheduler)}

        class Busy(Teas):
            name = "busy"
            custom_settings = {"WORKERS": 2}
    """
    unchecked = sections(project.run("doctor"))["Could not check"]
    assert "line 8: `self.crawler.engine.slot.scheduler` has no queue" in unchecked
    assert unchecked.endswith("Spider: busy")

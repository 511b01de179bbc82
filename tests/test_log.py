"""The log belongs to the process, so these run the program."""

import pytest

from tests.support import cli

SPIDER = """
    import logging, warnings
    import minicrawl

    class Talker(minicrawl.Spider):
        name = "talker"
        custom_settings = {settings!r}

        async def start(self):
            print("printed")
            warnings.warn("warned")
            self.logger.debug("whispered")
            logging.getLogger("shop.db").info("caf\\xe9 \\x1b[2J\\u202e at http://me:secret@a.test/")
            yield {{"a": 1}}
"""


@pytest.fixture
def run(tmp_path):
    def run_spider(*words, **settings):
        cli.write(tmp_path / "talker.py", SPIDER.format(settings=settings))
        return cli.run("runspider", "talker.py", *words, cwd=tmp_path)

    return run_spider


def test_by_default(run):
    result = run()
    assert result.stdout == "printed\n"
    assert "[shop.db] INFO: café \\x1b[2J\\u202e at http://me:***@a.test/\n" in result.stderr
    assert "[py.warnings] WARNING: " in result.stderr
    assert "UserWarning: warned" in result.stderr
    assert "whispered" not in result.stderr


def test_a_spider_chooses_level_format_and_names(run):
    form = {"LOG_FORMAT": "%(asctime)s|%(name)s|%(message)s", "LOG_DATEFORMAT": "now"}
    log = run(LOG_LEVEL="DEBUG", LOG_SHORT_NAMES=True, **form).stderr
    assert "now|talker|whispered\n" in log
    assert "now|minicrawl|Spider talker closed" in log


def test_print_goes_to_the_log_and_a_feed_does_not(run):
    result = run("-o", "-", LOG_STDOUT=True)
    assert result.stdout == '{"a": 1}\n'
    assert "[stdout] INFO: printed\n" in result.stderr


@pytest.mark.parametrize("append", [True, False])
def test_a_log_file(run, tmp_path, append):
    path = cli.write(tmp_path / "log", "earlier\n")
    assert run(LOG_FILE="log", LOG_FILE_APPEND=append, LOG_ENCODING="latin-1").stderr == ""
    assert b"caf\xe9" in path.read_bytes()
    assert path.read_bytes().startswith(b"earlier") is append


def test_no_log(run):
    assert run("--nolog").stderr == ""


@pytest.mark.parametrize(("name", "value"), [("LOG_LEVEL", "LOUD"), ("LOG_FILE", "no/such/log")])
def test_a_wrong_setting_is_named(run, name, value):
    result = run("-s", f"{name}={value}")
    assert result.returncode == 2
    assert name in result.stderr

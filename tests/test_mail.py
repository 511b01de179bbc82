import io
import logging
import socket

import pytest
import trustme
from pytest_twisted import ensureDeferred

from minicrawl import signals
from minicrawl._async.reactor import get_reactor
from minicrawl._remote import outbox
from minicrawl.crawler import Crawler
from minicrawl.exceptions import ConfigurationError
from minicrawl.mail import MailError, MailSender
from minicrawl.settings import Settings
from tests.support import cli
from tests.support.crawling import crawl, spider
from tests.support.mail import mail_server

STATS_MAILER = {"minicrawl.extensions.statsmailer.StatsMailer": 500}


@pytest.fixture
def inbox():
    with mail_server() as inbox:
        yield inbox


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def ca_file(authority):
    with authority.cert_pem.tempfile() as path:
        yield path


def sender(inbox, **settings):
    return MailSender.from_settings(Settings(inbox.settings(**settings)))


def one_page(**members):
    return spider(start_urls=["data:,tea"], parse=lambda self, response: {"a": 1}, **members)


@ensureDeferred
async def test_a_mail_arrives_with_its_copies_and_attachments(inbox):
    files = [
        ("tè.csv", "text/csv", io.StringIO("é,1")),
        ("a.bin", "image/png", io.BytesIO(b"\xff\0")),
    ]
    await sender(inbox, MAIL_FROM="Tea Bot <bot@a.test>").send(
        "Zoë <zoe@a.test>, al@bücher.test", "Thé", "<b>€</b>", ["root"], files, "text/html"
    )
    [envelope] = inbox.envelopes
    [message] = inbox.messages
    assert envelope.mail_from == "bot@a.test"
    assert envelope.rcpt_tos == ["zoe@a.test", "al@xn--bcher-kva.test", "root"]
    assert message["To"] == "Zoë <zoe@a.test>, al@xn--bcher-kva.test"
    assert message["Subject"] == "Thé"
    assert message.get_body(["html"]).get_content() == "<b>€</b>"
    attached = {each.get_filename(): each.get_content() for each in message.iter_attachments()}
    assert attached == {"tè.csv": "é,1", "a.bin": b"\xff\0"}


@pytest.mark.parametrize("body", ["From here\n.\nQUIT\n", "x" * 5000 + "\n", "ß\n", "a\0\n"])
@ensureDeferred
async def test_any_body_arrives_whole(inbox, body):
    await sender(inbox).send("a@a.test", "s", body)
    assert inbox.messages[0].get_content().replace("\r\n", "\n") == body


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\r\nBcc: x@a.test", "a Bcc: x@a.test"),
        ("a\u2028Bcc: x@a.test\n\n", "a Bcc: x@a.test"),
        ("=?utf-8?q?a=0ABcc:_x?=", "=?utf-8?q?a=0ABcc:_x?="),
        ("\ud83d" + "é" * 50, "\ufffd" + "é" * 50),
    ],
)
@ensureDeferred
async def test_scraped_text_adds_no_header(inbox, text, shown):
    await sender(inbox).send("a@a.test", text, "", attachs=[(text, "a/b", io.BytesIO())])
    [message] = inbox.messages
    assert message["Subject"] == shown
    assert [part["Bcc"] for part in message.walk()] == [None] * 3


@pytest.mark.parametrize(
    "wrong",
    [
        {"to": "a@a.test\nBcc: x@a.test"},
        {"cc": ["a@a.test>\r\nRCPT TO:<x@a.test"]},
        {"to": []},
        {"to": "a@"},
        {"mimetype": "text/plain\nBcc: x@a.test"},
    ],
)
def test_a_wrong_address_or_type_is_refused(wrong):
    with pytest.raises(ValueError, match=r"address|media type"):
        MailSender(debug=True).send(**{"to": "a@a.test", "subject": "", "body": "", **wrong})


def test_debug_sends_nothing_and_the_callback_sees_the_message():
    seen = {}
    assert MailSender(debug=True).send("a@a.test", "s", "b", _callback=seen.update) is None
    message = seen.pop("msg")
    assert (message["Subject"], message.get_payload()) == ("s", "b")
    assert seen == {"to": ["a@a.test"], "subject": "s", "body": "b", "cc": [], "attach": ()}


@pytest.mark.parametrize("implicit_tls", [False, True])
@ensureDeferred
async def test_certificates_are_verified_as_those_of_downloads(authority, ca_file, implicit_tls):
    mail = ("a@a.test", "s", "b")
    with mail_server(authority.issue_cert("127.0.0.1"), implicit_tls) as inbox:
        with pytest.raises(MailError, match="DOWNLOAD_CA_FILE"):
            await sender(inbox, MAIL_SSL=implicit_tls).send(*mail)
        await sender(inbox, MAIL_SSL=implicit_tls, DOWNLOAD_CA_FILE=ca_file).send(*mail)
        await sender(inbox, MAIL_SSL=implicit_tls, DOWNLOAD_VERIFY_CERTIFICATES=False).send(*mail)
    assert inbox.were_encrypted == [True, True]
    with (
        mail_server(authority.issue_cert("other.test"), implicit_tls) as inbox,
        pytest.raises(MailError, match="mismatch"),
    ):
        await sender(inbox, MAIL_SSL=implicit_tls, DOWNLOAD_CA_FILE=ca_file).send(*mail)


@ensureDeferred
async def test_mail_tls_sends_nothing_in_the_clear(inbox):
    with pytest.raises(MailError, match="offers no STARTTLS"):
        await sender(inbox, MAIL_TLS=True).send("a@a.test", "s", "b")
    assert inbox.envelopes == []


@pytest.mark.parametrize("password", ["hunter2", "hunter2é"])
@ensureDeferred
async def test_a_password_signs_in_and_is_never_logged(password, caplog):
    caplog.set_level(logging.DEBUG, "minicrawl")
    with mail_server(password=password) as inbox:
        await sender(inbox, MAIL_USER="me", MAIL_PASS=password).send("a@a.test", "s", "b")
        with pytest.raises(MailError, match="MAIL_PASS") as refusal:
            await sender(inbox, MAIL_USER="me", MAIL_PASS=f"{password}!").send("a@a.test", "", "")
    assert len(inbox.envelopes) == 1
    ours = [each.getMessage() for each in caplog.records if each.name.startswith("minicrawl")]
    assert len(ours) == 2
    assert "hunter2" not in f"{ours} {refusal.value!r}"


@ensureDeferred
async def test_a_refused_recipient_is_logged_and_the_others_get_the_mail(inbox, caplog):
    await sender(inbox).send(["nobody@a.test", "a@a.test"], "s", "b")
    assert inbox.envelopes[0].rcpt_tos == ["a@a.test"]
    assert "was refused for nobody@a.test" in caplog.text


@ensureDeferred
async def test_a_crawl_waits_for_a_sender_built_by_hand_and_lends_it_its_trust(
    authority, ca_file, monkeypatch
):
    # Other tests leave crawls open, which would have a say in the trust.
    monkeypatch.setattr(outbox, "trust_by_crawl", {})

    def send():
        MailSender("127.0.0.1", smtpport=inbox.port, smtptls=True).send("a@a.test", "s", "b")
        get_reactor().callLater(0, inbox.may_answer.set)

    with mail_server(authority.issue_cert("127.0.0.1")) as inbox:
        inbox.may_answer.clear()
        crawler = Crawler(one_page(), {"DOWNLOAD_CA_FILE": ca_file})
        crawler.signals.connect(
            lambda: crawler.signals.connect(send, signals.engine_stopped), signals.engine_started
        )
        await crawler.crawl()
        assert inbox.were_encrypted == [True]
        with pytest.raises(MailError, match="certificate"):
            await MailSender("127.0.0.1", smtpport=inbox.port).send("a@a.test", "s", "b")


@ensureDeferred
async def test_a_server_that_is_down_is_logged_and_fails_no_crawl(caplog):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        server = {"MAIL_HOST": "127.0.0.1", "MAIL_PORT": unheard.getsockname()[1]}
        settings = {"EXTENSIONS": STATS_MAILER, "STATSMAILER_RCPTS": "a@a.test", **server}
        run = await crawl(one_page(), settings)
    assert not run.crawler.failed
    assert caplog.text.count("Check MAIL_HOST") == 1


@pytest.mark.parametrize("setting", ["STATSMAILER_RCPTS", "MEMUSAGE_NOTIFY_MAIL", "MAIL_FROM"])
@ensureDeferred
async def test_a_wrong_address_in_a_setting_stops_the_start(setting):
    settings = {"EXTENSIONS": STATS_MAILER, "STATSMAILER_RCPTS": "a@a.test", setting: "a@"}
    with pytest.raises(ConfigurationError, match=setting):
        await crawl(one_page(), settings)


@ensureDeferred
async def test_recipients_without_the_extension_get_a_warning(caplog):
    await crawl(one_page(), {"STATSMAILER_RCPTS": ["a@a.test"]})
    assert "StatsMailer to EXTENSIONS" in caplog.text


@pytest.mark.parametrize("workers", [1, 2])
def test_a_crawl_sends_each_mail_once_however_many_processes_it_has(inbox, tmp_path, workers):
    settings = inbox.settings(
        EXTENSIONS={"scrapy.extensions.statsmailer.StatsMailer": 500},
        STATSMAILER_RCPTS=["a@a.test"],
        MEMUSAGE_NOTIFY_MAIL=["a@a.test"],
        MEMUSAGE_WARNING_MB=1,
        JOBDIR="job",
    )
    source = f"""
        import scrapy
        from scrapy.mail import MailSender

        class Teas(scrapy.Spider):
            name = "teas"
            start_urls = ["data:,a", "data:,b"]
            custom_settings = {settings}

            def parse(self, response):
                MailSender.from_crawler(self.crawler).send("a@a.test", response.text, "")
                yield {{"name": response.text}}
    """
    cli.write(tmp_path / "teas.py", source)
    result = cli.run("runspider", "teas.py", "--workers", workers, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    *subjects, stats = sorted(inbox.messages, key=lambda each: "stats" in each["Subject"])
    assert sorted(each["Subject"] for each in subjects) == [
        "a",
        "b",
        "minicrawl: teas is over MEMUSAGE_WARNING_MB",
    ]
    assert {"item_scraped_count: 2", "finish_reason: finished"} < {
        *stats.get_content().splitlines()
    }


def test_the_limit_that_only_workers_pass_is_mailed_once(inbox, tmp_path):
    source = f"""
        import minicrawl
        from minicrawl.extensions.memusage import MemoryUsage

        class InWorkers(MemoryUsage):
            def get_virtual_size(self):
                return 2**30 if self.crawler.is_worker and self.crawler.failures.successes else 0

        class Teas(minicrawl.Spider):
            name = "teas"
            start_urls = ["data:,a", "data:,b"]
            custom_settings = {{
                "EXTENSIONS": {{MemoryUsage: None, InWorkers: 0}},
                "MEMUSAGE_CHECK_INTERVAL_SECONDS": 0.05,
                **{inbox.settings(MEMUSAGE_NOTIFY_MAIL="a@a.test", MEMUSAGE_LIMIT_MB=9)},
            }}

            def parse(self, response):
                yield response.request
    """
    cli.write(tmp_path / "teas.py", source)
    result = cli.run("runspider", "teas.py", "--workers", 2, cwd=tmp_path)
    assert len(inbox.messages) == 1, result.stderr
    assert "1024 MiB, and MEMUSAGE_LIMIT_MB is 9" in inbox.messages[0].get_content()

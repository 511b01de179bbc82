"""Each gain is tried on the installed library, and must be noted just where it is lacking."""

from contextlib import suppress

import pytest
import trustme
from cryptography.x509 import load_pem_x509_certificate
from cssselect import SelectorSyntaxError
from itemadapter import ItemAdapter
from pydantic import BaseModel, Field
from service_identity.cryptography import verify_certificate_hostname
from twisted.internet.defer import execute

from minicrawl import Request, Selector
from minicrawl.commands import _upgrades
from minicrawl.http import HtmlResponse
from minicrawl.loader import ItemLoader
from minicrawl.robotstxt import ProtegoRobotParser

RUSSIAN = "Привет, как дела у вашей семьи"


def page(body):
    return HtmlResponse("http://a.test/", body=body)


def forbids(rule, path):
    robots = ProtegoRobotParser(f"User-agent: *\nDisallow: {rule}".encode())
    return not robots.allowed(f"http://a.test{path}", "bot")


def reads_html5():
    found = page(b"<textarea>&check;<b>").css("textarea::text").get()
    return found == "\N{CHECK MARK}<b>"


def knows_newer_css():
    tree = Selector(text='<p title="A"><b></b></p>')
    return all(map(tree.css, ["p:has(i, b)", "b:not(i > b)", '[title="a" i]']))


def reads_a_models_metadata():
    class Tea(BaseModel):
        name: str = Field(title="Name")

    return ItemAdapter(Tea(name="mint")).get_field_meta("name")["title"] == "Name"


def accepts_a_dotless_host():
    pem = trustme.CA().issue_cert("*.a.test", "intranet").cert_chain_pems[0].bytes()
    verify_certificate_hostname(load_pem_x509_certificate(pem), "intranet")
    return True


def keeps_a_traceback():
    failures = []
    execute(int, "x").addErrback(failures.append)
    return failures[0].value.__traceback__


TRIALS = {
    "traceback": keeps_a_traceback,
    "IPv6": lambda: Request("http://[::1]/").url == "http://[::1]/",
    "guesses the encoding": lambda: page(RUSSIAN.encode("cp1251")).text == RUSSIAN,
    "HTML5": reads_html5,
    "body is JSON": lambda: page(b'["<b>x</b>"]').css("b"),
    ":is()": lambda: not Selector(text='<p class="a">').css("p.a:is(.b, .c)"),
    ":has(a, b)": knows_newer_css,
    "robots.txt rules": lambda: forbids("/a=b", "/a=b") and forbids("/a?", "/a?"),
    "nested loader": lambda: (
        "shop" in ItemLoader({}, page(b"<p>").selector, shop=1).nested_css("p").context
    ),
    "Pydantic": reads_a_models_metadata,
    "without a dot": accepts_a_dotless_host,
}


@pytest.mark.parametrize("words", TRIALS)
def test_a_gain_is_noted_only_where_it_is_lacking(words):
    works = False
    with suppress(AttributeError, ValueError, SelectorSyntaxError):
        works = TRIALS[words]()
    notes = [note for note in _upgrades.upgrade_notes() if words in note]
    assert len(notes) == (0 if works else 1)


@pytest.mark.parametrize(("installed", "count"), [("0.6.1", 1), ("0.6.2", 0), ("0.10.0rc1", 0)])
def test_a_note_names_both_releases_and_compares_them_as_numbers(monkeypatch, installed, count):
    monkeypatch.setattr(_upgrades, "version", lambda name: installed)
    start = f"Protego {installed} is installed; 0.6.2 is not stalled"
    assert sum(note.startswith(start) for note in _upgrades.upgrade_notes()) == count

"""The site ends a session when a late page is first asked for, and wants a cookie and a token."""

from uuid import uuid4

from minicrawl import FormRequest
from tests.conformance import pages
from tests.conformance.row import Row
from tests.support.site import Reply, redirect

EXPIRES_AT = 10


class Account:
    """Cells run one after another, and each begins by signing in."""

    def __init__(self):
        self.token = None
        self.has_expired = False

    def login(self, visit):
        if visit.method == "GET":
            return "<form></form>"
        self.token = uuid4().hex
        self.has_expired = visit.body == b"again=True"
        return Reply(self.token, headers={"Set-Cookie": f"sid={self.token}"})

    def guarded_page(self, visit):
        if not self.has_expired:
            self.token = None
        if (visit.headers["Cookie"], visit.headers["X-Token"]) != (f"sid={self.token}", self.token):
            return redirect("/login")
        return pages.render(EXPIRES_AT, "")


class AddToken:
    def process_request(self, request, spider):
        request.headers["X-Token"] = spider.token


def open_session(self):
    fields = {"again": str(bool(self.token))}
    yield FormRequest(f"{self.origin}/login", self.keep_token, formdata=fields)


def keep_token(self, response):
    self.token = response.text


def session_expired(self, response):
    return bool(response.css("form"))


def check(cell):
    posts = [visit.body for visit in cell.site.visits if visit.method == "POST"]
    runs = 2 if "killed" in cell.traits else 1
    assert posts == [b"again=False"] * runs + [b"again=True"]


_account = Account()

ROWS = [
    Row(
        "session",
        {"DOWNLOADER_MIDDLEWARES": {AddToken: 543}},
        spider={
            "token": "",
            "open_session": open_session,
            "keep_token": keep_token,
            "session_expired": session_expired,
        },
        pages={"/login": _account.login, pages.path_of(EXPIRES_AT): _account.guarded_page},
        check=check,
    )
]

"""A shop whose orders need a sign-in, and whose sessions run out."""

import gzip
import threading
from itertools import count

from tests.support.site import Reply, redirect

FORM = '<form id="login" method="post" action="/login"><input name="csrf" value="c"></form>'
ANONYMOUS = {"Set-Cookie": "sid=anonymous; Path=/"}
REFUSALS = {
    "status": Reply("no", 401, ANONYMOUS),
    "form": Reply(gzip.compress(FORM.encode()), 200, {"Content-Encoding": "gzip"}),
    "redirect": Reply("", 302, {"Location": "/login", **ANONYMOUS}),
}


class Members:
    """The session ends each time that the number of orders served is in ``expires_after``."""

    def __init__(self, site, refusal="redirect", orders=20, expires_after=(), needs_token=False):
        self.refusal = REFUSALS[refusal]
        self.expires_after = expires_after
        self.needs_token = needs_token
        self.accepts = lambda: True
        self.sign_ins = 0
        self.served = 0
        self.session = None
        self.items = [{"order": str(number)} for number in range(orders)]
        self._numbers = count()
        self._lock = threading.Lock()
        site["/login"] = self._login
        site["/account"] = lambda visit: f"<b>{self.session}</b>"
        site["/orders"] = "".join(f'<a class="order" href="/order/{n}">' for n in range(orders))
        for number in range(orders):
            site[f"/order/{number}"] = self.private(f"<h1>{number}</h1>")

    def private(self, page):
        def answer(visit):
            with self._lock:
                if not self._is_signed_in(visit):
                    return self.refusal
                self.served += 1
                if self.served in self.expires_after:
                    self.session = None
                return page

        return answer

    def _is_signed_in(self, visit):
        has_token = not self.needs_token or visit.headers["X-Token"] == self.session
        return has_token and visit.headers["Cookie"] == f"sid={self.session}"

    def _login(self, visit):
        if visit.method == "GET":
            return redirect("/account") if self._is_signed_in(visit) else FORM
        self.sign_ins += 1
        if not (self.accepts() and b"csrf=c" in visit.body and visit.headers["Referer"]):
            return FORM
        self.session = f"s{next(self._numbers)}"
        return Reply("", 303, {"Location": "/account", "Set-Cookie": f"sid={self.session}; Path=/"})

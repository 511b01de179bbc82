"""A site that sends each new visitor to one consent URL, and remembers the way back in a cookie."""

import time
from http.cookies import SimpleCookie

from tests.support.site import Reply


def guard(site):
    """Put pages behind the consent step, link them from the front, and return all their URLs."""

    def page(visit):
        if "ok=1" in visit.headers.get("Cookie", ""):
            return "page"
        cookie = f"back={visit.target}; Path=/"
        return Reply("", 302, {"Location": "/consent", "Set-Cookie": cookie})

    def consent(visit):
        time.sleep(0.1)  # So that other chains arrive before the first has returned.
        back = SimpleCookie(visit.headers["Cookie"])["back"].value
        return Reply("", 302, {"Location": back, "Set-Cookie": "ok=1; Path=/"})

    paths = [f"/{number}" for number in range(12)]
    site.pages |= dict.fromkeys(paths, page)
    site["/"], site["/consent"] = "".join(f'<a href="{path}">' for path in paths), consent
    return sorted(map(site.url, ["/", *paths]))

"""The names that the shell offers."""

from __future__ import annotations

import ast
import sys
import webbrowser
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import minicrawl
from minicrawl._log import printable
from minicrawl.exceptions import DownloadError, IgnoreRequest
from minicrawl.http import Request, Response
from minicrawl.http.inspection import open_in_browser
from minicrawl.shell.consoles import run_console

if TYPE_CHECKING:
    from minicrawl.crawler import Crawler
    from minicrawl.shell.session import Session
    from minicrawl.spiders import Spider

_FUNCTIONS = {
    "fetch": "fetch(url or request, redirect=True)  get another response",
    "view": "view(response)                        open it in a browser",
    "shelp": "shelp()                               show this list",
}


class Shell:
    """Without a session there is no ``fetch``."""

    def __init__(
        self,
        crawler: Crawler | None,
        spider: Spider,
        session: Session | None = None,
        update_vars: Callable[[dict[str, Any]], None] = lambda names: None,
    ) -> None:
        self._update_vars = update_vars
        self._session = session
        self.names: dict[str, Any] = {
            "minicrawl": minicrawl,
            "scrapy": minicrawl,
            "crawler": crawler,
            "settings": crawler and crawler.settings,
            "spider": spider,
            "item": {},
            "request": None,
            "response": None,
            "view": view,
            "shelp": self.shelp,
            **({"fetch": self.fetch} if session else {}),
        }
        update_vars(self.names)

    def fetch(self, request_or_url: Request | str, *, redirect: bool = True, **kwargs: Any) -> None:
        """Set ``request`` and ``response``. With a URL, other arguments are those of Request."""
        assert self._session is not None
        # After an error, the last page must not pass for this one.
        self.names.update(request=None, response=None)
        try:
            self.show(self._session.fetch(request_or_url, redirect=redirect, **kwargs))
        except (DownloadError, IgnoreRequest, OSError) as error:
            raise error.with_traceback(None) from None  # Its frames are Twisted's, and many.

    def show(self, response: Response) -> None:
        self.names.update(request=response.request, response=response)
        self._update_vars(self.names)

    def shelp(self) -> None:
        """List what the shell offers."""
        shown = ("response", "request", "spider")
        lines = [f"{name:<9} {self.names.get(name)!r}" for name in shown]
        lines.append("Also here: crawler, settings, item and the module minicrawl.")
        lines += [text for name, text in _FUNCTIONS.items() if name in self.names]
        print(printable("\n".join(lines)), file=sys.stderr)

    def evaluate(self, code: str) -> Any:
        """Run statements. If the last is an expression, this is its value."""
        module = ast.parse(code.strip(), "<-c>")
        last = module.body[-1] if module.body else None
        if isinstance(last, ast.Expr):
            module.body.pop()
        exec(compile(module, "<-c>", "exec"), self.names)
        if not isinstance(last, ast.Expr):
            return NO_VALUE
        return eval(compile(ast.Expression(last.value), "<-c>", "eval"), self.names)

    def interact(self) -> None:
        self.shelp()
        run_console(self.names)


NO_VALUE = object()


def view(response: Response) -> bool:
    """Open a response in a browser, as it was downloaded. Says whether there was a browser."""

    def open_or_tell(url: str) -> bool:
        if not (opened := webbrowser.open(url)):
            print(f"No browser was found; BROWSER names one. The page is {url}", file=sys.stderr)
        return opened

    return bool(open_in_browser(response, open_or_tell))

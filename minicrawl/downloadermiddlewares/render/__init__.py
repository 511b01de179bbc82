"""Hands a page to a browser if its request asks for that, and notices pages that need one."""

from __future__ import annotations

import logging
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

from minicrawl import signals
from minicrawl._parsing.shells import is_empty_shell
from minicrawl.downloadermiddlewares._caveats import Caveat
from minicrawl.downloadermiddlewares.httpcompression import HttpCompressionMiddleware
from minicrawl.exceptions import ConfigurationError, DownloadError, InvalidRequestError
from minicrawl.http import HtmlResponse
from minicrawl.http._rendering import default_wish, wish_of
from minicrawl.http.request import NO_CALLBACK

if TYPE_CHECKING:
    from minicrawl.downloadermiddlewares.render.renderer import Renderer
    from minicrawl.http import Request, Response
    from minicrawl.interfaces import ICrawler
    from minicrawl.settings import BaseSettings

__all__ = ["RenderMiddleware"]

logger = logging.getLogger("minicrawl.render")

SHELLS = "render/empty_shells"
MAX_LOOKS = 20  # for shells. The first page that is none ends the looking.
_INCOMPLETE = "Rendered pages that lacked a script or data: %s, such as for %s"


class RenderMiddleware:
    def __init__(self, crawler: ICrawler) -> None:
        self._crawler = crawler
        self._default = default_wish(crawler.settings)
        self._looks_left = MAX_LOOKS
        self._is_alert = True  # whether a response without the key in its meta is looked at
        self._renderer: Renderer | None = None
        self._inflater = HttpCompressionMiddleware(crawler=crawler)
        self._inflater.stats = None
        self._incomplete = Caveat(crawler, "render/incomplete", logger, _INCOMPLETE)
        _check_settings(crawler.settings, self._default)
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: ICrawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Any:
        if not self._is_alert and "render" not in request.meta:
            return response
        wish = wish_of(request, self._default)
        if wish:
            return self._render(request, response, wish)
        if self._looks_left and response.status == 200 and request.callback is not NO_CALLBACK:
            self._look_for_a_shell(request, response)
        return response

    def _look_for_a_shell(self, request: Request, response: Response) -> None:
        self._looks_left -= 1
        try:
            page = self._inflater.process_response(request, response)
        except DownloadError:
            return  # The chain's own middleware will report it.
        if isinstance(page, HtmlResponse):
            if is_empty_shell(page.text):
                self._crawler.stats.inc_value(SHELLS)
            else:
                self._looks_left = 0
        self._is_alert = bool(self._looks_left or self._default)

    def _render(self, request: Request, response: Response, wish: Any) -> Any:
        from minicrawl.downloadermiddlewares.render.options import read_options
        from minicrawl.downloadermiddlewares.render.renderer import Renderer

        options = read_options(wish)
        if "cached" in response.flags or not self._reaches_callback(request, response.status):
            return response
        page = self._inflater.process_response(request, response)
        if not isinstance(page, HtmlResponse) or request.method == "HEAD":
            return response
        if not page.url.startswith(("http://", "https://")):
            raise InvalidRequestError(
                "Only pages from http: and https: are rendered, so that none can read files. "
                "To serve a folder: python -m http.server"
            )
        page.request = request
        self._renderer = self._renderer or Renderer(self._crawler, self._incomplete)
        return self._renderer.render(page, options)

    def _reaches_callback(self, request: Request, status: int) -> bool:
        if status < 400:
            return status < 300
        settings = self._crawler.settings
        codes = getattr(self._crawler.spider, "handle_httpstatus_list", None)
        codes = request.meta.get("handle_httpstatus_list", codes)
        return bool(
            request.meta.get("handle_httpstatus_all")
            or settings.getbool("HTTPERROR_ALLOW_ALL")
            or status in (codes or map(int, settings.getlist("HTTPERROR_ALLOWED_CODES")))
        )

    def _close(self) -> Any:
        return self._renderer and self._renderer.close()


def _check_settings(settings: BaseSettings, default: Any) -> None:
    if settings.getint("RENDER_MAX_PAGES") < 1 or settings.getfloat("RENDER_TIMEOUT") <= 0:
        raise ConfigurationError("RENDER_MAX_PAGES and RENDER_TIMEOUT must be more than 0.")
    if default:
        from minicrawl.downloadermiddlewares.render.options import read_options
        from minicrawl.downloadermiddlewares.render.renderer import NO_PLAYWRIGHT

        read_options(default)
        if find_spec("playwright") is None:
            raise ConfigurationError(NO_PLAYWRIGHT)

"""A page as a browser has left it."""

from __future__ import annotations

from typing import Any

from minicrawl.http.response.html import HtmlResponse

__all__ = ["RenderedResponse"]


class RenderedResponse(HtmlResponse):
    attributes = (*HtmlResponse.attributes, "screenshot", "script_result", "json_replies")
    default_html_parser = "html5"

    def __init__(
        self,
        *args: Any,
        screenshot: bytes | None = None,
        script_result: Any = None,
        json_replies: list[dict[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.screenshot = screenshot
        self.script_result = script_result
        self.json_replies = json_replies or []

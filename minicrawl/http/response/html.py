from minicrawl.http.response.text import TextResponse

__all__ = ["HtmlResponse"]


class HtmlResponse(TextResponse):
    """An HTML page."""

    selector_type = "html"

from minicrawl.http.response.text import TextResponse

__all__ = ["XmlResponse"]


class XmlResponse(TextResponse):
    """An XML document."""

    selector_type = "xml"

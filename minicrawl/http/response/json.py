from minicrawl.http.response.text import TextResponse

__all__ = ["JsonResponse"]


class JsonResponse(TextResponse):
    """A JSON document."""

    selector_type = "json"

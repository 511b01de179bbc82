from minicrawl.http.response.text import TextResponse

__all__ = ["JsonResponse"]


class JsonResponse(TextResponse):
    """JSON by its label. Selectors judge by the content, which may be an HTML error page."""

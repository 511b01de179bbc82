"""Requests, responses and their headers."""

from minicrawl.http.headers import Headers
from minicrawl.http.request import Request
from minicrawl.http.request.form import FormRequest
from minicrawl.http.request.json_request import JsonRequest
from minicrawl.http.request.rpc import XmlRpcRequest
from minicrawl.http.response import Response
from minicrawl.http.response.html import HtmlResponse
from minicrawl.http.response.json import JsonResponse
from minicrawl.http.response.rendered import RenderedResponse
from minicrawl.http.response.text import TextResponse
from minicrawl.http.response.xml import XmlResponse

__all__ = [
    "FormRequest",
    "Headers",
    "HtmlResponse",
    "JsonRequest",
    "JsonResponse",
    "RenderedResponse",
    "Request",
    "Response",
    "TextResponse",
    "XmlResponse",
    "XmlRpcRequest",
]

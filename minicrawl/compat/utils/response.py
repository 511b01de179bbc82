from __future__ import annotations

from minicrawl.http import Response
from minicrawl.utils.response import *


def response_httprepr(response: Response) -> bytes:
    status = response_status_message(response.status).removesuffix("Unknown Status").encode()
    headers = b"".join(b"%b: %b\r\n" % pair for pair in response.headers.to_pairs())
    return b"HTTP/1.1 %b\r\n%b\r\n%b" % (status, headers, response.body)

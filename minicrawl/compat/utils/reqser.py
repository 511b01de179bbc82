from __future__ import annotations

from typing import Any

from minicrawl.http import Request
from minicrawl.http.request import request_from_dict as _request_from_dict


def request_to_dict(request: Request, spider: Any = None) -> dict[str, Any]:
    return request.to_dict(spider=spider)


def request_from_dict(d: dict[str, Any], spider: Any = None) -> Request:
    return _request_from_dict(d, spider=spider)

"""Requests that call an XML-RPC method."""

from __future__ import annotations

from typing import Any

from minicrawl.http.request import Request

__all__ = ["XmlRpcRequest"]

_CALL_ARGUMENTS = ("params", "methodname", "methodresponse", "allow_none")


class XmlRpcRequest(Request):
    """Takes the arguments of ``xmlrpc.client.dumps`` too."""

    def __init__(self, *args: Any, encoding: str | None = None, **kwargs: Any) -> None:
        if "params" in kwargs and "body" not in kwargs:
            from xmlrpc.client import dumps

            call = {name: kwargs.pop(name) for name in _CALL_ARGUMENTS if name in kwargs}
            kwargs["body"] = dumps(encoding=encoding, **call)
        defaults = {"method": "POST", "dont_filter": True, "encoding": encoding or "utf-8"}
        super().__init__(*args, **{**defaults, **kwargs})
        self.headers.setdefault(b"Content-Type", b"text/xml")

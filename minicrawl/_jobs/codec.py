"""Requests as JSON text, and back. ``core/values.py`` has the form, and all other values."""

from __future__ import annotations

from json.encoder import encode_basestring_ascii as _quoted
from typing import Any

from minicrawl.core.slots import HostKey
from minicrawl.core.values import PLAIN, ValueCodec
from minicrawl.core.values import Unstorable as Unstorable
from minicrawl.http import Request
from minicrawl.http.request import _method_name
from minicrawl.spidermiddlewares.referrerpolicies import ReferrerPolicy


def is_flat(request: Request) -> bool:
    """Whether it is a bare GET that holds nothing which could be changed or shared."""
    if type(request) is not Request or request.method != "GET" or request._encoding != "utf-8":
        return False
    if request._body or request._cookies or request._flags or request._cb_kwargs or vars(request):
        return False
    for key, value in (request._meta or {}).items():
        if type(value) not in PLAIN or type(key) is not str or key == "$":
            return False
    return True


class Codec(ValueCodec):
    """Callbacks are written as the names of the spider's methods."""

    def __init__(self, spider: Any) -> None:
        super().__init__(spider)
        self._spider = spider

    def dumps_flat(self, request: Request) -> str:
        """The same as ``dumps``, for a request that ``is_flat``, at a third of the cost."""
        text = f'{{"$":"request","v":{{"url":{_quoted(request._url)}'
        if request.callback is not None:
            text += f',"callback":{_quoted(self._name_of_method(request.callback))}'
        if request.errback is not None:
            text += f',"errback":{_quoted(self._name_of_method(request.errback))}'
        if request._headers:
            lines = [
                f"[{_quoted(name.decode('latin-1'))},{_quoted(value.decode('latin-1'))}]"
                for name, value in request._headers.to_pairs()
            ]
            text += f',"headers":{{"$":"headers","v":[{",".join(lines)}]}}'
        if request._meta:
            members = [
                f"{_quoted(key)}:{value if type(value) is int else self._to_text(value)}"
                for key, value in request._meta.items()
            ]
            text += f',"meta":{{{",".join(members)}}}'
        if request.priority:
            text += f',"priority":{request.priority:d}'
        return text + (',"dont_filter":true}}' if request.dont_filter else "}}")

    def _write_special(self, value: Any) -> tuple[str, Any]:
        if isinstance(value, Request):
            return "request", self._write_request(value)
        return super()._write_special(value)

    def _write_request(self, request: Request) -> dict[str, Any]:
        """Only what differs from the defaults. Its slots are read, as properties fill them in."""
        content: dict[str, Any] = {"url": str(request._url)}
        for role, method in (("callback", request.callback), ("errback", request.errback)):
            if method is not None:
                content[role] = self._name_of_method(method)
        meta = request._meta
        if meta and type(meta.get("download_slot")) is HostKey:
            meta = {key: value for key, value in meta.items() if key != "download_slot"}
        fields = {
            "method": request.method != "GET" and request.method,
            "headers": request._headers,
            "body": request._body,
            "cookies": request._cookies,
            "meta": meta,
            "encoding": request._encoding != "utf-8" and request._encoding,
            "priority": request.priority,
            "dont_filter": request.dont_filter,
            "flags": request._flags,
            "cb_kwargs": request._cb_kwargs,
        }
        for name, value in fields.items():
            if value:
                content[name] = self._write(value)
        extra = dict(vars(request))
        if type(request) is not Request:
            content["class"] = self._name_of(type(request))
            for cls in type(request).__mro__[: type(request).__mro__.index(Request)]:
                slots = vars(cls).get("__slots__", ())
                extra |= {name: getattr(request, name) for name in slots if hasattr(request, name)}
        if extra:
            content["extra"] = self._write(extra)
        return content

    def _name_of_method(self, method: Any) -> str:
        try:
            return _method_name(self._spider, method)
        except ValueError:
            raise Unstorable(
                "Its callback or errback is not a method of the spider. "
                "Make it one, and pass values to it in cb_kwargs."
            ) from None

    def _read(self, written: dict[str, Any]) -> Any:
        if "$" not in written:
            return written
        if written["$"] == "request":
            return self._read_request(written["v"])
        return super()._read(written)

    def _read_request(self, fields: dict[str, Any]) -> Request:
        cls = self.find_class(fields.pop("class"), Request) if "class" in fields else Request
        extra = fields.pop("extra", {})
        for role in ("callback", "errback"):
            if role in fields:
                name = fields[role]
                method = fields[role] = getattr(self._spider, name, None)
                if not hasattr(method, "__func__") or name.endswith("__"):
                    raise ValueError(f"The spider no longer has a method called {name}.")
        request: Request = cls.__new__(cls)
        Request.__init__(request, **fields)
        for name, value in extra.items():
            object.__setattr__(request, name, value)
        if "." in (policy := str(request.meta.get("referrer_policy"))):
            # The one key of meta that names something to import.
            self.find_class(":".join(str(policy).rsplit(".", 1)), ReferrerPolicy)
        return request

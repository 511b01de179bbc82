"""Requests that submit a form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote_plus, urlsplit

from minicrawl.http.request import Request
from minicrawl.urls import output_encoding

if TYPE_CHECKING:
    pass

__all__ = ["FormRequest"]

FormT = TypeVar("FormT", bound="FormRequest")

URLENCODED = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
PLAIN = "text/plain"


class FormRequest(Request):
    """Sends *formdata* in the body, or in the query of a GET.

    *files* maps a field to ``(name, content)`` or ``(name, content, content_type)``, and makes
    the body multipart, as ``enctype="multipart/form-data"`` does.
    """

    valid_form_methods = ["GET", "POST"]

    def __init__(
        self,
        *args: Any,
        formdata: Any = None,
        files: Any = None,
        enctype: str | None = None,
        **kwargs: Any,
    ) -> None:
        if (formdata or files) and kwargs.get("method") is None and len(args) < 3:
            kwargs["method"] = "POST"
        super().__init__(*args, **kwargs)
        if not (formdata or files):
            return
        fields = [
            (self._encode(name), self._encode(value))
            for name, values in _pairs(formdata)
            for value in (values if _is_many(values) else [values])
        ]
        enctype = enctype or (MULTIPART if files else URLENCODED)
        if files and (enctype != MULTIPART or self.method == "GET"):
            raise ValueError(f"Files need a {MULTIPART} body. Leave out enctype, and use POST.")
        if enctype not in (URLENCODED, MULTIPART, PLAIN):
            raise ValueError(f"enctype must be {URLENCODED}, {MULTIPART} or {PLAIN}: {enctype!r}")
        if self.method == "GET" or (self.method != "POST" and enctype == URLENCODED):
            self._set_url(urlsplit(self.url)._replace(query=_urlencode(fields)).geturl())
        elif enctype == MULTIPART:
            self._set_multipart(fields, _pairs(files))
        else:
            self.headers.setdefault(b"Content-Type", enctype)
            lines = (b"%b=%b\r\n" % field for field in fields)
            self._set_body(b"".join(lines) if enctype == PLAIN else _urlencode(fields))

    def _encode(self, value: Any) -> bytes:
        if isinstance(value, bytes):
            return value
        if not isinstance(value, (str, int, float)) or isinstance(value, bool):
            raise TypeError(f"A form field must be text, bytes or a number, not {value!r}")
        return str(value).encode(output_encoding(self.encoding), "xmlcharrefreplace")

    def _set_multipart(self, fields: list[tuple[bytes, bytes]], files: Any) -> None:
        from minicrawl.http.multipart import encode_multipart

        uploads = [
            (self._encode(field), self._encode(name), content, *content_type)
            for field, (name, content, *content_type) in files
        ]
        self.headers[b"Content-Type"], body = encode_multipart(fields, uploads)
        self._set_body(body)


def _pairs(data: Any) -> list[tuple[Any, Any]]:
    if isinstance(data, (str, bytes)):
        raise ValueError("Form data must be a dict or pairs. Pass encoded text as the body.")
    try:
        return [
            (name, value)
            for name, value in (data.items() if isinstance(data, Mapping) else data or ())
        ]
    except (TypeError, ValueError) as error:
        raise ValueError("Form data must be a dict, or pairs of name and value") from error


def _is_many(values: Any) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, (str, bytes))


def _urlencode(fields: list[tuple[bytes, bytes]]) -> str:
    return "&".join(f"{quote_plus(name)}={quote_plus(value)}" for name, value in fields)

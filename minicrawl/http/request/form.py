"""Requests that submit a form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote_plus, urlsplit

from minicrawl.http.enctypes import MULTIPART, PLAIN, URLENCODED
from minicrawl.http.request import Request
from minicrawl.urls import output_encoding

if TYPE_CHECKING:
    from minicrawl.http.response.text import TextResponse

__all__ = ["FormRequest"]

FormT = TypeVar("FormT", bound="FormRequest")


class FormRequest(Request):
    """Sends *formdata* in the body of a POST, or as the query of a GET.

    *files* maps a field to ``(filename, content)`` or ``(filename, content, content_type)``. It
    makes the body multipart, as ``enctype="multipart/form-data"`` does.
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
        if not (formdata or files or enctype):
            return
        enctype = enctype or (MULTIPART if files else URLENCODED)
        if enctype not in (URLENCODED, MULTIPART, PLAIN):
            raise ValueError(f"enctype must be {URLENCODED}, {MULTIPART} or {PLAIN}: {enctype!r}")
        if files and (enctype != MULTIPART or self.method == "GET"):
            raise ValueError(f"Files need a {MULTIPART} body. Leave out enctype, and use POST.")
        fields = [
            (self._encode(name), self._encode(value))
            for name, values in _pairs(formdata)
            for value in (values if _is_many(values) else [values])
        ]
        if self.method == "GET" or (self.method != "POST" and enctype == URLENCODED):
            self._set_url(urlsplit(self.url)._replace(query=_urlencode(fields)).geturl())
        elif enctype == MULTIPART:
            self._set_multipart(fields, _pairs(files))
        else:
            self.headers.setdefault(b"Content-Type", enctype)
            lines = (b"%b=%b\r\n" % field for field in fields)
            self._set_body(b"".join(lines) if enctype == PLAIN else _urlencode(fields).encode())

    def _encode(self, value: Any) -> bytes:
        if isinstance(value, bytes):
            return value
        if not isinstance(value, str):
            raise TypeError(f"A form field must be str or bytes, not {value!r}. Use str() on it.")
        return value.encode(output_encoding(self.encoding), "xmlcharrefreplace")

    def _set_multipart(self, fields: list[tuple[bytes, bytes]], files: list[Any]) -> None:
        from minicrawl.http.multipart import Upload, encode_multipart

        if not all(isinstance(file, (tuple, list)) and len(file) in (2, 3) for _, file in files):
            raise ValueError("Each file must be (filename, content) or (filename, content, type)")
        uploads = [(self._encode(name), Upload(*file)) for name, file in files]
        content_type, body = encode_multipart([*fields, *uploads], output_encoding(self.encoding))
        self.headers[b"Content-Type"] = content_type
        self._set_body(body)

    @classmethod
    def from_response(
        cls: type[FormT],
        response: TextResponse,
        formname: str | None = None,
        formid: str | None = None,
        formnumber: int = 0,
        formdata: Any = None,
        clickdata: dict[str, Any] | None = None,
        dont_click: bool = False,
        formxpath: str | None = None,
        formcss: str | None = None,
        **kwargs: Any,
    ) -> FormT:
        """Submit a form of the page as a browser would.

        *formdata* replaces fields and adds others. A value of None leaves a field out.
        """
        from minicrawl.http.forms import Form

        form = Form.find(response, formname, formid, formnumber, formxpath, formcss)
        if not dont_click:
            form.click(clickdata)
        given, files = _pairs(formdata), _pairs(kwargs.pop("files", None))
        replaced = {name for name, _ in given + files}
        fields = [field for field in form.fields() if field[0] not in replaced]
        fields += [field for field in given if field[1] is not None]
        empty_files = [name for name in form.file_inputs() if name not in replaced]

        method = (kwargs.pop("method", None) or form.method(cls.valid_form_methods)).upper()
        enctype = kwargs.pop("enctype", None) or (MULTIPART if files else form.enctype)
        if enctype == MULTIPART and method != "GET":
            files += [(name, ("", b"")) for name in empty_files]
        else:
            fields += [(name, "") for name in empty_files]
        if files or (method != "GET" and (enctype != URLENCODED or not fields)):
            kwargs.update(files=files, enctype=enctype)
        kwargs.setdefault("encoding", form.encoding)
        url = kwargs.pop("url", None)
        url = form.action(method) if url is None else response.link_resolver.resolve(url)
        return cls(url=url, method=method, formdata=fields, **kwargs)


def _pairs(data: Any) -> list[tuple[Any, Any]]:
    pairs = data.items() if isinstance(data, Mapping) else data or ()
    try:
        return [(name, value) for name, value in pairs]
    except (TypeError, ValueError) as error:
        raise ValueError("Form data must be a dict, or pairs of name and value") from error


def _is_many(values: Any) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, (str, bytes))


def _urlencode(fields: list[tuple[bytes, bytes]]) -> str:
    return "&".join(f"{quote_plus(name)}={quote_plus(value)}" for name, value in fields)

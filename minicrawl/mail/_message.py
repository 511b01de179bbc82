"""Builds a message so that no value, scraped or not, can add a header to it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from email.encoders import encode_base64
from email.header import Header
from email.message import Message
from email.mime.base import MIMEBase
from email.mime.multipart import MIMEMultipart
from email.policy import compat32
from email.utils import formataddr, formatdate, getaddresses, make_msgid
from typing import IO, Any, NamedTuple

Attachment = tuple[str, str, IO[Any]]  # the name, the media type, the file

_LONGEST_LINE = 998  # RFC 5322
_CONTROL_CODES = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(;[ -~]*)?", re.ASCII)
_LOCAL_PART = re.compile(r"[!#-'*+\-./-9=?A-Z^-~]+")
_ON_THE_WIRE = compat32.clone(linesep="\r\n", max_line_length=_LONGEST_LINE)


class Mailbox(NamedTuple):
    name: str
    address: str


def mailboxes(values: Iterable[str]) -> list[Mailbox]:
    """Each value is an address, or several with commas, with or without a name."""
    found = []
    for value in filter(None, map(str.strip, values)):
        if _CONTROL_CODES.search(value):
            raise ValueError(f"{value!r} is not a mail address: it has a control character.")
        pairs = getaddresses([value.rstrip(", ")])
        found += [Mailbox(name, _checked(address, value)) for name, address in pairs]
    return found


def _checked(address: str, written: str) -> str:
    local, at, domain = address.partition("@")
    if not _LOCAL_PART.fullmatch(local) or (at and not domain):
        raise ValueError(f"{written!r} is not a mail address. Write it as name@example.com.")
    return local + at + domain.encode("idna").decode()


def content(
    body: str | bytes, mimetype: str, charset: str | None, attachments: Iterable[Attachment]
) -> Message:
    text = _text_part(body, mimetype, charset)
    files = [_file_part(*attachment) for attachment in attachments]
    return MIMEMultipart(_subparts=[text, *files]) if files else text


def address(
    message: Message, sender: Mailbox, to: list[Mailbox], cc: list[Mailbox], subject: str
) -> None:
    for header, boxes in {"From": [sender], "To": to, "Cc": cc}.items():
        if boxes:
            message[header] = ", ".join(map(formataddr, boxes))
    message["Date"] = formatdate(localtime=True)
    # Without a domain, this would look up the machine's name and block.
    message["Message-ID"] = make_msgid(domain=sender.address.partition("@")[2] or "localhost")
    subject = _one_line(subject)
    # Encoded once more, text that looks like an encoded word is read as it was written.
    is_plain = subject.isascii() and "=?" not in subject and len(subject) < _LONGEST_LINE // 2
    encoded = Header(subject, "utf-8", header_name="Subject").encode()
    message["Subject"] = subject if is_plain else encoded


def serialize(message: Message) -> bytes:
    return message.as_bytes(policy=_ON_THE_WIRE)


def _text_part(body: str | bytes, mimetype: str, charset: str | None) -> Message:
    text = body.decode(charset or "utf-8", "replace") if isinstance(body, bytes) else body
    part = _part(mimetype)
    is_short = all(len(line) <= _LONGEST_LINE for line in text.split("\n"))
    if charset is None and is_short and text.isascii() and "\0" not in text:
        part.set_payload(text)
        return part
    charset = charset or part.get_content_charset() or "utf-8"
    part.set_param("charset", charset)
    part.set_payload(text.encode(charset, "replace"))
    encode_base64(part)
    return part


def _file_part(name: str, mimetype: str, file: IO[Any]) -> Message:
    data = file.read()
    part = _part(mimetype)
    if isinstance(data, str):
        data = data.encode(errors="replace")
        part.set_param("charset", "utf-8")
    part.set_payload(data)
    encode_base64(part)
    name = _one_line(name)
    filename = ("utf-8", "", name) if "=?" in name else name
    part.add_header("Content-Disposition", "attachment", filename=filename)
    return part


def _part(mimetype: str) -> Message:
    if not _MEDIA_TYPE.fullmatch(mimetype):
        raise ValueError(f"{mimetype!r} is not a media type. Write it as text/plain.")
    return MIMEBase(*mimetype.split("/", 1))


def _one_line(text: str | None) -> str:
    return _SURROGATE.sub("\ufffd", _CONTROL_CODES.sub(" ", str(text or ""))).strip()

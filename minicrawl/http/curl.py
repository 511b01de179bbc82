"""From a curl command to a request, and back."""

from __future__ import annotations

import argparse
import re
import shlex
import warnings
from typing import TYPE_CHECKING, Any, NoReturn
from urllib.parse import quote_plus

from w3lib.http import basic_auth_header

from minicrawl.urls import add_http_if_no_scheme

if TYPE_CHECKING:
    from minicrawl.http.request import Request

__all__ = ["curl_to_request_kwargs", "request_to_curl"]

# Browsers copy text that has quotes or line breaks in it as $'...', which shlex does not know.
_SHELL_PIECE = re.compile(
    r"""\$'((?:[^'\\]|\\.)*)'|(\\[ \t]*\r?\n)|\\.|'[^']*'|"((?:[^"\\]|\\.)*)\"""", re.DOTALL
)
_PROGRAM = re.compile(r"[\s\ufeff]*(?:\$ +)?curl(?:\.exe)?(?!\S)")
# On Windows they copy for cmd.exe, whose escape is the caret.
_IS_FOR_CMD = re.compile(r"""(?:[^'"]*\^"|[^']*\s\^\r?\n)""")
_CMD_ESCAPE = re.compile(r"\^(?:\r?\n)?(\r?\n|.)")
# Options that are not carried over, known so that their values are not taken for the address.
_SKIPPED_FLAGS = "-f -g -i -k -O -S"
_SKIPPED_WITH_VALUE = (
    "-c --cookie-jar -D --dump-header -E --cert -F --form -m --max-time -o --output -r --range "
    "-T --upload-file -U --proxy-user -w --write-out -x --proxy --cacert --connect-timeout --key "
    "--max-redirs --resolve --retry"
)


class _Skip(argparse.Action):
    def __call__(self, parser: Any, options: Any, values: Any, option_string: Any = None) -> None:
        options.skipped.append(option_string)


class _CurlParser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        add = self.add_argument
        add("address", nargs="*")
        add("--url")
        add("-X", "--request")
        add("-u", "--user")
        add("-A", "--user-agent")
        add("-e", "--referer")
        add("-H", "--header", action="append", default=[])
        add("-b", "--cookie", action="append", default=[])
        add("-d", "--data", "--data-raw", "--data-binary", "--data-ascii", action="append")
        add("--data-urlencode", dest="data", action="append", type=_urlencode)
        add("--json", action="append", default=[])
        add("-G", "--get", action="store_true")
        add("-I", "--head", action="store_true")
        # These change only what curl prints, or what a crawl does anyway.
        add("--compressed", "-s", "--silent", "-v", "--verbose", action="store_true")
        add("-#", "--progress-bar", "-L", "--location", action="store_true")
        add(*_SKIPPED_FLAGS.split(), action=_Skip, nargs=0, dest="skipped", default=[])
        add(*_SKIPPED_WITH_VALUE.split(), action=_Skip, dest="skipped")

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"Cannot read the curl command: {message}")


def _urlencode(field: str) -> str:
    name, equals, value = field.partition("=")
    return f"{name}={quote_plus(value)}".lstrip("=") if equals else quote_plus(field)


def _plain_quoting(piece: re.Match[str]) -> str:
    if piece[1] is not None:
        escaped = piece[1].encode("latin-1", "backslashreplace")
        return shlex.quote(escaped.decode("unicode_escape"))
    if piece[3] is not None:  # shlex keeps the backslash of \$ and \`, and a shell does not.
        return shlex.quote(re.sub(r"""\\([$`"\\])|\\\n""", r"\1", piece[3]))
    return "" if piece[2] else piece[0]


def _arguments(command: str) -> list[str]:
    if not (program := _PROGRAM.match(command)):
        raise ValueError('A curl command must start with "curl"')
    rest = command[program.end() :]
    if _IS_FOR_CMD.match(rest):
        return shlex.split(_CMD_ESCAPE.sub(r"\1", rest))
    return shlex.split(_SHELL_PIECE.sub(_plain_quoting, rest))


def curl_to_request_kwargs(
    curl_command: str, ignore_unknown_options: bool = True
) -> dict[str, Any]:
    """The arguments of the ``Request`` that does what the command does."""
    options, unknown = _CurlParser().parse_known_intermixed_args(_arguments(curl_command))
    # The value of an unknown option looks like an address too.
    addresses = [options.url] if options.url else options.address + unknown
    addresses = [word for word in addresses if not word.startswith("-")]
    if not addresses:
        raise ValueError("The curl command has no URL")
    if unknown := options.skipped + unknown:
        message = f"Unrecognized options in the curl command: {', '.join(unknown)}"
        if not ignore_unknown_options:
            raise ValueError(message)
        warnings.warn(message, stacklevel=2)
    url = add_http_if_no_scheme(next((word for word in addresses if "://" in word), addresses[0]))
    body = "&".join(options.data or ()) + "".join(options.json)
    if options.get and body:
        url, body = f"{url}{'&' if '?' in url else '?'}{body}", ""
    posts = (options.data or options.json) and not options.get
    method = options.request or ("HEAD" if options.head else "POST" if posts else "GET")
    headers, cookies = _headers_and_cookies(options)
    parts = {"headers": headers, "cookies": cookies, "body": body}
    return {"method": method.upper(), "url": url} | {k: v for k, v in parts.items() if v}


def _headers_and_cookies(options: Any) -> tuple[list[tuple[str, Any]], dict[str, str]]:
    headers: list[tuple[str, Any]] = []
    cookie_lines = list(options.cookie)
    for line in options.header:
        name, _, value = line.partition(":")
        if name.strip().lower() == "cookie":
            cookie_lines.append(value)
        else:
            headers.append((name.strip().removesuffix(";"), value.strip()))
    named = {"User-Agent": options.user_agent, "Referer": options.referer}
    if options.json:
        named |= dict.fromkeys(["Content-Type", "Accept"], "application/json")
    given = {name.title() for name, _ in headers}
    headers += [(name, value) for name, value in named.items() if value and name not in given]
    if options.user:
        user, _, password = options.user.partition(":")
        headers.append(("Authorization", basic_auth_header(user, password)))
    pairs = (pair.partition("=") for pair in ";".join(cookie_lines).split(";"))
    return headers, {name.strip(): value.strip() for name, equals, value in pairs if equals}


def request_to_curl(request: Request) -> str:
    """A shell command that sends the request."""
    words = ["curl", "-X", request.method, request.url]
    if request.body:
        words += ["--data-raw", _text(request.body)]
    for name, value in request.headers.to_pairs():
        words += ["-H", f"{_text(name)}: {_text(value)}"]
    cookies = request.cookies
    if cookies:
        pairs = cookies.items() if isinstance(cookies, dict) else map(_name_and_value, cookies)
        words += ["--cookie", "; ".join(f"{_text(name)}={_text(value)}" for name, value in pairs)]
    return shlex.join(words)


def _name_and_value(cookie: dict[str, Any]) -> tuple[Any, Any]:
    return (cookie["name"], cookie["value"]) if "name" in cookie else next(iter(cookie.items()))


def _text(value: Any) -> str:
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)

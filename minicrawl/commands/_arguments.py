"""Reading the words of a command line."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from minicrawl.exceptions import UsageError

if TYPE_CHECKING:
    from minicrawl.settings import BaseSettings


def expect(args: list[str], *names: str, optional: int = 0) -> None:
    """Check that a command got the named arguments, and at most so many more."""
    if unknown := [word for word in args if word.startswith("-")]:
        raise UsageError(f"There is no option {unknown[0]}.")
    if len(args) < len(names):
        raise UsageError(f"Give {' and '.join(names[len(args) :])}.")
    if extra := args[len(names) + optional :]:
        raise UsageError(f"{extra[0]!r} is one argument too many.")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def arglist_to_dict(arglist: Iterable[str]) -> dict[str, str]:
    pairs = {}
    for word in arglist:
        name, equals, value = word.partition("=")
        if not (name.strip() and equals):
            raise ValueError(f"{word!r} is not a name and a value.")
        pairs[name.strip()] = value
    return pairs


def feed_process_params_from_cli(
    settings: BaseSettings, output: list[str] | None, overwrite_output: list[str] | None = None
) -> dict[Any, dict[str, Any]]:
    """The ``FEEDS`` setting, with the files of ``-o`` and ``-O`` added."""
    appended = dict(_split_feed(word, settings) for word in output or ())
    replaced = dict(_split_feed(word, settings) for word in overwrite_output or ())
    if both := appended.keys() & replaced.keys():
        raise UsageError(f"{both.pop()} is given to both -o and -O. Choose one.", print_help=False)
    feeds = {str(uri): options for uri, options in settings.getdict("FEEDS").items()}
    for uri, named in appended.items():
        feeds[uri] = {**named, **feeds.get(uri, {}), "format": named["format"]}
        if feeds[uri].get("overwrite"):
            feeds[uri]["overwrite"] = False
    for uri, named in replaced.items():
        feeds[uri] = {**named, **feeds.get(uri, {}), "format": named["format"], "overwrite": True}
    return feeds


def _split_feed(word: str, settings: BaseSettings) -> tuple[str, dict[str, Any]]:
    """The address, and the options that the word gives it."""
    from minicrawl.extensions.feedexport.naming import options_from_name
    from minicrawl.extensions.feedexport.options import known_formats, takes_rows

    if takes_rows(settings, word):
        return word, {"format": "table"}
    formats = known_formats(settings)
    uri, _, ending = word.rpartition(":")
    # Any other colon belongs to the name, as in s3://bucket/a.csv, C:\a.csv or 12:30.csv.
    is_format = ending.replace("-", "_").isidentifier() or (uri in ("-", "stdout") and ending)
    if uri and is_format:
        named = options_from_name(f"name.{ending}", formats)
    else:
        uri = word
        named = options_from_name("name.jsonlines" if word in ("-", "stdout:") else word, formats)
    if not named:
        raise UsageError(
            f"Cannot tell the format of {word!r}. End it in .FORMAT or :FORMAT, "
            f"where FORMAT is one of {', '.join(sorted(formats))}. "
            "A text format may be followed by .gz or .zst. A table is given as "
            "'sqlite:///shop.db?table=products', or with postgresql://.",
            print_help=False,
        )
    return "stdout:" if uri in ("-", "stdout") else uri, named

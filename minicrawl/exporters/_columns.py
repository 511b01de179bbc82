"""Matches new fields to the columns of a table that somebody may have retyped."""

from __future__ import annotations


def place_columns(header: list[str], columns: list[str]) -> list[int]:
    """Where each new field goes among ``columns``, which grows by those that it lacks."""
    exact = {name: place for place, name in enumerate(columns)}
    wanted = set(header)
    retyped = {_plain(name): place for name, place in exact.items() if name not in wanted}
    places = []
    for name in header:
        place = exact.pop(name) if name in exact else retyped.pop(_plain(name), len(columns))
        if place == len(columns):
            columns.append(name)
        places.append(place)
    return places


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())

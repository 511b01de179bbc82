"""Finds the page that kills the process, so that it does not block its job for ever.

A small file, mapped into memory, lists the requests that are out. The system keeps it when the
process dies, and a clean end removes it. So each request in it at the next start has been in one
more *death*. After two it runs alone. It is *blamed* for a death if it ran alone, or was the last
to reach its callback. After three blames in a row it is set aside, which a kill from outside,
falling on any request by chance, is most unlikely to cause.
"""

from __future__ import annotations

import mmap
import struct
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from zlib import adler32, crc32

if TYPE_CHECKING:
    from minicrawl.core.lease import Lease

FILE_NAME = "running"
ALONE_AFTER_DEATHS = 2
SET_ASIDE_AFTER_BLAMES = 3
PLACES = 4096

# The first entry repeats that of the request that last reached its callback.
_ENTRY = struct.Struct("<QBB")
_EMPTY = bytes(_ENTRY.size)


class Strikes(NamedTuple):
    deaths: int
    blames: int


NO_STRIKES = Strikes(0, 0)


class Suspects:
    def __init__(self, directory: Path) -> None:
        self._path = directory / FILE_NAME
        self._strikes = _read(self._path)
        self._table: mmap.mmap | None = None
        self._free = list(range(_ENTRY.size, PLACES * _ENTRY.size, _ENTRY.size))
        self._places: dict[Lease, int] = {}

    def open(self) -> None:
        with self._path.open("w+b") as file:
            file.write(_EMPTY * PLACES)  # Really written, or a full disk would be a bus error.
            file.flush()
            self._table = mmap.mmap(file.fileno(), 0)

    def close(self) -> None:
        if self._table is not None:
            self._table.close()
            self._table = None
            self._path.unlink(missing_ok=True)

    def strikes_of(self, lease: Lease) -> Strikes:
        return self._strikes.get(_key_of(lease), NO_STRIKES) if self._strikes else NO_STRIKES

    def went_out(self, lease: Lease, strikes: Strikes) -> None:
        if self._table is not None and self._free:
            place = self._places[lease] = self._free.pop()
            _ENTRY.pack_into(self._table, place, _key_of(lease), *strikes)

    def reached_callback(self, lease: Lease) -> None:
        place = self._places.get(lease)
        if self._table is not None and place is not None:
            self._table.move(0, place, _ENTRY.size)

    def came_back(self, lease: Lease) -> None:
        place = self._places.pop(lease, None)
        if self._table is not None and place is not None:
            self._table[place : place + _ENTRY.size] = _EMPTY
            self._free.append(place)


def _key_of(lease: Lease) -> int:
    """Not its number: a request that was not committed yet gets another in the next run."""
    assert lease.request is not None
    url = lease.request._url.encode(errors="replace")
    return adler32(url) << 32 | crc32(lease.request._body, crc32(url))


def _read(path: Path) -> dict[int, Strikes]:
    data = path.read_bytes() if path.exists() else b""
    if len(data) != PLACES * _ENTRY.size:
        return {}
    (last, _, _), *entries = _ENTRY.iter_unpack(data)
    out = {key: Strikes(deaths, blames) for key, deaths, blames in entries if key}
    strikes = {}
    for key, (deaths, blames) in out.items():
        was_alone = deaths >= ALONE_AFTER_DEATHS and len(out) == 1
        blames = blames + 1 if key == last or was_alone or blames >= SET_ASIDE_AFTER_BLAMES else 0
        strikes[key] = Strikes(min(deaths + 1, 255), min(blames, 255))
    return strikes

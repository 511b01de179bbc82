"""Millions of fingerprints in about twenty bytes each, where a set would take over a hundred."""

from __future__ import annotations

from collections.abc import Iterable
from hashlib import blake2b

SIZE = 16


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=SIZE).digest()


class DigestBag:
    """A multiset. Digests that start alike are strung together in one bytes object."""

    def __init__(self) -> None:
        self._buckets: dict[bytes, bytes] = {}

    def __contains__(self, member: bytes) -> bool:
        return member[2:] in self._buckets.get(member[:2], b"")

    def add(self, member: bytes) -> None:
        key = member[:2]
        self._buckets[key] = self._buckets.get(key, b"") + member[2:]

    def add_joined(self, members: bytes) -> None:
        for start in range(0, len(members), SIZE):
            self.add(members[start : start + SIZE])

    def take(self, member: bytes) -> bool:
        """Remove one copy, and say whether there was any."""
        if member not in self:
            return False
        self._buckets[member[:2]] = self._buckets[member[:2]].replace(member[2:], b"", 1)
        return True


class SeenSet:
    """Stands in for a duplicate filter's set of fingerprints, and notes what is new."""

    def __init__(self) -> None:
        self.bag = DigestBag()
        self.new: list[bytes] = []
        self._recent: set[str | bytes] = set()  # Most links are those of the last few pages.

    def __contains__(self, fingerprint: str | bytes) -> bool:
        if fingerprint in self._recent:
            return True
        if _digest_of(fingerprint) not in self.bag:
            return False
        if len(self._recent) >= 50_000:
            self._recent.clear()
        self._recent.add(fingerprint)
        return True

    def add(self, fingerprint: str | bytes) -> None:
        member = _digest_of(fingerprint)
        if member not in self.bag:
            self.bag.add(member)
            self.new.append(member)

    def update(self, fingerprints: Iterable[str | bytes]) -> None:
        for fingerprint in fingerprints:
            self.add(fingerprint)

    def clear(self) -> None:
        self.bag = DigestBag()
        self._recent.clear()

    def take_new(self) -> list[bytes]:
        new, self.new = self.new, []
        return new


def _digest_of(fingerprint: str | bytes) -> bytes:
    if isinstance(fingerprint, str):
        fingerprint = fingerprint.encode(errors="surrogatepass")
    return digest(fingerprint)

"""Millions of fingerprints in about twenty bytes each, where a set would take over a hundred."""

from __future__ import annotations

from hashlib import blake2b

SIZE = 16


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=SIZE).digest()


class DigestBag:
    """A multiset. Digests that start alike are strung together in one bytes object."""

    def __init__(self) -> None:
        self._buckets: dict[bytes, bytes] = {}

    @classmethod
    def from_hex(cls, members: str) -> DigestBag | None:
        if not members:
            return None
        bag = cls()
        bag.add_joined(bytes.fromhex(members))
        return bag

    def __len__(self) -> int:
        return sum(map(len, self._buckets.values())) // (SIZE - 2)

    def __bool__(self) -> bool:
        return True  # Without counting.

    def __contains__(self, member: bytes) -> bool:
        return member[2:] in self._buckets.get(member[:2], b"")

    def add(self, member: bytes) -> None:
        key = member[:2]
        self._buckets[key] = self._buckets.get(key, b"") + member[2:]

    def add_joined(self, members: bytes) -> None:
        for start in range(0, len(members), SIZE):
            self.add(members[start : start + SIZE])

    def include(self, other: DigestBag) -> None:
        """Add those of its members that are not here yet."""
        for key, tails in other._buckets.items():
            for start in range(0, len(tails), SIZE - 2):
                if (member := key + tails[start : start + SIZE - 2]) not in self:
                    self.add(member)

    def take(self, member: bytes) -> bool:
        """Remove one copy, and say whether there was any."""
        if member not in self:
            return False
        self._buckets[member[:2]] = self._buckets[member[:2]].replace(member[2:], b"", 1)
        return True

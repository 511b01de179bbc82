"""Where a job keeps a lease's marks, by which a second run knows what the first has given."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from minicrawl._jobs.digests import DigestBag, digest

START = 0  # Stored requests are numbered from 1.
NOWHERE = -1  # Nothing would bring its request back, so its marks are not kept.


def number_of(fingerprint: bytes) -> int:
    """The account of a pinned request that the duplicate filter knows, whoever leads to it."""
    return NOWHERE - 1 - int.from_bytes(fingerprint[:7], "big")


class Account:
    """A pinned request that has no number of its own uses its origin's, with a path of its own."""

    is_pinned = False
    is_replaced = False  # by a stored retry or redirect
    fingerprints: Sequence[bytes] = ()  # of a pinned request: saved only once it is settled
    _twins: Counter[bytes] | None = None

    def __init__(
        self,
        number: int,
        earlier: DigestBag | None = None,
        path: bytes = b"",
        former: Account | None = None,
    ) -> None:
        self.number = number
        self.earlier = earlier  # the marks that other runs left
        self.path = path
        self.former = former  # where format 1 kept them: all on the stored request's account

    @property
    def has_marks(self) -> bool:
        return self.earlier is not None or self.former is not None

    def mark_of(self, output: bytes) -> bytes:
        return digest(self.path + output)

    def take(self, output: bytes) -> bool:
        """Whether another run gave this. Each mark answers once, since outputs may be equal."""
        if self.earlier is not None and self.earlier.take(self.mark_of(output)):
            return True
        return self.former is not None and self.former.take(output)

    def same(self) -> Account:
        """For a request that takes this one's place."""
        return Account(self.number, self.earlier, self.path, self.former)

    def below(self, fingerprint: bytes) -> Account | None:
        """For a pinned request that this one leads to. None if another run has settled it."""
        if self._twins is None:
            self._twins = Counter()
        path = digest(self.mark_of(fingerprint) + b"%d" % self._twins[fingerprint])
        self._twins[fingerprint] += 1
        if self.earlier is not None and self.earlier.take(path):
            return None
        former = self.former and self.former.below(fingerprint)
        if self.former is not None and former is None:
            return None
        return Account(self.number, self.earlier, path, former)

    def moved_to(self, number: int) -> Account:
        oldest = self.former or self
        return Account(number, former=oldest if oldest.earlier is not None else None)

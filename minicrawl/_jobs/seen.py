"""What a job keeps for the duplicate filter."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Iterable, Iterator, MutableSet
from typing import TYPE_CHECKING, Any

from minicrawl._jobs.codec import Codec, Unstorable
from minicrawl._jobs.digests import DigestBag, digest
from minicrawl.dupefilters import BaseDupeFilter, RFPDupeFilter

if TYPE_CHECKING:
    from minicrawl.http import Request
    from minicrawl.interfaces import ICrawler

logger = logging.getLogger("minicrawl.jobs")

MAX_RECENT = 50_000
_NOTHING: tuple[object, bytes] = (object(), b"")
# What tells of the way to a page, and not of the page.
_INCIDENTAL_META = ("depth", "link_text", "is_start_request", "download_", "redirect_", "_")


class FingerprintSet(MutableSet[Any]):
    """Stands in for a duplicate filter's set. It holds digests, and notes which are new."""

    def __init__(self, keeps_members: bool) -> None:
        self.new: list[bytes] = []
        self._bag = DigestBag()
        self._size = 0
        self._discarded: set[bytes] = set()  # The job has them still.
        self._cleared: DigestBag | None = None  # It has these too, which may be millions.
        self.recent: set[Hashable] = set()  # Most links are those of the last few pages.
        self._members: set[Hashable] | None = set() if keeps_members else None
        self._missing = _NOTHING  # The last one that was not found is the next to be added.
        self._has_warned = False

    def load(self, digests: DigestBag) -> None:
        for member in self.new:  # What the filter held before the job was read.
            if member not in digests:
                digests.add(member)
        self._bag = digests
        self._size = len(digests)

    def __len__(self) -> int:
        return self._size

    def __contains__(self, fingerprint: Any) -> bool:
        if fingerprint in self.recent:
            return True
        member = _digest_of(fingerprint)
        if member not in self._bag:
            self._missing = (fingerprint, member)
            return False
        if len(self.recent) >= MAX_RECENT:
            self.recent.clear()
        self.recent.add(fingerprint)
        return True

    def __iter__(self) -> Iterator[Any]:
        members = self._members or ()
        if len(members) < self._size and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "A job keeps only digests of fingerprints, so a loop over the duplicate filter's "
                "gives %d of %d. `in` and len() know all.",
                *(len(members), self._size),
            )
        return iter(members)

    @classmethod
    def _from_iterable(cls, members: Iterable[Any]) -> set[Any]:
        return set(members)

    def add(self, fingerprint: Any) -> None:
        asked, member = self._missing
        self._missing = _NOTHING
        if asked is not fingerprint:
            member = _digest_of(fingerprint)
            if member in self._bag:
                return
        self._bag.add(member)
        if len(self.recent) < MAX_RECENT:
            self.recent.add(fingerprint)
        self._size += 1
        if self._members is not None:
            self._members.add(fingerprint)
        if member not in self._discarded and not (self._cleared and member in self._cleared):
            self.new.append(member)

    def update(self, *others: Iterable[Any]) -> None:
        for fingerprints in others:
            for fingerprint in fingerprints:
                self.add(fingerprint)

    def discard(self, fingerprint: Any) -> None:
        member = _digest_of(fingerprint)
        if self._bag.take(member):
            self._size -= 1
            self._discarded.add(member)
            self.recent.discard(fingerprint)
            if self._members is not None:
                self._members.discard(fingerprint)

    def clear(self) -> None:
        """Their requests may come again, so the store must not take them for duplicates."""
        if self._cleared is None:
            self._cleared = self._bag
        else:
            self._cleared.include(self._bag)
        self.lose()

    def lose(self) -> None:
        """Forget them here alone. The store is asked about each that comes again."""
        self._bag = DigestBag()
        self._size = 0
        self.recent.clear()
        if self._members is not None:
            self._members.clear()


class Seen:
    """The digests to save with each request that the filter lets through.

    A filter that remembers in some other way than ``fingerprints`` starts each run empty. For it,
    the job notes the requests themselves, and refuses one that an earlier run has had.
    """

    def __init__(self, crawler: ICrawler, dupefilter: Any) -> None:
        self._crawler = crawler
        self._dupefilter = dupefilter
        self._codec = Codec(crawler.spider)
        self._earlier: DigestBag | None = None
        self._has_warned = False
        self.fingerprints = FingerprintSet(keeps_members=type(dupefilter) is not RFPDupeFilter)
        if isinstance(getattr(dupefilter, "fingerprints", None), set):
            self.fingerprints.update(dupefilter.fingerprints)
            dupefilter.fingerprints = self.fingerprints
            if type(dupefilter) is RFPDupeFilter:
                dupefilter._recent = self.fingerprints.recent
                dupefilter._kept = self.fingerprints

    def load(self, joined_digests: Iterable[bytes]) -> None:
        """For a store that is this process's alone."""
        bag = DigestBag()
        for digests in joined_digests:
            bag.add_joined(digests)
        self.fingerprints.load(bag)
        self._earlier = bag

    def take_new(self, request: Request) -> list[bytes] | None:
        """None if the request is a duplicate after all."""
        new = self.fingerprints.new
        if new:
            self.fingerprints.new = []
            return new
        if request.dont_filter or type(self._dupefilter) in (BaseDupeFilter, RFPDupeFilter):
            return []
        if self._earlier is None:
            self._warn()
            return []
        identity = self._identity_of(request)
        # Asked again, the filter says whether it would have let this request through twice.
        if identity in self._earlier and self._dupefilter.request_seen(request):
            self._dupefilter.log(request, self._crawler.spider)
            return None
        return [identity]

    def _identity_of(self, request: Request) -> bytes:
        """All that a filter might tell requests apart by. If in doubt, a page comes twice."""
        meta = {k: v for k, v in request.meta.items() if not str(k).startswith(_INCIDENTAL_META)}
        try:
            data = self._codec.dumps([request.url, meta, request.cb_kwargs])
        except Unstorable:
            data = request.url
        return digest(
            self._crawler.request_fingerprinter.fingerprint(request) + ascii(data).encode()
        )

    def _warn(self) -> None:
        if not self._has_warned and not self.fingerprints:
            self._has_warned = True
            logger.warning(
                "%s does not keep what it has seen in a set called `fingerprints`, so this job "
                "cannot share that between machines and runs. A page may be crawled by each.",
                type(self._dupefilter).__name__,
            )


def _digest_of(fingerprint: Any) -> bytes:
    if isinstance(fingerprint, str):
        return digest(fingerprint.encode(errors="surrogatepass"))
    return digest(fingerprint if isinstance(fingerprint, bytes) else ascii(fingerprint).encode())

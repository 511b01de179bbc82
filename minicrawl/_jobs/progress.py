"""The checkpoints of what has no component of its own: spider.state, counts and sleeping hosts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minicrawl.exceptions import ConfigurationError

if TYPE_CHECKING:
    from minicrawl._jobs.base import JobStore

# Stats that describe one run, and do not add up over several.
_OF_ONE_RUN = ("elapsed_", "feedexport/", "log_count/", "memusage/", "responses_per", "items_per")


class _InMemory:
    def __init__(self, store: JobStore) -> None:
        self._store = store
        self._crawler = store.crawler

    def checkpoint_committed(self) -> None:
        """Nothing waits for that."""


class SpiderState(_InMemory):
    def restore_checkpoint(self, state: Any) -> None:
        spider = self._crawler.spider
        if state or not hasattr(spider, "state"):
            spider.state = {} if state is None else state

    def checkpoint(self) -> Any:
        return getattr(self._crawler.spider, "state", {})


class Counts(_InMemory):
    def restore_checkpoint(self, counts: dict[str, int] | None) -> None:
        """What the start-up has counted is in the saved counts too, so they take its place."""
        for name, count in (counts or {}).items():
            self._crawler.stats.set_value(name, count)

    def checkpoint(self) -> dict[str, int]:
        counts = {
            name: value
            for name, value in self._crawler.stats.get_stats().items()
            if type(value) is int and type(name) is str and not name.startswith(_OF_ONE_RUN)
        }
        if "item_scraped_count" in counts:
            counts["item_scraped_count"] -= self._store.held_items  # They would be scraped again.
        return counts


class Successes(_InMemory):
    def restore_checkpoint(self, count: int | None) -> None:
        self._crawler.failures.successes += count or 0

    def checkpoint(self) -> int:
        return self._crawler.failures.successes


class GivesChanges(_InMemory):
    """Half of the items in the feeds and half in a journal would be neither."""

    def restore_checkpoint(self, did: bool | None) -> None:
        if did is not None and did != self.checkpoint():
            raise ConfigurationError(
                f"The job began {'with' if did else 'without'} --since. Resume it that way, or "
                "delete the job's directory to start anew."
            )

    def checkpoint(self) -> bool:
        return bool(self._crawler.settings["SINCE_DIR"])


class SleepingHosts(_InMemory):
    def restore_checkpoint(self, wake_times: dict[str, float] | None) -> None:
        now = self._crawler.clock.seconds()
        for key, wakes_at in (wake_times or {}).items():
            self._crawler.slots.sleep(key, wakes_at - now)

    def checkpoint(self) -> dict[str, float]:
        now = self._crawler.clock.seconds()
        slots = self._crawler.slots
        return {str(key): slot.ready_at for key, slot in slots.items() if slot.ready_at > now}

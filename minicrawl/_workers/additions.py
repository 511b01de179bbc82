"""Items that a component in a worker adds itself. They belong to no request of the parent's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred

from minicrawl.core.lease import Announce, Lease, Ledger

if TYPE_CHECKING:
    from minicrawl._workers.channel import Channel
    from minicrawl._workers.relay import WorkerRelay


class AddedItems(Ledger):
    """Each goes to the parent at once, and its lease lasts until the parent has taken it."""

    def __init__(self, channel: Channel, relay: WorkerRelay) -> None:
        self._channel = channel
        self._relay = relay
        self.open_leases = 0

    def lease_for(self, request: Any) -> Lease:
        self.open_leases += 1
        return Lease(request, self)

    def item_passed(
        self, lease: Lease, number: int, item: Any, announce: Announce
    ) -> Deferred[Any]:
        pack = self._relay.pack
        return self._channel.ask("added", pack("item", item), pack("response", lease.result))

    def ended(self, lease: Lease) -> None:
        self.open_leases -= 1

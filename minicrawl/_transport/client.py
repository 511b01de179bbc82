"""Sends each request on a kept connection or a new one."""

from __future__ import annotations

from twisted.internet.defer import Deferred

from minicrawl._transport.connection import Connection, Job
from minicrawl._transport.dialer import Dialer
from minicrawl._transport.link import Link
from minicrawl._transport.parser import Pairs
from minicrawl._transport.pool import Pool
from minicrawl._transport.transfer import Transfer
from minicrawl._transport.wire import encode_request


class Client:
    def __init__(self, dialer: Dialer, pool: Pool) -> None:
        self.dialer = dialer
        self.pool = pool

    def send(self, transfer: Transfer, headers: Pairs, body: bytes) -> None:
        route = transfer.route
        data, keep_open = encode_request(transfer.method, route, transfer.path, headers, body)
        transfer.start()
        if connection := self.pool.take(route):
            connection.send((transfer, data, keep_open))
        else:
            self._send_on_new_connection((transfer, data, keep_open))

    def send_on(self, link: Link, transfer: Transfer, headers: Pairs, body: bytes) -> None:
        """Take over a new link, with its place in the pool, and send a started transfer on it."""
        request = encode_request(transfer.method, transfer.route, transfer.path, headers, body)
        self._adopt(link, (transfer, *request))

    def close(self) -> Deferred[None]:
        self.dialer.resolver.close()
        return self.pool.close()

    def _send_on_new_connection(self, job: Job) -> None:
        transfer = job[0]
        dialling = Deferred.fromCoroutine(self._dial_and_send(job))
        if not dialling.called:
            transfer.abort = dialling.cancel
        dialling.addErrback(transfer.fail)

    async def _dial_and_send(self, job: Job) -> None:
        await self.pool.reserve()
        try:
            link = await self.dialer.dial(job[0].route)
        except Exception:
            self.pool.release()
            raise
        self._adopt(link, job)

    def _adopt(self, link: Link, job: Job) -> None:
        connection = Connection(link, job[0].route, self.pool, self._send_on_new_connection)
        link.hand_over(connection)
        connection.send(job)

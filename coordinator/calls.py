"""The coordinator's calls to the nodes of one job.

They run on threads, so a job can be launched from inside a running event loop.
"""

import threading
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import Any

import grpc

from oddfellows.federation import transport
from oddfellows.federation.identity import Membership
from oddfellows.protos import node_pb2 as wire

Heard = tuple[str, wire.Report | None]
"""A node's name and its report, or None for the end of its call."""


class Calls(ExitStack):
    """Leaving hangs up, at which every node drops the job."""

    def __init__(self, membership: Membership, nodes: Iterable[str]) -> None:
        super().__init__()
        self._orders: dict[str, SimpleQueue[wire.Order | None]] = {}
        self._heard: SimpleQueue[Heard] = SimpleQueue()
        for name in nodes:
            orders = self._orders[name] = SimpleQueue()
            channel = transport.open_channel(membership.identity, membership.roster[name])
            run = channel.stream_stream(
                transport.RUN, wire.Order.SerializeToString, wire.Report.FromString
            )
            reports: Any = run(iter(orders.get, None))
            listener = threading.Thread(target=self._listen, args=(name, reports), daemon=True)
            listener.start()
            self.callback(orders.put, None)
            self.callback(channel.close)

    def tell(self, name: str, order: wire.Order) -> None:
        self._orders[name].put(order)

    def tell_all(self, order: wire.Order) -> None:
        for name in self._orders:
            self.tell(name, order)

    def hear(self, seconds: float | None = None) -> Heard:
        """Raise `TimeoutError` after `seconds`. Heartbeats end the call of a silent node."""
        try:
            return self._heard.get(timeout=seconds)
        except Empty:
            raise TimeoutError from None

    def _listen(self, name: str, reports: Iterable[wire.Report]) -> None:
        with suppress(grpc.RpcError):
            for report in reports:
                self._heard.put((name, report))
        self._heard.put((name, None))

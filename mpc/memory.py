"""Links made of queues, for running every member of a protocol in one process."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from oddfellows.mpc.errors import MemberError
from oddfellows.mpc.network import Link, Network, Traffic


@dataclass(frozen=True)
class Message:
    sender: str
    receiver: str
    lane: str
    payload: bytes = field(repr=False)
    round_number: int


class MemoryNetworks:
    """A network for each member. With `record`, `transcript` keeps every message."""

    def __init__(self, members: Iterable[str], *, record: bool = False) -> None:
        self.members = tuple(members)
        self.transcript: list[Message] = []
        self._record = record
        self._queues: dict[tuple[str, str, str], asyncio.Queue[Message]] = defaultdict(
            asyncio.Queue
        )
        self._networks = {name: self._network(name) for name in self.members}

    def __getitem__(self, member: str) -> Network:
        return self._networks[member]

    def post(self, message: Message) -> None:
        if self._record:
            self.transcript.append(message)
        self._queues[message.sender, message.receiver, message.lane].put_nowait(message)

    async def collect(self, sender: str, receiver: str, lane: str) -> Message:
        return await self._queues[sender, receiver, lane].get()

    def _network(self, me: str) -> Network:
        traffic = Traffic()
        connect = cache(lambda peer, lane: _MemoryLink(self, me, peer, lane, traffic))
        return Network(me, self.members, traffic, connect)


class _MemoryLink(Link):
    def __init__(
        self, networks: MemoryNetworks, me: str, peer: str, lane: str, traffic: Traffic
    ) -> None:
        super().__init__(peer, traffic)
        self._networks, self._me, self._lane = networks, me, lane

    async def _write(self, payload: memoryview, round_number: int) -> None:
        self._networks.post(Message(self._me, self.peer, self._lane, bytes(payload), round_number))

    async def _read(self, size: int) -> tuple[bytes, int]:
        message = await self._networks.collect(self.peer, self._me, self._lane)
        if len(message.payload) != size:
            raise MemberError(f"{self.peer} sent {len(message.payload):,} bytes, not {size:,}")
        return message.payload, message.round_number

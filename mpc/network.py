"""How a protocol talks: arrays over links, whatever carries them."""

import asyncio
import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from oddfellows.mpc.errors import MemberError

Array = NDArray[Any]
Shape = tuple[int, ...]


@dataclass
class Traffic:
    """What one member's part in a job has cost so far.

    `rounds` is the longest chain of messages, each sent after the one before it arrived, that
    ends at this member. On a slow link the job takes that many one-way delays.
    """

    bytes: int = 0
    rounds: int = 0


class Link(ABC):
    """One end of an ordered, private and authenticated channel to `peer`.

    Messages carry no type or shape. Both are public, so the receiver states them, and a peer can
    never make it hold more than it asked for.
    """

    def __init__(self, peer: str, traffic: Traffic) -> None:
        self.peer = peer
        self._traffic = traffic

    @abstractmethod
    async def _write(self, payload: memoryview, round_number: int) -> None:
        """Queue a copy of the payload, without waiting for the peer to ask for it."""

    @abstractmethod
    async def _read(self, size: int) -> tuple[bytes | memoryview, int]:
        """Return the next payload and its round. Raise `MemberError` unless it has this size."""

    async def send(self, array: Array) -> None:
        payload = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        self._traffic.bytes += len(payload)
        await self._write(payload, self._traffic.rounds + 1)

    async def receive(self, shape: int | Shape, dtype: DTypeLike) -> Array:
        """Return the peer's next array, which may be read-only."""
        count = math.prod(shape) if isinstance(shape, tuple) else shape
        await asyncio.sleep(0)  # Conversations that run side by side all send before any waits.
        payload, round_number = await self._read(count * np.dtype(dtype).itemsize)
        self._traffic.rounds = max(self._traffic.rounds, round_number)
        return np.frombuffer(payload, dtype).reshape(shape)

    async def exchange(self, array: Array) -> Array:
        """Send an array, and return the peer's of the same shape and type."""
        await self.send(array)
        return await self.receive(array.shape, array.dtype)

    async def send_bytes(self, data: bytes) -> None:
        """Send bytes whose length the peer does not know, and may learn."""
        await self.send(np.array([len(data)], np.uint64))
        await self.send(np.frombuffer(data, np.uint8))

    async def receive_bytes(self, limit: int) -> bytes:
        size = int((await self.receive(1, np.uint64))[0])
        if size > limit:
            raise MemberError(f"{self.peer} announced {size:,} bytes, where {limit:,} is the most")
        return (await self.receive(size, np.uint8)).tobytes()


@dataclass(frozen=True)
class Network:
    """One member's links to the others in a job.

    A link serves one conversation at a time. Two that run side by side take a lane each.
    """

    me: str
    members: tuple[str, ...]
    traffic: Traffic
    connect: Callable[[str, str], Link]
    """Returns the link to a peer on a lane: the same one each time."""
    lane_name: str = ""

    def link(self, peer: str) -> Link:
        return self.connect(peer, self.lane_name)

    def lane(self, name: str) -> Network:
        return replace(self, lane_name=f"{self.lane_name}/{name}")

    async def publish(self, array: Array, among: Iterable[str]) -> dict[str, Array]:
        """Tell a public array to the others `among` these members, and return everyone's."""
        names = tuple(among)
        for name in names:
            if name != self.me:
                await self.link(name).send(array)
        return {
            name: array
            if name == self.me
            else await self.link(name).receive(array.shape, array.dtype)
            for name in names
        }


async def together[T](steps: Iterable[Awaitable[T]]) -> list[T]:
    """Run steps side by side. The first failure cancels the rest, and is raised as it is."""
    pending = list(steps)
    if len(pending) == 1:
        return [await pending[0]]
    tasks = [asyncio.ensure_future(step) for step in pending]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()

"""The correlated transfers of one direction, and the choice of how to make them.

That choice rests only on how many have been taken and announced, which is public and the same at
both ends.
"""

import asyncio
from collections import deque

import numpy as np

from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.ot.blocks import TweakedHash
from oddfellows.mpc.ot.ferret import LARGE, SMALL, Ferret, Parameters
from oddfellows.mpc.ot.iknp import STEP, IknpChooser, IknpSender

_WORTH_SMALL, _WORTH_LARGE = 1 << 18, 1 << 21
"""From how many transfers on each kind of silent OT repays its start."""
_BATCH = 1 << 14
_SPARE = 1 << 13


class Supply:
    """One end of one direction."""

    def __init__(self, link: Link, name: bytes) -> None:
        self.hash = TweakedHash(name)
        self.iknp: IknpSender | IknpChooser | None = None
        self._link = link
        self._ferret: Ferret | None = None
        self._batches: deque[Array] = deque()
        self._stock = self._taken = self._announced = 0

    @property
    def delta(self) -> Array:
        assert isinstance(self.iknp, IknpSender)
        return self.iknp.delta

    def expect(self, count: int) -> None:
        self._announced = max(self._announced, self._taken + count)

    async def prepare(self, count: int) -> None:
        """Do all of the chooser's speaking for `count` transfers. The rest is the sender's."""
        self.expect(count)
        if self._ferret or count <= self._stock:
            return
        if self._announced < _WORTH_SMALL:
            await self._stretch(count + _SPARE)
        else:
            await self._stretch(SMALL.start)
            self._ferret = self._silent(SMALL)

    async def fill(self, count: int) -> None:
        """Have this many prepared transfers in stock."""
        while self._stock < count:
            assert self._ferret
            if self._ferret.sizes == SMALL and self._announced >= _WORTH_LARGE:
                while self._stock < LARGE.start:
                    self._add(await self._ferret.extend())
                self._ferret = self._silent(LARGE)
            self._add(await self._ferret.extend())
            await asyncio.sleep(0)

    async def take(self, count: int) -> Array:
        await self.fill(count)
        self._taken += count
        return self._pop(count)

    async def _stretch(self, stock: int) -> None:
        assert self.iknp
        while self._stock < stock:
            self._add(await self.iknp.extend(min(_BATCH, -((self._stock - stock) // STEP) * STEP)))
            await asyncio.sleep(0)

    def _silent(self, sizes: Parameters) -> Ferret:
        delta = self.delta if isinstance(self.iknp, IknpSender) else None
        return Ferret(self._link, delta, self.hash, sizes, self._pop(sizes.start))

    def _add(self, blocks: Array) -> None:
        self._batches.append(blocks)
        self._stock += len(blocks)

    def _pop(self, count: int) -> Array:
        self._stock -= count
        pieces = []
        while count:
            batch = self._batches.popleft()
            if len(batch) > count:
                self._batches.appendleft(batch[count:])
            pieces.append(batch[:count])
            count -= len(pieces[-1])
        if len(pieces) == 1:
            return pieces[0]
        return np.concatenate(pieces) if pieces else np.empty((0, 2), np.uint64)

"""A supply of random oblivious transfers, in both directions, between two members."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass

import numpy as np

from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.ot.base import choose_seeds, offer_seeds
from oddfellows.mpc.ot.blocks import SLICE, TweakedHash, repeat
from oddfellows.mpc.ot.iknp import BASE_TRANSFERS, STEP, IknpChooser, IknpSender
from oddfellows.mpc.randomness import Stream

_BATCH = 1 << 16
_SPARE = 1 << 13


@dataclass(repr=False)
class Offered:
    """Both pads of each transfer in which I am the sender."""

    zero: Array
    one: Array


@dataclass(repr=False)
class Chosen:
    """My random choice in each transfer that the peer sends, and the pad that it picks."""

    choice: Array
    pad: Array


class _Stock:
    def __init__(self) -> None:
        self.count = 0
        self._batches: deque[Array] = deque()

    def add(self, blocks: Array) -> None:
        self._batches.append(blocks)
        self.count += len(blocks)

    def pop(self, count: int) -> Array:
        self.count -= count
        pieces = []
        while count:
            batch = self._batches.popleft()
            if len(batch) > count:
                self._batches.appendleft(batch[count:])
            pieces.append(batch[:count])
            count -= len(pieces[-1])
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


class Transfers:
    """One end of the supply. The peer makes the same calls, with the two counts swapped."""

    def __init__(self, link: Link, first: bool) -> None:
        self.link = link
        self._first = first
        self._started = False
        self._offered, self._chosen = _Stock(), _Stock()
        self._offer_hash = TweakedHash(bytes([first]))
        self._choice_hash = TweakedHash(bytes([not first]))

    async def reserve(self, offered: int, chosen: int) -> None:
        """Have this many in stock, so that taking them costs no round."""
        if not self._started and offered + chosen:
            await self._start()
        for stock, end, wanted in (
            (self._chosen, "_chooser", chosen),
            (self._offered, "_sender", offered),
        ):
            if wanted > stock.count:
                missing = -(-(wanted - stock.count + _SPARE) // STEP) * STEP
                for start in range(0, missing, _BATCH):
                    stock.add(await getattr(self, end).extend(min(_BATCH, missing - start)))
                    await asyncio.sleep(0)

    async def take(self, offered: int, chosen: int, size: int) -> tuple[Offered, Chosen]:
        """Return transfers whose pads are uint8 (count, size), for a size of 1 to 16 bytes."""
        await self.reserve(offered, chosen)
        mine = Offered(*np.empty((2, offered, size), np.uint8))
        theirs = Chosen(np.empty(chosen, np.uint8), np.empty((chosen, size), np.uint8))
        async for span in _spans(offered):
            for pads, hashes in zip((mine.zero, mine.one), self._offer(span), strict=True):
                pads[span] = hashes.view(np.uint8)[:, :size]
        async for span in _spans(chosen):
            theirs.choice[span], hashes = self._choose(span)
            theirs.pad[span] = hashes.view(np.uint8)[:, :size]
        return mine, theirs

    async def take_bits(self, offered: int, chosen: int, planes: int) -> tuple[Offered, Chosen]:
        """Return bit-sliced transfers, 64 to a word: pads are uint64 (planes, words).

        The counts are in words, and there are 1 to 8 planes.
        """
        bytewise, picked = await self.take(64 * offered, 64 * chosen, 1)
        return (
            Offered(_planes(bytewise.zero, planes), _planes(bytewise.one, planes)),
            Chosen(_planes(picked.choice, 1)[0], _planes(picked.pad, planes)),
        )

    def _offer(self, span: slice) -> list[Array]:
        keys = self._offered.pop(span.stop - span.start)
        return self._offer_hash(keys, keys ^ self._deltas[: len(keys)])

    def _choose(self, span: slice) -> tuple[Array, Array]:
        keys = self._chosen.pop(span.stop - span.start)
        return keys.view(np.uint8)[:, 0] & 1, self._choice_hash(keys)[0]

    async def _start(self) -> None:
        """One direction starts from the curve, and its first transfers start the other."""
        self._started = True
        if self._first:
            choices = Stream().draw(BASE_TRANSFERS, np.uint8) & 1
            self._sender = IknpSender(self.link, choices, await choose_seeds(self.link, choices))
            self._deltas = repeat(self._sender.delta[None], SLICE)
            self._offered.add(await self._sender.extend(STEP))
            zeros, ones = self._offer(slice(0, BASE_TRANSFERS))
            self._chooser = IknpChooser(self.link, zeros.view(np.uint8), ones.view(np.uint8))
        else:
            self._chooser = IknpChooser(self.link, *await offer_seeds(self.link, BASE_TRANSFERS))
            self._chosen.add(await self._chooser.extend(STEP))
            choices, seeds = self._choose(slice(0, BASE_TRANSFERS))
            self._sender = IknpSender(self.link, choices, seeds.view(np.uint8))
            self._deltas = repeat(self._sender.delta[None], SLICE)


async def _spans(count: int) -> AsyncIterator[slice]:
    for start in range(0, count, SLICE):
        if start % _BATCH == _BATCH - SLICE:
            await asyncio.sleep(0)
        yield slice(start, min(start + SLICE, count))


def _planes(values: Array, planes: int) -> Array:
    """Slice the low bits of bytes."""
    packed = [np.packbits(values & (1 << plane), bitorder="little") for plane in range(planes)]
    return np.stack(packed).view(np.uint64)

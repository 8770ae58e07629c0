"""A supply of random oblivious transfers, in both directions, between two members.

Reveals: nothing. The sender of a transfer does not learn the choice, nor the chooser the other pad.
"""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.ot.base import choose_seeds, offer_seeds
from oddfellows.mpc.ot.blocks import BLOCK_BYTES, low_bits, repeat
from oddfellows.mpc.ot.iknp import BASE_TRANSFERS, IknpChooser, IknpSender
from oddfellows.mpc.ot.supply import Supply
from oddfellows.mpc.randomness import SEED_BYTES, Stream
from oddfellows.mpc.slicing import BIT_OF_BYTE, spans

MOST_PLANES = 8 * BLOCK_BYTES

_SLICE = 1 << 14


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


class Transfers:
    """One end of the supply. The peer makes the same calls, with the two counts swapped."""

    def __init__(self, link: Link, first: bool) -> None:
        self.link = link
        self.offering = Supply(link, bytes([first]))
        self.choosing = Supply(link, bytes([not first]))
        self._first = first

    def expect(self, offered: int, chosen: int) -> None:
        """Say that about this many are coming, so that they are made the cheapest way."""
        self.offering.expect(offered)
        self.choosing.expect(chosen)

    async def reserve(self, offered: int, chosen: int) -> None:
        """Have this many in stock, at 16 bytes each, so that taking them costs no round."""
        await self._prepare(offered, chosen)
        await self.offering.fill(offered)
        await self.choosing.fill(chosen)

    async def take(self, offered: int, chosen: int, size: int) -> tuple[Offered, Chosen]:
        """Return transfers whose pads are uint8 (count, size), for a size of 1 to 16 bytes."""
        await self._prepare(offered, chosen)
        mine = Offered(*np.empty((2, offered, size), np.uint8))
        theirs = Chosen(np.empty(chosen, np.uint8), np.empty((chosen, size), np.uint8))
        async for span, zero, one in self._offers(offered):
            _keep_bytes(zero, mine.zero[span])
            _keep_bytes(one, mine.one[span])
        async for span, choice, pad in self._choices(chosen):
            theirs.choice[span] = choice
            _keep_bytes(pad, theirs.pad[span])
        return mine, theirs

    async def take_bits(self, offered: int, chosen: int, planes: int) -> tuple[Offered, Chosen]:
        """Return bit-sliced transfers, 64 to a word: pads are uint64 (planes, words).

        The counts are in words, and there are 1 to MOST_PLANES planes.
        """
        await self._prepare(64 * offered, 64 * chosen)
        mine = Offered(*np.empty((2, planes, offered), np.uint64))
        theirs = Chosen(np.empty(chosen, np.uint64), np.empty((planes, chosen), np.uint64))
        async for span, zero, one in self._offers(64 * offered):
            _keep_planes(zero, mine.zero[:, _words(span)])
            _keep_planes(one, mine.one[:, _words(span)])
        async for span, choice, pad in self._choices(64 * chosen):
            theirs.choice[_words(span)] = np.packbits(choice, bitorder="little").view(np.uint64)
            _keep_planes(pad, theirs.pad[:, _words(span)])
        return mine, theirs

    async def take_correlated(self, offered: int, chosen: int) -> tuple[Array, Array]:
        """Return blocks as `iknp` describes them. They share one delta, so they are no pads."""
        await self._prepare(offered, chosen)
        return await self.offering.take(offered), await self.choosing.take(chosen)

    @cached_property
    def _deltas(self) -> Array:
        return repeat(self.offering.delta[None], _SLICE)

    async def _offers(self, count: int) -> AsyncIterator[tuple[slice, Array, Array]]:
        async for span, keys in _slices(self.offering, count):
            zero, one = self.offering.hash(keys, keys ^ self._deltas[: len(keys)])
            yield span, zero, one

    async def _choices(self, count: int) -> AsyncIterator[tuple[slice, Array, Array]]:
        async for span, keys in _slices(self.choosing, count):
            yield span, low_bits(keys), self.choosing.hash(keys)[0]

    async def _prepare(self, offered: int, chosen: int) -> None:
        """Each end speaks before it listens, here and in `fill`, so directions share rounds."""
        if not (self.offering.iknp or self.choosing.iknp):
            if offered or chosen:
                await self._start(offered, chosen)
            return
        await self.choosing.prepare(chosen)
        await self.offering.prepare(offered)

    async def _start(self, offered: int, chosen: int) -> None:
        """One direction starts from the curve, and its first transfers start the other."""
        if self._first:
            choices = Stream().draw(BASE_TRANSFERS, np.uint8) & 1
            seeds = await choose_seeds(self.link, choices)
            await self._salt_hashes()
            self.offering.iknp = await IknpSender.start(self.link, choices, seeds)
            await self.offering.prepare(BASE_TRANSFERS + offered)
            ((_, zeros, ones),) = [part async for part in self._offers(BASE_TRANSFERS)]
            self.choosing.iknp = await IknpChooser.start(self.link, _bytes(zeros), _bytes(ones))
            await self.choosing.prepare(chosen)
        else:
            zeros, ones = await offer_seeds(self.link, BASE_TRANSFERS)
            await self._salt_hashes()
            self.choosing.iknp = await IknpChooser.start(self.link, zeros, ones)
            await self.choosing.prepare(BASE_TRANSFERS + chosen)
            ((_, choices, seeds),) = [part async for part in self._choices(BASE_TRANSFERS)]
            self.offering.iknp = await IknpSender.start(self.link, choices, _bytes(seeds))
            await self.offering.prepare(offered)

    async def _salt_hashes(self) -> None:
        """The salt follows the base transfers' last message, so it costs no round."""
        if self._first:
            salt = await self.link.receive(SEED_BYTES, np.uint8)
        else:
            await self.link.send(salt := Stream().seed())
        self.offering.hash.salt(salt)
        self.choosing.hash.salt(salt)


async def _slices(supply: Supply, count: int) -> AsyncIterator[tuple[slice, Array]]:
    for span in spans(count, _SLICE):
        yield span, await supply.take(span.stop - span.start)


def _words(span: slice) -> slice:
    return slice(span.start // 64, span.stop // 64)


def _bytes(blocks: Array) -> Array:
    return blocks.view(np.uint8)


def _keep_bytes(blocks: Array, pads: Array) -> None:
    """Copy the start of each block as one item, since NumPy is slow along a short axis."""
    item = np.dtype((np.void, pads.shape[1]))
    pads.view(item)[...] = _bytes(blocks)[:, : item.itemsize].view(item)


def _keep_planes(blocks: Array, pads: Array) -> None:
    for low in range(0, len(pads), 8):
        planes, column = pads[low : low + 8], _bytes(blocks)[:, low // 8].copy()
        bits = column & BIT_OF_BYTE[: len(planes)]
        planes[...] = np.packbits(bits, axis=1, bitorder="little").view(np.uint64)

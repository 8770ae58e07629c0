"""A pair that makes its own correlated randomness, from oblivious transfers.

Reveals: nothing. A chooser sends only its bits XOR the transfers' random choices, and an offerer
    only values under pads of which the chooser lacks one.
"""

import math
from typing import Protocol

import numpy as np

from oddfellows.mpc import ring
from oddfellows.mpc.network import Array, Link, Shape
from oddfellows.mpc.ot.blocks import BLOCK_BYTES, expand
from oddfellows.mpc.ot.transfers import Transfers
from oddfellows.mpc.pair import Batch, Gathering, Pair, Triples
from oddfellows.mpc.permutations import completed, paired, switch_settings, switch_strides
from oddfellows.mpc.slicing import unpack_bits

_TRANSFERS_AT_ONCE = 1 << 21
_VALUES_AT_ONCE = 1 << 18
_MOST_PLANES = 8


class ObliviousPair(Pair):
    cheap_comparisons = 2560

    def __init__(self, link: Link, first: bool) -> None:
        super().__init__(link, first)
        self.transfers = Transfers(link, first)

    async def expect(self, gates: int) -> None:
        stock = min(gates, _TRANSFERS_AT_ONCE)
        await self.transfers.reserve(stock, stock)

    async def _bit_triples(self, batch: Batch) -> Triples:
        size, fan, chooses, offers = batch
        if fan > _MOST_PLANES:
            raise ValueError(f"one bit can be ANDed with up to {_MOST_PLANES} at once, not {fan}")
        triples = Triples(
            np.empty((int(chooses), size), np.uint64),
            np.empty((fan * offers, size), np.uint64),
            np.zeros((fan, size), np.uint64),
        )
        for start in range(0, size, _TRANSFERS_AT_ONCE // 64):
            part = triples[start : start + _TRANSFERS_AT_ONCE // 64]
            offered, chosen = await self.transfers.take_bits(
                len(part) * offers, len(part) * chooses, fan
            )
            if chooses:
                part.bits[0] = chosen.choice
                part.products[:] ^= chosen.pad
            if offers:
                part.values[:] = offered.zero ^ offered.one
                part.products[:] ^= offered.zero
        return triples

    async def _ring_triples(self, batch: Batch, width: int) -> Triples:
        size, fan, chooses, offers = batch
        length = min(BLOCK_BYTES, fan * np.dtype(ring.dtype(width)).itemsize)
        offered, chosen = await self.transfers.take(size * offers, size * chooses, length)
        zero, one, pad = (
            _stretch(seeds, fan, width).T for seeds in (offered.zero, offered.one, chosen.pad)
        )
        return Triples(
            chosen.choice.reshape(int(chooses), size),
            (one - zero).reshape(fan * offers, size),
            np.stack([pad] * chooses + [-zero] * offers),
        )

    async def matmul(
        self,
        left: Array | None,
        right: Array | None,
        shape: tuple[int, int, int],
        bits: int,
        width: int,
    ) -> Array:
        """Gilboa's product: each bit of `left` chooses a row of `right`, or nothing."""
        rows, inner, columns = shape
        share = np.zeros((rows, columns), ring.dtype(width))
        for block in _spans(rows, _TRANSFERS_AT_ONCE // max(1, inner * bits)):
            choices = (bits, block.stop - block.start, inner)
            if left is None:
                products = await self._offer(choices)
            else:
                shifts = np.arange(bits, dtype=left.dtype)[:, None, None]
                products = await self._choose(left[block] >> shifts & 1)
            for bit in range(bits):
                for some in _spans(choices[1], _VALUES_AT_ONCE // max(1, inner * columns)):
                    for terms in _spans(inner, _VALUES_AT_ONCE // max(1, columns)):
                        values = None if right is None else right[terms]
                        part = await products.share(
                            (bit, some, terms), values, columns, width - bit
                        )
                        share[block][some] += part.sum(1, dtype=share.dtype) << bit
        return share

    async def gather(
        self, order: Array | None, table: Array | None, shape: Gathering, width: int
    ) -> Array:
        """Pass the rows through a Beneš network whose switches only the chooser knows."""
        tables, rows, columns, kept = shape
        size = max(2, 1 << (rows - 1).bit_length())
        strides = switch_strides(size)
        share = np.zeros((tables, size, columns), ring.dtype(width))
        if order is None:
            share[:, :rows] = np.asarray(table)
            products = await self._offer((len(strides), tables * size // 2))
        else:
            crossed = switch_settings(completed(order, size))
            products = await self._choose(crossed)
        for layer, stride in enumerate(strides):
            lower, upper = paired(share.reshape(-1, columns), stride)
            gap = (upper - lower).reshape(-1, columns)
            moved = await products.share(layer, gap if order is None else None, columns, width)
            if order is not None:
                moved += gap * crossed[layer][:, None]
            lower += moved.reshape(lower.shape)
            upper -= moved.reshape(upper.shape)
        return share[:, :kept]

    async def _choose(self, bits: Array) -> "_Products":
        _, chosen = await self.transfers.take(0, bits.size, BLOCK_BYTES)
        bits = bits.astype(np.uint8)
        await self.link.send(np.packbits(bits.reshape(-1) ^ chosen.choice, bitorder="little"))
        return _Choosing(self.link, bits, chosen.pad.reshape(*bits.shape, BLOCK_BYTES))

    async def _offer(self, shape: Shape) -> "_Products":
        count = math.prod(shape)
        offered, _ = await self.transfers.take(count, 0, BLOCK_BYTES)
        flips = unpack_bits(await self.link.receive(-(-count // 8), np.uint8), count)[:, None]
        zero, one = offered.zero.view(np.uint64), offered.one.view(np.uint64)
        swap = (zero ^ one) * flips
        zero, one = (
            (pads ^ swap).view(np.uint8).reshape(*shape, BLOCK_BYTES) for pads in (zero, one)
        )
        return _Offering(self.link, zero, one)


Index = int | tuple[int | slice, ...]


class _Products(Protocol):
    """Bits that one member has chosen, each to multiply one row of the other's values."""

    async def share(self, which: Index, values: Array | None, columns: int, width: int) -> Array:
        """Use up some of the bits, and return my shares of their products."""


class _Choosing:
    def __init__(self, link: Link, bits: Array, seeds: Array) -> None:
        self._link, self._bits, self._seeds = link, bits, seeds

    async def share(self, which: Index, values: Array | None, columns: int, width: int) -> Array:
        pads = _stretch(self._seeds[which], columns, width)
        corrections = await ring.receive(self._link, pads.shape, width)
        return np.asarray(pads + corrections * self._bits[which][..., None])


class _Offering:
    """Its shares are known at once, so it never waits."""

    def __init__(self, link: Link, zero: Array, one: Array) -> None:
        self._link, self._zero, self._one = link, zero, one

    async def share(self, which: Index, values: Array | None, columns: int, width: int) -> Array:
        zero = _stretch(self._zero[which], columns, width)
        corrections = zero - _stretch(self._one[which], columns, width)
        corrections += ring.elements(np.asarray(values), width)
        await ring.send(self._link, corrections, width)
        return -zero


def _stretch(seeds: Array, count: int, width: int) -> Array:
    """Turn each seed, along the last axis, into `count` elements of the ring."""
    dtype = np.dtype(ring.dtype(width))
    flat, length = seeds.reshape(-1, seeds.shape[-1]), count * dtype.itemsize
    pads = flat[:, :length] if length <= BLOCK_BYTES else expand(flat, length)
    return pads.view(dtype).reshape(*seeds.shape[:-1], count)


def _spans(count: int, step: int) -> list[slice]:
    step = max(1, step)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]

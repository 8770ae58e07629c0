"""Products of one member's bits with rows of the other's values, by one transfer a bit.

Reveals: nothing. The chooser sends its bits XOR the transfers' random choices, and the offerer
    its values under two pads, of which the chooser lacks one.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from oddfellows.mpc import ring
from oddfellows.mpc.network import Array, Link, Shape
from oddfellows.mpc.ot.blocks import BLOCK_BYTES, expand
from oddfellows.mpc.ot.transfers import Transfers
from oddfellows.mpc.slicing import unpack_bits

Index = int | tuple[int | slice, ...]


class Products(Protocol):
    async def share(self, which: Index, values: Array | None, columns: int, width: int) -> Array:
        """Use up some of the bits, and return my shares of their products."""


@dataclass(repr=False)
class Choosing:
    link: Link
    bits: Array
    seeds: Array

    async def share(self, which: Index, values: Array | None, columns: int, width: int) -> Array:
        pads = stretch(self.seeds[which], columns, width)
        products = await ring.receive(self.link, pads.shape, width)
        products *= self.bits[which][..., None]
        products += pads
        return products


@dataclass(repr=False)
class Offering:
    """Its shares are known at once, so it never waits."""

    link: Link
    zero: Array
    one: Array

    async def share(self, which: Index, values: Array | None, columns: int, width: int) -> Array:
        zero = stretch(self.zero[which], columns, width)
        corrections = zero - stretch(self.one[which], columns, width)
        corrections += ring.elements(np.asarray(values), width)
        await ring.send(self.link, corrections, width)
        return -zero


async def choose(transfers: Transfers, bits: Array) -> Choosing:
    _, chosen = await transfers.take(0, bits.size, BLOCK_BYTES)
    bits = bits.astype(np.uint8)
    await transfers.link.send(np.packbits(bits.reshape(-1) ^ chosen.choice, bitorder="little"))
    return Choosing(transfers.link, bits, chosen.pad.reshape(*bits.shape, BLOCK_BYTES))


async def offer(transfers: Transfers, shape: Shape) -> Offering:
    count = math.prod(shape)
    offered, _ = await transfers.take(count, 0, BLOCK_BYTES)
    flips = unpack_bits(await transfers.link.receive(-(-count // 8), np.uint8), count)
    pads = offered.zero.view(np.uint64), offered.one.view(np.uint64)
    swap = (pads[0] ^ pads[1]) * flips[:, None]
    zero, one = ((pad ^ swap).view(np.uint8).reshape(*shape, BLOCK_BYTES) for pad in pads)
    return Offering(transfers.link, zero, one)


def stretch(seeds: Array, count: int, width: int) -> Array:
    """Turn each seed, along the last axis, into `count` elements of the ring."""
    dtype = np.dtype(ring.dtype(width))
    flat, length = seeds.reshape(-1, seeds.shape[-1]), count * dtype.itemsize
    pads = flat[:, :length] if length <= BLOCK_BYTES else expand(flat, length)
    return pads.view(dtype).reshape(*seeds.shape[:-1], count)

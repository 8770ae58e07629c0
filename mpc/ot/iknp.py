"""Many correlated transfers from a few base ones (Ishai, Kilian, Nissim and Petrank, 2003).

In a correlated transfer the sender holds a block K and the chooser holds K ^ choice * delta, with
one secret delta for all. K's low bit is 0 and delta's is 1, so a chooser's low bit is its choice.

IKNP sends a bit for each bit of delta. Here they go in groups of four, as in Roy's "SoftSpokenOT"
(2022): the chooser has 16 seeds for a group, the sender lacks the one that its four bits name, and
one bit is sent for the group.

Reveals: nothing. What is sent for a group is masked by the seed that the sender lacks.
"""

import numpy as np

from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.ot.blocks import BLOCK_BYTES, expand, transpose
from oddfellows.mpc.randomness import Stream

BASE_TRANSFERS = 127
"""One for each bit of delta but the lowest."""
STEP = 128
"""Transfers are made in multiples of this."""

_DEPTH = 4
_GROUPS = 128 // _DEPTH
_NO_SEED = np.zeros((1, BLOCK_BYTES), np.uint8)


class IknpSender:
    def __init__(self, link: Link, bits: Array, seeds: Array) -> None:
        self.delta = np.packbits(bits, bitorder="little").view(np.uint64)
        self._link, self._seeds = link, seeds
        self._masks = -bits.astype(np.uint64).reshape(_GROUPS, _DEPTH, 1)
        self._made = 0

    @classmethod
    async def start(cls, link: Link, choices: Array, picked: Array) -> IknpSender:
        """Start from base transfers in which I chose. Delta is the opposite of the choices."""
        bits = np.concatenate([[1], 1 - choices]).astype(np.uint8)
        sides, groups = 1 - _by_level(bits), np.arange(_GROUPS)
        keys = _by_level(np.concatenate([_NO_SEED, picked]))
        sums = await link.receive((_DEPTH - 1, 2, _GROUPS, BLOCK_BYTES), np.uint8)
        seeds = np.stack([keys[0], keys[0]])
        missing = 1 - sides[0]
        for level, side in enumerate(sides[1:], 1):
            children = _children(seeds)
            error = (sums[level - 1] ^ np.bitwise_xor.reduce(children, 1))[side, groups]
            children[side, missing, groups] ^= error ^ keys[level]
            seeds = np.concatenate(children)
            missing += 1 - side << level
        return cls(link, bits, seeds)

    async def extend(self, count: int) -> Array:
        # The seed that I lack is junk here, and cancels out.
        totals, rows = _sums(self._seeds, self._made, count)
        self._made += count
        totals[1:] ^= await self._link.receive(totals[1:].shape, np.uint64)
        rows ^= totals[:, None] & self._masks
        rows[0, 0] = 0
        return transpose(rows.reshape(128, -1))


class IknpChooser:
    def __init__(self, link: Link, seeds: Array) -> None:
        self._link, self._seeds = link, seeds
        self._made = 0

    @classmethod
    async def start(cls, link: Link, zeros: Array, ones: Array) -> IknpChooser:
        """Start from base transfers that I offered, which open one side of each level of a tree."""
        pairs = np.concatenate([_NO_SEED, zeros]), np.concatenate([Stream().seed()[None], ones])
        seeds, *keys = np.stack([_by_level(side) for side in pairs], axis=1)
        sums = []
        for pair in keys:
            children = _children(seeds)
            sums.append(pair ^ np.bitwise_xor.reduce(children, 1))
            seeds = np.concatenate(children)
        await link.send(np.stack(sums))
        return cls(link, seeds)

    async def extend(self, count: int) -> Array:
        totals, rows = _sums(self._seeds, self._made, count)
        self._made += count
        choices = rows[0, 0] = totals[0]
        await self._link.send(totals[1:] ^ choices)
        return transpose(rows.reshape(128, -1))


def _by_level(items: Array) -> Array:
    return items.reshape(_GROUPS, _DEPTH, *items.shape[1:]).swapaxes(0, 1)


def _children(seeds: Array) -> Array:
    """Return the left children of these nodes, and the right ones."""
    both = expand(seeds.reshape(-1, BLOCK_BYTES), 2 * BLOCK_BYTES)
    return np.moveaxis(both.reshape(-1, _GROUPS, 2, BLOCK_BYTES), 2, 0)


def _sums(seeds: Array, made: int, count: int) -> tuple[Array, Array]:
    """Stretch each group's seeds. Return the XOR of all, and for each bit of those that have it."""
    strings = expand(seeds.reshape(-1, BLOCK_BYTES), count // 8, start=made // STEP)
    strings = strings.view(np.uint64).reshape(len(seeds), _GROUPS, -1)
    rows = np.empty((_GROUPS, _DEPTH, count // 64), np.uint64)
    for bit in reversed(range(_DEPTH)):
        strings, upper = np.split(strings, 2)
        rows[:, bit] = np.bitwise_xor.reduce(upper)
        strings ^= upper
    return strings[0], rows

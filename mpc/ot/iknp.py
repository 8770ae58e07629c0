"""Many correlated transfers from a few base ones (Ishai, Kilian, Nissim and Petrank, 2003).

In a correlated transfer the sender holds a block K and the chooser holds K ^ choice * delta, with
one secret delta for all. K's low bit is 0 and delta's is 1, so a chooser's low bit is its choice.

Reveals: nothing. The one message is masked, row by row, by a seed that the sender lacks.
"""

import numpy as np

from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.ot.blocks import expand, transpose
from oddfellows.mpc.randomness import Stream

BASE_TRANSFERS = 127
"""One for each bit of delta but the lowest."""
STEP = 128
"""Transfers are made in multiples of this."""


class IknpSender:
    def __init__(self, link: Link, choices: Array, seeds: Array) -> None:
        """Start from base transfers in which I chose. The choices become delta."""
        self.delta = np.packbits(np.r_[1, choices], bitorder="little").view(np.uint64)
        self._link, self._seeds = link, seeds
        self._masks = -choices.astype(np.uint64)[:, None]
        self._made = 0

    async def extend(self, count: int) -> Array:
        rows = np.zeros((128, count // 64), np.uint64)
        corrections = await self._link.receive(rows[1:].shape, np.uint64)
        np.bitwise_and(corrections, self._masks, out=rows[1:])
        rows[1:] ^= _rows(self._seeds, self._made, count)
        self._made += count
        return transpose(rows)


class IknpChooser:
    def __init__(self, link: Link, zeros: Array, ones: Array) -> None:
        """Start from base transfers that I offered."""
        self._link, self._zeros, self._ones = link, zeros, ones
        self._stream = Stream()
        self._made = 0

    async def extend(self, count: int) -> Array:
        choices = self._stream.draw((1, count // 64))
        rows = _rows(self._zeros, self._made, count)
        corrections = _rows(self._ones, self._made, count)
        self._made += count
        corrections ^= rows
        corrections ^= choices
        await self._link.send(corrections)
        return transpose(np.concatenate([choices, rows]))


def _rows(seeds: Array, made: int, count: int) -> Array:
    return expand(seeds, count // 8, start=made // STEP).view(np.uint64)

"""Silent oblivious transfer: Yang, Weng, Lan, Zhang and Wang, "Ferret" (2020).

A pass stretches a few correlated transfers into many. Most of those that it starts from are its
secret. Each new transfer is the XOR of 10 of them, at public random places, and of a leaf of a
tree. The chooser's leaves have choice 0 but for one in each tree, so its new choices are samples of
learning parity with noise (LPN). The last transfers of a pass start the next.

Reveals: nothing, if LPN with regular noise is hard. Only the sender speaks, so it never waits.
"""

from typing import NamedTuple

import numpy as np

from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.ot.blocks import TweakedHash, low_bits
from oddfellows.mpc.ot.halftree import grow, regrow
from oddfellows.mpc.randomness import Stream
from oddfellows.mpc.slicing import spans


class Parameters(NamedTuple):
    trees: int
    secret_bits: int
    depth: int

    @property
    def start(self) -> int:
        """How many transfers a pass starts from."""
        return (1 << self.secret_bits) + self.trees * self.depth


# emp-ot's ferret_b9 and ferret_b11 (docs/lpn-security.md at commit e284a34), which it puts at 144
# and 142 bits. It puts its earlier sets, which other libraries still use, at 125 bits or less.
SMALL = Parameters(trees=2400, secret_bits=16, depth=9)
LARGE = Parameters(trees=3800, secret_bits=18, depth=11)

_ONES_A_ROW = 10
_BATCH = 1 << 17
_ROWS_AT_ONCE = 1 << 14


class Ferret:
    """One end of one direction. The sender has `delta`, and the chooser has None."""

    def __init__(
        self, link: Link, delta: Array | None, tweaks: TweakedHash, sizes: Parameters, start: Array
    ) -> None:
        self.sizes = sizes
        self._link, self._delta, self._tweaks = link, delta, tweaks
        self._begin(start)

    async def extend(self) -> Array:
        """Return the next batch."""
        if self._keys.shape[1] << self.sizes.depth < self.sizes.start + _BATCH:
            last = [await self._batch() for _ in range(0, self.sizes.start, _BATCH)]
            self._begin(np.concatenate(last)[: self.sizes.start])
        return await self._batch()

    def _begin(self, start: Array) -> None:
        self._secret, keys = np.split(start, [1 << self.sizes.secret_bits])
        self._keys = keys.reshape(self.sizes.depth, self.sizes.trees, 2)
        (public_seed,) = self._tweaks(np.zeros((1, 2), np.uint64))
        self._matrix = Stream(public_seed.tobytes())

    async def _batch(self) -> Array:
        keys, self._keys = np.split(self._keys, [_BATCH >> self.sizes.depth], axis=1)
        blocks = (await self._noise(keys)).reshape(-1, 2)
        for rows in spans(len(blocks), _ROWS_AT_ONCE):
            self._add_rows(blocks[rows])
        return blocks

    async def _noise(self, keys: Array) -> Array:
        """Return correlated transfers whose choices are 0 but for one in each tree."""
        depth, trees, _ = keys.shape
        permute = self._tweaks.next_permutation()
        without_choice = np.tile(~np.array([1, 0], np.uint64), (trees, 1))
        if self._delta is not None:
            leaves, hints = grow(permute, keys, self._delta)
            await self._link.send(hints)
            leaves &= without_choice
            return leaves
        hints = await self._link.receive((depth - 1, trees, 2), np.uint64)
        paths = (1 << np.arange(depth)) @ low_bits(keys)
        leaves = regrow(permute, keys, hints, paths)
        leaves &= without_choice
        leaves[paths, np.arange(trees), 0] |= 1
        return leaves

    def _add_rows(self, blocks: Array) -> None:
        """Add the secret times the next rows of the public matrix."""
        mask = len(self._secret) - 1
        for ones in spans(_ONES_A_ROW, 64 // self.sizes.secret_bits):
            places = self._matrix.draw(len(blocks), np.int64)
            for _ in range(ones.start, ones.stop):
                blocks ^= self._secret.take(places & mask, axis=0, mode="wrap")
                places >>= self.sizes.secret_bits

"""Ids as 128-bit digests: made from text of any length, and kept in an order that all share."""

from dataclasses import dataclass

import numpy as np

from oddfellows.mpc.network import Array
from oddfellows.mpc.ot.blocks import BLOCK_BYTES, SLICE, Permutation, halves, whole

_PREFIXES = whole((255 * np.tri(BLOCK_BYTES + 1, BLOCK_BYTES, -1, np.uint8)).view(np.uint64))
"""Item n keeps the first n bytes of a block."""


def digest_texts(key: bytes, offsets: Array, data: Array) -> Array:
    """Return a block for each text `data[offsets[i] : offsets[i + 1]]`.

    This is CBC-MAC over the length and then the text. Under a key drawn after the texts are fixed,
    two of them share a digest with a chance of about 2**-128.
    """
    permute = Permutation(b"ids " + key)
    digests = np.zeros((len(offsets) - 1, 2), np.uint64)
    for start in range(0, len(digests), SLICE):
        bounds = offsets[start : start + SLICE + 1].astype(np.int64)
        texts = np.concatenate([data[bounds[0] : bounds[-1]], np.zeros(BLOCK_BYTES, np.uint8)])
        _digest(permute, bounds - bounds[0], texts, whole(digests[start : start + SLICE]))
    return digests


def _digest(permute: Permutation, bounds: Array, texts: Array, out: Array) -> None:
    block_at: Array = np.ndarray(len(texts) - BLOCK_BYTES + 1, out.dtype, texts, strides=(1,))
    rows, starts, left = np.arange(len(out)), bounds[:-1], np.diff(bounds)
    state = np.zeros((len(out), 2), np.uint64)
    state[:, 0] = left
    state = permute(state)
    while len(rows):
        state ^= halves(block_at[starts]) & halves(_PREFIXES.take(left, mode="clip"))
        items = whole(permute(state))
        out[rows] = items
        longer = np.flatnonzero(left > BLOCK_BYTES)
        rows, state = rows[longer], halves(items[longer])
        starts, left = starts[longer] + BLOCK_BYTES, left[longer] - BLOCK_BYTES


def ascending(digests: Array) -> Array:
    """Return the order that sorts digests. Equal ones stay in the order that they came in."""
    # Sorting words is several times faster than sorting indices, so each carries its row.
    row_bits = len(digests).bit_length()
    words = digests[:, 0] >> row_bits << row_bits
    words |= np.arange(len(digests), dtype=np.uint64)
    words.sort()
    rows: Array = (words & (1 << row_bits) - 1).view(np.int64)
    words >>= row_bits
    ties = np.flatnonzero(words[1:] == words[:-1])
    tied = np.union1d(ties, ties + 1)
    rows[tied] = rows[tied][np.lexsort(digests[rows[tied]].T[::-1])]
    return rows


@dataclass(frozen=True, repr=False)
class SortedDigests:
    """Digests in ascending order, which says nothing about the order that they came in."""

    blocks: Array
    rows: Array
    """Where each one stood."""

    @classmethod
    def of(cls, digests: Array) -> SortedDigests:
        rows = ascending(digests)
        return cls(digests.take(rows, axis=0), rows)

    def repeats(self) -> tuple[Array, Array]:
        """Return pairs of rows that have the same digest: the earlier ones, and the later."""
        at = np.flatnonzero(self.blocks[1:, 0] == self.blocks[:-1, 0])
        at = at[self.blocks[at + 1, 1] == self.blocks[at, 1]]
        return self.rows[at], self.rows[at + 1]

    def fingerprint(self) -> Array:
        """Return one block that stands for the whole set."""
        return np.array([[np.bitwise_xor.reduce(half) for half in self.blocks.T]], np.uint64)

    def slices(self, count: int) -> list[slice]:
        """Cut the digests into `count` equal ranges, so that an id has one slice at every party."""
        cuts = np.array([(number << 64) // count for number in range(count)], np.uint64)
        starts = np.searchsorted(self.blocks[:, 0], cuts).tolist()
        return list(map(slice, starts, [*starts[1:], len(self.blocks)], strict=True))


def locate(blocks: Array, wanted: Array) -> Array | None:
    """Return where each wanted digest is among sorted ones, or None if any is absent."""
    places = np.searchsorted(blocks[:, 0], wanted[:, 0])
    while places.max(initial=-1) < len(blocks):
        found = halves(whole(blocks).take(places))
        if (found[:, 0] != wanted[:, 0]).any():
            break
        early = found[:, 1] != wanted[:, 1]
        if not early.any():
            return places
        places += early
    return None

"""An oblivious pseudorandom function of ids, from one extension of 448 oblivious transfers.

The holder has a function that it can evaluate anywhere, and the asker learns it at its own keys
alone. The asker stores a 448-bit codeword C(x) at each of its keys x, in a table D. The extension
leaves it a table T, and the holder Q = T ^ (D & s) for a secret s. The function is
H(x, Q(x) ^ (C(x) & s)), which is H(x, T(x)) wherever D(x) = C(x). Elsewhere they differ in 128
bits or more, but for a chance of 2**-66, and the asker would have to guess those bits of s.

The codewords are those of Kolesnikov, Kumaresan, Rosulek and Trieu, "Efficient Batched Oblivious
PRF" (2016), and the table is that of Pinkas, Rosulek, Trieu and Yanai, "PSI from PaXoS" (2020).

Reveals: to the asker, the function at its keys. To the holder, nothing: each column of D is masked
    by a seed that it lacks.
"""

import numpy as np

from oddfellows.mpc.intersection.store import Store
from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.ot.blocks import BLOCK_BYTES, SLICE, Permutation, expand, transpose
from oddfellows.mpc.ot.transfers import Transfers

CODE_BITS = 448


class Question:
    """An asker's keys in one slice, made ready once for all the holders that it asks."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.columns = transpose(store.encode(_codewords(store.keys)))


class Asker:
    def __init__(self, zeros: Array, ones: Array) -> None:
        self._zeros, self._ones = zeros, ones

    @classmethod
    async def meet(cls, link: Link) -> Asker:
        offered, _ = await Transfers(link, first=True).take(CODE_BITS, 0, BLOCK_BYTES)
        return cls(offered.zero, offered.one)

    async def ask(self, link: Link, number: int, question: Question) -> Array:
        """Return function `number` at my keys. Each number may be asked once. No reply is due."""
        store = question.store
        mine = _columns(self._zeros, number, store.rows)
        corrections = _columns(self._ones, number, store.rows)
        corrections ^= mine
        corrections ^= question.columns
        await link.send(corrections)
        return _hash(store.keys, store.decode(transpose(mine)))


class Holder:
    def __init__(self, choices: Array, seeds: Array) -> None:
        self._seeds = seeds
        self._column_masks = -choices.astype(np.uint64)[:, None]
        self._secret = np.packbits(choices, bitorder="little").view(np.uint64)

    @classmethod
    async def meet(cls, link: Link) -> Holder:
        _, chosen = await Transfers(link, first=False).take(0, CODE_BITS, BLOCK_BYTES)
        return cls(chosen.choice, chosen.pad)

    async def answer(self, link: Link, number: int, store: Store) -> Array:
        """Meet one `ask`, and return the function at my own keys, placed in the asker's table."""
        corrections = await link.receive((CODE_BITS, store.rows // 64), np.uint64)
        columns = _columns(self._seeds, number, store.rows)
        columns ^= corrections & self._column_masks
        values = store.decode(transpose(columns))
        values ^= _codewords(store.keys) & self._secret
        return _hash(store.keys, values)


def _columns(seeds: Array, number: int, rows: int) -> Array:
    """Stretch each seed to a column. Each number has 2**32 blocks of the stream to itself."""
    return expand(seeds, rows // 8, number << 32).view(np.uint64)


def _codewords(keys: Array) -> Array:
    return expand(keys.view(np.uint8), CODE_BITS // 8).view(np.uint64).copy()


def _hash(keys: Array, values: Array) -> Array:
    """Chain each key and its value through the one-way function P(x) ^ x, and keep 64 bits."""
    permute = Permutation(b"oblivious function")
    hashes = np.empty(len(keys), np.uint64)
    for start in range(0, len(keys), SLICE):
        state, words = keys[start : start + SLICE].copy(), values[start : start + SLICE].T
        for first in range(0, len(words), 2):
            for half, word in enumerate(words[first : first + 2]):
                state[:, half] ^= word
            state ^= permute(state)
        hashes[start : start + SLICE] = state[:, 0]
    return hashes

"""An oblivious key-value store: a table that yields a chosen value at each of a set of keys.

A key's value is the XOR of three rows, one from each third of the table, and of a random subset
of 48 last rows. This is the garbled cuckoo table of Garimella, Pinkas, Rosulek, Trieu and Yanai,
"Oblivious Key-Value Stores and Amplification for Private Set Intersection" (2021).

Nearly every key can be peeled: it has a row that no remaining key uses. The last rows let
elimination solve for the rest. That fails only if the sparse rows of some subset of the keys
cancel, which is rare, and their last rows cancel too, at a chance of 2**-48.
"""

import math
from functools import cached_property

import numpy as np

from oddfellows.mpc.errors import MemberError
from oddfellows.mpc.network import Array
from oddfellows.mpc.ot.blocks import BLOCK_BYTES, expand
from oddfellows.mpc.randomness import Stream

DENSE_ROWS = 48
_GROUP = 8  # Dense rows are looked up a byte at a time.
_CHUNK = 1 << 11
_FIRST_BLOCK = 4  # The blocks before it are the key's codeword in `oprf`.
_ONE_KEY = 1 << 40


def table_rows(expected_keys: float) -> int:
    """Return a multiple of 128 that has room for ten standard deviations more than expected.

    Peeling needs 1.222 rows a key.
    """
    keys = expected_keys + 10 * math.sqrt(expected_keys) + 50
    return 128 * math.ceil((1.23 * keys + DENSE_ROWS) / 128)


class Store:
    """Where some keys, which are random blocks, lie in any table of so many rows."""

    def __init__(self, keys: Array, rows: int) -> None:
        self.keys, self.rows = keys, rows
        third = (rows - DENSE_ROWS) // 3
        bits = expand(keys.view(np.uint8), 2 * BLOCK_BYTES, _FIRST_BLOCK)
        self._sparse = bits.view(np.uint32).T[:3].astype(np.int64, order="C") * third >> 32
        self._sparse += third * np.arange(3)[:, None]
        self._dense = bits.T[BLOCK_BYTES:][: DENSE_ROWS // _GROUP].copy()

    def decode(self, table: Array) -> Array:
        """Return each key's value in a uint64 (rows, words) table."""
        groups = table[-DENSE_ROWS:].reshape(-1, _GROUP, 1, table.shape[1])
        subsets = np.zeros_like(groups[:, 0])
        for bit in range(_GROUP):
            subsets = np.concatenate([subsets, subsets ^ groups[:, bit]], axis=1)
        lookups = [*zip([table] * 3 + [*subsets], [*self._sparse, *self._dense], strict=True)]
        values = np.zeros((self._sparse.shape[1], table.shape[1]), np.uint64)
        for start in range(0, len(values), _CHUNK):
            chunk = values[start : start + _CHUNK]
            for source, places in lookups:
                chunk ^= source.take(places[start : start + _CHUNK], axis=0)
        return values

    def encode(self, values: Array) -> Array:
        """Return a table that decodes to these values. It does not hide the keys."""
        table = np.zeros((self.rows, values.shape[1]), np.uint64)
        rounds, core = self._peeled
        if len(core):
            self._eliminate(core, values, table)
            values = values.copy()
            last = table.copy()
            last[:-DENSE_ROWS] = 0
            values ^= self.decode(last)
        items = _items(table)
        for keys, own_rows in reversed(rounds):
            missing = values.take(keys, axis=0)
            for places in self._sparse.take(keys, axis=1):
                missing ^= table.take(places, axis=0)
            items[own_rows] = _items(missing)
        return table

    def hide(self, values: Array) -> Array:
        """Return a uniform choice among such tables. Random values make it wholly random."""
        table = Stream().draw((self.rows, values.shape[1]))
        table ^= self.encode(values ^ self.decode(table))
        return table

    @cached_property
    def _peeled(self) -> tuple[list[tuple[Array, Array]], Array]:
        """Return each round's keys with the rows that are theirs alone, and the keys left over."""
        count = self._sparse.shape[1]
        # A row's load holds how many keys use it and the sum of their numbers.
        loads = np.zeros(self.rows, np.int64)
        for places in self._sparse:
            np.add.at(loads, places, np.arange(_ONE_KEY, _ONE_KEY + count))
        third = (self.rows - DENSE_ROWS) // 3
        left = np.ones(count, bool)
        rounds: list[tuple[Array, Array]] = []
        while True:
            before = len(rounds)
            # Within one third, no two rows can name the same key.
            for start in range(0, 3 * third, third):
                rows = start + np.flatnonzero(loads[start : start + third] >> 40 == 1)
                if len(rows):
                    lone = loads[rows]
                    keys = lone - _ONE_KEY
                    for places in self._sparse.take(keys, axis=1):
                        np.subtract.at(loads, places, lone)
                    left[keys] = False
                    rounds.append((keys, rows))
            if len(rounds) == before:
                return rounds, np.flatnonzero(left)

    def _eliminate(self, keys: Array, values: Array, table: Array) -> None:
        """Solve for these keys by Gaussian elimination, with an integer for each set of rows."""
        solved: dict[int, tuple[int, Array]] = {}
        for key in keys:
            rows = sum(1 << int(row) for row in self._sparse[:, key])
            dense = int.from_bytes(self._dense[:, key].tobytes(), "little")
            rows |= dense << self.rows - DENSE_ROWS
            value = values[key]
            while (lowest := _lowest(rows)) in solved:
                rows, value = rows ^ solved[lowest][0], value ^ solved[lowest][1]
            if not rows:
                raise MemberError("the ids did not fit their table", hint="run the job again")
            solved[lowest] = rows, value
        for lowest, (rows, value) in sorted(solved.items(), reverse=True):
            while rows := rows & rows - 1:
                value = value ^ table[_lowest(rows)]
            table[lowest] = value


def _lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def _items(table: Array) -> Array:
    return table.view((np.void, table.itemsize * table.shape[1]))[:, 0]

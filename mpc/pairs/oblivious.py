"""A pair that makes its own correlated randomness, from oblivious transfers."""

import numpy as np

from oddfellows.mpc import ring
from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.ot.blocks import BLOCK_BYTES
from oddfellows.mpc.ot.transfers import Transfers
from oddfellows.mpc.pairs import digits
from oddfellows.mpc.pairs.gathering import through_switches, through_trees
from oddfellows.mpc.pairs.pair import Batch, Gathering, Pair, Triples
from oddfellows.mpc.pairs.products import Products, choose, offer, stretch
from oddfellows.mpc.pairs.truth_tables import TruthTable
from oddfellows.mpc.slicing import spans

_MOST_TREES = 128
_TRANSFERS_AT_ONCE = 1 << 21
_VALUES_AT_ONCE = 1 << 18
_MOST_RESERVED = 1 << 18
_LEAST_IN_TURN = 1 << 17


class ObliviousPair(Pair):
    cheap_comparisons = 2560

    def __init__(self, link: Link, first: bool) -> None:
        super().__init__(link, first)
        self.transfers = Transfers(link, first)

    async def expect(self, gates: int) -> None:
        self.transfers.expect(gates, gates)
        stock = min(gates, _MOST_RESERVED)
        await self.transfers.reserve(stock, stock)

    async def _bit_triples(self, batch: Batch) -> Triples:
        size, fan, chooses, offers = batch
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
            stretch(seeds, fan, width).T for seeds in (offered.zero, offered.one, chosen.pad)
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
        for block in spans(rows, _TRANSFERS_AT_ONCE // max(1, inner * bits)):
            choices = (bits, block.stop - block.start, inner)
            products: Products
            if left is None:
                products = await offer(self.transfers, choices)
            else:
                shifts = np.arange(bits, dtype=left.dtype)[:, None, None]
                products = await choose(self.transfers, left[block] >> shifts & 1)
            for bit in range(bits):
                for some in spans(choices[1], _VALUES_AT_ONCE // max(1, inner * columns)):
                    for terms in spans(inner, _VALUES_AT_ONCE // max(1, columns)):
                        values = None if right is None else right[terms]
                        part = await products.share(
                            (bit, some, terms), values, columns, width - bit
                        )
                        share[block][some] += part.sum(1, dtype=share.dtype) << bit
        return share

    async def gather(
        self, order: Array | None, table: Array | None, shape: Gathering, width: int
    ) -> Array:
        few = shape.kept <= min(shape.rows // 4, _MOST_TREES)
        route = through_trees if few else through_switches
        return await route(self.transfers, order, table, shape, width)

    async def add_digits(self, numbers: Array, width: int) -> Array:
        is_large = len(numbers) >= _LEAST_IN_TURN and width > digits.BITS
        add = digits.in_turn if is_large else digits.side_by_side
        return await add(self._look_up, numbers, width)

    async def _look_up(self, table: TruthTable, numbers: Array) -> Array:
        return await (table.choose if self.first else table.offer)(self.transfers, numbers)

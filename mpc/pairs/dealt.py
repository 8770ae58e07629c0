"""A pair whose correlated randomness comes from a `dealer`.

Waiting for the dealer would add rounds, so a pair orders ahead, and collects when it must.

Reveals: to the dealer, the kind and size of each order, which follow from the sizes of the gates.
"""

from collections import defaultdict, deque
from dataclasses import dataclass, field

import numpy as np

from oddfellows.mpc import ring
from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.pairs import digits
from oddfellows.mpc.pairs.dealer import (
    NO_MORE,
    BitTriples,
    DigitTriples,
    Masks,
    MatrixTriple,
    Order,
    PermutedMask,
    RingTriples,
    write_order,
)
from oddfellows.mpc.pairs.pair import Batch, Gathering, Pair, Triples
from oddfellows.mpc.permutations import inverse, rows_of
from oddfellows.mpc.randomness import Stream
from oddfellows.mpc.slicing import word_count

Stocked = type[BitTriples | RingTriples]

_MOST_ANNOUNCED = 1 << 19
_MOST_IN_RESERVE = 1 << 12
# A circuit's layers shrink by half, so a surplus as large as one layer covers the rest.
_LEAST_SURPLUS, _MOST_SURPLUS = 1 << 11, 1 << 15


@dataclass(repr=False)
class _Parcel:
    """My masks for an order, and my share of their product with the peer's once it is here."""

    order: Order
    masks: Masks
    share: Array | None


@dataclass
class _Shelf:
    """Triples of one kind. `size` counts those that are `coming` too."""

    ready: Triples | None = None
    coming: deque[_Parcel] = field(default_factory=deque)
    size: int = 0


class DealtPair(Pair):
    cheap_comparisons = 16384

    def __init__(self, link: Link, first: bool, dealer: Link, seed: Array) -> None:
        super().__init__(link, first)
        self._dealer, self._stream = dealer, Stream(seed)
        self._shelves: dict[object, _Shelf] = defaultdict(_Shelf)
        self._awaited: deque[_Parcel] = deque()

    @classmethod
    async def start(cls, link: Link, first: bool, dealer: Link) -> DealtPair:
        seed = Stream().seed()
        await dealer.send(seed)
        return cls(link, first, dealer, seed)

    async def expect(self, gates: int) -> None:
        """Each order has a surplus instead."""

    async def expect_carries(self, count: int, width: int) -> None:
        words, length = word_count(min(count, _MOST_ANNOUNCED)), digits.digit_count(width)
        await self._replenish(DigitTriples, self._digit_batch(words * length), 64)
        if length > 2:
            await self._replenish(BitTriples, Batch(words * (length - 2), 2, True, True), 64)
        if length > 1:
            await self._replenish(BitTriples, Batch(words, 1, True, True), 64)

    async def finish(self) -> None:
        if not self.first:
            await self._dealer.send(NO_MORE)
        if self._awaited:
            await self._collect(self._awaited[-1])

    async def _bit_triples(self, batch: Batch) -> Triples:
        return await self._from_stock(BitTriples, batch, 64)

    async def _ring_triples(self, batch: Batch, width: int) -> Triples:
        triples = await self._from_stock(RingTriples, batch, width)
        return (
            triples if self.first else Triples(triples.bits, triples.values, triples.products[::-1])
        )

    async def matmul(
        self,
        left: Array | None,
        right: Array | None,
        shape: tuple[int, int, int],
        bits: int,
        width: int,
    ) -> Array:
        rows, inner, columns = shape
        roles = self._roles(left is not None, right is not None)
        parcel = await self._order(MatrixTriple(*roles, width, *shape))
        left_mask, right_mask = parcel.masks
        if left is not None:
            await ring.send(self.link, left - left_mask, width)
            operands = left, await ring.receive(self.link, (inner, columns), width)
        else:
            await ring.send(self.link, right - right_mask, width)
            operands = await ring.receive(self.link, (rows, inner), width), right_mask
        return np.asarray(ring.matmul(*operands, width) + await self._collect(parcel))

    async def gather(
        self, order: Array | None, table: Array | None, shape: Gathering, width: int
    ) -> Array:
        roles = self._roles(order is not None, table is not None)
        parcel = await self._order(PermutedMask(*roles, width, *shape[:3]))
        dealt_order, mask = parcel.masks
        # The dealer knows the order that it dealt, so the pair steer it to one of their own.
        if order is not None:
            steering = rows_of(inverse(dealt_order), order)
            await self.link.send(steering.astype(np.uint32))
            masked = rows_of(await ring.receive(self.link, shape[:3], width), order)
            return np.asarray(masked + rows_of(await self._collect(parcel), steering))
        await ring.send(self.link, table - mask, width)
        steering = await self.link.receive((shape.tables, shape.kept), np.uint32)
        return rows_of(await self._collect(parcel), steering % shape.rows)

    async def add_digits(self, numbers: Array, width: int) -> Array:
        planes = digits.digit_planes(numbers, width)
        rows = (digits.equals if self.first else digits.overflows)(planes).reshape(7, -1)
        triples = await self._from_stock(DigitTriples, self._digit_batch(rows.shape[1]), 64)
        if self.first:
            runs = digits.crossed(rows, await self.link.exchange(rows ^ triples.bits))
        else:
            runs = digits.crossed(await self.link.exchange(rows ^ triples.values), triples.values)
        runs ^= triples.products
        runs[1] ^= rows[-1 if self.first else 0]
        return runs.reshape(2, *planes.shape[1:])

    def _digit_batch(self, words: int) -> Batch:
        return Batch(words, digits.VALUES - 1, self.first, not self.first)

    def _roles(self, chooses: bool, offers: bool) -> tuple[bool, bool]:
        return (chooses, offers) if self.first else (offers, chooses)

    async def _from_stock(self, kind: Stocked, batch: Batch, width: int) -> Triples:
        shelf = await self._replenish(kind, batch, width, min(batch.size, _MOST_SURPLUS))
        while shelf.ready is None or len(shelf.ready) < batch.size:
            parcel = shelf.coming.popleft()
            arrived = Triples(*parcel.masks, await self._collect(parcel))
            shelf.ready = shelf.ready.followed_by(arrived) if shelf.ready else arrived
        taken, shelf.ready = shelf.ready[: batch.size], shelf.ready[batch.size :]
        shelf.size -= batch.size
        return taken

    async def _replenish(self, kind: Stocked, batch: Batch, width: int, surplus: int = 0) -> _Shelf:
        """Order enough for this batch, and a reserve that spares the next one from waiting."""
        size, fan, chooses, offers = batch
        shelf = self._shelves[kind, width, fan, chooses, offers]
        # The wider that triples are, the fewer are worth wasting.
        thrift = 1 if kind is DigitTriples else -(-fan // 2)
        reserve = min(size, _MOST_IN_RESERVE) // thrift
        if shelf.size <= size + reserve:
            more = size + reserve + (surplus + _LEAST_SURPLUS) // thrift + 1 - shelf.size
            order = kind(*self._roles(chooses, offers), width, fan, more)
            shelf.coming.append(await self._order(order))
            shelf.size += more
        return shelf

    async def _order(self, order: Order) -> _Parcel:
        if self.first:
            return _Parcel(order, order.masks(self._stream, True), order.first_share(self._stream))
        await self._dealer.send(write_order(order))
        self._awaited.append(_Parcel(order, order.masks(self._stream, False), None))
        return self._awaited[-1]

    async def _collect(self, parcel: _Parcel) -> Array:
        """The dealer answers orders in turn, so earlier ones arrive on the way."""
        while parcel.share is None:
            due = self._awaited.popleft()
            due.share = await ring.receive(self._dealer, due.order.shapes[2], due.order.width)
        return parcel.share

"""Correlated randomness from a dealer: a third node that colludes with neither of a pair.

Each member draws its masks from a stream whose seed it gave the dealer. The first also draws its
share of the masks' product. The second orders the matching share, which is all that is dealt.

Reveals: to the dealer, the kind and size of each order. It knows every mask, so it must never see
what the pair send each other. To the pair, nothing.
"""

import asyncio
import math
from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass, fields

import numpy as np

from oddfellows.mpc import ring
from oddfellows.mpc.errors import MemberError
from oddfellows.mpc.network import Array, Link, Shape
from oddfellows.mpc.pairs import digits
from oddfellows.mpc.pairs.pair import Batch, Gathering, Pair, Triples
from oddfellows.mpc.permutations import inverse, rows_of
from oddfellows.mpc.randomness import SEED_BYTES, Stream

Masks = tuple[Array, Array]

_ORDER_FIELDS = 6
_LARGEST_ORDER = 1 << 28
_ORDER_FOR_A_THREAD = 1 << 22
# A circuit's layers shrink by half, so a surplus as large as one layer covers the rest.
_LEAST_SURPLUS, _MOST_SURPLUS = 1 << 11, 1 << 15


@dataclass(frozen=True)
class _Order(ABC):
    """One correlation, between a chooser's mask and an offerer's. A member may be both."""

    first_chooses: bool
    second_chooses: bool
    width: int

    def chooses(self, first: bool) -> bool:
        return self.first_chooses if first else self.second_chooses

    @property
    @abstractmethod
    def shapes(self) -> tuple[Shape, Shape, Shape]:
        """Of a chooser's mask, an offerer's mask, and the product."""

    @abstractmethod
    def product(self, first: Masks, second: Masks) -> Array: ...

    def choosers_mask(self, stream: Stream, shape: Shape) -> Array:
        return stream.draw(shape, ring.dtype(self.width))

    def other_share(self, product: Array, share: Array) -> Array:
        return np.asarray(product - share)

    def masks(self, stream: Stream, first: bool) -> Masks:
        """Draw a member's masks. One that its role does not need has no rows."""
        (rows, *chosen), (offered_rows, *offered), _ = self.shapes
        return (
            self.choosers_mask(stream, (rows * self.chooses(first), *chosen)),
            stream.draw((offered_rows * self.chooses(not first), *offered), ring.dtype(self.width)),
        )

    def first_share(self, stream: Stream) -> Array:
        return stream.draw(self.shapes[2], ring.dtype(self.width))

    def crossed(self, first: Masks, second: Masks) -> list[Masks]:
        """Pair each chooser's mask with the other member's offered one."""
        both = [(first[0], second[1]), (second[0], first[1])]
        return both[not self.first_chooses : 1 + self.second_chooses]

    def deal(self, first: Stream, second: Stream) -> Array:
        product = self.product(self.masks(first, True), self.masks(second, False))
        return ring.pack(self.other_share(product, self.first_share(first)), self.width)


@dataclass(frozen=True)
class _BitTriples(_Order):
    fan: int
    words: int

    @property
    def shapes(self) -> tuple[Shape, Shape, Shape]:
        return (1, self.words), (self.fan, self.words), (self.fan, self.words)

    def product(self, first: Masks, second: Masks) -> Array:
        total, *others = (bits & values for bits, values in self.crossed(first, second))
        return np.asarray(total ^ others[0] if others else total)

    def other_share(self, product: Array, share: Array) -> Array:
        return np.asarray(product ^ share)


@dataclass(frozen=True)
class _DigitTriples(_BitTriples):
    @property
    def shapes(self) -> tuple[Shape, Shape, Shape]:
        return (self.fan, self.words), (self.fan, self.words), (2, self.words)

    def product(self, first: Masks, second: Masks) -> Array:
        return digits.crossed(*self.crossed(first, second)[0])


@dataclass(frozen=True)
class _RingTriples(_Order):
    fan: int
    size: int

    @property
    def shapes(self) -> tuple[Shape, Shape, Shape]:
        roles = self.first_chooses + self.second_chooses
        return (1, self.size), (self.fan, self.size), (roles, self.fan, self.size)

    def choosers_mask(self, stream: Stream, shape: Shape) -> Array:
        return stream.draw(shape, np.uint8) & 1

    def product(self, first: Masks, second: Masks) -> Array:
        return np.stack([bits * values for bits, values in self.crossed(first, second)])


@dataclass(frozen=True)
class _MatrixTriple(_Order):
    rows: int
    inner: int
    columns: int

    @property
    def shapes(self) -> tuple[Shape, Shape, Shape]:
        return (self.rows, self.inner), (self.inner, self.columns), (self.rows, self.columns)

    def product(self, first: Masks, second: Masks) -> Array:
        ((left, right),) = self.crossed(first, second)
        return ring.matmul(left, right, self.width)


@dataclass(frozen=True)
class _PermutedMask(_Order):
    tables: int
    rows: int
    columns: int

    @property
    def shapes(self) -> tuple[Shape, Shape, Shape]:
        tables = (self.tables, self.rows, self.columns)
        return tables[:2], tables, tables

    def choosers_mask(self, stream: Stream, shape: Shape) -> Array:
        return stream.permutations(*shape)

    def product(self, first: Masks, second: Masks) -> Array:
        ((order, table),) = self.crossed(first, second)
        return rows_of(table, order)


_KINDS = (_BitTriples, _DigitTriples, _RingTriples, _MatrixTriple, _PermutedMask)
_NO_MORE = np.full(1 + _ORDER_FIELDS, len(_KINDS), np.uint32)


async def deal(first: Link, second: Link) -> None:
    """Serve a pair until it has finished."""
    streams = [Stream(await link.receive(SEED_BYTES, np.uint8)) for link in (first, second)]
    while True:
        message = await second.receive(_NO_MORE.shape, _NO_MORE.dtype)
        if np.array_equal(message, _NO_MORE):
            return
        order = _read_order(message.tolist(), second.peer)
        if math.prod(order.shapes[2]) < _ORDER_FOR_A_THREAD:
            await second.send(order.deal(*streams))
        else:
            await second.send(await asyncio.to_thread(order.deal, *streams))


def _read_order(message: list[int], sender: str) -> _Order:
    number, first_chooses, second_chooses, width, *sizes = message
    roles = first_chooses + second_chooses
    if number < len(_KINDS) and 0 < width <= ring.MAX_WIDTH:
        kind = _KINDS[number]
        order = kind(
            bool(first_chooses), bool(second_chooses), width, *sizes[: len(fields(kind)) - 3]
        )
        allowed = (1, 2) if kind in (_BitTriples, _RingTriples) else (1,)
        if roles in allowed and max(map(math.prod, order.shapes)) <= _LARGEST_ORDER:
            return order
    raise MemberError(f"{sender} ordered something that a dealer does not supply")


class DealtPair(Pair):
    cheap_comparisons = 16384

    def __init__(self, link: Link, first: bool, dealer: Link, seed: Array) -> None:
        super().__init__(link, first)
        self._dealer, self._stream = dealer, Stream(seed)
        self._stock: dict[object, Triples] = {}

    @classmethod
    async def start(cls, link: Link, first: bool, dealer: Link) -> "DealtPair":
        seed = Stream().seed()
        await dealer.send(seed)
        return cls(link, first, dealer, seed)

    async def expect(self, gates: int) -> None:
        """Each order has a surplus instead."""

    async def finish(self) -> None:
        if not self.first:
            await self._dealer.send(_NO_MORE)

    async def _bit_triples(self, batch: Batch) -> Triples:
        return await self._from_stock(_BitTriples, batch, 64)

    async def _ring_triples(self, batch: Batch, width: int) -> Triples:
        triples = await self._from_stock(_RingTriples, batch, width)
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
        left_mask, right_mask, share = await self._fetch(_MatrixTriple(*roles, width, *shape))
        if left is not None:
            await ring.send(self.link, left - left_mask, width)
            operands = left, await ring.receive(self.link, (inner, columns), width)
        else:
            await ring.send(self.link, right - right_mask, width)
            operands = await ring.receive(self.link, (rows, inner), width), right_mask
        return np.asarray(share + ring.matmul(*operands, width))

    async def gather(
        self, order: Array | None, table: Array | None, shape: Gathering, width: int
    ) -> Array:
        roles = self._roles(order is not None, table is not None)
        dealt_order, mask, share = await self._fetch(_PermutedMask(*roles, width, *shape[:3]))
        # The dealer knows the order that it dealt, so the pair steer it to one of their own.
        if order is not None:
            steering = rows_of(inverse(dealt_order), order)
            await self.link.send(steering.astype(np.uint32))
            masked = await ring.receive(self.link, shape[:3], width)
            return np.asarray(rows_of(share, steering) + rows_of(masked, order))
        await ring.send(self.link, table - mask, width)
        steering = await self.link.receive((shape.tables, shape.kept), np.uint32)
        return rows_of(share, steering % shape.rows)

    async def add_digits(self, numbers: Array, width: int) -> Array:
        planes = digits.digit_planes(numbers, width)
        rows = (digits.equals if self.first else digits.overflows)(planes).reshape(7, -1)
        batch = Batch(rows.shape[1], len(rows), self.first, not self.first)
        triples = await self._from_stock(_DigitTriples, batch, 64)
        if self.first:
            runs = digits.crossed(rows, await self.link.exchange(rows ^ triples.bits))
        else:
            runs = digits.crossed(await self.link.exchange(rows ^ triples.values), triples.values)
        runs ^= triples.products
        runs[1] ^= rows[-1 if self.first else 0]
        return runs.reshape(2, *planes.shape[1:])

    def _roles(self, chooses: bool, offers: bool) -> tuple[bool, bool]:
        return (chooses, offers) if self.first else (offers, chooses)

    async def _from_stock(
        self, kind: type[_BitTriples | _RingTriples], batch: Batch, width: int
    ) -> Triples:
        size, fan, chooses, offers = batch
        key = (kind, width, fan, chooses, offers)
        stock = self._stock.get(key)
        if stock is None or len(stock) < size:
            surplus = (min(size, _MOST_SURPLUS) + _LEAST_SURPLUS) * 2 // max(fan, 2)
            order = kind(*self._roles(chooses, offers), width, fan, size + surplus)
            stock = Triples(*await self._fetch(order))
        self._stock[key] = stock[size:]
        return stock[:size]

    async def _fetch(self, order: _Order) -> tuple[Array, Array, Array]:
        """Return my masks, and my share of their product with the peer's."""
        if self.first:
            return *order.masks(self._stream, True), order.first_share(self._stream)
        numbers = (_KINDS.index(type(order)), *astuple(order))
        await self._dealer.send(np.resize(np.array(numbers, np.uint32), _NO_MORE.shape))
        masks = order.masks(self._stream, False)
        return *masks, await ring.receive(self._dealer, order.shapes[2], order.width)

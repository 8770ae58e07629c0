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
from oddfellows.mpc.permutations import rows_of
from oddfellows.mpc.randomness import SEED_BYTES, Stream

Masks = tuple[Array, Array]

_ORDER_FIELDS = 6
_LARGEST_ORDER = 1 << 28
_ORDER_FOR_A_THREAD = 1 << 22


@dataclass(frozen=True)
class Order(ABC):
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
class BitTriples(Order):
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
class DigitTriples(BitTriples):
    @property
    def shapes(self) -> tuple[Shape, Shape, Shape]:
        return (self.fan, self.words), (self.fan, self.words), (2, self.words)

    def product(self, first: Masks, second: Masks) -> Array:
        return digits.crossed(*self.crossed(first, second)[0])


@dataclass(frozen=True)
class RingTriples(Order):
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
class MatrixTriple(Order):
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
class PermutedMask(Order):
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


_KINDS = (BitTriples, DigitTriples, RingTriples, MatrixTriple, PermutedMask)
NO_MORE = np.full(1 + _ORDER_FIELDS, len(_KINDS), np.uint32)


async def deal(first: Link, second: Link) -> None:
    """Serve a pair until it has finished."""
    streams = [Stream(await link.receive(SEED_BYTES, np.uint8)) for link in (first, second)]
    while True:
        message = await second.receive(NO_MORE.shape, NO_MORE.dtype)
        if np.array_equal(message, NO_MORE):
            return
        order = _read_order(message.tolist(), second.peer)
        if math.prod(order.shapes[2]) < _ORDER_FOR_A_THREAD:
            await second.send(order.deal(*streams))
        else:
            await second.send(await asyncio.to_thread(order.deal, *streams))


def write_order(order: Order) -> Array:
    numbers = (_KINDS.index(type(order)), *astuple(order))
    return np.resize(np.array(numbers, np.uint32), NO_MORE.shape)


def _read_order(message: list[int], sender: str) -> Order:
    number, first_chooses, second_chooses, width, *sizes = message
    roles = first_chooses + second_chooses
    if number < len(_KINDS) and 0 < width <= ring.MAX_WIDTH:
        kind = _KINDS[number]
        order = kind(
            bool(first_chooses), bool(second_chooses), width, *sizes[: len(fields(kind)) - 3]
        )
        allowed = (1, 2) if kind in (BitTriples, RingTriples) else (1,)
        if roles in allowed and max(map(math.prod, order.shapes)) <= _LARGEST_ORDER:
            return order
    raise MemberError(f"{sender} ordered something that a dealer does not supply")

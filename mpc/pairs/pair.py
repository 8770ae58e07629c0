"""Products of what two members hold privately: all the talking that the engine's gates need.

Each operation returns fresh shares of its result, and reveals nothing: a member receives only
values under one-time masks. The masks are correlated randomness, from a dealer or from oblivious
transfer. An argument is None at the member who does not hold it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from oddfellows.mpc import ring
from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.pairs.digits import digit_count
from oddfellows.mpc.slicing import unpack_bits


class Batch(NamedTuple):
    """`size` products, each of one bit with `fan` values, as one member of the pair sees them."""

    size: int
    fan: int
    chooses: bool
    """Whether I hold bits, for the peer's values."""
    offers: bool
    """Whether I hold values, for the peer's bits."""


class Gathering(NamedTuple):
    """`kept` of the `rows` of each of several tables."""

    tables: int
    rows: int
    columns: int
    kept: int


@dataclass(frozen=True)
class Triples:
    """My random bits and values, and my shares of their products with the peer's.

    The last axis of each runs over the batch. A part that my role does not need has no rows.
    """

    bits: Array = field(repr=False)
    values: Array = field(repr=False)
    products: Array = field(repr=False)

    def __len__(self) -> int:
        return int(self.products.shape[-1])

    def __getitem__(self, part: slice) -> Triples:
        return Triples(self.bits[..., part], self.values[..., part], self.products[..., part])

    def followed_by(self, more: Triples) -> Triples:
        parts = zip(vars(self).values(), vars(more).values(), strict=True)
        return Triples(*(np.concatenate(both, axis=-1) for both in parts))


class Gatherer(Protocol):
    async def gather(
        self, order: Array | None, table: Array | None, shape: Gathering, width: int
    ) -> Array: ...


class Pair(ABC):
    """One member's end of a pair in the committee."""

    cheap_comparisons: int
    """About how many comparisons cost as much as the rounds that one of them takes."""

    def __init__(self, link: Link, first: bool) -> None:
        self.link, self.first = link, first

    @abstractmethod
    async def expect(self, gates: int) -> None:
        """Get ready for about this many AND gates."""

    async def expect_carries(self, count: int, width: int) -> None:
        """Get ready to find the carry out of this many sums of our numbers."""
        await self.expect(count * digit_count(width))

    async def finish(self) -> None:  # noqa: B027
        """Say that nothing more is needed."""

    @abstractmethod
    async def _bit_triples(self, batch: Batch) -> Triples:
        """Words of bits (1, size), values (fan, size), and products XORed into (fan, size)."""

    @abstractmethod
    async def _ring_triples(self, batch: Batch, width: int) -> Triples:
        """Bits (1, size), values (fan, size), and products (roles, fan, size), mine first."""

    @abstractmethod
    async def matmul(
        self,
        left: Array | None,
        right: Array | None,
        shape: tuple[int, int, int],
        bits: int,
        width: int,
    ) -> Array:
        """Share `left @ right`, (n, d) by (d, m), where `left` is below 2**bits."""

    @abstractmethod
    async def gather(
        self, order: Array | None, table: Array | None, shape: Gathering, width: int
    ) -> Array:
        """Share the rows of each `table` that its `order` names. No row is named twice."""

    @abstractmethod
    async def add_digits(self, numbers: Array, width: int) -> Array:
        """Share, in words (2, digits, size), which digits of our sums make and pass a carry.

        The digits may be of any length.
        """

    async def conjoin(self, bits: Array, values: Array, batch: Batch) -> Array:
        """Share (my `bits` AND the peer's values) XOR (the peer's bits AND my `values`)."""
        triples = await self._bit_triples(batch)
        masked = np.concatenate((triples.bits, triples.values))
        if batch.chooses:
            masked[0] ^= bits
        if batch.offers:
            masked[-batch.fan :] ^= values
        await self.link.send(masked)
        rows = batch.offers + batch.chooses * batch.fan
        theirs = await self.link.receive((rows, batch.size), np.uint64)
        share = triples.products
        if batch.chooses:
            share = share ^ (bits & theirs[-batch.fan :])
        if batch.offers:
            share = share ^ (theirs[0] & triples.values)
        return share

    async def select(self, bits: Array, values: Array, batch: Batch, width: int) -> Array:
        """Share my `bits` times the peer's values, plus the peer's bits times my `values`."""
        triples = await self._ring_triples(batch, width)
        shape = (batch.fan, batch.size)
        message = []
        if batch.chooses:
            flips = bits ^ triples.bits[0]
            message.append(np.packbits(flips, bitorder="little"))
        if batch.offers:
            message.append(ring.pack(values - triples.values, width))
        await self.link.send(np.concatenate(message))
        flip_bytes = batch.offers * -(-batch.size // 8)
        value_bytes = batch.chooses * ring.packed_size(batch.fan * batch.size, width)
        theirs = await self.link.receive(flip_bytes + value_bytes, np.uint8)
        share = np.zeros(shape, ring.dtype(width))
        if batch.chooses:
            masked = ring.unpack(theirs[flip_bytes:], shape, width)
            share += choosers_share(bits, flips, masked, triples.products[0])
        if batch.offers:
            their_flips = unpack_bits(theirs[:flip_bytes], batch.size)
            share += offerers_share(their_flips, triples.values, triples.products[-1])
        return share


# A chooser has a bit s and a random one a, and announces the flip f = s XOR a. An offerer has a
# value x and a random one b, and announces x - b. They share ab, and
#     sx = s(x - b) + fb + (1 - 2f)ab.


def choosers_share(bits: Array, flips: Array, masked: Array, product: Array) -> Array:
    return np.asarray(bits * masked + (1 - 2 * flips.astype(product.dtype)) * product)


def offerers_share(flips: Array, mask: Array, product: Array) -> Array:
    return np.asarray(product + flips * (mask - 2 * product))

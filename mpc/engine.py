"""The gates that every protocol is made of, on shares that a committee holds.

Every node in a job makes the same calls. A node outside the committee gives inputs and receives
openings; for everything else it holds placeholders, and neither sends nor receives.

Reveals: only what `open` is asked to. The rest is safe from any coalition that lacks one member
    of the committee or, where there is a dealer, from any one node.
Assumes: nodes follow the protocol, over private, authenticated links.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator
from contextlib import asynccontextmanager

import numpy as np
from numpy.typing import ArrayLike

from oddfellows.mpc import ring
from oddfellows.mpc.committee import Committee
from oddfellows.mpc.network import Array, Network, Shape, together
from oddfellows.mpc.pairs.dealer import deal
from oddfellows.mpc.pairs.dealt import DealtPair
from oddfellows.mpc.pairs.digits import digit_count
from oddfellows.mpc.pairs.oblivious import ObliviousPair
from oddfellows.mpc.pairs.pair import Batch, Gatherer, Gathering, Pair
from oddfellows.mpc.permutations import rows_of
from oddfellows.mpc.randomness import SEED_BYTES, Stream
from oddfellows.mpc.shares import Bits, Ints
from oddfellows.mpc.slicing import unpack_bits, word_count

Operands = tuple[Array | None, Array | None]
"""The chooser's and the offerer's: I hold one of them."""


class Engine:
    """One node's end of a computation. It does one thing at a time: see `assemble`."""

    def __init__(
        self, net: Network, committee: Committee, pairs: dict[str, Pair], seeds: dict[str, Array]
    ) -> None:
        self.net, self.me, self.committee = net, net.me, committee
        self.inside = net.me in committee.members
        self.pairs = pairs
        self._everyone = frozenset(committee.members)
        self._common = {peer: Stream(seed) for peer, seed in seeds.items()}
        self._stream = Stream()

    def adopt(self, share: Array, width: int) -> Ints:
        """Take up a value whose shares the committee already holds."""
        return Ints(ring.elements(share, width), width, self._everyone)

    def placeholder(self, shape: Shape, width: int) -> Ints:
        """What a node outside the committee holds of any result."""
        return self.adopt(np.zeros(shape, ring.dtype(width)), width)

    def constant(self, values: ArrayLike, width: int) -> Ints:
        elements = ring.elements(values, width)
        return self._private(self.committee.members[0], elements, elements.shape, width)

    def random_bits(self, planes: Shape, shape: Shape) -> Bits:
        """Return bits that are uniform if any one member's randomness is."""
        size = (*planes, word_count(math.prod(shape)))
        words = self._stream.draw(size) if self.inside else np.zeros(size, np.uint64)
        return Bits(words, shape, self._everyone)

    def invert(self, bits: Bits) -> Bits:
        return bits.linear(np.invert) if self.me == min(bits.holders) else bits

    def split(self, value: Ints) -> list[Ints]:
        """Return each holder's share as a value of its own."""
        return [
            self._private(holder, value.share, value.shape, value.width)
            for holder in self._in_order(value.holders)
        ]

    async def input(self, owner: str, values: ArrayLike | None, shape: Shape, width: int) -> Ints:
        """Share the `owner`'s values. Other nodes' `values` are ignored."""
        if owner in self._everyone:
            return self._private(owner, values, shape, width)
        *seeded, last = self.committee.members
        if self.me == owner:
            rest = self._private(owner, values, shape, width).share
            for member in seeded:
                seed = self._stream.seed()
                await self.net.link(member).send(seed)
                rest = rest - Stream(seed).draw(shape, rest.dtype)
            await ring.send(self.net.link(last), rest, width)
        elif self.me == last:
            return self.adopt(await ring.receive(self.net.link(owner), shape, width), width)
        elif self.inside:
            seed = await self.net.link(owner).receive(SEED_BYTES, np.uint8)
            return self.adopt(Stream(seed).draw(shape, ring.dtype(width)), width)
        return self.placeholder(shape, width)

    async def inputs(
        self, owners: Iterable[str], mine: ArrayLike | None, shape: Shape, width: int
    ) -> list[Ints]:
        return [await self.input(owner, mine, shape, width) for owner in owners]

    async def open(self, value: Ints | Bits, to: Collection[str]) -> Array | None:
        """Reveal a value `to` these nodes, and return None at the others.

        Shares are drawn afresh first, so that they show nothing of how the value was made.
        Openings to different nodes may run `together`.
        """
        if isinstance(value, Bits):
            words = await self._open(value.share, 64, to, np.bitwise_xor, np.bitwise_xor, value)
            if words is None:
                return None
            return unpack_bits(words, value.count).reshape(*words.shape[:-1], *value.shape) > 0
        total = await self._open(value.share, value.width, to, np.add, np.subtract, value)
        return None if total is None else ring.reduce(total, value.width)

    async def expect(self, gates: int) -> None:
        """Say that about this many AND gates are coming, so that they wait for randomness once."""
        await together(pair.expect(gates) for pair in self.pairs.values())

    async def expect_carries(self, like: Ints, count: int) -> None:
        """Say that the top bits of this many values, which two members hold, will be needed."""
        for pair, _, _ in self._meetings(like.holders, like.holders):
            await pair.expect_carries(count, like.width - 1)

    async def conjoin(self, x: Bits, y: Bits) -> Bits:
        """AND. With one more leading axis, `y` holds several values to AND with the same `x`."""
        share = x.share & y.share
        bits = x.share.reshape(-1)
        values = y.share.reshape(len(y) if y.share.ndim > x.share.ndim else 1, len(bits))
        for product in await together(
            pair.conjoin(bits, values, Batch(len(bits), len(values), chooses, offers))
            for pair, chooses, offers in self._meetings(x.holders, y.holders)
        ):
            share ^= product.reshape(share.shape)
        return Bits(share, x.shape, x.holders | y.holders)

    async def add_digits(self, x: Ints) -> Bits:
        """Say which digits make a carry and which pass one on, as two holders' shares are added."""
        size = (2, digit_count(x.width), word_count(len(x)))
        runs = np.zeros(size, np.uint64)
        for pair, _, _ in self._meetings(x.holders, x.holders):
            runs = await pair.add_digits(x.share, x.width)
        return Bits(runs, x.shape, x.holders)

    async def multiply(self, bits: Bits, ints: Ints) -> Ints:
        """Keep the `ints` whose bit is 1. They may have one more leading axis than the bits."""
        mine = unpack_bits(bits.share, bits.count).reshape(-1)
        fan = len(ints) if len(ints.shape) > bits.share.ndim - 1 + len(bits.shape) else 1
        x = ints.reshape(fan, len(mine))
        if len(bits.holders | x.holders) <= 2:
            # With the bit shared as s XOR t, my share x gives sx + t(1 - 2s)x.
            local = x * mine
            cross = await self._select(mine, bits.holders, x - local * 2)
            return (local + cross).reshape(*ints.shape)
        product = x * 0
        for holder in self._in_order(bits.holders):
            change = x - product * 2
            product += await self._select(mine, frozenset([holder]), change)
            if self.me == holder:
                product += change * mine
        return product.reshape(*ints.shape)

    async def to_ints(self, bits: Bits, width: int) -> Ints:
        shape = (*bits.share.shape[:-1], *bits.shape)
        first = self._in_order(bits.holders)[0]
        return await self.multiply(bits, self._private(first, np.ones(shape, bool), shape, width))

    async def matmul(self, left: Ints, right: Ints, bits: int | None = None) -> Ints:
        """Return `left @ right`. If one member holds `left`, it may be known to fit in `bits`."""
        width, holders = left.width, left.holders | right.holders
        if right.width != width or (bits and len(left.holders) > 1):
            raise ValueError("a product needs one ring, and only a private factor can be narrow")
        shape = (len(left), len(right), right.shape[1])

        async def cross(pair: Pair, chooses: bool, offers: bool) -> list[Array]:
            turns: list[Operands] = [(left.share, None)] * chooses
            turns += [(None, right.share)] * offers
            return [
                await pair.matmul(*operands, shape, bits or width, width)
                for operands in (turns if pair.first else turns[::-1])
            ]

        if self.me in left.holders & right.holders:
            share = ring.matmul(left.share, right.share, width)
        else:
            share = np.zeros(shape[::2], ring.dtype(width))
        meetings = self._meetings(left.holders, right.holders)
        for products in await together(cross(*meeting) for meeting in meetings):
            share = sum(products, share)
        return Ints(share, width, holders)

    async def gather(
        self,
        owner: str,
        order: Array | None,
        tables: Ints,
        kept: int,
        by: Callable[[Pair], Gatherer] = lambda pair: pair,
    ) -> Ints:
        """Take `kept` different rows of each table, in an `order` that one member alone knows.

        `tables` is (tables, rows, columns), and `order` is (tables, kept).
        """
        count, rows, columns = tables.shape
        shape = Gathering(count, rows, columns, kept)
        order = order if self.me == owner else None
        if order is not None:
            share, offered = rows_of(tables.share, order), None
        else:
            share, offered = np.zeros((count, kept, columns), tables.share.dtype), tables.share
        gathered = await together(
            by(pair).gather(order, offered, shape, tables.width)
            for pair, _, _ in self._meetings({owner}, tables.holders)
        )
        return Ints(sum(gathered, share), tables.width, tables.holders | {owner})

    def _private(self, holder: str, values: ArrayLike | None, shape: Shape, width: int) -> Ints:
        if self.me != holder:
            return Ints(np.zeros(shape, ring.dtype(width)), width, frozenset([holder]))
        if values is None:
            raise ValueError("the owner of an input must give it")
        return Ints(ring.elements(values, width).reshape(shape), width, frozenset([holder]))

    def _in_order(self, members: Collection[str]) -> list[str]:
        return [member for member in self.committee.members if member in members]

    def _meetings(
        self, choosers: Collection[str], offerers: Collection[str]
    ) -> Iterator[tuple[Pair, bool, bool]]:
        """Yield each of my pairs that has a cross term, and whether I choose and offer in it."""
        for peer, pair in self.pairs.items():
            chooses = self.me in choosers and peer in offerers
            offers = self.me in offerers and peer in choosers
            if chooses or offers:
                yield pair, chooses, offers

    async def _select(self, bits: Array, choosers: frozenset[str], x: Ints) -> Ints:
        """Add up each chooser's own bits times the other members' shares."""
        fan, size = x.shape
        products = await together(
            pair.select(bits, x.share, Batch(size, fan, chooses, offers), x.width)
            for pair, chooses, offers in self._meetings(choosers, x.holders)
        )
        return Ints(sum(products, np.zeros_like(x.share)), x.width, choosers | x.holders)

    async def _open(
        self,
        share: Array,
        width: int,
        to: Collection[str],
        add: np.ufunc,
        subtract: np.ufunc,
        value: Ints | Bits,
    ) -> Array | None:
        if isinstance(value, Bits) and value.count % 64:
            # The rest of the last word holds the gates' results on whatever was there.
            share = share.copy()
            share[..., -1] &= np.uint64((1 << value.count % 64) - 1)
        for peer, stream in self._common.items():
            combine = add if self.pairs[peer].first else subtract
            share = combine(share, stream.draw(share.shape, share.dtype))
        if self.inside:
            message = ring.pack(share, width)
            for receiver in to:
                if receiver != self.me:
                    await self.net.link(receiver).send(message)
        if self.me not in to:
            return None
        total = share if self.inside else np.zeros_like(share)
        for member in self.committee.members:
            if member != self.me:
                total = add(total, await ring.receive(self.net.link(member), share.shape, width))
        return total


@asynccontextmanager
async def assemble(net: Network, committee: Committee) -> AsyncIterator[Engine]:
    """Set up an engine. Computations that run side by side each need one, on a lane of its own."""
    members, dealing = committee.members, net.lane("dealer")
    pairs: dict[str, Pair] = {}
    seeds: dict[str, Array] = {}
    if net.me in members:
        place = members.index(net.me)
        for peer in members[place + 1 :] + members[:place]:
            link, first = net.link(peer), members.index(peer) > place
            if first:
                seeds[peer] = Stream().seed()
                await link.send(seeds[peer])
            else:
                seeds[peer] = await link.receive(SEED_BYTES, np.uint8)
            if committee.dealer:
                pairs[peer] = await DealtPair.start(link, first, dealing.link(committee.dealer))
            else:
                pairs[peer] = ObliviousPair(link, first)
    try:
        async with asyncio.TaskGroup() as background:
            if net.me == committee.dealer:
                background.create_task(deal(*map(dealing.link, members)))
            yield Engine(net, committee, pairs, seeds)
            await together(pair.finish() for pair in pairs.values())
    except ExceptionGroup as failures:
        failure = failures.exceptions[0]
        raise failure from failure.__cause__

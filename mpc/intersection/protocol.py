"""Which digests every party holds.

Each party works out a 64-bit share for each of its digests, such that the shares of a digest that
all hold XOR to zero. The others hide theirs in a table each, and the leader, who has the fewest
digests, looks its own up in those tables and tells the others which came to zero.

A share has two kinds of term. Masks that each pair of followers draws from a seed make a table
useless without all the others, so an id that only some parties hold stays hidden. Oblivious
functions keep a coalition from trying a digest that one of its members lacks: that member's term
is missing, and it comes from a holder outside the coalition. So the leader asks `collusion`
holders, and a follower, who gains nothing unless the leader is with it, asks one fewer. This is
the conditional zero-sharing of Kolesnikov, Matania, Pinkas, Rosulek and Trieu, "Practical
Multi-party Private Set Intersection from Symmetric-Key Techniques" (2017), with fewer pairs.

Inputs: the digests are private. The parties and the size of each one's set are public.
Reveals: to every party, the digests common to all, in ascending order. Nothing else, to any
    `collusion` of them. Who is not a party receives nothing. A digest passes for common by
    mistake at a chance of 2**-64, so any of up to 2**24 does at 2**-40.
Assumes: parties follow the protocol, over private, authenticated channels.
"""

import math
from collections.abc import Mapping
from functools import cache, partial

import numpy as np

from oddfellows.mpc.errors import MemberError
from oddfellows.mpc.intersection.digests import SortedDigests, locate
from oddfellows.mpc.intersection.oprf import Asker, Holder, Question
from oddfellows.mpc.intersection.store import Store, table_rows
from oddfellows.mpc.network import Array, Link, Network, together
from oddfellows.mpc.ot.blocks import BLOCK_BYTES, Permutation
from oddfellows.mpc.randomness import Stream

SLICE_KEYS = 1 << 16
"""About as many digests as are worked on at a time, so that their tables stay in the cache."""
LANES = 6
"""Slices under way at once. More hide a slow link's delay, and fewer hold less in memory."""


async def intersect(
    net: Network, mine: SortedDigests, sizes: Mapping[str, int], collusion: int
) -> Array:
    """Return my rows whose digests all parties hold, in ascending order of digest.

    Every party in `sizes` runs this. Sets of one size are first tested for equality, by
    intersecting their fingerprints, which reveals that one bit.
    """
    if len(sizes) == 1:
        return mine.rows
    if not min(sizes.values()):
        return mine.rows[:0]
    party = _Party(net, sorted(sizes, key=sizes.__getitem__), min(collusion, len(sizes) - 1))
    await party.meet()
    if len(set(sizes.values())) == 1:
        equal = await party.common(net, 0, mine.fingerprint(), dict.fromkeys(sizes, 1))
        if len(equal):
            return mine.rows
    spans = mine.slices(math.ceil(max(sizes.values()) / SLICE_KEYS))
    expected = {name: size / len(spans) for name, size in sizes.items()}
    common = np.zeros(len(mine.rows), bool)

    async def work(lane: int) -> None:
        for number, span in list(enumerate(spans, 1))[lane::LANES]:
            at = await party.common(net.lane(f"slices {lane}"), number, mine.blocks[span], expected)
            common[span][at] = True

    await together(map(work, range(LANES)))
    return mine.rows[common]


def holders_of(asker: str, parties: list[str], collusion: int) -> list[str]:
    """Return whose functions a party asks for. The leader is the first of the `parties`."""
    leader, *followers = parties
    if asker == leader:
        return followers[: max(collusion, 1)]
    place = followers.index(asker)
    return [followers[(place + step) % len(followers)] for step in range(1, collusion)]


class _Party:
    def __init__(self, net: Network, parties: list[str], collusion: int) -> None:
        self._net = net
        self._leader, *self._followers = parties
        self._holders_of = {name: holders_of(name, parties, collusion) for name in parties}
        self._asking: dict[str, Asker] = {}
        self._holding: dict[str, Holder] = {}
        self._mask_seeds: list[bytes] = []

    async def meet(self) -> None:
        net, me = self._net, self._net.me

        async def ask(holder: str) -> None:
            self._asking[holder] = await Asker.meet(net.lane(f"ask {me}").link(holder))

        async def hold(asker: str) -> None:
            self._holding[asker] = await Holder.meet(net.lane(f"ask {asker}").link(asker))

        async def mask(peer: str) -> None:
            seed = Stream().seed()
            joint = seed ^ await net.link(peer).exchange(seed)
            self._mask_seeds.append(joint.tobytes())

        await together(
            [
                *map(ask, self._holders_of[me]),
                *(hold(asker) for asker, holders in self._holders_of.items() if me in holders),
                *(mask(peer) for peer in self._followers if self._leader != me != peer),
            ]
        )

    async def common(
        self, net: Network, number: int, keys: Array, expected: Mapping[str, float]
    ) -> Array:
        """Return which of one slice's sorted keys all hold. Each party has about `expected`."""
        placed = cache(partial(Store, keys))

        def store(party: str) -> Store:
            return placed(table_rows(expected[party]))

        share = np.zeros(len(keys), np.uint64)
        for seed in self._mask_seeds:
            share ^= _mask(seed, number, keys)
        if self._asking:
            question = Question(store(net.me))
            for name, asker in self._asking.items():
                share ^= await asker.ask(net.link(name), number, question)
        for name, holder in self._holding.items():
            share ^= await holder.answer(net.link(name), number, store(name))
        if net.me != self._leader:
            return await _follow(net.link(self._leader), store(net.me), share)
        for name in self._followers:
            table = await net.link(name).receive((store(name).rows, 1), np.uint64)
            share ^= store(name).decode(table)[:, 0]
        places = np.flatnonzero(share == 0)
        common = keys.take(places, axis=0).tobytes()
        for name in self._followers:
            await net.link(name).send_bytes(common)
        return places


def _mask(seed: bytes, number: int, keys: Array) -> Array:
    """A set of one is its own fingerprint, so the number keeps it from getting one mask twice."""
    return Permutation(b"mask %d " % number + seed)(keys)[:, 0]


async def _follow(leader: Link, store: Store, share: Array) -> Array:
    await leader.send(store.hide(share[:, None]))
    # The limit is public: an error that named the number of my keys would give it away.
    common = await leader.receive_bytes(store.rows * BLOCK_BYTES)
    blocks = np.frombuffer(common, np.uint64, len(common) // BLOCK_BYTES * 2)
    places = locate(store.keys, blocks.reshape(-1, 2))
    if places is None:
        raise MemberError(f"{leader.peer} broke the protocol: it named an id that is not common")
    return places

"""Drawing from a public distribution, so that no member learns the outcome.

This is Walker's alias method (1977): a uniform number picks a bucket, and a toss against that
bucket's threshold keeps the number or gives its alias. The toss is most of the cost, one gate for
each bit of the threshold. So thresholds are half as long as the error would demand, and what they
leave out becomes a second table, needed once in 2**precision draws. Two draws hardly ever both
need it, so they can share one outcome of it.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from oddfellows.mpc.engine import Engine
from oddfellows.mpc.lookup import one_hot
from oddfellows.mpc.network import Array
from oddfellows.mpc.shares import Bits
from oddfellows.mpc.slicing import word_count

_SHARING = 15
"""The most draws that share one outcome of the second table."""


def precision_for(draws: int, security: int) -> int:
    """Return the precision at which this many draws are within 2**-security of exact ones.

    A draw goes wrong if it runs past both tables, or if it and another share what they both need.
    Each has chance 4**-precision, and a draw answers for half of its 14 pairs: 8 chances in all.
    """
    chances = draws * (_SHARING + 1) // 2
    return -(-(security + (chances - 1).bit_length()) // 2)


async def draw(
    engine: Engine, weights: Sequence[Sequence[int]], count: int, precision: int
) -> Bits:
    """Draw `count` outcomes from each distribution, which is given by 2**k whole `weights`.

    Output: planes (k, distributions), the outcomes' binary digits from the lowest.
    Reveals: nothing. Every random bit is the XOR of one from each member of the committee.
    """
    digits = (len(weights[0]) - 1).bit_length()
    words = word_count(count)
    spare = -(-words // _SHARING)
    shape = (64 * (words + spare),)
    await engine.expect(len(weights) * (precision + 2 * digits) * shape[0])
    numbers = engine.random_bits((digits, len(weights)), shape)
    tosses = engine.random_bits((precision, len(weights)), shape)

    tables = [_two_tables(row, precision) for row in weights]
    hot = await one_hot(engine, numbers, 1 << digits)
    buckets = hot.linear(partial(_look_up, tables, words))
    to_alias, undecided = await _toss(engine, buckets[:precision], tosses)
    outcomes = numbers ^ await engine.conjoin(to_alias, buckets[precision:])

    def pick(bits: Bits, columns: Array) -> Bits:
        return Bits(bits.share[..., columns], (count,), bits.holders)

    own = np.arange(words)
    first, second = pick(outcomes, own), pick(outcomes, words + own // _SHARING)
    return first ^ await engine.conjoin(pick(undecided, own), first ^ second)


async def _toss(engine: Engine, terms: Bits, tosses: Bits) -> tuple[Bits, Bits]:
    """Return the XOR of the terms up to the first toss that is 0, and whether there is none."""
    while len(terms) > 1:
        even = len(terms) // 2 * 2
        later = Bits.concatenate([terms[None, 1:even:2], tosses[None, 1:even:2]])
        reached = await engine.conjoin(tosses[:even:2], later)
        terms = Bits.concatenate([terms[:even:2] ^ reached[0], terms[even:]])
        tosses = Bits.concatenate([reached[1], tosses[even:]])
    return terms[0], tosses[0]


def _look_up(tables: Sequence[tuple[Array, Array]], words: int, hot: Array) -> Array:
    """Read the first `words` from each first table, and the rest from each second."""
    entries = np.empty((len(tables[0][0]), *hot.shape[1:]), np.uint64)
    for index, pair in enumerate(tables):
        for table, span in zip(pair, (slice(words), slice(words, None)), strict=True):
            for plane, buckets in enumerate(table):
                entries[plane, index, span] = np.bitwise_xor.reduce(hot[buckets, index, span])
    return entries


def _two_tables(weights: Sequence[int], precision: int) -> tuple[Array, Array]:
    masses, rest = _round_down(weights, precision)
    return _table(masses, precision), _table(_round_down(rest, precision)[0], precision)


def _round_down(weights: Sequence[int], precision: int) -> tuple[list[int], list[int]]:
    """Split off masses that fill all but one of each bucket's 2**precision units.

    Return them, and the exact weights of what is left.
    """
    units, total = len(weights) << precision, sum(weights)
    masses = [weight * units // total for weight in weights]
    masses[masses.index(max(masses))] -= sum(masses) - (units - len(weights))
    rest = [weight * units - mass * total for weight, mass in zip(weights, masses, strict=True)]
    return masses, rest


def _table(masses: Sequence[int], precision: int) -> Array:
    """Return planes of booleans by bucket: the terms of its toss, then its number XOR its alias."""
    full = (1 << precision) - 1
    kept, aliases = list(masses), list(range(len(masses)))
    light = [bucket for bucket, mass in enumerate(kept) if mass < full]
    heavy = [bucket for bucket, mass in enumerate(kept) if mass > full]
    while light:
        bucket, donor = light.pop(), heavy[-1]
        aliases[bucket] = donor
        kept[donor] -= full - kept[bucket]
        if kept[donor] <= full:
            heavy.pop()
        if kept[donor] < full:
            light.append(donor)
    # The first 0 is toss j with chance 2**-j, and picks the threshold's jth digit after the point.
    thresholds = full - np.array(kept)
    terms = (thresholds ^ thresholds >> 1) >> np.arange(precision)[::-1, None]
    changes = np.array(aliases) ^ np.arange(len(masses))
    digits = np.arange((len(masses) - 1).bit_length())
    return np.asarray(np.concatenate([terms, changes >> digits[:, None]]) & 1, bool)

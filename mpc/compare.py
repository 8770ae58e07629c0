"""Comparison of shared integers, in a number of rounds that is logarithmic in their width.

The sign of a value is the top bit of the sum of its shares, so comparing is adding, bit-sliced.

Reveals: nothing.
"""

import math
from collections.abc import Awaitable, Callable
from functools import reduce
from operator import xor

import numpy as np

from oddfellows.mpc import ring
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.network import Array
from oddfellows.mpc.shares import Bits, Ints
from oddfellows.mpc.slicing import pack_bits, planes_of, word_count

_VALUES_AT_ONCE = 1 << 19
_LEAST_TO_RIPPLE = 1 << 16


async def less(engine: Engine, a: Ints, b: Ints) -> Bits:
    """Return a < b, for values from 0 to below 2**(width - 1)."""
    return await is_negative(engine, a - b)


async def is_negative(engine: Engine, x: Ints) -> Bits:
    """Return the top bit."""

    async def circuit(part: Ints) -> Bits:
        if len(part.holders) == 1 or x.width == 1:
            return _top_bits(part)
        if len(part.holders) == 2:
            runs = await engine.add_digits(part.narrow(x.width - 1))
            return _top_bits(part) ^ await _carry(engine, runs)
        a, b = await _two_addends(engine, part)
        if len(part) >= _LEAST_TO_RIPPLE:
            return a[-1] ^ b[-1] ^ await _rippled_carry(engine, a[:-1], b[:-1])
        runs = Bits.stack([await engine.conjoin(a[:-1], b[:-1]), a[:-1] ^ b[:-1]])
        return a[-1] ^ b[-1] ^ await _carry(engine, runs)

    return await _in_slices(engine, x, circuit)


async def is_zero(engine: Engine, x: Ints) -> Bits:
    async def circuit(part: Ints) -> Bits:
        if len(part.holders) <= 2:
            mine, *theirs = engine.split(part)
            differ = reduce(xor, (_planes(engine, -x) for x in theirs), _planes(engine, mine))
        else:
            # A sum is zero just where each position's XOR equals the OR of the one below.
            a, b = await _two_addends(engine, part)
            differ = a ^ b ^ (a ^ b ^ await engine.conjoin(a, b)).linear(_doubled)
        return await all_of(engine, engine.invert(differ))

    return await _in_slices(engine, x, circuit)


async def all_of(engine: Engine, planes: Bits) -> Bits:
    """AND the planes along the first axis."""
    while len(planes) > 1:
        half = len(planes) // 2
        joined = await engine.conjoin(planes[:half], planes[half : 2 * half])
        planes = Bits.concatenate([joined, planes[2 * half :]])
    return planes[0]


async def widen(engine: Engine, x: Ints, width: int) -> Ints:
    """Return the same values, from 0 to below 2**x.width, in a wider ring."""
    if width <= x.width:
        return x.narrow(width)
    total = Ints(ring.elements(ring.reduce(x.share, x.width), width), width, x.holders)
    # The shares' sum overflows by fewer times than there are holders. Clear those bits in turn.
    for bit in range(x.width, min(width, x.width + (len(x.holders) - 1).bit_length())):
        carried = await is_negative(engine, total.narrow(bit + 1))
        total -= (await engine.to_ints(carried, width - bit)).shift_up(bit)
    return total


async def expect_comparisons(engine: Engine, like: Ints, count: int) -> None:
    if len(like.holders) > 2:
        await engine.expect(count * like.width * len(like.holders))
    else:
        await engine.expect_carries(like, count)


async def _in_slices(engine: Engine, x: Ints, circuit: Callable[[Ints], Awaitable[Bits]]) -> Bits:
    count = math.prod(x.shape)
    words = np.zeros(word_count(count), np.uint64)
    if engine.inside:
        flat = x.reshape(count)
        await expect_comparisons(engine, x, 64 * len(words))
        for start in range(0, count, _VALUES_AT_ONCE):
            part = (await circuit(flat[start : start + _VALUES_AT_ONCE])).share
            words[start // 64 :][: len(part)] = part
    return Bits(words, x.shape, x.holders)


def _planes(engine: Engine, private: Ints) -> Bits:
    if engine.me in private.holders:
        words = planes_of(private.share, private.width)
    else:
        words = np.zeros((private.width, word_count(len(private))), np.uint64)
    return Bits(words, private.shape, private.holders)


def _top_bits(x: Ints) -> Bits:
    """XOR the top bits of the shares."""
    return Bits(pack_bits(x.share & (1 << x.width - 1) > 0), x.shape, x.holders)


def _doubled(planes: Array) -> Array:
    return np.concatenate((np.zeros_like(planes[:1]), planes[:-1]))


async def _two_addends(engine: Engine, x: Ints) -> tuple[Bits, Bits]:
    """Reduce the holders' shares to two numbers with the same sum, by carry-save adders."""
    addends = [_planes(engine, share) for share in engine.split(x)]
    while len(addends) > 2:
        a, b, c, *addends = addends
        majority = c ^ await engine.conjoin(a ^ c, b ^ c)
        addends += [a ^ b ^ c, majority.linear(_doubled)]
    return addends[0], addends[1]


async def _carry(engine: Engine, runs: Bits) -> Bits:
    """Return the carry out of a sum, given which runs of its bits make one and which pass one on.

    Neighbouring runs are joined until one is left.
    """
    while (count := runs.share.shape[1]) > 2:
        low, high = runs[:, 0 : count - 1 : 2], runs[:, 1::2]
        joined = await engine.conjoin(high[1], low)
        joined.share[0] ^= high.share[0]
        runs = Bits.concatenate([joined, runs[:, -1:]], axis=1) if count % 2 else joined
    if count == 1:
        return runs[0, 0]
    return runs[0, 1] ^ await engine.conjoin(runs[1, 1], runs[0, 0])


async def _rippled_carry(engine: Engine, a: Bits, b: Bits) -> Bits:
    """Take a round a bit, and half the gates: for batches whose gates outweigh any link's delay."""
    carry = await engine.conjoin(a[0], b[0])
    for bit in range(1, len(a)):
        carry ^= await engine.conjoin(a[bit] ^ carry, b[bit] ^ carry)
    return carry

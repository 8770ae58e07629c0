"""Exact samplers of integer noise and of private choices.

All of them rest on one coin, which compares a uniform number with a real probability and reads
as many digits of both as it takes to tell which is larger. Floats only say which comparisons
are close, so no rounding reaches a sample.
"""

import decimal
import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np

from oddfellows.mpc.network import Array
from oddfellows.mpc.randomness import Stream

Real = Callable[[], Decimal]
"""Computes a number to the precision of the current decimal context."""

_FIRST_BITS = 16
_GUARD_DIGITS = 60  # Raising a ratio to the power of 2**62 loses 19 of them.
_SLICE = 1 << 17  # Small enough to stay in the processor's cache.


def decay(rate: Fraction) -> Decimal:
    """Return exp(-rate)."""
    return (Decimal(-rate.numerator) / rate.denominator).exp()


def geometric(stream: Stream, ratio: Real, count: int, limit: int = 1 << 62) -> Array:
    """Return min(G, limit), where P(G = i) is proportional to ratio**i.

    G's binary digits are independent coins, and what is left above the lowest few is geometric
    again, with a small ratio.
    """

    def power(digit: int) -> Decimal:
        return ratio() ** (1 << digit) if digit else ratio()

    def chance_of(digit: int) -> Decimal:
        return 1 - 1 / (1 + power(digit))

    values = np.zeros(count, np.int64)
    digit = 0
    while 1 << digit < limit and _estimate(partial(power, digit)) > 1 / 8:
        heads = _flip(stream, partial(chance_of, digit), count)
        values += heads * (1 << digit)
        digit += 1
    rising = np.flatnonzero(_flip(stream, partial(power, digit), count))
    while len(rising):
        values[rising] += 1 << digit
        rising = rising[values[rising] < limit]
        rising = rising[_flip(stream, partial(power, digit), len(rising))]
    return np.minimum(values, limit, out=values)


def laplace(stream: Stream, rate: Fraction, count: int) -> Array:
    """Return integers with P(z) proportional to exp(-rate |z|)."""
    noise = np.empty(count, np.int64)
    for start in range(0, count, _SLICE):
        piece = noise[start : start + _SLICE]
        pairs = geometric(stream, partial(decay, rate), 2 * len(piece))
        np.subtract(pairs[: len(piece)], pairs[len(piece) :], out=piece)
    return noise


def gaussian(stream: Stream, variance: Fraction, count: int) -> Array:
    """Return integers with P(z) proportional to exp(-z² / (2 variance)).

    Laplace samples are kept or rejected, after Canonne, Kamath and Steinke (arXiv 2004.00010).
    With r any integer, z² = (2r + 1)|z| + (|z| - r)(|z| - r - 1) - r(r + 1). The first term is
    the Laplace law, and the second is never negative, so it gives the chance of being kept.
    """
    root = math.isqrt(math.floor(variance))
    rate = 1 / (2 * variance)

    def chance_of(offsets: Array, index: int) -> Decimal:
        offset = int(offsets[index])
        return decay(rate * offset * (offset - 1))

    kept = np.empty(0, np.int64)
    while len(kept) < count:
        proposed = laplace(stream, (2 * root + 1) * rate, 2 * (count - len(kept)) + 16)
        offsets = np.abs(proposed) - root
        chances = np.exp(-float(rate) * offsets * (offsets - 1))
        heads = _coins(stream, chances, partial(chance_of, offsets), len(proposed))
        kept = np.concatenate([kept, proposed[heads]])
    return kept[:count]


def successes(stream: Stream, chance: Real, trials: int) -> Array:
    """Return which of `trials` coins show heads, in order, in time that grows with the heads."""
    found = []
    last = -1
    while last < trials:
        expected = _estimate(chance) * (trials - last)
        gaps = geometric(stream, lambda: 1 - chance(), int(expected * 1.02) + 16, trials)
        # Up to the first position past the end, which is all that is read, nothing wraps.
        positions = np.cumsum(gaps.astype(np.uint64) + 1) + np.uint64(last + 1) - np.uint64(1)
        inside = np.logical_and.accumulate(positions < trials)
        found.append(positions[inside].astype(np.int64))
        last = int(positions[-1]) if inside[-1] else trials
    return np.concatenate(found)


def choose(stream: Stream, rate: Fraction, scores: Array) -> int:
    """Return index i with probability proportional to exp(rate scores[i]), for integer scores.

    Integer weights just above the true ones propose an index, and a coin makes up the difference.
    """
    gaps = scores.max() - scores
    unit = 1 << 30
    weights = (np.exp(-float(rate) * gaps) * unit).astype(np.int64) + 2
    ends = np.cumsum(weights)
    total = int(ends[-1])

    def chance_of(index: int) -> Decimal:
        return decay(rate * int(gaps[index])) * unit / int(weights[index])

    while True:
        ticket = int(stream.draw(1)[0]) >> (64 - total.bit_length())
        if ticket < total:
            index = int(np.searchsorted(ends, ticket, side="right"))
            if _is_below(stream, 0, 0, partial(chance_of, index)):
                return index


def _flip(stream: Stream, chance: Real, count: int) -> Array:
    return _coins(stream, _estimate(chance), lambda _: chance(), count)


def _coins(
    stream: Stream, estimates: float | Array, chance_of: Callable[[int], Decimal], count: int
) -> Array:
    """Return `count` coins. The estimates of their chances need be right only to 2**-16."""
    drawn = stream.draw(count, np.uint16)
    marks = np.minimum(estimates * (1 << _FIRST_BITS), (1 << _FIRST_BITS) - 1).astype(np.uint16)
    heads: Array = drawn < marks
    for index in np.flatnonzero(drawn - marks + 1 <= 2).tolist():
        heads[index] = _is_below(stream, int(drawn[index]), _FIRST_BITS, partial(chance_of, index))
    return heads


def _is_below(stream: Stream, prefix: int, bits: int, chance: Real) -> bool:
    """Whether a uniform number in [0, 1), whose first `bits` bits are `prefix`, is below chance."""
    while True:
        prefix, bits = prefix << 64 | int(stream.draw(1)[0]), bits + 64
        with decimal.localcontext(decimal.Context(prec=_GUARD_DIGITS + bits // 3)):
            mark = int(chance() * (1 << bits))
        if abs(prefix - mark) > 1:
            return prefix < mark


def _estimate(number: Real) -> float:
    with decimal.localcontext(decimal.Context(prec=_GUARD_DIGITS)):
        return float(number())

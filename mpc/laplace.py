"""2PLap: discrete Laplace noise that a committee draws together, and none of its members knows.

With q = exp(-1 / scale), a sample x has probability q**|x| (1 - q) / (1 + q). It is a geometric
variable G or, if negative, -1 - G, which is G with every bit inverted. G's binary digits are
independent coins, digit i with odds q**(2**i), and the sign is one more with odds q.

A call is within 2**-44 of exact and independent samples, in total variation, so a job may make
16. Half of that is for G's highest digits, which are left out, and half for tossing the rest.
"""

import math
from fractions import Fraction

import numpy as np

from oddfellows.mpc import alias
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.shares import Bits, Ints

MOST_CALLS = 16

_SECURITY = 45
_ABOVE_LN_2 = Fraction(7, 10)  # The slack also covers rounding the odds to multiples of 1 / _ONE.
_ONE = 1 << 192
_COINS_A_TABLE = 7


def noise_bound(scale: Fraction, cells: int) -> int:
    """Return a power of two that no sample's absolute value exceeds."""
    if scale <= 0:
        raise ValueError(f"noise needs a positive scale, not {scale}")
    tail = math.ceil(scale * _ABOVE_LN_2 * (_SECURITY + cells.bit_length()))
    return 1 << (tail - 1).bit_length()


async def discrete_laplace(engine: Engine, scale: Fraction, cells: int, width: int = 64) -> Ints:
    """Return shares of `cells` independent samples, in two's complement.

    Inputs: all public.
    Reveals: nothing. The samples are exact and secret while one member's randomness is.
    """
    digits = noise_bound(scale, cells).bit_length() - 1
    if digits >= width:
        raise InputError(
            f"noise of up to 2^{digits} does not fit in {width}-bit counts", hint="raise epsilon"
        )
    if not (engine.inside and cells):
        return engine.placeholder((cells,), width)
    weights = _coin_tables(scale, digits)
    precision = alias.precision_for(len(weights) * cells, _SECURITY)
    outcomes = await alias.draw(engine, weights, cells, precision)
    coins = outcomes.linear(lambda share: np.concatenate(share.swapaxes(0, 1)))
    sign, geometric = coins[:1], coins[1 : digits + 1]
    bits = await engine.to_ints(Bits.concatenate([geometric ^ sign, sign]), width)
    places = np.array([1 << digit for digit in range(digits)] + [-1 << digits])
    return (bits * places[:, None]).sum(0)


def _coin_tables(scale: Fraction, digits: int) -> list[list[int]]:
    """Return the joint weights of the sign and G's digits, a few coins to a table."""
    tables = -(-(digits + 1) // _COINS_A_TABLE)
    size = -(-(digits + 1) // tables)
    steps = [1] + [1 << digit for digit in range(tables * size - 1)]
    joint = []
    for start in range(0, len(steps), size):
        weights = [_ONE]
        for step in steps[start : start + size]:
            odds = _decay(step / Fraction(scale))
            weights += [weight * odds // _ONE for weight in weights]
        joint.append(weights)
    return joint


def _decay(exponent: Fraction) -> int:
    """Return exp(-exponent) in units of 1 / _ONE, to within 2**-160, from the series for exp."""
    if exponent > _ONE.bit_length():
        return 0
    total, term, order = 0, _ONE, 0
    while term:
        total += term
        order += 1
        term = term * exponent.numerator // (order * exponent.denominator)
    return _ONE * _ONE // total

"""The first step of adding two private numbers: what each 3-bit digit does to a carry.

A digit of the sum either makes a carry, passes one on, or stops it. Settling three bits at once
halves both the rounds and the randomness that single bits would take.
"""

from collections.abc import Awaitable, Callable

import numpy as np

from oddfellows.mpc import ring
from oddfellows.mpc.network import Array
from oddfellows.mpc.pairs.truth_tables import TruthTable
from oddfellows.mpc.slicing import pack_bits, planes_of

BITS = 3
VALUES = 1 << BITS


def digit_count(width: int) -> int:
    return -(-width // BITS)


def _aligned(numbers: Array, width: int) -> Array:
    """Shift zeros in below, so that the highest digit ends at bit `width`."""
    return ring.elements(numbers, BITS * digit_count(width)) << (-width % BITS)


# With a dealer, the digits are a bilinear form of bit-sliced encodings of each member's own.


def digit_planes(numbers: Array, width: int) -> Array:
    """Return (BITS, digits, words)."""
    planes = planes_of(_aligned(numbers, width), BITS * digit_count(width))
    return planes.reshape(digit_count(width), BITS, -1).swapaxes(0, 1)


def equals(planes: Array) -> Array:
    """Row v - 1 says whether the digit is v, from 1 to 7."""
    rows = np.empty((VALUES, *planes.shape[1:]), np.uint64)
    rows[0] = ~np.uint64(0)
    for bit, plane in enumerate(planes):
        np.bitwise_and(rows[: 1 << bit], plane, out=rows[1 << bit : 2 << bit])
        rows[: 1 << bit] ^= rows[1 << bit : 2 << bit]
    return rows[1:]


def overflows(planes: Array) -> Array:
    """Row v - 1 says whether adding v to the digit makes a carry, from 1 to 7."""
    rows = equals(planes)[::-1]
    for row in range(1, len(rows)):
        rows[row] ^= rows[row - 1]
    return rows


def crossed(equal: Array, overflow: Array) -> Array:
    """Return the part of (makes, passes) that is linear in each member's rows.

    A digit passes a carry on if one more would make it overflow. The first member's being 7 and
    the second's being 7 are the terms left out, as each member knows its own.
    """
    runs = np.zeros((2, *equal.shape[1:]), np.uint64)
    runs[1] = np.bitwise_xor.reduce(equal) & overflow[0]
    for row in range(len(equal)):
        runs[0] ^= equal[row] & overflow[row]
    for row in range(len(equal) - 1):
        runs[1] ^= equal[row] & overflow[row + 1]
    runs[1] ^= runs[0]
    return runs


# Without one, the pair look each digit up in a truth table.

_SUMS = np.add.outer(np.arange(VALUES), np.arange(VALUES))
_MAKES_AND_PASSES = TruthTable((_SUMS >= VALUES) | (_SUMS == VALUES - 1) << 1)

# These take a digit with one more bit below it: a number's lowest, or a share of a carry.
_DIGITS, _BELOW = np.divmod(np.arange(2 * VALUES), 2)
_FIRST_CARRY, _NEXT_CARRY = (
    TruthTable(np.add.outer(_DIGITS, _DIGITS) + carry_in.outer(_BELOW, _BELOW) >> BITS)
    for carry_in in (np.bitwise_and, np.bitwise_xor)
)

LookUp = Callable[[TruthTable, Array], Awaitable[Array]]


async def side_by_side(look_up: LookUp, numbers: Array, width: int) -> Array:
    """Settle all the digits at once."""
    entries = await look_up(_MAKES_AND_PASSES, _digits_of(numbers, width))
    return np.array([pack_bits(entries & 1), pack_bits(entries & 2)])


async def in_turn(look_up: LookUp, numbers: Array, width: int) -> Array:
    """Carry through the digits, which leaves one that passes nothing on, and no gates to do.

    That takes two rounds a digit, and saves a quarter of the transfers and a third of the bytes.
    """
    lone = int(width % BITS == 1)
    table, below = _FIRST_CARRY, numbers.astype(np.uint8) & lone
    for digit in _digits_of(numbers >> lone, width - lone):
        table, below = _NEXT_CARRY, await look_up(table, digit * 2 + below)
    makes = pack_bits(below[None])
    return np.array([makes, np.zeros_like(makes)])


def _digits_of(numbers: Array, width: int) -> Array:
    aligned = _aligned(numbers, width)
    digits = [(aligned >> shift).astype(np.uint8) for shift in range(0, width, BITS)]
    return np.array(digits) & VALUES - 1

"""The first step of adding two private numbers: what each 3-bit digit does to a carry.

A digit of the sum either makes a carry, passes one on, or stops it. Settling three bits at once
halves both the rounds and the randomness that single bits would take.
"""

import numpy as np

from oddfellows.mpc import ring
from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.ot.transfers import Transfers
from oddfellows.mpc.randomness import Stream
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


# Without one, the first member picks one of eight 2-bit entries, by three transfers.

_ENTRIES = np.arange(VALUES)
_ENTRIES_WITH_BIT = [int((3 * (_ENTRIES >> bit & 1) << 2 * _ENTRIES).sum()) for bit in range(BITS)]
_SUMS = _ENTRIES[:, None, None] + (_ENTRIES[:, None] ^ _ENTRIES)
_TABLES = (((_SUMS >= VALUES) | (_SUMS == VALUES - 1) << 1) << 2 * _ENTRIES).sum(-1).astype("u2")
"""By the offerer's digit, and by how the chooser's differs from its transfers' random choices."""


def digits_of(numbers: Array, width: int) -> Array:
    aligned = _aligned(numbers, width)
    digits = [(aligned >> shift).astype(np.uint8) for shift in range(0, width, BITS)]
    return np.array(digits) & VALUES - 1


async def choose_entries(link: Link, transfers: Transfers, digits: Array) -> Array:
    _, chosen = await transfers.take(0, BITS * digits.size, 2)
    choices = chosen.choice.reshape(BITS, *digits.shape)
    flips = [choice ^ (digits >> bit & 1) for bit, choice in enumerate(choices)]
    await link.send(np.packbits(flips))
    entry = choices[0] * 2 + choices[1] * 4 + choices[2] * 8
    pad = np.bitwise_xor.reduce(chosen.pad.view(np.uint16).reshape(choices.shape))
    tables = await link.receive(digits.shape, np.uint16)
    return _runs(((tables ^ pad) >> entry).astype(np.uint8))


async def offer_entries(link: Link, transfers: Transfers, digits: Array) -> Array:
    """Each entry is masked by its own two bits of the three pads that its number picks."""
    shape = (BITS, *digits.shape)
    offered, _ = await transfers.take(BITS * digits.size, 0, 2)
    share = Stream().draw(digits.shape, np.uint8) & 3
    tables = share * np.uint16(0x5555)
    zeros, ones = (pads.view(np.uint16).reshape(shape) for pads in (offered.zero, offered.one))
    for zero, one, entries in zip(zeros, ones, _ENTRIES_WITH_BIT, strict=True):
        tables ^= zero ^ ((zero ^ one) & entries)
    packed = await link.receive(-(-BITS * digits.size // 8), np.uint8)
    flips = np.unpackbits(packed, count=BITS * digits.size).reshape(shape)
    tables ^= _TABLES.take(digits * 8 + flips[0] + flips[1] * 2 + flips[2] * 4)
    await link.send(tables)
    return _runs(share)


def _runs(entries: Array) -> Array:
    return np.array([pack_bits(entries & 1), pack_bits(entries & 2)])

"""Integers modulo 2**width, for widths up to 64, in NumPy's unsigned types.

An array may hold anything above bit `width`. Those bits would show carries, so `pack` drops them.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from oddfellows.mpc.network import Array, Link, Shape

MAX_WIDTH = 64
_LIMB = 16  # Sums of up to 2**21 products of two limbs are exact in a float64.
_LEAST_FOR_BLAS = 4


def dtype(width: int) -> type[np.uint32] | type[np.uint64]:
    if not 0 < width <= MAX_WIDTH:
        raise ValueError(f"a ring has 1 to {MAX_WIDTH} bits, not {width}")
    return np.uint32 if width <= 32 else np.uint64


def elements(values: ArrayLike, width: int) -> Array:
    """Return integers of either sign as elements of the ring."""
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "biu":
        raise TypeError(f"a ring holds integers, not {array.dtype}")
    return array.astype(dtype(width), copy=False)


def reduce(values: Array, width: int) -> Array:
    return np.asarray(values & values.dtype.type((1 << width) - 1))


def signed(values: Array, width: int) -> Array:
    """Read the upper half of the ring as negative."""
    spare = MAX_WIDTH - width
    return np.asarray((values.astype(np.uint64) << np.uint64(spare)).view(np.int64) >> spare)


def packed_size(count: int, width: int) -> int:
    return count * -(-width // 8)


def pack(values: Array, width: int) -> Array:
    """Return the bytes to send: as few whole ones for each value as hold it."""
    rest = reduce(values, width).reshape(-1)
    pieces = [
        (rest >> (8 * low) if low else rest).astype(f"u{size}", copy=False).view(np.uint8)
        for low, size in _pieces(width)
    ]
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def unpack(data: Array, shape: Shape, width: int) -> Array:
    count = math.prod(shape)
    first, *others = (
        np.left_shift(
            data[low * count : (low + size) * count].view(f"u{size}"), 8 * low, dtype=dtype(width)
        )
        for low, size in _pieces(width)
    )
    for piece in others:
        first |= piece
    return np.asarray(first).reshape(shape)


async def send(link: Link, values: Array, width: int) -> None:
    await link.send(pack(values, width))


async def receive(link: Link, shape: Shape, width: int) -> Array:
    return unpack(await link.receive(packed_size(math.prod(shape), width), np.uint8), shape, width)


def matmul(left: Array, right: Array, width: int) -> Array:
    """Return `left @ right`. BLAS has no integers, so large products go limb by limb."""
    if min(len(left), right.shape[1]) < _LEAST_FOR_BLAS or len(right) > 1 << 21:
        return np.asarray(np.einsum("nd,dm->nm", left, right))
    shifts = range(0, width, _LIMB)
    left_limbs = [((left >> shift) & 0xFFFF).astype(np.float64) for shift in shifts]
    total = np.zeros((len(left), right.shape[1]), dtype(width))
    for shift in shifts:
        right_limb = ((right >> shift) & 0xFFFF).astype(np.float64)
        for left_limb, joint_shift in zip(left_limbs, range(shift, width, _LIMB), strict=False):
            total += (left_limb @ right_limb).astype(np.int64).astype(total.dtype) << joint_shift
    return total


def _pieces(width: int) -> list[tuple[int, int]]:
    """Split a value's bytes into (offset, size) runs that NumPy has a type for."""
    length = packed_size(1, width)
    return [(length & -(2 * size), size) for size in (8, 4, 2, 1) if length & size]

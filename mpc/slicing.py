"""Bit slicing: one bit of 64 different values in each machine word."""

import numpy as np

from oddfellows.mpc.network import Array

BIT_OF_BYTE = (1 << np.arange(8, dtype=np.uint8))[:, None]
_CACHED_VALUES = 1 << 14


def word_count(bits: int) -> int:
    return -(-bits // 64)


def pack_bits(bits: Array) -> Array:
    """Pack the last axis into words."""
    words = np.zeros((*bits.shape[:-1], word_count(bits.shape[-1])), np.uint64)
    packed = np.packbits(bits, axis=-1, bitorder="little")
    words.view(np.uint8)[..., : packed.shape[-1]] = packed
    return words


def unpack_bits(words: Array, count: int) -> Array:
    """Return the first `count` bits along the last axis, as bytes that are 0 or 1."""
    data = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(data, axis=-1, count=count, bitorder="little")


def planes_of(values: Array, width: int) -> Array:
    """Return `width` rows of words: row i holds bit i of every value."""
    length = -(-width // 8)
    data = np.ascontiguousarray(values).reshape(-1, 1).view(np.uint8)[:, :length]
    planes = np.zeros((length, 8, 8 * word_count(len(data))), np.uint8)
    for start in range(0, len(data), _CACHED_VALUES):
        columns = np.ascontiguousarray(data[start : start + _CACHED_VALUES].T)
        packed = np.packbits(columns[:, None] & BIT_OF_BYTE, axis=-1, bitorder="little")
        planes[..., start // 8 : start // 8 + packed.shape[-1]] = packed
    return planes.view(np.uint64).reshape(8 * length, word_count(len(data)))[:width]


def spans(count: int, step: int) -> list[slice]:
    """Cut `range(count)` into runs of `step`, or of 1 if that is less."""
    step = max(1, step)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]

"""Permutations in the clear, a batch at a time: row i of an order belongs to table i."""

import numpy as np

from oddfellows.mpc.network import Array


def rows_of(tables: Array, order: Array) -> Array:
    """Return the rows of each table that its order names."""
    return np.asarray(tables[np.arange(len(order))[:, None], order])


def inverse(order: Array) -> Array:
    undone = np.empty_like(order)
    undone[np.arange(len(order))[:, None], order] = np.arange(order.shape[1])
    return undone


def completed(order: Array, size: int) -> Array:
    """Extend each order to a permutation of `range(size)`, with the rows that it left out."""
    unused = np.ones((len(order), size), bool)
    unused[np.arange(len(order))[:, None], order] = False
    return np.hstack((order, np.nonzero(unused)[1].reshape(len(order), -1)))


def switch_strides(size: int) -> list[int]:
    """Each layer of a Beneš network pairs the positions that differ in one bit: this one."""
    strides = [1 << level for level in range(size.bit_length() - 1)]
    return strides + strides[-2::-1]


def paired(rows: Array, stride: int) -> tuple[Array, Array]:
    """Return views of the lower and the upper row at each switch of a layer."""
    switches = rows.reshape(-1, 2, stride, *rows.shape[1:])
    return switches[:, 0], switches[:, 1]


def switch_settings(order: Array) -> Array:
    """Return which switches of each layer cross, for a Beneš network to gather rows by `order`.

    The orders' length is a power of two. This is the looping algorithm, with all loops at once.
    """
    tables, size = order.shape
    source = (order + size * np.arange(tables)[:, None]).reshape(-1)
    position = np.arange(tables * size)
    inward, outward = [], []
    for level in range(size.bit_length() - 1):
        stride = 1 << level
        target = inverse(source[None])[0]
        # Two rows that share a switch, going in or coming out, take different halves. So each
        # row takes the same half as the next on its loop, which its lowest member names.
        following, loop = source[target[position ^ stride] ^ stride], position
        for _ in range(level, size.bit_length() - 2):
            loop, following = np.minimum(loop, loop[following]), following[following]
        half = stride * (loop > loop[position ^ stride])
        inward.append(paired(half, stride)[0].reshape(-1) > 0)
        outward.append(paired(half[source], stride)[0].reshape(-1) > 0)
        moved = np.empty_like(source)
        moved[position & ~stride | half[source]] = source & ~stride | half[source]
        source = moved
    # The two innermost layers pair the same rows, so they are one.
    middle = inward.pop() ^ outward.pop()
    return np.array([*inward, middle, *reversed(outward)], np.uint8)

"""Squared distances between records that are split into shares.

Either side may be one owner's input, or shares that servers have stored: both are `spread` points.

Reveals: nothing.
"""

from collections.abc import Iterator

import numpy as np

from oddfellows.algorithms.knn.metric import Metric
from oddfellows.mpc import ring
from oddfellows.mpc.compare import is_zero
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.network import Array
from oddfellows.mpc.shares import Bits, Ints


def spread_length(metric: Metric) -> int:
    return len(metric.factors) + len(metric.path_axes) + 1


def spread(metric: Metric, points: Array) -> Array:
    """Return all that the committee needs of each point, as a column of `spread_length` numbers.

    They are its coordinates; its paths; its paths again, with -1 past their ends; and its norm.
    """
    rows = [points[block.axes] for block in metric.coordinates]
    for block in metric.paths:
        turns = points[block.axes.reshape(-1)].astype(np.int64)
        rows += [turns, turns - (turns == 0)]
    return np.vstack(
        [*rows, metric.norms(points)], dtype=ring.dtype(metric.width), casting="unsafe"
    )


async def split(
    engine: Engine, metric: Metric, owner: str, points: Array | None, count: int
) -> Ints:
    """Share the `owner`'s points."""
    mine = spread(metric, points) if engine.me == owner and points is not None else None
    return await engine.input(owner, mine, (spread_length(metric), count), metric.width)


async def distances(engine: Engine, metric: Metric, left: Ints, right: Ints) -> Ints:
    """Return the distance from each of the `left` to each of the `right`, a row for each `left`.

    Make `left` the fewer: without a dealer, each of its bits takes an oblivious transfer.
    """
    if not engine.inside:
        return engine.placeholder((left.shape[1], right.shape[1]), metric.width)
    total = (left[-1, :, None] + engine.constant(metric.offset, metric.width)) + right[-1]
    start = 0
    for coordinates in metric.coordinates:
        rows = slice(start, start := start + len(coordinates.axes))
        factors = metric.factors[coordinates.axes]
        total -= await _products(engine, left[rows], right[rows], factors, coordinates.bits)
    for paths in metric.paths:
        shape = (*paths.axes.shape, -1)
        turns = left[start : (start := start + paths.axes.size)].reshape(*shape)
        ended = right[start : (start := start + paths.axes.size)].reshape(*shape)
        factors = metric.factors[paths.axes[0]]
        total -= await _common_starts(engine, turns, ended, factors, paths.bits)
    return total


async def _products(engine: Engine, left: Ints, right: Ints, factors: Array, bits: int) -> Ints:
    """Add up each axis's product times its factor. Factors' low zeros make the ring narrower."""
    zeros = _low_zeros(factors, left.width)
    left, right = left.narrow(left.width - zeros), right.narrow(left.width - zeros)
    if (factors >> zeros != 1).any():
        right = right * (factors >> zeros)[:, None]
    narrow = min(bits, left.width) if len(left.holders) == 1 else None
    return (await engine.matmul(left.linear(np.transpose), right, narrow)).shift_up(zeros)


async def _common_starts(
    engine: Engine, left: Ints, right: Ints, factors: Array, bits: tuple[int, ...]
) -> Ints:
    """Add up, over trees, the levels that two paths share times the tree's factor.

    Each side is (levels, trees, points). The cost grows with a tree's depth, not with its size.
    """
    alike: list[Bits] = []
    for level, width in enumerate(bits):
        ours, theirs = left[level].narrow(width), right[level].narrow(width)
        same = await is_zero(engine, ours[:, :, None] - theirs[:, None])
        alike.append(await engine.conjoin(alike[-1], same) if alike else same)
    zeros = _low_zeros(factors, left.width)
    digits = await engine.to_ints(Bits.stack(list(_binary(alike))), left.width - zeros)
    weights = np.outer(1 << np.arange(len(digits)), factors >> zeros)
    return (digits * weights[..., None, None]).sum(0).sum(0).shift_up(zeros)


def _binary(unary: list[Bits]) -> Iterator[Bits]:
    """Yield the binary digits of a count, from the bits "at least 1", "at least 2" and so on."""
    while unary:
        digit, *others = unary
        for other in others:
            digit ^= other
        yield digit
        unary = unary[1::2]


def _low_zeros(factors: Array, width: int) -> int:
    joined = int(np.bitwise_or.reduce(factors))
    return min((joined & -joined).bit_length(), width) - 1

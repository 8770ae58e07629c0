"""Sums over blocks: the 3**d cells around a cell, where those outside the grid count as 0."""

import itertools

import numpy as np

from oddfellows.algorithms.clustering.grid import Grid, Sparse, run_starts
from oddfellows.mpc.network import Array

_SPREAD_AT_ONCE = 1 << 17


class FullBlocks:
    def __init__(self, grid: Grid, counts: Array) -> None:
        sums = counts.reshape(grid.shape)
        for axis in range(sums.ndim):
            before, sums = sums.swapaxes(0, axis), sums.copy()
            after = sums.swapaxes(0, axis)
            after[1:] += before[:-1]
            after[:-1] += before[1:]
        self._sums = sums.ravel()

    def reaching(self, least: float) -> Sparse:
        """Return the cells whose blocks hold at least this much, with their sums."""
        cells = np.flatnonzero(self._sums >= least)
        return Sparse(cells, self._sums[cells])

    def sums(self, cells: Array) -> Array:
        return self._sums.take(cells)


class SparseBlocks:
    """The same for positive counts of a few cells."""

    def __init__(self, grid: Grid, counts: Sparse) -> None:
        self._grid, self._counts = grid, counts

    def reaching(self, least: float) -> Sparse:
        return self._spread(self._counts, 0, least)

    def sums(self, cells: Array) -> Array:
        """Look up each of a block's lines along the last axis, whose cells are consecutive."""
        *outer, (length, _) = self._grid.axes
        before = np.concatenate([[0], np.cumsum(self._counts.counts)])
        *places, last = np.unravel_index(cells, self._grid.shape)
        firsts, ends = cells - (last > 0), cells + (last < length - 1) + 1
        sums = np.zeros(len(cells), np.int64)
        for moves in itertools.product((-1, 0, 1), repeat=len(outer)):
            inside, shift = np.ones(len(cells), bool), 0
            for move, place, (length, stride) in zip(moves, places, outer, strict=True):
                inside &= (place + move >= 0) & (place + move < length)
                shift += move * stride
            first, end = (np.searchsorted(self._counts.cells, at + shift) for at in (firsts, ends))
            sums += inside * (before[end] - before[first])
        return sums

    def _spread(self, counts: Sparse, axis: int, least: float) -> Sparse:
        """Add each count to its neighbours along this axis, and then along the later ones.

        Later axes move nothing between the slabs across this one. So light slabs are dropped, and
        the others go on a few at a time, instead of every count growing into 3**d at once.
        """
        length, stride = self._grid.axes[axis]
        places = counts.cells // stride % length
        down, up = counts[places > 0], counts[places < length - 1]
        spread = Sparse.sum(
            [Sparse(down.cells - stride, down.counts), counts, Sparse(up.cells + stride, up.counts)]
        )
        starts = run_starts(spread.cells // stride)
        heavy = np.add.reduceat(spread.counts, starts) >= least
        sizes = np.diff(starts, append=len(spread))
        spread = spread[np.repeat(heavy, sizes)]
        if axis == len(self._grid.shape) - 1:
            return spread
        starts = np.cumsum(sizes[heavy]) - sizes[heavy]
        cuts = [*starts[run_starts(starts // _SPREAD_AT_ONCE)], len(spread)]
        return Sparse.sum(
            [self._spread(spread[a:b], axis + 1, least) for a, b in itertools.pairwise(cuts)]
        )

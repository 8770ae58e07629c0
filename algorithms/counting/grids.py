"""Histograms: the cell that a row touches, and how many rows touch each."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddfellows.algorithms.counting.axes import Bins
from oddfellows.algorithms.outcome import Histogram
from oddfellows.mpc.network import Array, Shape

Codes = Mapping[str, Array]
"""Some rows' codes, by column."""

ALL_ROWS = "(rows)"


class Grid:
    """A histogram's cells. Each row is in exactly one, so a grid has sensitivity 1.

    A grid of no sides has one cell, and counts the rows.
    """

    def __init__(self, *sides: Bins) -> None:
        self.sides = sides
        self.shape: Shape = tuple(len(side.labels) for side in sides)
        self.size = math.prod(self.shape)
        self.name = " × ".join(side.axis.name for side in sides) or ALL_ROWS

    @property
    def labels(self) -> list[str]:
        cells = itertools.product(*(side.labels for side in self.sides))
        return [" × ".join(cell) or ALL_ROWS for cell in cells]

    def label(self, cell: int) -> str:
        place = np.unravel_index(cell, self.shape)
        return " × ".join(side.labels[int(at)] for side, at in zip(self.sides, place, strict=True))

    def cells(self, codes: Codes) -> Array:
        """Return each row's cell, counted in row-major order."""
        (name, offsets), *others = self._offsets
        cells = look_up(offsets, codes[name])
        for name, offsets in others:
            cells += look_up(offsets, codes[name])
        return cells

    def count(self, codes: Codes) -> Array:
        """Return the number of rows in each cell."""
        if len(self.sides) > 1:
            return np.bincount(self.cells(codes), minlength=self.size)
        (side,) = self.sides
        by_code = np.bincount(codes[side.axis.name], minlength=len(side.of_code))
        return np.bincount(side.of_code, by_code, self.size).astype(np.int64)

    @cached_property
    def _offsets(self) -> list[tuple[str, Array]]:
        narrow = np.min_scalar_type(self.size)
        return [
            (side.axis.name, side.of_code.astype(narrow) * math.prod(self.shape[at + 1 :]))
            for at, side in enumerate(self.sides)
        ]


@dataclass(frozen=True, eq=False)
class Tally:
    """A grid's counts, cell by cell. Noise can make one negative."""

    grid: Grid
    counts: Array
    noise: float
    """The Laplace scale b of each count's noise, or 0."""

    def projected(self, rows: float) -> Array:
        """Return the nearest counts that are not negative and add up to `rows`."""
        if not self.noise:
            return self.counts.astype(float)
        falling = np.sort(self.counts)[::-1]
        excess = (np.cumsum(falling) - rows) / np.arange(1, len(falling) + 1)
        projected: Array = np.maximum(self.counts - excess.max(), 0)
        return projected

    def histogram(self) -> Histogram:
        return Histogram(
            column=self.grid.name,
            labels=self.grid.labels,
            counts=self.counts.tolist(),
            noise_scale=self.noise,
            shape=list(self.grid.shape),
        )


def split(grids: Sequence[Grid], counts: Array, noise: float) -> list[Tally]:
    """Cut the counts of several grids, laid end to end, into a tally for each."""
    pieces = np.split(counts, np.cumsum([grid.size for grid in grids])[:-1])
    return [Tally(grid, piece, noise) for grid, piece in zip(grids, pieces, strict=True)]


def row_count(tallies: Sequence[Tally]) -> float:
    """Estimate the number of rows, as at least 1. Every tally's total is a measure of it."""
    if not tallies[0].noise:
        return max(float(tallies[0].counts.sum()), 1)
    least = min(tally.noise for tally in tallies)
    weights = [(least / tally.noise) ** 2 / tally.grid.size for tally in tallies]
    totals = [int(tally.counts.sum()) for tally in tallies]
    return max(math.fsum(map(math.prod, zip(weights, totals, strict=True))) / math.fsum(weights), 1)


def look_up(table: Array, places: Array) -> Array:
    # No place is out of range, and "wrap" spares NumPy its check.
    return table.take(places, mode="wrap")

"""A grid over the bounds, and counts in its cells, which are numbered in row-major order."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddfellows.algorithms.clustering.space import NUDGE, Space
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array

MOST_COLUMNS = 5
MOST_CELLS = 1 << 62


@dataclass(frozen=True)
class Grid:
    space: Space
    width: float

    def __post_init__(self) -> None:
        if len(self.space) > MOST_COLUMNS:
            raise InputError(
                f"dbscan takes at most {MOST_COLUMNS} columns, found {len(self.space)}",
                hint="use dpm, or fewer columns",
            )
        if float(self.space.span.max()) >= self.width * MOST_CELLS or self.size > MOST_CELLS:
            raise InputError(
                "the grid would have more than 2^62 cells",
                hint="use a larger radius, narrower bounds or fewer columns",
            )

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(math.floor(span / self.width + NUDGE) + 1 for span in self.space.span)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def axes(self) -> list[tuple[int, int]]:
        """Each axis's length, and how far apart the numbers of neighbours along it are."""
        return [(length, math.prod(self.shape[i + 1 :])) for i, length in enumerate(self.shape)]

    def cells(self, chunk: Array) -> Array:
        """Return the cell of each point."""
        offsets = self.space.offsets(chunk)
        offsets /= self.width
        offsets += NUDGE
        cells, *others = offsets.astype(np.int64)
        for places, length in zip(others, self.shape[1:], strict=True):
            cells *= length
            cells += places
        return np.asarray(cells)

    def faces(self, cells: Array, directions: Sequence[int]) -> Iterator[tuple[Array, Array]]:
        """Along each axis and direction: which of the cells have a neighbour, and its number."""
        for length, stride in self.axes:
            places = cells // stride % length
            for direction in directions:
                inner = np.flatnonzero(places != (0 if direction < 0 else length - 1))
                yield inner, cells[inner] + direction * stride


@dataclass(frozen=True, eq=False)
class Sparse:
    """Counts of some cells, in rising order of cell. The others count as 0."""

    cells: Array
    counts: Array

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, which: Array | slice) -> Sparse:
        return Sparse(self.cells[which], self.counts[which])

    def largest(self, most: int) -> Sparse:
        if len(self) <= most:
            return self
        return self[np.sort(np.argsort(-self.counts, kind="stable")[:most])]

    @staticmethod
    def sum(parts: Sequence[Sparse]) -> Sparse:
        empty = np.empty(0, np.int64)
        cells = np.concatenate([empty, *(part.cells for part in parts)])
        counts = np.concatenate([empty, *(part.counts for part in parts)])
        order = np.argsort(cells, kind="stable")  # Which merges sorted runs in linear time.
        cells = cells[order]
        starts = run_starts(cells)
        return Sparse(cells[starts], np.add.reduceat(counts[order], starts))


def run_starts(keys: Array) -> Array:
    """Return where each run of equal keys starts."""
    starts = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return np.flatnonzero(starts)


def find(rising: Array, keys: Array) -> tuple[Array, Array]:
    """Return which keys are in a sorted array, and where those are."""
    places = np.searchsorted(rising, keys)
    found = places < len(rising)
    found[found] = rising[places[found]] == keys[found]
    return found, places[found]

"""Each kind of column as whole numbers, so that distance is a weighted squared Euclidean one.

Two values of a column are this far apart, times the column's `weight`:

- numbers, and each entry of a vector: the square of their difference, as a share of the range;
- categories: 1 if they differ;
- the values of a taxonomy: the number of edges between them.

A missing or unreadable number stands at the middle of its range, and half a unit off its line.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddfellows.algorithms import encoding
from oddfellows.algorithms.columns import Categorical, Clustered, Column, Ranged, Taxonomy, Vector
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array

DEFAULT_STEPS = 255
DEEPEST_TAXONOMY = 64
# Past this many values, one secure test of equality is cheaper than a product for each value.
_LARGEST_STAR = 32
_CACHED_NUMBERS = 1 << 17


class Axis(NamedTuple):
    """One number of an embedded record."""

    top: int
    """Its largest value."""
    factor: int
    """Twice the quanta that a difference of one adds to a distance."""


@dataclass(frozen=True)
class Line:
    """Numbers in whole steps, and one more axis that is 1 where they are missing."""

    column: Ranged | Vector
    steps: Fraction
    spacing: int

    @cached_property
    def quantum(self) -> Fraction:
        return 1 / (self.steps * self.spacing) ** 2

    @property
    def axes(self) -> list[Axis]:
        return [Axis(self._top, 2)] * self._entries + [Axis(1, 4 * self._middle**2)]

    @property
    def diameter(self) -> int:
        return self._entries * self._top**2

    def embed(self, cells: pa.Array) -> Array:
        points = np.empty((len(cells), self._entries + 1), np.min_scalar_type(self._top))
        at_once = max(1, _CACHED_NUMBERS // self._entries)
        for start in range(0, len(cells), at_once):
            places = self.column.scaled(self._numbers(cells[start : start + at_once]))
            places.clip(0, 1, out=places)
            places *= float(self.steps)
            np.rint(places, out=places)
            places *= self.spacing
            missing = np.isnan(places[:, 0])
            places[missing] = self._middle
            points[start : start + at_once, :-1] = places
            points[start : start + at_once, -1] = missing
        return points.T

    def _numbers(self, cells: pa.Array) -> Array:
        if isinstance(self.column, Vector):
            return encoding.vectors(cells, self.column).values
        return encoding.numbers(cells, self.column).values[:, None]

    @property
    def _entries(self) -> int:
        return self.column.vector if isinstance(self.column, Vector) else 1

    @cached_property
    def _top(self) -> int:
        return round(self.steps) * self.spacing

    @property
    def _middle(self) -> int:
        return (self._top + 1) // 2


@dataclass(frozen=True)
class Star:
    """A few categories, with an axis for each."""

    column: Categorical
    quantum = Fraction(1)
    diameter = 1

    @property
    def axes(self) -> list[Axis]:
        return [Axis(1, 1)] * self.column.size

    def embed(self, cells: pa.Array) -> Array:
        codes = encoding.codes(cells, self.column)
        return np.eye(self.column.size, dtype=np.uint8).take(codes, axis=1)


@dataclass(frozen=True)
class Tree:
    """Values as paths from a root: which child they turn to at each level, from 1, and then zeros.

    The paths stand for vectors with an axis for each edge, which are never written out. The inner
    product of two is the length of their common start.
    """

    column: Categorical
    paths: Array
    """A row for each level, and a column for each code."""
    factor: int
    quantum = Fraction(1)

    @property
    def axes(self) -> list[Axis]:
        return [Axis(top, self.factor) for top in self.paths.max(axis=1).tolist()]

    @property
    def diameter(self) -> int:
        return self.factor * len(self.paths)

    def embed(self, cells: pa.Array) -> Array:
        return np.asarray(self.paths.take(encoding.codes(cells, self.column), axis=1))


Embedding = Line | Star | Tree


def embedding_of(name: str, column: Column) -> Embedding:
    if isinstance(column, Clustered):
        raise InputError(f"column {name!r}: clusters have no distance", hint="use `range`")
    if isinstance(column, Ranged | Vector):
        return _line(column)
    if isinstance(column, Taxonomy):
        return Tree(column, _paths(name, column), factor=2)
    if column.size <= _LARGEST_STAR:
        return Star(column)
    return Tree(column, np.arange(1, column.size + 1, dtype=np.uint32)[None], factor=1)


def as_written(number: float) -> Fraction:
    return Fraction(str(number))


def _line(column: Ranged | Vector) -> Line:
    if column.step is None:
        return Line(column, Fraction(DEFAULT_STEPS), spacing=1)
    low, high = map(as_written, column.range)
    steps = (high - low) / as_written(column.step)
    # A few steps, odd in number, have no middle until they are halved.
    return Line(column, steps, spacing=2 if round(steps) % 2 and steps < DEFAULT_STEPS else 1)


def _paths(name: str, column: Taxonomy) -> Array:
    """(other) and (missing) hang from the root. Several roots hang from one that has no name."""
    parents = np.array([*column.parents, -1, -1])
    roots = np.flatnonzero(parents[:-2] < 0)
    turns = np.zeros(len(parents), np.uint32)
    if len(roots) == 1:
        parents[-2:] = roots[0]
    by_parent = np.argsort(parents, kind="stable")
    families = parents[by_parent]
    turns[by_parent] = np.arange(len(parents)) - np.searchsorted(families, families) + 1

    levels: list[Array] = []
    generation = np.isin(parents, roots) if len(roots) == 1 else parents < 0
    while generation.any():
        if len(levels) == DEEPEST_TAXONOMY:
            raise InputError(
                f"column {name!r}: the taxonomy is deeper than the limit of "
                f"{DEEPEST_TAXONOMY} levels",
                hint="join some of its levels",
            )
        for level in levels:
            level[generation] = level[parents[generation]]
        levels.append(turns * generation)
        generation = generation[parents] & (parents >= 0)
    return np.stack(levels)

"""A job's distance, in whole units, and the ring that holds it. All of this is public.

Records are `points`: an array with a row for each axis and a column for each record. Between two,

    distance = norm(p) + norm(q) + offset - sum of factor * <p, q> over the blocks of axes.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddfellows.algorithms.columns import Column
from oddfellows.algorithms.knn.embedding import (
    Axis,
    Embedding,
    Line,
    Tree,
    as_written,
    embedding_of,
)
from oddfellows.mpc import ring
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array

DISTANCE_BITS = 43
"""A 64-bit ring also has to hold a sign, and 20 bits of a position that breaks ties."""
_ROUNDING = Fraction(1, 10_000)


class Coordinates(NamedTuple):
    """The axes whose values have this many bits."""

    axes: Array
    bits: int


class Paths(NamedTuple):
    """Trees of one shape: `axes` has a row for each level, and a column for each tree."""

    axes: Array
    bits: tuple[int, ...]


@dataclass(frozen=True)
class Metric:
    embeddings: Mapping[str, Embedding]
    scales: Mapping[str, int]
    """The units in a quantum of each column."""
    unit: Fraction
    """What a distance of 1 here comes to in the job's terms."""
    beyond: int
    """More than any distance."""
    width: int
    """The bits of a ring in which distances up to `beyond` can be compared, and any path fits."""

    def units_within(self, distance: float) -> int:
        return min(math.floor(as_written(distance) / self.unit), self.beyond - 1)

    def part(self, names: Collection[str]) -> Metric:
        """Return what these columns add to a distance, in the same units and ring."""
        kept = {name: self.embeddings[name] for name in self.embeddings if name in names}
        return replace(self, embeddings=kept)

    def axes_of(self, names: Collection[str]) -> Array:
        """Return the rows of my points that are the points of `part(names)`."""
        return np.flatnonzero([name in names for name, _ in self._axes])

    @cached_property
    def factors(self) -> Array:
        return np.array([axis.factor * self.scales[name] for name, axis in self._axes], np.int64)

    @cached_property
    def dtype(self) -> np.dtype[np.unsignedinteger]:
        return np.min_scalar_type(max((axis.top for _, axis in self._axes), default=0))

    @cached_property
    def offset(self) -> int:
        """What two norms lose by rounding down. Only categories have odd factors."""
        stars = (name for name, part in self.embeddings.items() if not isinstance(part, Line))
        return sum(self.embeddings[name].axes[0].factor * self.scales[name] for name in stars) % 2

    @cached_property
    def coordinates(self) -> list[Coordinates]:
        blocks = defaultdict(list)
        for row, (name, axis) in enumerate(self._axes):
            if not isinstance(self.embeddings[name], Tree):
                blocks[axis.top.bit_length()].append(row)
        return [Coordinates(np.array(rows), bits) for bits, rows in blocks.items()]

    @cached_property
    def paths(self) -> list[Paths]:
        blocks = defaultdict(list)
        for name, part in self.embeddings.items():
            if isinstance(part, Tree):
                # One more value than the turns, to mark a path's end.
                bits = tuple((axis.top + 1).bit_length() for axis in part.axes)
                blocks[bits].append(self.axes_of([name]))
        return [Paths(np.array(trees).T, bits) for bits, trees in blocks.items()]

    @cached_property
    def path_axes(self) -> Array:
        return self.axes_of({n for n, part in self.embeddings.items() if isinstance(part, Tree)})

    def embed(self, batch: pa.RecordBatch) -> Array:
        points, start = np.empty((len(batch), len(self.factors)), self.dtype).T, 0
        for name, part in self.embeddings.items():
            rows = part.embed(batch[name])
            points[start : (start := start + len(rows))] = rows
        return points

    def norms(self, points: Array) -> Array:
        factors = ring.elements(self.factors, self.width)
        twice = np.zeros(points.shape[1], factors.dtype)
        for block in self.coordinates:
            squares = np.square(points[block.axes], dtype=factors.dtype)
            twice += np.einsum("a,an->n", factors[block.axes], squares)
        twice += np.einsum("a,an->n", factors[self.path_axes], points[self.path_axes] > 0)
        return twice // 2

    @cached_property
    def _axes(self) -> list[tuple[str, Axis]]:
        return [(name, axis) for name, part in self.embeddings.items() for axis in part.axes]


def metric_of(columns: Mapping[str, Column]) -> Metric:
    """Raise `InputError` if the columns' distances do not fit the ring."""
    embeddings = {name: embedding_of(name, column) for name, column in columns.items()}
    quanta = {
        name: part.quantum * as_written(columns[name].weight or 1)
        for name, part in embeddings.items()
    }
    spans = {name: quanta[name] * part.diameter for name, part in embeddings.items()}
    unit = _unit(quanta.values(), sum(spans.values(), Fraction(0)))
    scales = {name: round(quantum / unit) for name, quantum in quanta.items()}
    farthest = sum(scales[name] * part.diameter for name, part in embeddings.items())
    rounded = any(abs(scales[name] * unit / quanta[name] - 1) > _ROUNDING for name in quanta)
    if rounded or (farthest + 1).bit_length() > DISTANCE_BITS:
        widest, finest = max(spans, key=spans.__getitem__), min(quanta, key=quanta.__getitem__)
        raise InputError(
            f"distances would overflow their {DISTANCE_BITS} bits: all of column {widest!r} "
            f"outweighs one step of column {finest!r} by too much",
            hint="bring the columns' `weight`s closer together, or use a larger `step`",
        )
    turns = [int(part.paths.max()) for part in embeddings.values() if isinstance(part, Tree)]
    width = (max([farthest, *turns]) + 1).bit_length() + 1
    return Metric(embeddings, scales, unit, farthest + 1, width)


def _unit(quanta: Collection[Fraction], diameter: Fraction) -> Fraction:
    """The largest unit that divides every quantum, or else the finest that the ring allows."""
    exact = Fraction(
        math.gcd(*(quantum.numerator for quantum in quanta)),
        math.lcm(*(quantum.denominator for quantum in quanta)),
    )
    if diameter / exact + 1 < 2**DISTANCE_BITS:
        return exact
    room = 2**DISTANCE_BITS * (1 - 2 * _ROUNDING)
    return min(quanta) / max(1, math.floor(min(quanta) * room / diameter))

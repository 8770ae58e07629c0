"""The public box in which points lie, and how a fit passes over them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from oddfellows.algorithms import limits
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array

NOISE = -1
LEAST_EPSILON = 1e-6
NUDGE = 1e-7
"""Added before rounding down, so that a point on a cell's edge stays there in any unit."""

_MOST_EPSILON = 10**5  # No noise is left to remove, and floats would overflow further on.
_CHUNK_VALUES = 1 << 17  # Small enough to stay in the processor's cache.

Chunks = Iterator[Array]
Step = Callable[[Chunks], Chunks]
Points = Callable[[Step], Chunks]
"""Runs a pure step over each partition of the points, and yields the int64 vectors that it yields.

The step gets chunks of shape (columns, rows), with no value missing.
"""


@dataclass(frozen=True)
class Space:
    """Named columns, each with public bounds."""

    names: tuple[str, ...]
    bounds: tuple[tuple[float, float], ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.names) <= limits.COLUMNS:
            raise InputError(
                f"clustering takes 1 to {limits.COLUMNS:,} columns, found {len(self.names):,}"
            )
        for name, (low, high) in zip(self.names, self.bounds, strict=True):
            if not 0 <= high - low < math.inf:
                raise InputError(
                    f"the bounds of {name!r} must be finite and the lower one first, "
                    f"found {low:g} and {high:g}"
                )

    def __len__(self) -> int:
        return len(self.names)

    @property
    def low(self) -> Array:
        return np.array([low for low, _ in self.bounds], np.float64)

    @property
    def span(self) -> Array:
        return np.array([high - low for low, high in self.bounds], np.float64)

    def offsets(self, chunk: Array) -> Array:
        """Clip a chunk to the bounds, and measure it from the lower ones."""
        low, high = np.array(self.bounds, np.float64).T[:, :, None]
        clipped: Array = np.clip(chunk, low, high)
        clipped -= low
        return clipped

    def scaled(self, chunk: Array) -> Array:
        """Map a chunk to [0, 1]. A column whose bounds are equal maps to 0."""
        offsets, span = self.offsets(chunk), self.span
        offsets /= np.where(span > 0, span, 1)[:, None]
        return offsets

    def unscaled(self, table: Array) -> Array:
        """Map rows of [0, 1] back to the columns' own units."""
        positions: Array = self.low + table * self.span
        return positions

    def outside(self, table: Array) -> Array:
        """Return which cells of a table lie outside the bounds."""
        low, high = np.array(self.bounds, np.float64).T
        cells: Array = (table < low) | (table > high)
        return cells


def spendable(epsilon: float) -> Fraction | None:
    """Return epsilon as it was written, or None where there is no noise."""
    if not epsilon >= LEAST_EPSILON:
        raise InputError(f"epsilon must be at least {LEAST_EPSILON:g}, found {epsilon:g}")
    return None if math.isinf(epsilon) else Fraction(str(min(epsilon, _MOST_EPSILON)))


def chunks_of(table: Array) -> Chunks:
    """Cut a table of shape (rows, columns) into chunks, leaving out rows with a missing value."""
    for chunk in _pieces(table):
        missing = np.isnan(chunk).any(axis=0)
        yield chunk.compress(~missing, axis=1) if missing.any() else chunk


def points_of(table: Array) -> Points:
    return lambda step: step(chunks_of(table))


def label_rows(table: Array, label: Callable[[Array], Array]) -> Array:
    """Label a table a chunk at a time. A row with a missing value is noise."""
    labels = [np.empty(0, np.int64)]
    for chunk in _pieces(table):
        missing = np.isnan(chunk).any(axis=0)
        complete = np.where(missing, 0, chunk) if missing.any() else chunk
        labels.append(np.where(missing, NOISE, label(complete)))
    return np.concatenate(labels)


def total(points: Points, size: int, add: Callable[[Array, Array], None]) -> Array:
    """Return the int64 vector to which `add(vector, chunk)` has added every chunk."""

    def step(chunks: Chunks) -> Chunks:
        vector = np.zeros(size, np.int64)
        for chunk in chunks:
            add(vector, chunk)
        yield vector

    return sum(points(step), np.zeros(size, np.int64))


def _pieces(table: Array) -> Chunks:
    rows = max(_CHUNK_VALUES // table.shape[1], 1024)
    for start in range(0, len(table), rows):
        yield np.ascontiguousarray(table[start : start + rows].T, np.float64)

"""Random subspace grids (after Sathe and Aggarwal, 2016): rare combinations make an outlier.

The releases are the row count; a histogram of each column; a closer one of each column that fills
little of its range; and coarse grids over three columns each, cut around the columns' medians.
A row scores for being far from the median, for being in a thin bin, and for being in a thin cell,
above all one that its columns alone would not make thin.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from oddfellows.algorithms.counting.axes import Bins, Categories, Steps
from oddfellows.algorithms.counting.detector import (
    COUNT_ROWS,
    LOG_UNIT,
    Lookup,
    Release,
    Released,
    Setting,
    affordable_bins,
)
from oddfellows.algorithms.counting.grids import Grid, Tally, row_count
from oddfellows.mpc.network import Array

UNIT = LOG_UNIT

HISTOGRAMS, CLOSE_UPS = Fraction(20, 100), Fraction(12, 100)
"""Shares of epsilon. The second is spent whole only if every column needs a close-up."""
ROWS_TO_NOISE = 8
FINENESS, MOST_BINS = 12, 64
CROWD, CLOSE = 0.75, 0.15
"""A column gets a close-up if the first share of its rows lie in the second share of its range."""

SIDES, CUTS = 3, 5
CELL_WIDTH = 1.15
"""In spreads. Each side's differs by a random factor."""
ROWS_A_GRID = 30
FEWEST_GRIDS, MOST_GRIDS, GRIDS_A_COLUMN = 4, 72, 9

DISTANCE, THINNESS, SURPRISE = 1.3, 0.5, 0.38
"""The weights of a column's two terms, and how much of a side's own rarity a cell is excused."""
FARTHEST = 30


@dataclass(frozen=True)
class _Column:
    """What a column's finest histogram says of it. Numbers are measured in steps."""

    tally: Tally
    counts: Array
    median: float = 0
    spread: float = 0

    @classmethod
    def of(cls, tally: Tally, rows: float) -> _Column:
        counts, edges = tally.projected(rows), tally.grid.sides[0].edges
        if edges is None:
            return cls(tally, counts)
        below = np.cumsum([0, *(counts[1 : len(edges)] + 1e-6)])
        low, median, high = np.interp(np.array([0.1, 0.5, 0.9]) * below[-1], below, edges)
        return cls(tally, counts, round(median), max(round((high - low) / 2.56), 1))

    @property
    def bins(self) -> Bins:
        return self.tally.grid.sides[0]


def release(setting: Setting, earlier: Released) -> Release:
    if not earlier:
        return COUNT_ROWS
    rows, left = row_count([tally for tallies in earlier for tally in tallies]), setting.left
    if len(earlier) == 1:
        share = HISTOGRAMS if len(setting.axes) > 1 else left
        axes = setting.affordable_axes(share, rows / ROWS_TO_NOISE)
        bins = affordable_bins(rows, setting.noise(share, len(axes)), FINENESS, MOST_BINS)
        return Release([Grid(axis.bins(bins)) for axis in axes], share)
    columns = _columns(earlier, rows)
    if len(earlier) == 2 and (close_ups := list(_close_ups(columns, rows))):
        return Release(close_ups, CLOSE_UPS * len(close_ups) / len(columns))
    most = MOST_GRIDS * len(setting.axes) / setting.job_columns
    if setting.epsilon is not None:
        most = min(most, max(FEWEST_GRIDS, rows * float(left * setting.epsilon) / ROWS_A_GRID))
    count = min(math.ceil(most), GRIDS_A_COLUMN * len(columns))
    return Release(list(_grids(setting, columns, count)), left)


def lookups(setting: Setting, released: Released) -> list[Lookup]:
    tallies = [tally for tallies in released for tally in tallies]
    rows, grids = row_count(tallies), [tally for tally in tallies if len(tally.grid.sides) > 1]
    columns = _columns(released, rows)
    return [
        *(_lookup(column.tally, _column_scores(column, rows)) for column in columns),
        *(_lookup(grid, _cell_scores(grid, rows) * len(columns) / len(grids)) for grid in grids),
    ]


def bound(columns: int, rows: int) -> int:
    counts = (THINNESS + 1 + SIDES * SURPRISE) * math.log(2 * rows + 2)
    distance = DISTANCE * math.log1p(FARTHEST**2 / 4)
    return columns * (math.ceil(UNIT * (counts + distance)) + GRIDS_A_COLUMN)


def _columns(released: Released, rows: float) -> list[_Column]:
    tallies = (tally for tallies in released for tally in tallies if len(tally.grid.sides) == 1)
    return [_Column.of(tally, rows) for tally in {t.grid.name: t for t in tallies}.values()]


def _close_ups(columns: Sequence[_Column], rows: float) -> Iterator[Grid]:
    for column in columns:
        axis, edges = column.bins.axis, column.bins.edges
        if not isinstance(axis, Steps) or edges is None or axis.column.bins:
            continue
        # The run of bins that most exceeds an even spread. Unlike quantiles, it shrugs off noise.
        counts = column.tally.counts[1 : len(edges)]
        excess = np.cumsum([0, *(counts - rows / len(counts))])
        end = int((excess - np.minimum.accumulate(excess)).argmax())
        start = int(excess[: end + 1].argmin())
        if counts[start:end].sum() >= CROWD * rows and end - start <= CLOSE * len(counts):
            middle, reach = (edges[start] + edges[end]) / 2, 0.8 * (edges[end] - edges[start])
            beyond = np.array([1.5, 3, 8])
            offsets = np.concatenate([np.linspace(-1, 1, len(edges) // 2), beyond, -beyond])
            cuts = (middle + reach * offsets).clip(0, axis.steps).astype(int)
            yield Grid(axis.cut(np.unique([0, *cuts, axis.steps])))


def _grids(setting: Setting, columns: Sequence[_Column], count: int) -> Iterator[Grid]:
    """Deal the columns from a deck, shuffled anew when it runs low, so that all get their turn."""
    sides, deck = min(SIDES, len(columns)), list[int]()
    for number, draws in enumerate(setting.uniform("cells", count, sides, 2)):
        if len(deck) < sides:
            deck = setting.uniform(f"deck {number}", len(columns)).argsort(kind="stable").tolist()
        hand = sorted(deck.pop() for _ in range(sides))
        yield Grid(*(_side(columns[at], *draw) for at, draw in zip(hand, draws, strict=True)))


def _side(column: _Column, stretch: float, shift: float) -> Bins:
    axis = column.bins.axis
    if isinstance(axis, Categories):
        return axis.keeping(np.argsort(-column.counts, kind="stable")[:CUTS])
    width = column.spread * CELL_WIDTH * (0.6 + stretch / 2 + stretch * stretch * 0.6)
    cuts = column.median + width * (np.arange(CUTS) - CUTS / 2 + shift)
    return axis.split(cuts, blanks_at=int(column.median))


def _column_scores(column: _Column, rows: float) -> Array:
    edges, counts = column.bins.edges, column.counts
    floor = 0.1 * rows / len(counts) + column.tally.noise + 1
    if edges is None:
        return np.asarray(-(THINNESS + DISTANCE / 2) * np.log(counts + floor))
    widths = np.diff(edges)
    density = counts / [1, *np.maximum(widths / np.median(widths), 1), 1, 1, 1]
    places = np.array([0, *(edges[:-1] + widths / 2), edges[-1], column.median, column.median])
    distance = (np.abs(places - column.median) / column.spread).clip(max=FARTHEST)
    scores: Array = DISTANCE * np.log1p(distance**2 / 4) - THINNESS * np.log(density + floor)
    return scores


def _cell_scores(tally: Tally, rows: float) -> Array:
    floor = tally.noise + math.sqrt(rows) / 4 + 1
    scores: Array = -np.log(tally.counts.clip(0).reshape(tally.grid.shape) + floor)
    projected = tally.projected(rows).reshape(tally.grid.shape)
    for side in range(projected.ndim):
        others = tuple(at for at in range(projected.ndim) if at != side)
        scores += SURPRISE * np.log(projected.sum(others, keepdims=True) + floor)
    return scores.reshape(-1)


def _lookup(tally: Tally, scores: Array) -> Lookup:
    return Lookup(tally, np.rint(UNIT * (scores - scores.max())).astype(np.int64), smooth=True)

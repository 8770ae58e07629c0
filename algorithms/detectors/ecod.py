"""Empirical cumulative distributions (Li et al., 2022): a row far out in the tails is an outlier.

A row's score is minus the sum of the logarithms of the rows at least as extreme, column by column.
A category's tail is the rows whose category is no more common.
"""

import numpy as np

from oddfellows.algorithms.counting.detector import (
    COUNT_ROWS,
    LOG_UNIT,
    Lookup,
    Release,
    Released,
    Setting,
    affordable_bins,
    rarity,
    rarity_bound,
)
from oddfellows.algorithms.counting.grids import Grid, Tally, row_count
from oddfellows.mpc.network import Array

UNIT = LOG_UNIT
FINENESS, MOST_BINS = 8, 128
ROWS_TO_NOISE = 20
SKEW = 0.3
"""The weight of the tail towards which a column leans, beside that of the nearer tail."""


def release(setting: Setting, earlier: Released) -> Release:
    if not earlier:
        return COUNT_ROWS
    share, rows = 1 - COUNT_ROWS.share, row_count(earlier[0])
    axes = setting.affordable_axes(share, rows / ROWS_TO_NOISE)
    bins = affordable_bins(rows, setting.noise(share, len(axes)), FINENESS, MOST_BINS)
    return Release([Grid(axis.bins(bins)) for axis in axes], share)


def lookups(setting: Setting, released: Released) -> list[Lookup]:
    rows = row_count([*released[0], *released[1]])
    return [Lookup(tally, _scores(tally, rows), smooth=True) for tally in released[1]]


def bound(columns: int, rows: int) -> int:
    return columns * rarity_bound(rows)


def _scores(tally: Tally, rows: float) -> Array:
    counts, floor = tally.projected(rows), 3 * tally.noise
    if tally.grid.sides[0].edges is None:
        rising = np.sort(counts)
        return rarity(np.cumsum(rising)[np.searchsorted(rising, counts, "right") - 1] + floor)
    ordered, unordered = counts[:-2] + 0.0, counts[-2:] + floor
    left, right = np.cumsum(ordered) + floor, np.cumsum(ordered[::-1])[::-1] + floor
    places = np.arange(len(ordered))
    mean = (ordered * places).sum() / max(ordered.sum(), 1)
    leaning = right if (ordered * (places - mean) ** 3).sum() >= 0 else left
    tails = np.minimum(left, right) ** (1 - SKEW) * leaning**SKEW
    return rarity(np.concatenate([tails, unordered]))

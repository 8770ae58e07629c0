"""Histogram-based outlier score (Goldstein and Dengel, 2012): rows in thin bins are outliers.

A row's score is minus the sum of the logarithms of its bins' counts.
"""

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

UNIT = LOG_UNIT
FINENESS, MOST_BINS = 4, 48
FLOOR = 0.1
"""Bins below this share of the average count are all about as unusual."""


def release(setting: Setting, earlier: Released) -> Release:
    if not earlier:
        return COUNT_ROWS
    share = 1 - COUNT_ROWS.share
    noise = setting.noise(share, len(setting.axes))
    bins = affordable_bins(row_count(earlier[0]), noise, FINENESS, MOST_BINS)
    return Release([Grid(axis.bins(bins)) for axis in setting.axes], share)


def lookups(setting: Setting, released: Released) -> list[Lookup]:
    rows = row_count([*released[0], *released[1]])

    def lookup(tally: Tally) -> Lookup:
        floor = FLOOR * rows / tally.grid.size + tally.noise
        return Lookup(tally, rarity(tally.projected(rows) + floor), smooth=True)

    return [lookup(tally) for tally in released[1]]


def bound(columns: int, rows: int) -> int:
    return columns * rarity_bound(2 * rows + 1)

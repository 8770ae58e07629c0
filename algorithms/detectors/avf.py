"""Attribute value frequency (Koufakou et al., 2007): a row of rare values is an outlier.

A row's score is minus the sum of the counts of its values.
"""

from oddfellows.algorithms.counting.detector import Lookup, Release, Released, Setting
from oddfellows.algorithms.counting.grids import Grid

UNIT = 1
BINS = 10


def release(setting: Setting, earlier: Released) -> Release:
    return Release([Grid(axis.bins(BINS)) for axis in setting.axes])


def lookups(setting: Setting, released: Released) -> list[Lookup]:
    return [Lookup(tally, -tally.counts) for tally in released[0]]


def bound(columns: int, rows: int) -> int:
    return columns * rows

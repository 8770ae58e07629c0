"""A column as small integer codes, and ways to group those codes into bins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from oddfellows.algorithms.columns import MISSING, OTHER, Ranged
from oddfellows.algorithms.encoding import Numbers
from oddfellows.mpc.network import Array

REST = "(the rest)"
STEPS = 15_360
"""How finely a range is cut. Most round numbers of bins divide it."""


@dataclass(frozen=True, eq=False)
class Bins:
    """The bin of each of an axis's codes."""

    axis: Axis
    of_code: Array
    labels: Sequence[str]
    edges: Array | None = None
    """For a range cut by `Steps.cut`, the step at which each bin starts, and the last one ends."""


@dataclass(frozen=True, eq=False)
class Categories:
    """A column whose codes stand for its labels."""

    name: str
    labels: Sequence[str]

    @property
    def size(self) -> int:
        return len(self.labels)

    def bins(self, default: int) -> Bins:
        return Bins(self, np.arange(self.size), self.labels)

    def keeping(self, codes: Array) -> Bins:
        """Give each of these codes a bin, and all the others one between them."""
        labels = [self.labels[code] for code in codes] + [REST] * (len(codes) < self.size)
        of_code = np.full(self.size, len(codes), np.min_scalar_type(len(codes)))
        of_code[codes] = np.arange(len(codes))
        return Bins(self, of_code, labels)


@dataclass(frozen=True, eq=False)
class Steps:
    """A column of numbers. Its codes are: below the range, each step, above, (other), (missing)."""

    name: str
    column: Ranged
    steps: int

    @classmethod
    def of(cls, name: str, column: Ranged) -> Steps:
        bins = column.bins or 1
        return cls(name, column, -(-STEPS // bins) * bins)

    @property
    def size(self) -> int:
        return self.steps + 4

    def codes(self, numbers: Numbers) -> Array:
        values = numbers.values
        low, high = self.column.range
        places = self.column.scaled(values)
        with np.errstate(over="ignore", invalid="ignore"):
            places *= self.steps
            # The nudge keeps a number on an edge, such as 0.3, from rounding into the step below.
            places += 1 + 1e-7
            codes = places.clip(1, self.steps, out=places).astype(np.min_scalar_type(self.size))
        if not low <= values.min(initial=low) <= values.max(initial=high) <= high:
            codes[values < low] = 0
            codes[values > high] = self.steps + 1
            codes[np.isnan(values)] = self.steps + 3
            codes[numbers.other] = self.steps + 2
        return codes

    def bins(self, default: int) -> Bins:
        """Cut the range into as many equal bins as the job declares, or else `default`."""
        count = min(self.column.bins or default, self.steps)
        return self.cut(np.arange(count + 1) * self.steps // count)

    def cut(self, edges: Array) -> Bins:
        """Cut the range at rising steps, from 0 to `steps`. The other codes get a bin each."""
        marks = self.marks(edges)
        inside = [f"{start} to {end}" for start, end in pairwise(marks)]
        labels = [f"below {marks[0]}", *inside, f"above {marks[-1]}", OTHER, MISSING]
        of_code = np.repeat(_numbered(labels), [1, *np.diff(edges), 1, 1, 1])
        return Bins(self, of_code, labels, edges)

    def split(self, cuts: Array, blanks_at: int) -> Bins:
        """Split all numbers at these steps. What is not a number joins the step `blanks_at`."""
        cuts = np.unique(cuts[(cuts >= 1) & (cuts < self.steps)].astype(int))
        marks = self.marks(cuts, rounded=True)
        inside = [f"{start} to {end}" for start, end in pairwise(marks)]
        labels = [f"below {marks[0]}", *inside, f"from {marks[-1]}"] if marks else ["any"]
        blanks = int(np.searchsorted(cuts, blanks_at, "right"))
        labels[blanks] += " or blank"
        bins = _numbered(labels)
        lengths = np.diff([-1, *cuts, self.steps + 1])
        return Bins(self, np.repeat(bins[[*bins, blanks]], [*lengths, 2]), labels)

    def marks(self, edges: Array, *, rounded: bool = False) -> list[str]:
        """Write the number at which each of these steps starts, if `rounded` to 1% of a bin."""
        numbers = self.column.unscaled(edges / self.steps).tolist()
        if rounded and (gap := min((b - a for a, b in pairwise(numbers)), default=0)):
            numbers = [round(number, 2 - math.floor(math.log10(gap))) for number in numbers]
        return [self.column.show(number) for number in numbers]


Axis = Categories | Steps


def _numbered(labels: Sequence[str]) -> Array:
    return np.arange(len(labels), dtype=np.min_scalar_type(len(labels)))

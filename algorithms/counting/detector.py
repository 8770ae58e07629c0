"""What a detector is: the counts that it asks for, and the score that it gives each cell."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

import numpy as np

from oddfellows.algorithms.counting.axes import Axis
from oddfellows.algorithms.counting.grids import Grid, Tally
from oddfellows.mpc.network import Array
from oddfellows.mpc.randomness import SEED_BYTES, Stream

LOG_UNIT = 256
"""The integer that stands for 1 in a sum of logarithms."""

FEWEST_AXES = 4

Released = Sequence[Sequence[Tally]]
"""The tallies of each release so far."""


@dataclass(frozen=True)
class Setting:
    """The public facts that a detector may go by."""

    axes: tuple[Axis, ...]
    epsilon: Fraction | None
    """What the detector's releases share, or None where counts are exact."""
    seed: int
    job_columns: int
    """How many columns the job has. In a vertical job `axes` are only one party's."""
    left: Fraction = Fraction(1)
    """The share of `epsilon` that earlier releases have not taken."""

    def noise(self, share: Fraction, grids: int) -> Fraction:
        """Return the Laplace scale b at which this many grids cost this share of epsilon."""
        return Fraction(0) if self.epsilon is None else grids / (share * self.epsilon)

    def affordable_axes(self, share: Fraction, noise: float) -> list[Axis]:
        """Return as many axes as this share can count with this noise. The seed picks them."""
        if self.epsilon is None:
            return list(self.axes)
        count = max(FEWEST_AXES, int(noise * min(float(share * self.epsilon), 2**32)))
        chosen = self.uniform("axes", len(self.axes)).argsort(kind="stable")[:count]
        return [self.axes[at] for at in sorted(chosen)]

    def uniform(self, purpose: str, *shape: int) -> Array:
        """Return public random numbers in [0, 1), the same on every machine."""
        key = hashlib.sha256(f"{self.seed} {purpose}".encode()).digest()[:SEED_BYTES]
        return Stream(key).draw(shape, np.uint32) / 2.0**32


@dataclass(frozen=True)
class Release:
    """Grids to count, for a share of the detector's epsilon."""

    grids: Sequence[Grid]
    share: Fraction = Fraction(1)

    @property
    def cells(self) -> int:
        return sum(grid.size for grid in self.grids)


COUNT_ROWS = Release([Grid()], Fraction(1, 50))
"""A first release, for a detector that sizes the next by the number of rows."""


@dataclass(frozen=True, eq=False)
class Lookup:
    """An integer score for each cell of a tally. Larger is more unusual."""

    tally: Tally
    scores: Array
    smooth: bool = False
    """Whether a number between two bins' centres takes a score between theirs."""


class Detector(Protocol):
    """A module of `algorithms.detectors`. It never sees a row."""

    UNIT: int
    """The integer score that users see as 1."""

    def release(self, setting: Setting, earlier: Released) -> Release:
        """Ask for the next counts. This is called until the shares add up to 1."""
        ...

    def lookups(self, setting: Setting, released: Released) -> list[Lookup]:
        """Score the cells. A row's score is the sum over its cells."""
        ...

    def bound(self, columns: int, rows: int) -> int:
        """With exact counts of this many rows, every score is between minus this and 0."""
        ...


def affordable_bins(rows: float, noise: Fraction, fineness: float, most: int) -> int:
    """Return how finely to cut a range. Narrow bins show more, until noise drowns their counts."""
    if not noise:
        return most
    clarity = rows / noise
    return max(8, int(min(fineness * math.sqrt(clarity), 3 * clarity, most)))


def rarity(counts: Array) -> Array:
    """Return minus the logarithm of one more than each count, in fixed point."""
    scores: Array = np.rint(-LOG_UNIT * np.log1p(counts)).astype(np.int64)
    return scores


def rarity_bound(count: float) -> int:
    """Return a bound on minus `rarity`, for counts up to this one."""
    return math.ceil(LOG_UNIT * math.log1p(count)) + 1

"""A detector's progress through its releases, and the model that it ends with."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from oddfellows.algorithms.counting.detector import Detector, Lookup, Release, Released, Setting
from oddfellows.algorithms.counting.grids import Codes, Grid, Tally, look_up, split
from oddfellows.algorithms.outcome import Histogram
from oddfellows.mpc.network import Array

MOST_RELEASES = 6


class Model:
    """A fitted detector. A row's score depends on the model and that row alone.

    Scores are integers from `low` to `high`. Each is the sum of a look-up by code in each of
    `column_tables`, and of one by cell in each of `grid_tables`.
    """

    def __init__(self, detector: Detector, setting: Setting, released: Released) -> None:
        self.detector, self.setting, self.released = detector, setting, released
        self.lookups = detector.lookups(setting, released)
        self.low = sum(int(lookup.scores.min()) for lookup in self.lookups)
        self.high = sum(int(lookup.scores.max()) for lookup in self.lookups)
        reach = sum(int(np.abs(lookup.scores).max()) for lookup in self.lookups)
        # The gap between two scores must fit too.
        self._type = np.int32 if reach < 2**30 else np.int64
        self.column_tables: dict[str, Array] = {}
        self.grid_tables: list[tuple[Grid, Array]] = []
        for lookup in self.lookups:
            grid = lookup.tally.grid
            if len(grid.sides) == 1:
                table = _by_code(lookup).astype(self._type)
                self.column_tables[grid.name] = table + self.column_tables.get(grid.name, 0)
            else:
                self.grid_tables.append((grid, lookup.scores.astype(self._type)))

    @property
    def tallies(self) -> list[Tally]:
        return [tally for release in self.released for tally in release]

    @property
    def histograms(self) -> list[Histogram]:
        return [tally.histogram() for tally in self.tallies]

    def scores(self, codes: Codes) -> Array:
        total: Array = np.zeros(len(codes[self.setting.axes[0].name]), self._type)
        for name, table in self.column_tables.items():
            total += look_up(table, codes[name])
        for grid, table in self.grid_tables:
            total += look_up(table, grid.cells(codes))
        return total

    def shown(self, scores: Array) -> Array:
        """Return integer scores as users see them."""
        return scores / self.detector.UNIT

    def with_exact_counts(self, counts: Sequence[Array]) -> Model:
        """Return the model that other counts of the same cells would give, release by release."""
        released = [
            split([tally.grid for tally in tallies], other, 0)
            for tallies, other in zip(self.released, counts, strict=True)
        ]
        return Model(self.detector, self.setting, released)


class Fitting:
    """Asks a detector for releases until its epsilon is spent: never more, and never less.

    while release := fitting.next_release():
        fitting.record(release, counts_of(release))
    """

    def __init__(self, detector: Detector, setting: Setting) -> None:
        self.detector, self.setting = detector, setting
        self.released: list[list[Tally]] = []

    def next_release(self) -> Release | None:
        left = self.setting.left
        if not left:
            return None
        if len(self.released) == MOST_RELEASES:
            raise ValueError(f"a detector may ask for {MOST_RELEASES} releases at most")
        release = self.detector.release(self.setting, self.released)
        if not 0 < release.share <= left:
            raise ValueError(f"a detector asked for {release.share} with {left} left")
        return release

    def noise(self, release: Release) -> Fraction:
        """Return the Laplace scale that a release's share pays for."""
        return self.setting.noise(release.share, len(release.grids))

    def record(self, release: Release, counts: Array) -> None:
        self.setting = replace(self.setting, left=self.setting.left - release.share)
        self.released.append(split(release.grids, counts, float(self.noise(release))))

    def model(self) -> Model:
        return Model(self.detector, self.setting, self.released)


def _by_code(lookup: Lookup) -> Array:
    (bins,) = lookup.tally.grid.sides
    table: Array = lookup.scores[bins.of_code]
    if lookup.smooth and bins.edges is not None:
        centres = (bins.edges[:-1] + bins.edges[1:] - 1) / 2
        steps = np.arange(bins.edges[-1])
        table[1 + steps] = np.rint(np.interp(steps, centres, lookup.scores[1 : len(bins.edges)]))
    return table

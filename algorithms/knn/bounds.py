"""Which of a site's rows may be outliers, judged at home.

A row's distance to its j-th neighbour among any of the site's rows bounds its score from above.
Bounds start from a small sample, and only those that might be among the largest are tightened, so
most rows never meet most others (Bay and Schwabacher, "Mining Distance-Based Outliers", 2003).
"""

from dataclasses import dataclass, field

import numpy as np

from oddfellows.algorithms.knn.metric import Metric
from oddfellows.algorithms.knn.records import Ruler
from oddfellows.mpc.network import Array
from oddfellows.mpc.randomness import SEED_BYTES

SAMPLING_SEED = np.zeros(SEED_BYTES, np.uint8)
"""The order of rows here only serves sampling. A fixed one lets ties fall alike in each run."""
_FIRST_SAMPLE = 64
_GROWTH = 4
_TILE = 1 << 18
_TILE_ROWS = 1 << 13


@dataclass(frozen=True)
class Candidates:
    rows: Array = field(repr=False)
    nearest: Array = field(repr=False)
    """Each one's distances to its j nearest other rows at home. One that is lacking is `beyond`."""
    next_bound: int = field(repr=False)
    """The largest bound of a row that has not been a candidate, or 0."""


class HomeBounds:
    """Hands out rows, largest bound first. The points are in a random order."""

    def __init__(self, metric: Metric, points: Array, neighbours: int) -> None:
        self._ruler, self._beyond = Ruler(metric, points), metric.beyond
        self._neighbours, self._count = neighbours, points.shape[1]
        self._bounds = np.full(self._count, metric.beyond, np.int64)
        self._sampled = np.zeros(self._count, np.int64)
        self._waiting = np.arange(self._count)

    def take(self, count: int) -> Candidates:
        """This blocks: call it in a thread."""
        self._settle(count + 1)
        ranked = self._largest(count + 1)
        rows, others = ranked[:count], ranked[count:]
        self._waiting = np.setdiff1d(self._waiting, rows, assume_unique=True)
        nearest = self._nearest(rows, self._count)
        return Candidates(rows, nearest, int(self._bounds[others].max(initial=0)))

    def _settle(self, count: int) -> None:
        """Make the `count` largest bounds exact."""
        sample, cutoff = max(_FIRST_SAMPLE, _GROWTH * self._neighbours), -1
        while True:
            self._tighten(self._waiting[self._bounds[self._waiting] > cutoff], sample)
            if sample >= self._count:
                return
            self._tighten(self._largest(2 * count), self._count)
            exact = self._waiting[self._sampled[self._waiting] == self._count]
            cutoff = np.sort(self._bounds[exact])[-count] if len(exact) >= count else -1
            sample *= _GROWTH

    def _largest(self, count: int) -> Array:
        """Among equal bounds, the exact ones come first."""
        keys = -2 * self._bounds[self._waiting] - (self._sampled[self._waiting] == self._count)
        best = np.argpartition(keys, count)[:count] if count < len(keys) else np.arange(len(keys))
        return np.asarray(self._waiting[best[np.argsort(keys[best])]])

    def _tighten(self, rows: Array, sample: int) -> None:
        sample = min(sample, self._count)
        rows = rows[self._sampled[rows] < sample]
        at_once = max(1, _TILE // self._neighbours)
        for start in range(0, len(rows), at_once):
            some = rows[start : start + at_once]
            self._bounds[some] = self._nearest(some, sample).max(axis=1)
        self._sampled[rows] = sample

    def _nearest(self, rows: Array, sample: int) -> Array:
        """Return the distances to the j nearest of the first `sample` rows, but for itself."""
        j = self._neighbours
        nearest = np.full((len(rows), j), self._beyond, np.int64)
        for first in range(0, sample, _TILE_ROWS):
            others = slice(first, min(first + _TILE_ROWS, sample))
            height = _TILE // (others.stop - first)
            for start in range(0, len(rows), height):
                some, found = rows[start : start + height], nearest[start : start + height]
                distances = self._ruler.distances(some, others)
                itself = np.flatnonzero((first <= some) & (some < others.stop))
                distances[itself, some[itself] - first] = self._beyond
                distances.partition(min(j, distances.shape[1]) - 1)
                found[:] = np.sort(np.hstack((found, distances[:, :j])))[:, :j]
        return nearest

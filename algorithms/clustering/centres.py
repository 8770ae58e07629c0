"""DPM's model: centres, to the nearest of which a point belongs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oddfellows.algorithms.clustering.space import NOISE, Space, label_rows
from oddfellows.mpc.network import Array

_SAME_CENTRE = 0.02
_REACH = 0.2
_PRODUCTS_AT_ONCE = 1 << 18  # Past this BLAS starts threads, which cost more than they save.


@dataclass(frozen=True, eq=False)
class Centres:
    """Distances and errors are measured with each column's bounds scaled to 0 and 1."""

    space: Space
    epsilon: float
    delta: float
    positions: Array
    """The centres, in the columns' own units."""
    counts: Array
    """Each centre's noisy count of rows."""
    errors: Array
    """How far the noise is expected to have moved each centre."""
    marks_noise: bool = False
    """Whether a point that is far from its nearest centre is noise."""

    @property
    def cluster_count(self) -> int:
        return len(self.positions)

    @cached_property
    def scaled(self) -> Array:
        return self.space.scaled(self.positions.T).T

    @property
    def reaches(self) -> Array:
        """How far from each centre noise begins. The rows' own distances would be private."""
        reaches: Array = np.sqrt(_REACH**2 * len(self.space) + self.errors**2)
        return reaches

    def predict(self, table: Array) -> Array:
        return label_rows(table, self._label)

    def largest(self, most: int) -> Centres:
        """Keep the centres with the most rows, in their order."""
        kept = np.sort(np.argsort(-self.counts, kind="stable")[:most])
        return replace(
            self, positions=self.positions[kept], counts=self.counts[kept], errors=self.errors[kept]
        )

    def _label(self, chunk: Array) -> Array:
        scaled, centres = self.space.scaled(chunk).T, self.scaled
        half_squares = (centres**2).sum(axis=1) / 2
        rows = max(_PRODUCTS_AT_ONCE // max(centres.size, 8 * len(centres)), 128)
        pieces = (scaled[start : start + rows] for start in range(0, len(scaled), rows))
        nearest = np.concatenate(
            [(piece @ centres.T - half_squares).argmax(axis=1) for piece in pieces]
        )
        if self.marks_noise:
            distances = np.linalg.norm(scaled - centres[nearest], axis=1)
            nearest[distances > self.reaches[nearest]] = NOISE
        return nearest


def merge(models: Sequence[Centres]) -> Centres:
    """Group the sites' centres that differ by no more than their noise, the largest first."""
    centres = np.concatenate([model.scaled for model in models])
    counts = np.concatenate([model.counts for model in models])
    errors = np.concatenate([model.errors for model in models])
    slack = _SAME_CENTRE * math.sqrt(centres.shape[1])
    means, sizes = np.zeros_like(centres), np.zeros_like(counts)
    variances = np.zeros_like(errors)
    groups = 0
    for index in np.argsort(-counts, kind="stable"):
        centre, count, error = centres[index], counts[index], errors[index]
        distances = np.sqrt(((means[:groups] - centre) ** 2).sum(axis=1))
        group = int(distances.argmin()) if groups else 0
        if not groups or distances[group] > math.sqrt(error * error + variances[group]) + slack:
            group, groups = groups, groups + 1
        sizes[group] += count
        new = count / sizes[group]
        means[group] += new * (centre - means[group])
        variances[group] = (1 - new) * (1 - new) * variances[group] + new * new * error * error
    return replace(
        models[0],
        positions=models[0].space.unscaled(means[:groups]),
        counts=sizes[:groups],
        errors=np.sqrt(variances[:groups]),
    )

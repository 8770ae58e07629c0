"""How a count-based job divides its epsilon, and whether it is within the limits."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from oddfellows.algorithms import detectors, limits
from oddfellows.algorithms.clustering.columns import declared
from oddfellows.algorithms.counting import cutoffs
from oddfellows.algorithms.counting.coding import ClusterModels, axes_of
from oddfellows.algorithms.counting.detector import Setting
from oddfellows.algorithms.counting.model import MOST_RELEASES, Fitting
from oddfellows.algorithms.job import Job
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.laplace import MOST_CALLS, noise_bound

MOST_ROWS = 2**32
"""Row counts are hidden, so limits are checked as if the sites held this many between them."""
MOST_NOISE = 2**41
"""The most that noise may move a sum of counts. With `MOST_ROWS`, scores then span under 2**44."""
MOST_JOINT = MOST_CALLS - MOST_RELEASES - cutoffs.HISTOGRAMS
"""Each joint cluster column is a release too, and the sampler's errors add up."""


@dataclass(frozen=True)
class Budget:
    """The parts of a job's epsilon, beside its cluster columns'. None stands for no noise."""

    detector: Fraction | None
    cutoff: Fraction | None

    @classmethod
    def of(cls, job: Job) -> Budget:
        if job.exact_epsilon is None:
            return cls(None, None)
        clusters = sum((Fraction(str(c.epsilon)) for c in declared(job).values()), Fraction(0))
        left = job.exact_epsilon - clusters
        if job.cutoff != "private":
            return cls(left, Fraction(0))
        cutoff = cutoffs.cutoff_epsilon(left, job.top, clusters)
        return cls(left - cutoff, cutoff)

    @property
    def cutoff_noise(self) -> Fraction:
        return cutoffs.HISTOGRAMS / self.cutoff if self.cutoff else Fraction(0)


def start_fitting(job: Job, clusters: ClusterModels) -> Fitting:
    """Start to fit a job's detector to pooled counts."""
    axes = axes_of(job.columns, clusters)
    setting = Setting(axes, Budget.of(job).detector, job.seed, len(job.columns))
    return Fitting(detectors.find(job.algorithm), setting)


def check_limits(job: Job) -> None:
    """Rehearse the job's releases on made-up counts, of the largest table and an empty one."""
    joint = sum(column.scope == "joint" for column in declared(job).values())
    if joint > MOST_JOINT:
        raise InputError(
            f"the job has {joint} joint cluster columns, and the limit is {MOST_JOINT}",
            hint='give some of them scope = "local"',
        )
    for rows in (MOST_ROWS, 0):
        fitting, cells = start_fitting(job, {}), 0
        while release := fitting.next_release():
            cells += release.cells
            if cells > limits.CELLS:
                raise InputError(
                    f"the job counts {cells:,} cells or more, and the limit is {limits.CELLS:,}",
                    hint="declare fewer values, buckets or bins",
                )
            _check_noise(job, fitting.noise(release), len(release.grids), release.cells)
            even = [np.full(grid.size, math.ceil(rows / grid.size)) for grid in release.grids]
            fitting.record(release, np.concatenate(even))
        if len(fitting.released) == 1:
            return  # Its one release does not depend on the rows.


def _check_noise(job: Job, scale: Fraction, grids: int, cells: int) -> None:
    if scale and (scale > MOST_NOISE or grids * noise_bound(scale, cells) > MOST_NOISE):
        raise InputError(
            f"an epsilon of {job.epsilon:g} leaves so little for the counts that their noise "
            "could overflow a score",
            hint="use a larger one, such as 1.0",
        )

"""Each release, on the two neighbouring tables that it tells apart best."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial

import numpy as np
import pyarrow as pa

from audit import bounds
from audit.running import noise_times, run
from oddfellows.algorithms.clustering.dbscan import Dbscan
from oddfellows.algorithms.clustering.dpm import DELTA, Budget, Dpm
from oddfellows.algorithms.clustering.space import Space, points_of
from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.plan import make_plan
from support.openings import recorded_openings

EPSILON = 2.0
DPM_EPSILON = 6.0
ROWS = 400
LINE = Space(("x",), ((0, 1),))


@dataclass(frozen=True)
class Release:
    epsilon: float
    runs: int
    """On each table."""
    evidence: Callable[[bool], float]
    """Runs the mechanism, with the row or without, and says how much it looks to be there."""
    loss: bounds.Loss = bounds.pure

    def lower_bound(self, doubt, noise=Fraction(1), runs=None):
        with noise_times(noise):
            without, with_row = (
                np.array([self.evidence(present) for _ in range(runs or self.runs)])
                for present in (False, True)
            )
        return bounds.lower_bound(without, with_row, self.loss, doubt)


def _sites(settings, row):
    """Return a function that runs a job of two sites and a dealer, with the row or without."""
    plan = make_plan(load_job(settings), ("north", "south"), ("dealer",), collusion=1)
    others = pa.table({name: [0.0] * (ROWS // 2) for name in row})
    more = pa.table({name: [0.0] * (ROWS // 2) + [cell] for name, cell in row.items()})
    return lambda present: run(plan, {"north": others, "south": more if present else others})


def _histograms(columns, **settings):
    """The row is blank, so it is alone in the last cell of each histogram, of scores too."""
    declared = {name: {"values": [0]} for name in columns}
    job = _sites({"epsilon": EPSILON, "columns": declared, **settings}, dict.fromkeys(columns))

    def evidence(present):
        histograms = job(present)["north"].published.histograms
        return sum((one.counts[-1] > 0) / one.noise_scale for one in histograms)

    return evidence


def _joint_grid():
    """The row is alone in the grid's last cell."""
    place = {"cluster": "dbscan", "of": {"x": [0, 1]}, "radius": 0.25, "min_samples": 50}
    columns = {"place": {**place, "epsilon": EPSILON, "scope": "joint"}}
    job = _sites({"epsilon": 2 * EPSILON, "cutoff": "site", "columns": columns}, {"x": 1.0})

    def evidence(present):
        with recorded_openings() as log:
            job(present)
        return log[0].value.view(np.int64)[-1] > 0

    return evidence


def _full_grid():
    method = Dbscan.plan(LINE, EPSILON, radius=0.25, min_samples=50)
    return lambda present: method.release(points_of(np.ones((int(present), 1))))[-1] > 0


def _sparse_grid():
    """The row brings its cell up to the least count that is released."""
    method = Dbscan.plan(LINE, EPSILON, radius=1e-7, min_samples=50)

    def evidence(present):
        rows = np.zeros((method.least_count - 1 + present, 1))
        return 0 in method.release(points_of(rows)).cells[:1]

    return evidence


def _centres():
    """The row is in a corner, and the others, too few to be cut apart, are in the middle."""
    method, budget = Dpm(LINE, DPM_EPSILON), Budget(DPM_EPSILON, DELTA)
    rows = round(2.5 * budget.count_noise)

    def evidence(present):
        model = method.fit(points_of(np.array([[0.5]] * rows + [[1.0]] * present)))
        moved = model.counts @ (model.positions[:, 0] - 0.5)
        # The log-likelihood ratio of two Gaussians: of the sum, and of the count.
        return 2 * moved / budget.sum_noise**2 + model.counts.sum() / budget.count_noise**2

    return evidence


@cache
def releases() -> dict[str, Release]:
    laplace = partial(Release, EPSILON)
    return {
        "counts": laplace(600, _histograms(["x", "y"], cutoff="site")),
        "counts and private cutoff": laplace(1500, _histograms(["x"], cutoff="private", top=100)),
        "DP-DBSCAN, joint": laplace(400, _joint_grid()),
        "DP-DBSCAN, local": laplace(10_000, _full_grid()),
        "DP-DBSCAN, local and sparse": laplace(600, _sparse_grid()),
        "DPM": Release(DPM_EPSILON, 5000, _centres(), bounds.concentrated(DELTA)),
    }

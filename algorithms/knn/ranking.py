"""From shared distances to shared marks on the most unusual rows.

Reveals: what `mpc.select` does, which is nothing about the scores.
"""

from oddfellows.algorithms import limits
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.knn.metric import Metric
from oddfellows.algorithms.knn.search import Measure, Search
from oddfellows.algorithms.plan import Plan
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.select import mark_smallest
from oddfellows.mpc.shares import Ints
lazy from oddfellows.mpc.paillier import encryptions


async def scores_among(
    engine: Engine, job: Job, metric: Metric, measure: Measure, rows: int
) -> Ints:
    """Score every row against every other. There are more `rows` than `neighbours`."""
    # A row meets itself too, and nothing is nearer.
    return await Search(engine, metric, measure, rows, rows, job.neighbours + 1).last_distances()


async def mark_farthest(engine: Engine, job: Job, metric: Metric, scores: Ints) -> Ints:
    """Return 1 for each of the `top` largest scores, and 0 for the rest."""
    shortfalls = engine.constant(metric.beyond, metric.width) - scores
    return await mark_smallest(engine, shortfalls, job.top, paillier=job.shuffle == "paillier")


def refuse_slow_shuffle(plan: Plan, rows: int) -> None:
    if plan.job.shuffle != "paillier":
        return
    if encryptions(rows, len(plan.roles.committee.members)) > limits.PAILLIER_ENCRYPTIONS:
        raise InputError(
            'with shuffle = "paillier" this job would take more than the limit of '
            f"{limits.PAILLIER_ENCRYPTIONS:,} encryptions",
            hint="remove `shuffle`: the default is as private, and much faster",
        )

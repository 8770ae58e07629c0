"""What a job's cluster columns cost, and whom they tell what, from public facts alone."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from oddfellows.algorithms import limits
from oddfellows.algorithms.clustering.columns import declared, method
from oddfellows.algorithms.clustering.dbscan import Dbscan
from oddfellows.algorithms.clustering.dpm import Dpm
from oddfellows.algorithms.columns import Clustered
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.plan import COORDINATOR, Roles
from oddfellows.mpc.errors import InputError


@dataclass(frozen=True)
class ClusterTerms:
    epsilon: Fraction
    """The part of the job's epsilon that its cluster columns take. It is less than the whole."""
    delta: Fraction
    disclosed: Mapping[str, tuple[str, ...]]
    """For every node and the coordinator."""


def cluster_terms(job: Job, roles: Roles) -> ClusterTerms:
    """Raise `InputError` if a cluster column does not fit the job, or is past a limit."""
    epsilon = delta = Fraction(0)
    disclosed: dict[str, tuple[str, ...]] = dict.fromkeys((*roles.nodes, COORDINATOR), ())
    for name, column in declared(job).items():
        try:
            plan = _checked(job, column, len(roles.parties))
        except InputError as error:
            raise InputError(f"column {name!r}: {error.message}", hint=error.hint) from None
        if math.isfinite(plan.epsilon):
            epsilon += Fraction(str(plan.epsilon))
            delta += Fraction(str(plan.delta)) if isinstance(plan, Dpm) else 0
        if job.partition != "vertical":
            for member, fact in _facts(name, column, plan, roles):
                disclosed[member] += (fact,)
    if job.exact_epsilon is not None and epsilon >= job.exact_epsilon:
        raise InputError(
            f"cluster columns take an epsilon of {float(epsilon):g}, which leaves nothing of the "
            f"job's {job.epsilon:g} for the counts",
            hint="a column's epsilon is a part of the job's: lower it, or raise the job's",
        )
    return ClusterTerms(epsilon, delta, disclosed)


def _checked(job: Job, column: Clustered, sites: int) -> Dbscan | Dpm:
    if job.partition == "vertical":
        for key, given in [
            ("epsilon", column.epsilon is not None),
            ("delta", column.delta is not None),
            ("scope", column.scope == "joint"),
        ]:
            if given:
                raise InputError(
                    f"`{key}` does not apply to a vertical job",
                    hint="remove it: the clusters stay at their site, so nothing is noised",
                )
    plan = method(column, sites)
    if job.exact_epsilon is not None and math.isinf(plan.epsilon):
        raise InputError(
            "it needs a finite `epsilon` of its own, as a part of the job's",
            hint=f"add `epsilon = {float(job.exact_epsilon) / 2:g}` to it, say",
        )
    if column.scope == "joint" and isinstance(plan, Dbscan) and plan.grid.size > limits.CELLS:
        raise InputError(
            f"a joint grid has at most {limits.CELLS:,} cells, and this one has {plan.grid.size:,}",
            hint='use a larger radius, narrower bounds or scope = "local"',
        )
    return plan


def _facts(
    name: str, column: Clustered, plan: Dbscan | Dpm, roles: Roles
) -> Iterator[tuple[str, str]]:
    """Yield a member, and something that it learns."""
    if math.isinf(plan.epsilon):
        noise = "without noise"
    else:
        delta = f", δ = {plan.delta:g}" if isinstance(plan, Dpm) else ""
        noise = f"with noise (ε = {plan.epsilon:g}{delta})"
    if column.scope == "joint":
        for party in roles.parties:
            yield party, f"the pooled count of each cell in the grid of {name!r}, {noise}"
    elif len(roles.parties) > 1:
        model = "centres" if isinstance(plan, Dpm) else "grid of counts"
        yield roles.parties[0], f"each site's {model} for {name!r}, and so its row count, {noise}"
    sizes = " and their row counts" if isinstance(plan, Dpm) else ""
    for member in (*roles.parties, COORDINATOR):
        yield member, f"the clusters of {name!r}{sizes}, {noise}"
    for helper in roles.helpers:
        yield helper, f"the number of clusters of {name!r}, {noise}"

"""What an outsourced job costs, and who learns what from it."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from oddfellows.algorithms.clustering.columns import declared
from oddfellows.algorithms.counting.budget import check_limits
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.knn.answers import describe_answer
from oddfellows.algorithms.outsourcing.deposit import stored_metric
from oddfellows.algorithms.plan import COORDINATOR, Cost, Plan, Roles, Terms
from oddfellows.mpc.errors import InputError

Facts = tuple[str, ...]


def terms(job: Job, roles: Roles) -> Terms:
    _check(job)
    owner: Facts = (
        "whose data took part",
        f"which of its own rows are in the top {job.top:,}, when it collects them",
    )
    sizes: Facts = ("each owner's row count",)
    counts: Facts = ()
    dealt: Facts = ()
    cost = Cost(exact_jobs=1)
    if job.counts_values:
        noisy = job.exact_epsilon is not None
        cost = Cost(job.exact_epsilon or Fraction(0), exact_jobs=1, exact_counts=not noisy)
        sizes = ("each owner's row count as it was padded",)
        dealt = ("the sizes of the job's counts, noise and scores",)
        counts = (
            f"the pooled counts, with noise (ε = {job.epsilon:g} in all)"
            if noisy
            else "the exact pooled counts, and so the number of rows",
        )
    elif job.asker:
        owner, sizes = ("the number of queries",), (*sizes, "the number of queries")
    else:
        sizes = (*sizes, "the number of passes")
    revealed = {
        "owner": (),
        "counts": ("how many of the outliers each owner holds",),
        "ids": ("the id and owner of each outlier",),
    }[job.reveal]
    first, second = roles.committee.members
    everything = "every row and query" if job.asker else "every row"
    disclosed = {
        **dict.fromkeys(roles.owners, (*counts, *owner)),
        **dict.fromkeys(roles.parties, (sizes[0], describe_answer(job))),
        **dict.fromkeys(roles.helpers, (*sizes, *dealt)),
        **dict.fromkeys((first, second), (*sizes, *counts)),
        f"{first} and {second}, if they collude": (everything,),
        COORDINATOR: ("whose data took part", *counts, *revealed),
    }
    costs = {**dict.fromkeys(roles.parties, Cost()), **dict.fromkeys(roles.owners, cost)}
    return Terms(costs, disclosed)


def as_run(plan: Plan, owners: Sequence[str]) -> Plan:
    """The plan for reports: a party whose data the servers lack pays and learns nothing."""
    return replace(plan, terms=terms(plan.job, replace(plan.roles, owners=tuple(owners))))


def _check(job: Job) -> None:
    if job.shuffle == "paillier":
        raise InputError(
            'outsourced jobs do not take shuffle = "paillier"',
            hint="remove `shuffle`: the default is as private, and much faster",
        )
    for name in declared(job):
        raise InputError(
            f"column {name!r}: clusters are fitted by owners who are online, so an outsourced "
            "job cannot have them",
            hint="declare its numbers by `range`",
        )
    if job.counts_values:
        check_limits(job)
    else:
        stored_metric(job)

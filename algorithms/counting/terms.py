"""What a horizontal count-based job costs, and who learns what from it."""

from fractions import Fraction

from oddfellows.algorithms import limits
from oddfellows.algorithms.clustering.terms import cluster_terms
from oddfellows.algorithms.counting.budget import check_limits
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.plan import COORDINATOR, Cost, Roles, Terms
from oddfellows.mpc import paillier
from oddfellows.mpc.errors import InputError


def terms(job: Job, roles: Roles) -> Terms:
    clusters = cluster_terms(job, roles)
    check_limits(job)
    if job.shuffle == "paillier":
        _check_encryptions(job, roles)
    noisy = job.exact_epsilon is not None
    cost = Cost(
        epsilon=job.exact_epsilon or Fraction(0),
        delta=clusters.delta,
        exact_jobs=int(job.cutoff == "exact"),
        exact_counts=not noisy,
    )
    counts = [f"the pooled counts, with noise (ε = {job.epsilon:g} in all)"]
    if not noisy:
        counts = ["the exact pooled counts, and so the number of rows"]
    if job.cutoff == "private":
        counts.append(f"a histogram of all the scores, {'with' if noisy else 'without'} noise")
    own = [f"which of its own rows are in the top {job.top:,}"] if job.cutoff == "exact" else []
    revealed = {
        "owner": [],
        "counts": ["how many of the outliers each party holds"],
        "ids": ["the id and owner of each outlier"],
    }[job.reveal]
    learns = {
        **dict.fromkeys(roles.parties, (*counts, *own)),
        **dict.fromkeys(roles.helpers, ("the job, and the sizes of its counts, noise and scores",)),
        COORDINATOR: (*counts, *revealed),
    }
    disclosed = {member: facts + clusters.disclosed[member] for member, facts in learns.items()}
    return Terms(dict.fromkeys(roles.parties, cost), disclosed)


def _check_encryptions(job: Job, roles: Roles) -> None:
    entries = (len(roles.parties) + 1) * job.top
    needed = paillier.encryptions(entries, len(roles.committee.members))
    if needed > limits.PAILLIER_ENCRYPTIONS:
        raise InputError(
            f"the Paillier shuffle would take {needed:,} encryptions, and the limit is "
            f"{limits.PAILLIER_ENCRYPTIONS:,}",
            hint='use `shuffle = "fast"`, which is as safe, or a smaller `top`',
        )

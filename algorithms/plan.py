"""The plan: each member's role, the cost, and who learns what, from public facts alone."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Protocol, cast

from oddfellows.algorithms import limits
from oddfellows.algorithms.job import Job
from oddfellows.mpc.committee import Committee
from oddfellows.mpc.errors import InputError

if TYPE_CHECKING:
    from oddfellows.algorithms.outcome import Outcome
    from oddfellows.algorithms.seat import Seat

COORDINATOR = "coordinator"


@dataclass(frozen=True)
class Roles:
    """The nodes in a job, in the roster's order."""

    parties: tuple[str, ...]
    helpers: tuple[str, ...]
    committee: Committee
    owners: tuple[str, ...] = ()
    """In an outsourced job, the parties whose data the servers may hold. They are offline."""

    @property
    def nodes(self) -> tuple[str, ...]:
        return self.parties + self.helpers


@dataclass(frozen=True)
class Cost:
    """What a job takes from a site's budget."""

    epsilon: Fraction = Fraction(0)
    delta: Fraction = Fraction(0)
    exact_jobs: int = 0
    queries: int = 0
    exact_counts: bool = False


@dataclass(frozen=True)
class Terms:
    """What a kind of job asks of each party, and tells each node and the `COORDINATOR`."""

    costs: Mapping[str, Cost]
    disclosed: Mapping[str, tuple[str, ...]]


class JobProtocol(Protocol):
    """A module of `algorithms.protocols`."""

    def terms(self, job: Job, roles: Roles) -> Terms:
        """Raise `InputError` if the job is past a limit."""
        ...

    async def run(self, seat: Seat) -> Outcome: ...


@dataclass(frozen=True)
class Plan:
    job: Job
    roles: Roles
    terms: Terms


def make_plan(
    job: Job, parties: tuple[str, ...], helpers: tuple[str, ...] = (), collusion: int | None = None
) -> Plan:
    if job.servers:
        roles = _outsourced_roles(job.servers, job.asker, parties, helpers, collusion)
    else:
        roles = Roles(parties, helpers, _committee(parties, helpers, collusion))
    return Plan(job, roles, protocol_of(job).terms(job, roles))


def protocol_of(job: Job) -> JobProtocol:
    if job.partition == "outsourced":
        name = "outsourced"
    elif job.counts_values:
        name = job.partition
    else:
        name = {"knn": "knn_outliers", "knn-query": "knn_query"}[job.algorithm]
    return cast(JobProtocol, importlib.import_module(f"oddfellows.algorithms.protocols.{name}"))


def _committee(
    parties: tuple[str, ...], helpers: tuple[str, ...], collusion: int | None
) -> Committee:
    nodes = parties + helpers
    if len(parties) > limits.PARTIES:
        raise InputError(
            f"the job has {len(parties)} parties, and the limit is {limits.PARTIES}",
            hint="let neighbouring sites share a node, or split the federation",
        )
    if collusion is None:
        collusion = len(nodes) - 1
    members = parties[: collusion + 1]
    if len(members) > limits.COMMITTEE:
        raise InputError(
            f"withstanding {collusion} colluding nodes takes a committee of {len(members)}, "
            f"and the limit is {limits.COMMITTEE}",
            hint=f"agree on a collusion of {limits.COMMITTEE - 1} or less",
        )
    # A helper makes the best dealer, as it has no table to read meanwhile.
    spare = helpers + parties[len(members) :]
    dealt = collusion == 1 and len(members) == 2 and spare
    return Committee(members, spare[0] if dealt else None)


def _outsourced_roles(
    servers: tuple[str, str],
    asker: str | None,
    parties: tuple[str, ...],
    helpers: tuple[str, ...],
    collusion: int | None,
) -> Roles:
    for server in set(servers).difference(helpers):
        raise InputError(
            f"the server {server!r} is not one of the helpers: {', '.join(helpers) or 'none'}",
            hint="a server is a member with no data of its own: add it with --helper",
        )
    askers = tuple(party for party in parties if party == asker)
    owners = tuple(party for party in parties if party != asker)
    if asker and not (askers and owners):
        raise InputError(
            f"knn-query needs the asker {asker!r} and one more among the parties: "
            f"{', '.join(parties)}",
            hint="set `asker` to the party whose table holds the queries",
        )
    members = tuple(helper for helper in helpers if helper in servers)
    spare = (*(helper for helper in helpers if helper not in servers), *askers)
    dealer = spare[0] if collusion == 1 and spare else None
    online = tuple(helper for helper in helpers if helper in (*members, dealer))
    return Roles(askers, online, Committee(members, dealer), owners)

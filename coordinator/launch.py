"""Launches a job on running nodes."""

import secrets
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from oddfellows.algorithms.job import JobSource, load_job
from oddfellows.algorithms.outcome import Published
from oddfellows.algorithms.plan import Plan, make_plan
from oddfellows.coordinator.calls import Calls
from oddfellows.coordinator.following import Follower, Progress
from oddfellows.coordinator.result import Result, Row
from oddfellows.federation import transport
from oddfellows.federation.identity import Membership, load_membership
from oddfellows.mpc.errors import MemberError, OddfellowsError
from oddfellows.protos import node_pb2 as wire
lazy from oddfellows.algorithms.outsourcing.lists import as_heard
lazy from oddfellows.algorithms.outsourcing.terms import as_run


@dataclass(frozen=True)
class Rehearsal:
    plan: Plan
    answers: dict[str, OddfellowsError | None]
    """None from each node that would accept."""


def run_job(
    job: JobSource, folder: Path, progress: Progress | None = None, *, job_id: str | None = None
) -> Result:
    """Run a job as the coordinator whose key and roster are in `folder`."""
    membership = load_membership(folder)
    return launch(membership, _plan(job, membership), progress, job_id=job_id)


def dry_run(job: JobSource, folder: Path) -> Rehearsal:
    """Ask every node whether it would accept a job. This spends nothing."""
    membership = load_membership(folder)
    plan = _plan(job, membership)
    offer = make_offer(membership, plan)
    offer.dry_run = True
    with Calls(membership, plan.roles.nodes) as calls:
        follower = Follower(membership, plan.roles.nodes, calls, _ignore)
        return Rehearsal(plan, follower.rehearse(offer))


def launch(
    membership: Membership,
    plan: Plan,
    progress: Progress | None = None,
    *,
    job_id: str | None = None,
    budgeted: bool = True,
) -> Result:
    start = time.monotonic()
    offer = make_offer(membership, plan, job_id)
    with Calls(membership, plan.roles.nodes) as calls:
        follower = Follower(membership, plan.roles.nodes, calls, progress or _ignore)
        follower.run(offer, budgeted=budgeted)
    finished = {name: follower.finished[name] for name in plan.roles.nodes}
    return _result(offer.job_id, plan, finished, time.monotonic() - start, follower.phases)


def make_offer(membership: Membership, plan: Plan, job_id: str | None = None) -> wire.Offer:
    return wire.Offer(
        version=transport.VERSION,
        roster_fingerprint=membership.roster.fingerprint,
        job_id=job_id or f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}",
        job_json=plan.job.model_dump_json(),
    )


def _plan(job: JobSource, membership: Membership) -> Plan:
    roster = membership.roster
    return make_plan(load_job(job), roster.parties, roster.helpers, roster.collusion)


def _result(
    job_id: str,
    plan: Plan,
    finished: Mapping[str, wire.Finished],
    seconds: float,
    phases: Mapping[str, float],
) -> Result:
    job = plan.job
    heard = {name: _published(name, report) for name, report in finished.items()}
    if job.servers:
        owners = heard[job.servers[0]].owners
        plan, heard = as_run(plan, owners), as_heard(plan, heard)
    counts = {name: n for name, told in heard.items() if (n := told.outlier_count) is not None}
    traffic = [report.traffic for report in finished.values() if report.HasField("traffic")]
    sent: Counter[str] = Counter()
    for part in traffic:
        sent.update(dict(part.bytes_by_phase))
    return Result(
        job=job_id,
        algorithm=job.algorithm,
        epsilon=None if job.exact_epsilon is None else job.epsilon,
        outliers=rows_of(
            plan, [(n, i) for n, told in heard.items() for i in told.outlier_ids or []]
        ),
        outlier_counts=counts or None,
        notes=list(dict.fromkeys(note for told in heard.values() for note in told.notes)),
        disclosed={name: list(facts) for name, facts in plan.terms.disclosed.items()},
        seconds=round(seconds, 4),
        phases={phase: round(spent, 4) for phase, spent in phases.items()},
        bytes=sent.total() if traffic else None,
        rounds=max((part.rounds for part in traffic), default=None),
        plan=plan,
        histograms=next((told.histograms for told in heard.values() if told.histograms), []),
        cluster_models={k: v for told in heard.values() for k, v in told.cluster_models.items()},
        bytes_by_phase=dict(sent) if traffic else None,
    )


def rows_of(plan: Plan, ids: list[tuple[str, str]]) -> list[Row]:
    """From pairs of a party and an id. In a vertical job every party names the same rows."""
    if plan.job.partition == "vertical":
        return [Row(party=None, id=row) for row in dict.fromkeys(row for _, row in ids)]
    return [Row(party=party, id=row) for party, row in ids]


def _published(name: str, report: wire.Finished) -> Published:
    try:
        return Published.model_validate_json(report.published_json)
    except ValidationError:
        raise MemberError(f"{name} broke the protocol: it sent a malformed result") from None


def _ignore(phase: str) -> None:
    pass

"""The top outliers of tables that hold different columns about the same people, without joining.

Each party counts the common rows on its own columns, and scores them. A row's score is the sum of
these parts, so they are already shares of it, and the committee has only to find the best.

Inputs: each party's table is private.
Reveals: what `algorithms.alignment` does, and to every party the ids of the top rows, in no order.
    To the coordinator, what the job's `reveal` says, or why the job could not start. No count,
    score or cluster leaves its site, so nothing is noised; the answer is exact, and not
    differentially private.
Assumes: nodes follow the protocol, and no more than `collusion` of them pool what they see.
"""

import asyncio
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddfellows.algorithms import alignment, detectors, limits
from oddfellows.algorithms.alignment import Alignment
from oddfellows.algorithms.clustering import columns as clusters
from oddfellows.algorithms.clustering.models import to_json
from oddfellows.algorithms.clustering.terms import cluster_terms
from oddfellows.algorithms.counting import coding, explaining, passes
from oddfellows.algorithms.counting.detector import Setting
from oddfellows.algorithms.counting.model import Model
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.outcome import Finding, Kept, Outcome, Published
from oddfellows.algorithms.plan import COORDINATOR, Cost, Roles, Terms
from oddfellows.algorithms.seat import Seat
from oddfellows.algorithms.table import ID, Rows
from oddfellows.mpc.engine import assemble
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array
from oddfellows.mpc.select import mark_smallest
from oddfellows.mpc.sums import secure_sum
from oddfellows.mpc.topk import smallest
lazy from oddfellows.mpc.paillier import encryptions

OWN_PART = (
    "A site's scores and reasons come from its own columns alone. A row's whole score is the sum "
    "over all sites, which no site learns, so the outliers are listed by id and not by rank."
)


def terms(job: Job, roles: Roles) -> Terms:
    cluster_terms(job, roles)
    party = (*alignment.PARTY_LEARNS, f"which ids are in the top {job.top}, in no order")
    coordinator = {
        "owner": (),
        "counts": (f"the number of outliers: {job.top}, unless fewer ids are common to all",),
        "ids": party[-1:],
    }
    return Terms(
        costs=dict.fromkeys(roles.parties, Cost(exact_jobs=1)),
        disclosed={
            **dict.fromkeys(roles.parties, party),
            **dict.fromkeys(roles.helpers, alignment.HELPER_LEARNS),
            COORDINATOR: coordinator[job.reveal],
        },
    )


async def run(seat: Seat) -> Outcome:
    job = seat.plan.job
    seat.begin("read")
    names = (await alignment.locate_columns(seat)).get(seat.net.me, ())
    columns = {name: job.columns[name] for name in names}
    rows = await asyncio.to_thread(coding.read, seat.table, columns) if seat.table else None

    seat.begin("align")
    common = await _align(seat, rows)

    seat.begin("score")
    part, shortfalls = None, None
    if rows is not None and columns and common.count:
        part = await asyncio.to_thread(_Part.fit, job, columns, rows, common)
        shortfalls = await asyncio.to_thread(part.shortfalls)

    seat.begin("select")
    positions = await _select(seat, shortfalls, common.count)
    if rows is None or positions is None:
        return Outcome()
    return await asyncio.to_thread(_outcome, seat, rows, common, part, positions)


@dataclass(frozen=True, repr=False)
class _Part:
    """One party's detector: of its own columns, and of the common rows."""

    model: Model
    cluster_models: coding.ClusterModels
    rows: Rows
    common: Alignment

    @classmethod
    def fit(cls, job: Job, columns: coding.Columns, rows: Rows, common: Alignment) -> _Part:
        cluster_models = {
            name: clusters.fit_alone(common.common(rows), name, column)
            for name, column in clusters.declared(job).items()
            if name in columns
        }
        coded = coding.with_clusters(common.common(rows), cluster_models)
        axes = coding.axes_of(columns, cluster_models)
        setting = Setting(axes, None, job.seed, len(job.columns))
        model = passes.fit_exactly(coded, detectors.find(job.algorithm), setting)
        return cls(model, cluster_models, rows, common)

    def shortfalls(self) -> Array:
        """Return minus my part of each common row's score: from 0, which is the most unusual."""
        coded = coding.with_clusters(self.rows, self.cluster_models)
        scores = np.concatenate([self.model.scores(coding.codes_of(batch)) for batch in coded])
        return np.asarray(-scores.take(self.common.rows))

    def findings(self, positions: Array) -> list[Finding]:
        top = self.common.common(self.rows, positions)
        batch = pa.concat_batches(list(coding.with_clusters(top, self.cluster_models)))
        codes = coding.codes_of(batch)
        scores = self.model.shown(self.model.scores(codes)).tolist()
        found = zip(
            batch[ID].to_pylist(), scores, explaining.reasons(self.model, codes), strict=True
        )
        return [Finding(id=key, score=score, reasons=why) for key, score, why in found]


async def _align(seat: Seat, rows: Rows | None) -> Alignment:
    census = await alignment.take_census(seat, rows)
    if seat.plan.job.shuffle == "paillier":
        _check_encryptions(min(census.sizes.values()), seat.plan.roles)
    await seat.commit(Cost())
    return await alignment.align(seat, census)


async def _select(seat: Seat, shortfalls: Array | None, count: int) -> Array | None:
    """Return, at each party, the positions of the rows whose shortfalls add up to the least."""
    job, roles = seat.plan.job, seat.plan.roles
    if count <= job.top:
        return np.arange(count)
    if shortfalls is None and seat.table:
        shortfalls = np.zeros(count, np.uint32)
    # Comparing needs one bit more than the largest total.
    width = detectors.find(job.algorithm).bound(len(job.columns), count).bit_length() + 1
    async with assemble(seat.net.lane("select"), roles.committee) as engine:
        totals = await secure_sum(engine, roles.parties, shortfalls, (count,), width)
        if job.shuffle == "paillier":
            marked = await mark_smallest(engine, totals, job.top, paillier=True)
            marks = await engine.open(marked, to=roles.parties)
            return None if marks is None else np.flatnonzero(marks)
        best = await smallest(engine, totals.reshape(1, count), job.top)
        return await engine.open(best.positions[0], to=roles.parties)


def _check_encryptions(rows: int, roles: Roles) -> None:
    if encryptions(rows, len(roles.committee.members)) > limits.PAILLIER_ENCRYPTIONS:
        # The coordinator hears this, so it gives no row count.
        raise InputError(
            'with shuffle = "paillier" a vertical job encrypts every row, and these tables would '
            f"take more than the limit of {limits.PAILLIER_ENCRYPTIONS:,} encryptions",
            hint="remove `shuffle`: the default is as private, and takes millions of rows",
        )


def _outcome(
    seat: Seat, rows: Rows, common: Alignment, part: _Part | None, positions: Array
) -> Outcome:
    job, alone = seat.plan.job, len(seat.plan.roles.parties) == 1
    if part:
        findings = part.findings(positions)
    else:
        findings = [Finding(id=key) for key in common.take(rows, positions)[ID].to_pylist()]
    # An order by my own scores would tell the coordinator something of them.
    findings.sort(key=lambda finding: finding.id)
    ids = [finding.id for finding in findings]
    if alone:
        findings.sort(key=lambda finding: -(finding.score or 0))
    shortage = _shortage(common.count, job.top)
    published = Published(
        outlier_count=None if job.reveal == "owner" else len(ids),
        outlier_ids=ids if job.reveal == "ids" else None,
        notes=[] if job.reveal == "owner" else shortage,
    )
    models = part.cluster_models if part else {}
    kept = Kept(
        outliers=findings,
        cluster_models={name: to_json(model) for name, model in models.items()},
        notes=[*shortage, *clusters.notes(models), *([OWN_PART] if ids and not alone else [])],
    )
    return Outcome(published, kept)


def _shortage(count: int, top: int) -> list[str]:
    """Say no more than the number of outliers does."""
    if not count:
        return [alignment.NOTHING_IN_COMMON]
    if count < top:
        return [f"Fewer ids are common to all parties than the {top} asked for: all are listed."]
    return []

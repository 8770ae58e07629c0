"""The most unusual rows of tables that have the same columns, by a count-based detector.

The parties release noisy pooled counts, score their own rows by them, and agree on a cutoff.

Reveals: to every party and the coordinator, the released counts and any cluster models. Under the
    exact cutoff, to each party, which of its own rows are in the top k, and to the coordinator
    what `reveal` says. To a helper, the size and noise scale of each release, and the width of a
    score, which all follow from the released counts. No message depends on a row count, except a
    site's own cluster model, which `clustering.sharing` shows to the first party.
Assumes: members follow the protocol, and at most `collusion` nodes pool what they see.
"""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from functools import partial
from typing import cast

from oddfellows.algorithms.clustering import columns, models, sharing
from oddfellows.algorithms.counting import coding, cutoffs, notes, passes
from oddfellows.algorithms.counting.budget import Budget, start_fitting
from oddfellows.algorithms.counting.detector import Release
from oddfellows.algorithms.counting.findings import Evidence, shortlist
from oddfellows.algorithms.counting.model import Model
from oddfellows.algorithms.counting.pooling import Pool
from oddfellows.algorithms.counting.terms import terms
from oddfellows.algorithms.outcome import Histogram, Kept, Outcome, Published
from oddfellows.algorithms.plan import Cost
from oddfellows.algorithms.seat import Seat
from oddfellows.algorithms.table import Rows
from oddfellows.mpc.engine import assemble
from oddfellows.mpc.network import Array, together

__all__ = ["run", "terms"]


async def run(seat: Seat) -> Outcome:
    seat.begin("read")
    reading = asyncio.ensure_future(_read_and_commit(seat))
    # Noise is drawn while the table is read. Whichever fails first ends the other.
    steps: list[Awaitable[object]] = [reading, _compute(seat, reading)]
    return cast(Outcome, (await together(steps))[-1])


async def _compute(seat: Seat, reading: Awaitable[Rows | None]) -> Outcome:
    async with assemble(seat.net, seat.plan.roles.committee) as engine:
        pool = Pool(engine, seat.net, seat.plan)
        clusters = await _cluster(seat, pool, reading)
        if seat.table is None:
            await pool.assist()
            return Outcome()
        fit = await _fit(seat, pool, cast(Awaitable[Rows], reading), clusters)
        cut = {"exact": _exact_cutoff, "private": _private_cutoff, "site": _site_cutoff}
        verdict = await cut[seat.plan.job.cutoff](seat, pool, fit)
    return await asyncio.to_thread(_outcome, seat, fit, verdict)


@dataclass(frozen=True)
class _Fit:
    rows: Rows
    clusters: coding.ClusterModels
    model: Model
    own_counts: list[Array]

    def shortlist(self, top: int) -> Awaitable[passes.Candidates]:
        return asyncio.to_thread(shortlist, self.rows, self.model, top)

    def evidence(self, candidates: passes.Candidates) -> Awaitable[Evidence]:
        gather = Evidence.gather
        return asyncio.to_thread(gather, self.rows, self.model, candidates, self.own_counts)


@dataclass(frozen=True)
class _Verdict:
    evidence: Evidence
    flagged: int
    """How many of this site's candidates are outliers. They are the first ones."""
    histograms: tuple[Histogram, ...] = ()


async def _read_and_commit(seat: Seat) -> Rows | None:
    """Budget is spent only once every table has been read, so a bad table costs nothing."""
    rows = None
    if seat.table is not None:
        rows = await asyncio.to_thread(coding.read, seat.table, seat.plan.job.columns)
    await seat.commit(Cost())
    return rows


async def _cluster(seat: Seat, pool: Pool, reading: Awaitable[Rows | None]) -> coding.ClusterModels:
    if not columns.declared(seat.plan.job):
        return {}
    return await sharing.agree(seat.plan, seat.net, await reading, pool.release_planned)


async def _fit(
    seat: Seat, pool: Pool, reading: Awaitable[Rows], clusters: coding.ClusterModels
) -> _Fit:
    job = seat.plan.job
    fitting = await asyncio.to_thread(start_fitting, job, clusters)
    own_counts: list[Array] = []

    async def count(release: Release) -> Array:
        rows = coding.with_clusters(await reading, clusters)
        if not own_counts:
            seat.begin("score")
        own_counts.append(await asyncio.to_thread(passes.count, rows, release.grids))
        return own_counts[-1]

    while release := await asyncio.to_thread(fitting.next_release):
        pooled = await pool.release(count(release), release.cells, fitting.noise(release))
        fitting.record(release, pooled)
        notes.check_declarations(job, fitting.released[-1])
    model = await asyncio.to_thread(fitting.model)
    return _Fit(coding.with_clusters(await reading, clusters), clusters, model, own_counts)


async def _exact_cutoff(seat: Seat, pool: Pool, fit: _Fit) -> _Verdict:
    model, top = fit.model, seat.plan.job.top
    candidates = await fit.shortlist(top)
    seat.begin("select")
    selection = pool.select(model.high - candidates.scores[:top], model.high - model.low)
    steps: list[Awaitable[object]] = [selection, fit.evidence(candidates)]
    flagged, evidence = await together(steps)
    return _Verdict(cast(Evidence, evidence), cast(int, flagged))


async def _private_cutoff(seat: Seat, pool: Pool, fit: _Fit) -> _Verdict:
    model, top, scale = fit.model, seat.plan.job.top, Budget.of(seat.plan.job).cutoff_noise
    seat.begin("select")
    histograms = []

    async def release(edges: Array) -> tuple[Array, Array]:
        counting = asyncio.ensure_future(
            asyncio.to_thread(passes.count_scores, fit.rows, model, edges)
        )
        pooled = await pool.release(counting, len(edges) + 1, scale)
        histograms.append(cutoffs.histogram(model, edges, pooled, scale))
        return await counting, pooled

    coarse = cutoffs.coarse_edges(model)
    _, pooled = await release(coarse)
    flagged = cutoffs.flagged(*await release(cutoffs.fine_edges(model, coarse, pooled, top)), top)
    await pool.dismiss()
    return _Verdict(await fit.evidence(await fit.shortlist(flagged)), flagged, tuple(histograms))


async def _site_cutoff(seat: Seat, pool: Pool, fit: _Fit) -> _Verdict:
    await pool.dismiss()
    seat.begin("select")
    candidates = await fit.shortlist(seat.plan.job.top)
    return _Verdict(await fit.evidence(candidates), min(seat.plan.job.top, len(candidates)))


def _outcome(seat: Seat, fit: _Fit, verdict: _Verdict) -> Outcome:
    job = seat.plan.job
    outliers = verdict.evidence.findings(verdict.flagged)
    histograms = [*fit.model.histograms, *verdict.histograms]
    clusters = {name: models.to_json(model) for name, model in fit.clusters.items()}
    public = [*notes.on_job(job, fit.model), *columns.notes(fit.clusters)]
    # Every party holds the same counts, so the coordinator hears them from one.
    speaks = seat.net.me == seat.plan.roles.parties[0]
    published = Published(
        histograms=histograms if speaks else [],
        cluster_models=clusters if speaks else {},
        notes=public if speaks else [],
        outlier_count=None if job.reveal == "owner" else len(outliers),
        # Sorted, since their order by score is not the coordinator's to know.
        outlier_ids=sorted(outlier.id for outlier in outliers) if job.reveal == "ids" else None,
    )
    own = notes.on_ties(verdict.evidence.candidates.scores, verdict.flagged)
    kept = Kept(
        outliers=outliers, histograms=histograms, cluster_models=clusters, notes=[*public, *own]
    )
    scores = None if fit.rows.on_cluster else partial(passes.all_scores, fit.rows, fit.model)
    return Outcome(published, kept, scores)

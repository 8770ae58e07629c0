"""The rows that are farthest from their j-th nearest neighbour in everyone's data.

Horizontal: in each pass every party puts up its rows with the largest bounds from home, and the
committee scores them against everyone's rows. It stops once no row that is left could reach the
top. Vertical: each party measures on its own columns, and the parts are shares of each distance.

Inputs: each party's table is private.
Reveals: to every node, each party's row count. Horizontal: to every node the number of passes,
    and to each party which of its own rows are in the top. Vertical: what `algorithms.alignment`
    does, and to every party the ids of the top rows, in no order. To the coordinator, what the
    job's `reveal` says. Nobody learns a score, unless one party has all the rows. The answer is
    exact, and not differentially private.
Assumes: nodes follow the protocol, and no more than `collusion` of them pool what they see.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from oddfellows.algorithms import alignment
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.knn.bounds import SAMPLING_SEED, Candidates, HomeBounds
from oddfellows.algorithms.knn.census import count_rows, refuse_too_many
from oddfellows.algorithms.knn.joining import Unjoined
from oddfellows.algorithms.knn.metric import Metric, metric_of
from oddfellows.algorithms.knn.pairs import Engines, Meeting, Owners, assemble_pairs
from oddfellows.algorithms.knn.passes import OVERRUN, refuse_too_few, schedule, settled
from oddfellows.algorithms.knn.ranking import mark_farthest, refuse_slow_shuffle, scores_among
from oddfellows.algorithms.knn.records import Ruler, read_records
from oddfellows.algorithms.knn.search import Search
from oddfellows.algorithms.outcome import Finding, Kept, Outcome, Published
from oddfellows.algorithms.plan import COORDINATOR, Cost, Roles, Terms
from oddfellows.algorithms.seat import Seat
from oddfellows.mpc.engine import assemble
from oddfellows.mpc.network import Array, together
from oddfellows.mpc.shares import Ints
from oddfellows.mpc.topk import kth_smallest

NO_SCORES = "Nobody learns a row's distance to its neighbours, so the outliers have no scores."


def terms(job: Job, roles: Roles) -> Terms:
    metric_of(job.columns)
    top = f"the top {job.top}"
    helper: tuple[str, ...]
    party: tuple[str, ...]
    if job.partition == "vertical":
        helper = alignment.HELPER_LEARNS
        party = (*alignment.PARTY_LEARNS, f"the ids of {top}, exactly, in no order")
        counts = f"the number of outliers: {job.top}, unless fewer ids are common to all"
    else:
        helper = ("each party's row count", "the number of passes")
        party = (*helper, f"which of its own rows are among {top}, exactly")
        counts = f"how many of {top} each party holds"
    coordinator = {"owner": (), "counts": (counts,), "ids": (f"the ids of {top}, in no order",)}
    return Terms(
        costs=dict.fromkeys(roles.parties, Cost(exact_jobs=1)),
        disclosed={
            **dict.fromkeys(roles.parties, party),
            **dict.fromkeys(roles.helpers, helper),
            COORDINATOR: coordinator[job.reveal],
        },
    )


async def run(seat: Seat) -> Outcome:
    job = seat.plan.job
    find = _vertical if job.partition == "vertical" else _horizontal
    findings, notes = await find(seat, metric_of(job.columns))
    if seat.table is None:
        return Outcome()
    published = Published(
        outlier_count=None if job.reveal == "owner" else len(findings),
        outlier_ids=sorted(finding.id for finding in findings) if job.reveal == "ids" else None,
    )
    if findings and findings[0].score is None:
        notes.append(NO_SCORES)
    return Outcome(published, Kept(outliers=findings, notes=notes))


async def _horizontal(seat: Seat, metric: Metric) -> tuple[list[Finding], list[str]]:
    job = seat.plan.job
    seat.begin("read")
    records = await asyncio.to_thread(read_records, seat.table, metric)
    records = await asyncio.to_thread(records.shuffled, SAMPLING_SEED)
    sizes = {party: size for party, size in (await count_rows(seat, len(records))).items() if size}
    refuse_too_few(job, sizes)
    _refuse_past_limits(seat, sizes, schedule(job, sizes)[:1])
    await seat.commit(Cost())

    seat.begin("score")
    home = await asyncio.to_thread(HomeBounds, metric, records.points, job.neighbours)
    if len(sizes) > 1:
        rows, ranks = await _play_passes(seat, metric, sizes, home, records.points)
        scores = [None] * len(rows)
    else:
        best = await asyncio.to_thread(home.take, job.top)
        rows, ranks = best.rows, np.arange(len(best.rows))
        scores = (best.nearest[:, -1] * float(metric.unit)).tolist()
    found = zip(records.ids.take(rows).to_pylist(), scores, ranks.tolist(), strict=True)
    return [Finding(id=key, score=score, rank_alone=rank + 1) for key, score, rank in found], []


async def _play_passes(
    seat: Seat, metric: Metric, sizes: Mapping[str, int], home: HomeBounds, points: Array
) -> tuple[Array, Array]:
    """Return my rows that are in the top, and their ranks at home."""
    job, roles = seat.plan.job, seat.plan.roles
    passes, rows, scores = schedule(job, sizes), [], []
    async with assemble_pairs(seat.net, roles.committee, combinations(sizes, 2)) as engines:
        for number, quotas in enumerate(passes, 1):
            _refuse_past_limits(seat, sizes, passes[:number])
            mine = await asyncio.to_thread(home.take, quotas.get(seat.net.me, 0))
            this = _Pass(job, metric, engines, sizes, quotas, points, mine)
            rows.append(mine.rows)
            scores.append(await this.scores())
            if number < len(passes) and await this.settles(Ints.concatenate(scores), roles):
                break
        seat.begin("select")
        marks = await mark_farthest(engines.committee, job, metric, Ints.concatenate(scores))
        owners = np.array([name for q in passes[:number] for name in q for _ in range(q[name])])
        opened = [await engines.committee.open(marks[owners == name], to=[name]) for name in sizes]
    ranks = np.flatnonzero(next((flags for flags in opened if flags is not None), []))
    return np.concatenate(rows)[ranks], ranks


def _refuse_past_limits(seat: Seat, sizes: Mapping[str, int], passes: list[dict[str, int]]) -> None:
    quotas = [(party, count) for quotas in passes for party, count in quotas.items()]
    total = sum(sizes.values())
    distances = sum(count * (total - sizes[party]) for party, count in quotas)
    hint = "ask for a smaller `top`, or run the job on fewer rows"
    refuse_too_many(distances, hint, OVERRUN if len(passes) > 1 else 1)
    refuse_slow_shuffle(seat.plan, sum(count for _, count in quotas))


@dataclass(frozen=True, repr=False)
class _Pass:
    job: Job
    metric: Metric
    engines: Engines
    sizes: Mapping[str, int]
    quotas: Mapping[str, int]
    points: Array
    mine: Candidates

    async def scores(self) -> Ints:
        """Return the true scores of the candidates, party by party."""
        engine, j, width = self.engines.committee, self.job.neighbours, self.metric.width
        near = {
            party: [await engine.input(party, self.mine.nearest, (count, j), width)]
            for party, count in self.quotas.items()
        }
        found = await together(map(self._both_ways, self.engines.pairs))
        for pair, lists in zip(self.engines.pairs.values(), found, strict=True):
            for party, distances in lists.items():
                near[party].append(await self.engines.hand_over(pair, distances))
        # Padding to one length lets all parties' candidates share their rounds.
        tables = [Ints.concatenate(lists, axis=1) for lists in near.values()]
        length = max(table.shape[1] for table in tables)
        pads = (np.full((len(t), length - t.shape[1]), self.metric.beyond) for t in tables)
        padded = [
            Ints.concatenate([table, engine.constant(pad, width)], axis=1)
            for table, pad in zip(tables, pads, strict=True)
        ]
        return await kth_smallest(engine, Ints.concatenate(padded), j)

    async def settles(self, scores: Ints, roles: Roles) -> bool:
        """Open one bit: whether `top` of the scores are at least every bound that is left."""
        engine = self.engines.committee
        bounds = await engine.inputs(self.sizes, self.mine.next_bound, (1,), self.metric.width)
        return await settled(engine, self.job, scores, Ints.concatenate(bounds), roles.nodes)

    async def _both_ways(self, owners: Owners) -> dict[str, Ints]:
        engine, found = self.engines.pairs[owners], {}
        for asker, holder in (owners, owners[::-1]):
            if asker in self.quotas:
                points = self.points[:, self.mine.rows] if engine.me == asker else self.points
                measure = Meeting(engine, self.metric, asker, holder, points).measure
                shape = self.quotas[asker], self.sizes[holder], self.job.neighbours
                search = Search(engine, self.metric, measure, *shape, beside=len(self.sizes))
                found[asker] = await search.near_distances()
        return found


async def _vertical(seat: Seat, metric: Metric) -> tuple[list[Finding], list[str]]:
    job, roles = seat.plan.job, seat.plan.roles
    tables = await Unjoined.read(seat, metric, roles.parties)
    refuse_too_many(
        tables.most_common**2,
        hint="a vertical knn job measures every pair of rows: run it on fewer rows, "
        "or use a count-based algorithm",
    )
    refuse_slow_shuffle(seat.plan, tables.most_common)
    await seat.commit(Cost())
    count, records = await tables.join(seat)
    if count <= job.neighbours:
        few = f"Too few ids are common to all parties for each to have {job.neighbours} neighbours."
        return [], [few if count else alignment.NOTHING_IN_COMMON]

    seat.begin("score")
    ruler = None if records is None else Ruler(tables.parts[seat.net.me], records.points)
    async with assemble(seat.net.lane("committee"), roles.committee) as engine:

        async def summed(left: slice, right: slice) -> Ints:
            shape = (left.stop - left.start, right.stop - right.start)
            part = await asyncio.to_thread(ruler.whole_distances, left, right) if ruler else None
            return Ints.total(await engine.inputs(roles.parties, part, shape, metric.width))

        scores = await scores_among(engine, job, metric, summed, count)
        seat.begin("select")
        marks = await engine.open(await mark_farthest(engine, job, metric, scores), roles.parties)
    if records is None or marks is None:
        return [], []
    return [Finding(id=key) for key in sorted(records.ids.filter(marks > 0).to_pylist())], []

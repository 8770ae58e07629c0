"""Jobs that two servers run on stored shares, while the owners are offline.

Inputs: each server's shares of the owners' tables. An asker's table holds its queries.
Reveals: to every node, whose data takes part, and each owner's row count, which is padded for a
    count-based job. To the servers and the coordinator, the released counts. To the servers and
    their dealer, the number of queries or of passes, and the sizes of counts and scores. To an
    asker, what `knn_query` does. To an owner, once it collects both shares of its list, the
    released counts and which of its rows are in the top k. To owners and the coordinator, whose
    data took part. To the coordinator, what `reveal` says. The servers learn no id, no score, and
    not whose rows are outliers.
Assumes: nodes follow the protocol, and the two servers do not pool what they see: together they
    can read everything. A dealer, if there is one, colludes with neither.
"""

import asyncio
from collections.abc import Mapping

import numpy as np

from oddfellows.algorithms.counting import notes
from oddfellows.algorithms.counting.budget import start_fitting
from oddfellows.algorithms.counting.model import Model
from oddfellows.algorithms.counting.release import release
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.knn import answers, passes
from oddfellows.algorithms.knn.census import count_rows
from oddfellows.algorithms.knn.records import read_records
from oddfellows.algorithms.outcome import Histogram, Kept, Outcome, Published
from oddfellows.algorithms.outsourcing import lists, neighbours
from oddfellows.algorithms.outsourcing.census import count_stored
from oddfellows.algorithms.outsourcing.deposit import joined, stored_metric
from oddfellows.algorithms.outsourcing.scoring import SharedRows
from oddfellows.algorithms.outsourcing.terms import terms
from oddfellows.algorithms.plan import Cost
from oddfellows.algorithms.protocols.knn_outliers import NO_SCORES
from oddfellows.algorithms.seat import Seat
from oddfellows.mpc.engine import Engine, assemble
from oddfellows.mpc.network import Array
from oddfellows.mpc.randomness import SEED_BYTES, Stream
from oddfellows.mpc.shares import Ints

__all__ = ["run", "terms"]


async def run(seat: Seat) -> Outcome:
    job, committee = seat.plan.job, seat.plan.roles.committee
    seat.begin("read")
    sizes = await count_stored(seat)
    said = [f"The servers held data from {', '.join(sizes)}."]
    if job.asker:
        kept = await _query(seat, sizes) or Kept()
        kept = kept.model_copy(update={"notes": [*said, *kept.notes]})
        return Outcome(Published(notes=said, owners=list(sizes)), kept)
    if not job.counts_values:
        filled = {owner: size for owner, size in sizes.items() if size}
        passes.refuse_too_few(job, filled)
        neighbours.refuse_past_limits(filled, passes.schedule(job, filled)[:1])
    await seat.commit(Cost())
    seat.begin("score")
    async with assemble(seat.net.lane("committee"), committee) as engine:
        if engine.inside:
            return await _rank(seat, engine, said)
        seat.begin("select")  # A dealer is not told when the servers get there.
    return Outcome()


async def _query(seat: Seat, sizes: Mapping[str, int]) -> Kept | None:
    job = seat.plan.job
    records = await asyncio.to_thread(read_records, seat.table, stored_metric(job))
    answers.refuse_repeated_ids(records)
    (queries,) = (await count_rows(seat, len(records))).values()
    answers.refuse_large_query(job, queries, sum(sizes.values()))
    await seat.commit(Cost(queries=queries) if seat.deposits else Cost())
    seat.begin("score")
    return await neighbours.answer_queries(seat, records, queries, sizes)


async def _rank(seat: Seat, engine: Engine, said: list[str]) -> Outcome:
    job, deposits = seat.plan.job, seat.deposits
    owners = [deposit.owner for deposit in deposits]
    numbers = [lists.number_of(seat.plan, owner) for owner in owners]
    tags = np.repeat(numbers, [deposit.rows for deposit in deposits])
    histograms: list[Histogram] = []
    if job.counts_values:
        rows = SharedRows(engine, job, deposits)
        model = await _fit(engine, job, rows)
        keys, histograms = await rows.shortfalls(model), model.histograms
        real = engine.adopt(joined(deposits, "real"), lists.WIDTH)
        table = _table(engine, real * tags, joined(deposits, "ids"), rows.codes())
        said += notes.on_job(job, model)
    else:
        candidates, keys = await neighbours.score_candidates(engine, job, deposits)
        tagged = engine.constant(tags[candidates], lists.WIDTH)
        table = _table(engine, tagged, joined(deposits, "ids")[candidates])
    seat.begin("select")
    # Ties go by position, and in this public order no one owner wins them all.
    turns = Stream(bytes(SEED_BYTES)).permutations(1, len(keys))[0]
    winners = await lists.best_rows(engine, keys[turns], table[turns], job.top)
    dealt = await lists.deal_lists(engine, seat.plan, owners, winners)
    published = Published(
        histograms=histograms if engine.me == engine.committee.members[0] else [],
        notes=said,
        owners=owners,
        outlier_share=dealt.for_coordinator,
    )
    kept = Kept(histograms=histograms, notes=said if job.counts_values else [*said, NO_SCORES])
    return Outcome(published, kept, lists=dealt.by_owner)


async def _fit(engine: Engine, job: Job, rows: SharedRows) -> Model:
    fitting, servers = await asyncio.to_thread(start_fitting, job, {}), engine.committee.members
    while asked := await asyncio.to_thread(fitting.next_release):
        # The servers' shares add up to the counts, as the tallies of two parties would.
        mine = asyncio.sleep(0, await rows.counts(asked.grids))
        pooled = await release(engine, servers, mine, asked.cells, fitting.noise(asked))
        assert pooled is not None
        fitting.record(asked, pooled)
        notes.check_declarations(job, fitting.released[-1])
    return await asyncio.to_thread(fitting.model)


def _table(engine: Engine, tags: Ints, *shares: Array) -> Ints:
    columns = [engine.adopt(share, lists.WIDTH) for share in shares]
    return Ints.concatenate([tags[:, None], *columns], axis=1)

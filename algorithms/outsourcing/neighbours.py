"""k-NN jobs on stored shares, by the steps that serve owners who are online."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from oddfellows.algorithms.job import Job
from oddfellows.algorithms.knn import answers, passes
from oddfellows.algorithms.knn.census import refuse_too_many
from oddfellows.algorithms.knn.distances import distances, split, spread_length
from oddfellows.algorithms.knn.fetch import fetch, read_ids
from oddfellows.algorithms.knn.metric import Metric
from oddfellows.algorithms.knn.pairs import Engines, assemble_pairs
from oddfellows.algorithms.knn.records import Records
from oddfellows.algorithms.knn.search import Search, nearest_of, place_width
from oddfellows.algorithms.outcome import Kept, Neighbour
from oddfellows.algorithms.outsourcing.deposit import Deposit, joined, stored_metric
from oddfellows.algorithms.seat import Seat
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.network import Array, together
from oddfellows.mpc.shares import Ints


def refuse_past_limits(sizes: Mapping[str, int], quotas: Sequence[Mapping[str, int]]) -> None:
    candidates = sum(sum(one.values()) for one in quotas)
    hint = "ask for a smaller `top`, or run the job on fewer rows"
    refuse_too_many(candidates * sum(sizes.values()), hint, passes.OVERRUN if quotas[1:] else 1)


async def score_candidates(engine: Engine, job: Job, deposits: list[Deposit]) -> tuple[Array, Ints]:
    """Return some rows, among which the top are, and how far each is below the highest score.

    Owners stored their rows with the largest bounds first, so a pass takes the next few of each.
    Reveals: to the servers, the number of passes.
    """
    metric, sizes = stored_metric(job), {one.owner: one.rows for one in deposits if one.rows}
    points = engine.adopt(joined(deposits, "points", axis=1), metric.width)
    bounds = {one.owner: engine.adopt(one.arrays["bounds"], metric.width) for one in deposits}
    firsts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
    schedule, taken = passes.schedule(job, sizes), dict.fromkeys(sizes, 0)
    rows, scores = [], []
    for number, quotas in enumerate(schedule, 1):
        refuse_past_limits(sizes, schedule[:number])
        spans = [firsts[name] + taken[name] + np.arange(quotas[name]) for name in quotas]
        rows.append(np.concatenate(spans))
        taken = {name: taken[name] + quotas.get(name, 0) for name in sizes}
        # A row meets itself too, and nothing is nearer.
        search = _search(engine, metric, points[:, rows[-1]], points, job.neighbours + 1)
        scores.append(await search.last_distances())
        left = Ints.concatenate([bounds[name][taken[name], None] for name in sizes])
        if number < len(schedule) and await passes.settled(
            engine, job, Ints.concatenate(scores), left, engine.committee.members
        ):
            break
    beyond = engine.constant(metric.beyond, metric.width)
    return np.concatenate(rows), beyond - Ints.concatenate(scores)


async def answer_queries(
    seat: Seat, records: Records, queries: int, sizes: Mapping[str, int]
) -> Kept | None:
    """Every node runs this, and the asker, whose `records` are the queries, gets the answer."""
    job, committee, total = seat.plan.job, seat.plan.roles.committee, sum(sizes.values())
    metric, (asker,) = stored_metric(job), seat.plan.roles.parties
    if not queries or not total:
        return answers.empty_answer(job, records) if seat.net.me == asker else None
    pairs = [(asker, server) for server in committee.members if job.within is None]
    async with assemble_pairs(seat.net, committee, pairs) as engines:
        engine = engines.committee
        asked = await split(engine, metric, asker, records.points, queries)
        points = engine.placeholder((spread_length(metric), total), metric.width)
        places = engine.placeholder((total,), place_width(total))
        if engine.inside:
            points = engine.adopt(joined(seat.deposits, "points", axis=1), metric.width)
            places = engine.adopt(joined(seat.deposits, "places"), places.width)
            *firsts, _ = accumulate(sizes.values(), initial=0)
            places += engine.constant(np.repeat(firsts, list(sizes.values())), places.width)
        search = _search(engine, metric, asked, points, job.neighbours)
        if job.within is not None:
            near = await search.count_within(job.within, answers.count_width(job, total))
            unusual = await answers.tell_unusual(engine, job, near, asker)
            return None if unusual is None else answers.unusual_answer(records, unusual)
        nearest = await nearest_of(engine, [await search.shortlist(places)], job.neighbours)
        seat.begin("select")
        positions = await engine.open(nearest, to=[asker])
        named = await _name(seat, engines, positions, sizes, min(total, queries * job.neighbours))
    return None if positions is None else answers.neighbours_answer(job, records, positions, named)


def _search(engine: Engine, metric: Metric, left: Ints, right: Ints, neighbours: int) -> Search:
    async def measure(queries: slice, rows: slice) -> Ints:
        return await distances(engine, metric, left[:, queries], right[:, rows])

    return Search(engine, metric, measure, left.shape[1], right.shape[1], neighbours)


async def _name(
    seat: Seat, engines: Engines, positions: Array | None, sizes: Mapping[str, int], most: int
) -> dict[int, Neighbour]:
    """The asker fetches both servers' shares of the ids. Owners stored them in a secret order."""
    wanted = None if positions is None else np.unique(positions).astype(np.int64)
    mine = joined(seat.deposits, "ids").view(np.uint8) if seat.deposits else wanted
    first, second = await together(
        fetch(engine, *pair, mine if engine.me in pair else None, sum(sizes.values()), most)
        for pair, engine in engines.pairs.items()
    )
    if wanted is None:
        return {}
    ids = read_ids(first.view(np.uint32) + second.view(np.uint32))
    owners = np.searchsorted(list(accumulate(sizes.values())), wanted, "right")
    names = list(sizes)
    found = zip(wanted.tolist(), owners.tolist(), ids, strict=True)
    return {place: Neighbour(party=names[owner], id=key) for place, owner, key in found}

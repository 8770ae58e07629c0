"""The nearest rows to an asker's queries, among rows that other parties hold.

The asker and each holder compute shared distances between them, and the committee picks the
smallest. The asker is told where their ids are in secretly shuffled tables, and fetches from every
holder alike. Ties are broken by another secret order, so those places say nothing of them.

Inputs: the asker's table holds the queries. Every table is private.
Reveals: to every node, each party's row count, which for the asker is the number of queries; in a
    vertical job, also what `algorithms.alignment` does among the holders. To the asker, each
    query's nearest rows by party and id, with no distance and in no order; with `within`, only one
    bit a query. To the coordinator, nothing.
Assumes: nodes follow the protocol, and no more than `collusion` of them pool what they see.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from oddfellows.algorithms import alignment
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.knn import answers
from oddfellows.algorithms.knn.census import count_rows
from oddfellows.algorithms.knn.fetch import fetch, read_ids, refuse_long_ids, scattered_ids
from oddfellows.algorithms.knn.joining import Unjoined
from oddfellows.algorithms.knn.metric import Metric, metric_of
from oddfellows.algorithms.knn.pairs import Engines, Meeting, Owners, assemble_pairs
from oddfellows.algorithms.knn.records import Records, read_records
from oddfellows.algorithms.knn.search import Search, nearest_of, place_width
from oddfellows.algorithms.outcome import Kept, Neighbour, Outcome
from oddfellows.algorithms.plan import COORDINATOR, Cost, Roles, Terms
from oddfellows.algorithms.seat import Seat
from oddfellows.algorithms.table import ID
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array, together
from oddfellows.mpc.randomness import Stream
from oddfellows.mpc.shares import Ints
from oddfellows.mpc.topk import Best


def terms(job: Job, roles: Roles) -> Terms:
    metric_of(job.columns)
    asker, holders = _sides(job, roles)
    sizes: tuple[str, ...] = ("each party's row count",)
    holder = sizes
    if job.partition == "vertical":
        sizes, holder = alignment.HELPER_LEARNS, alignment.PARTY_LEARNS
    asked = "the number of queries"
    return Terms(
        costs={asker: Cost(), **dict.fromkeys(holders, Cost(exact_jobs=1))},
        disclosed={
            **dict.fromkeys(roles.parties, (*holder, asked)),
            asker: (*sizes, answers.describe_answer(job)),
            **dict.fromkeys(roles.helpers, (*sizes, asked)),
            COORDINATOR: (),
        },
    )


async def run(seat: Seat) -> Outcome:
    prepare = _vertical if seat.plan.job.partition == "vertical" else _horizontal
    query = await prepare(seat, metric_of(seat.plan.job.columns))
    return Outcome(kept=await query.answer(seat) or Kept())


@dataclass(frozen=True, repr=False)
class _Query:
    """One node's view of a job whose cost is spent."""

    job: Job
    metric: Metric
    asker: str
    records: Records
    """The asker's queries, or a holder's rows."""
    places: Array | None
    """Where each of a holder's rows is in `ids` or, without `id`, in the holder's own table."""
    ids: Array | None
    """A holder's `id_table`, if ids may be fetched from it."""
    queries: int
    sizes: Mapping[str, int]
    """The rows of each holder that has any. In a vertical job the first speaks for them all."""
    parts: Mapping[str, Metric] | None = None
    """In a vertical job, what each holder's columns add to a distance."""

    async def answer(self, seat: Seat) -> Kept | None:
        asking = seat.net.me == self.asker
        if not self.queries or not self.sizes:
            kept = answers.empty_answer(self.job, self.records)
            if self.parts and not self.sizes:
                kept = kept.model_copy(update={"notes": [alignment.NOTHING_IN_COMMON]})
            return kept if asking else None
        seat.begin("score")
        pairs = [(self.asker, holder) for holder in self.parts or self.sizes]
        async with assemble_pairs(seat.net, seat.plan.roles.committee, pairs) as engines:
            if self.job.within is not None:
                unusual = await self._unusual(engines, self.job.within)
                return None if unusual is None else answers.unusual_answer(self.records, unusual)
            nearest = await self._nearest(engines)
            seat.begin("select")
            positions = await engines.committee.open(nearest, to=[self.asker])
            named = await self._name(engines, positions)
        if positions is None:
            return None
        return answers.neighbours_answer(self.job, self.records, positions, named)

    async def _unusual(self, engines: Engines, within: float) -> Array | None:
        searches = self._searches(engines)
        width = answers.count_width(self.job, sum(self.sizes.values()))
        counts = await together(search.count_within(within, width) for search in searches)
        pairs = zip(searches, counts, strict=True)
        near = [await engines.hand_over(search.engine, count) for search, count in pairs]
        return await answers.tell_unusual(engines.committee, self.job, Ints.total(near), self.asker)

    async def _nearest(self, engines: Engines) -> Ints:
        searches = self._searches(engines)
        *firsts, total = accumulate(self.sizes.values(), initial=0)

        async def shortlist(search: Search, holder: str, first: int) -> Best:
            mine = None if self.places is None else first + self.places
            places = await search.engine.input(holder, mine, (search.rows,), place_width(total))
            return await search.shortlist(places)

        found = await together(map(shortlist, searches, self.sizes, firsts, strict=False))
        shortlists = [
            Best(*[await engines.hand_over(search.engine, part) for part in best])
            for search, best in zip(searches, found, strict=True)
        ]
        return await nearest_of(engines.committee, shortlists, self.job.neighbours)

    def _searches(self, engines: Engines) -> list[Search]:
        """One for each of `sizes`."""
        meetings = [self._meeting(engines, owners) for owners in engines.pairs]
        shape = self.job.neighbours, len(meetings)
        if self.parts is None:
            return [
                Search(each.engine, self.metric, each.measure, self.queries, size, *shape)
                for each, size in zip(meetings, self.sizes.values(), strict=True)
            ]

        async def summed(queries: slice, rows: slice) -> Ints:
            parts = await together(each.measure(queries, rows) for each in meetings)
            pairs = zip(meetings, parts, strict=True)
            return Ints.total([await engines.hand_over(each.engine, part) for each, part in pairs])

        (size,) = self.sizes.values()
        return [Search(engines.committee, self.metric, summed, self.queries, size, *shape)]

    def _meeting(self, engines: Engines, owners: Owners) -> Meeting:
        engine, holder = engines.pairs[owners], owners[1]
        metric = self.parts[holder] if self.parts else self.metric
        points = self.records.points if engine.me in owners else None
        if self.parts and engine.me == self.asker:
            points = self.records.points[self.metric.axes_of(metric.embeddings)]
        return Meeting(engine, metric, *owners, points)

    async def _name(self, engines: Engines, positions: Array | None) -> dict[int, Neighbour]:
        """Return, at the asker, the row at each of its positions."""
        wanted = np.unique(positions).astype(np.int64) if positions is not None else np.arange(0)

        async def ask(holder: str, first: int) -> dict[int, Neighbour]:
            size, engine = self.sizes[holder], engines.pairs[self.asker, holder]
            places = wanted[(first <= wanted) & (wanted < first + size)]
            if self.job.id is None:
                ids = [str(place - first + 1) for place in places]
            else:
                mine = {self.asker: places - first, holder: self.ids}.get(engine.me)
                most = min(size, self.queries * self.job.neighbours)
                ids = read_ids(await fetch(engine, self.asker, holder, mine, size, most))
            party = None if self.parts else holder
            pairs = zip(places.tolist(), ids, strict=True)
            return {place: Neighbour(party=party, id=key) for place, key in pairs}

        firsts = accumulate(self.sizes.values(), initial=0)
        found = await together(map(ask, self.sizes, firsts, strict=False))
        return {place: row for rows in found for place, row in rows.items()}


async def _horizontal(seat: Seat, metric: Metric) -> _Query:
    job = seat.plan.job
    asker, holders = _sides(job, seat.plan.roles)
    seat.begin("read")
    records, places, ids = await asyncio.to_thread(read_records, seat.table, metric), None, None
    if seat.net.me == asker:
        answers.refuse_repeated_ids(records)
    elif job.within is None and job.id is not None:
        refuse_long_ids([records.ids])  # Once the others have this count, they spend.
    counts = await count_rows(seat, len(records))
    sizes = {holder: counts[holder] for holder in holders if counts[holder]}
    answers.refuse_large_query(job, counts[asker], sum(sizes.values()))
    if seat.net.me != asker and job.within is None:
        (places,) = await asyncio.to_thread(Stream().permutations, 1, len(records))
        records = await asyncio.to_thread(records.take, places)
        if job.id is not None:  # Otherwise a row's number is its name, and nothing is fetched.
            places, ids = await asyncio.to_thread(scattered_ids, records.ids)
    await _commit(seat, holders, counts[asker])
    return _Query(job, metric, asker, records, places, ids, counts[asker], sizes)


async def _vertical(seat: Seat, metric: Metric) -> _Query:
    job, me = seat.plan.job, seat.net.me
    asker, holders = _sides(job, seat.plan.roles)
    if me == asker and seat.table:
        answers.refuse_lacking_columns(job, seat.table)
    reading = asyncio.to_thread(read_records, seat.table if me == asker else None, metric)
    tables, records = await Unjoined.read(seat, metric, holders), await reading
    answers.refuse_repeated_ids(records)
    names_rows = me == holders[0] and job.within is None
    if names_rows and tables.rows:
        await asyncio.to_thread(refuse_long_ids, (batch[ID] for batch in tables.rows))
    queries = (await count_rows(seat, len(records)))[asker]
    answers.refuse_large_query(job, queries, tables.most_common)
    await _commit(seat, holders, queries)
    count, mine = await tables.join(seat)
    if mine is not None:
        # The order of alignment follows from the ids, so ties broken by it would tell of others.
        records = await asyncio.to_thread(mine.shuffled, await _common_seed(seat, holders))
    places, ids = (
        await asyncio.to_thread(scattered_ids, records.ids) if names_rows else (None, None)
    )
    sizes = {holders[0]: count} if count else {}
    return _Query(job, metric, asker, records, places, ids, queries, sizes, tables.parts)


async def _common_seed(seat: Seat, holders: list[str]) -> Array:
    return (await seat.net.lane("order").publish(Stream().seed(), holders))[holders[0]]


async def _commit(seat: Seat, holders: list[str], queries: int) -> None:
    await seat.commit(Cost(queries=queries) if seat.net.me in holders else Cost())


def _sides(job: Job, roles: Roles) -> tuple[str, list[str]]:
    if job.asker is None or job.asker not in roles.parties:
        raise InputError(
            f"the asker {job.asker!r} is not one of the parties: {', '.join(roles.parties)}",
            hint="set `asker` to the party whose table holds the queries",
        )
    holders = [party for party in roles.parties if party != job.asker]
    if not holders:
        raise InputError(
            "knn-query needs a party that holds rows, besides the asker",
            hint="add the party whose rows are to be searched",
        )
    return job.asker, holders

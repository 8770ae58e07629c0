"""Lining up the rows of tables that hold different columns about the same people.

Every node of a vertical job takes these steps, helpers too:

    columns = await locate_columns(seat)
    rows = ...                                # each party reads its table, keeping `ID`
    census = await take_census(seat, rows)
    await seat.commit(Cost())
    alignment = await align(seat, census)

Where only some `parties` line up their tables, the others take part as helpers do.

Reveals: to every node, which party holds which column, each one's row count, and how many ids are
    common to all. To every party, those ids. Whether a party stops depends on its own table alone,
    and is settled before it gives its row count, so a failure says nothing about the overlap.
"""

import asyncio
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddfellows.algorithms import limits
from oddfellows.algorithms.columns import Clustered
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.seat import Seat
from oddfellows.algorithms.table import ID, Batches, Rows
from oddfellows.mpc.errors import InputError, MemberError, TableError
from oddfellows.mpc.intersection.digests import SortedDigests, ascending, digest_texts
from oddfellows.mpc.intersection.protocol import intersect
from oddfellows.mpc.network import Array
from oddfellows.mpc.randomness import Stream

PARTY_LEARNS = (
    "which party holds which column",
    "each party's row count",
    "the ids common to all parties",
)
HELPER_LEARNS = (*PARTY_LEARNS[:2], "how many ids are common to all parties")
NOTHING_IN_COMMON = (
    "No id is common to all parties, so there are no rows to rank. Ids are text and must match "
    "exactly: 007 is not 7, and ab1 is not AB1."
)

_ORDER_KEY = b"order"


@dataclass(frozen=True, repr=False)
class _Ids:
    digests: SortedDigests
    """Under a key of this job's own, so that nobody could have made up two ids that collide."""
    order: Array
    """My rows by their digests under a fixed key, so that tied scores fall alike in every run."""


@dataclass(frozen=True, repr=False)
class Census:
    sizes: Mapping[str, int]
    """Each party's row count."""
    ids: _Ids | None
    """A party's own. They are most of a large job's memory, so keep them no longer than `align`."""


@dataclass(frozen=True, repr=False)
class Alignment:
    """The rows that all parties hold, in a shared order that depends on their ids alone."""

    count: int
    rows: Array
    """My row number at each position. Empty at a helper."""

    def common(self, rows: Rows, positions: Array | None = None) -> Rows:
        """Return the rows at these positions, or else at all, still in my table's order."""
        return _Chosen(rows, self.rows if positions is None else self.rows[positions])

    def take(self, rows: Rows, positions: Array | None = None) -> pa.Table:
        """Return the rows at these distinct positions, or else at all, in turn. This blocks."""
        numbers = self.rows if positions is None else self.rows[positions]
        in_table_order = pa.Table.from_batches(_Chosen(rows, numbers))
        return in_table_order.take(np.argsort(np.argsort(numbers)))


async def locate_columns(seat: Seat, parties: Sequence[str] = ()) -> dict[str, tuple[str, ...]]:
    """Return the names, among the job's `columns`, that each party holds."""
    job = seat.plan.job
    mine = set(seat.table.columns if seat.table else ())
    flags = await _announce(
        seat, parties, np.array([name in mine for name in job.table_columns], bool)
    )
    holder_of = {
        name: _only_holder(name, [party for party in flags if flags[party][at]])
        for at, name in enumerate(job.table_columns)
    }
    owners = {name: _owner(job, name, holder_of) for name in job.columns}
    return {party: tuple(name for name in owners if owners[name] == party) for party in flags}


async def take_census(seat: Seat, rows: Rows | None, parties: Sequence[str] = ()) -> Census:
    """Check my ids, and learn each party's row count. A helper has no `rows`."""
    nonces = await _announce(seat, parties, Stream().seed())
    key = hashlib.sha256(b"".join(map(bytes, nonces.values()))).digest()
    ids = None if rows is None else await asyncio.to_thread(_checked_ids, rows, key)
    mine = np.array([len(ids.order) if ids else 0], np.uint64)
    counts = await _announce(seat, parties, mine)
    sizes = {party: int(count[0]) for party, count in counts.items()}
    for party, size in sizes.items():
        if size > limits.VERTICAL_ROWS:
            raise MemberError(f"{party} broke the protocol: it has too many rows")
    return Census(sizes, ids)


async def align(seat: Seat, census: Census) -> Alignment:
    """Find the common rows. There may be none, which is no failure."""
    net, first = seat.net.lane("align"), next(iter(census.sizes))
    if census.ids is None:
        count = int((await net.link(first).receive(1, np.uint64))[0])
        if count > min(census.sizes.values()):
            raise MemberError(f"{first} broke the protocol: it named too many common ids")
        return Alignment(count, np.empty(0, np.int64))
    collusion = len(seat.plan.roles.committee.members) - 1
    rows = await intersect(net, census.ids.digests, census.sizes, collusion)
    for node in seat.plan.roles.nodes:
        if net.me == first and node not in census.sizes:
            await net.link(node).send(np.array([len(rows)], np.uint64))
    order = census.ids.order
    common = np.zeros(len(order), bool)
    common[rows] = True
    return Alignment(len(rows), order[common.take(order)])


async def _announce(seat: Seat, parties: Sequence[str], array: Array) -> dict[str, Array]:
    """Return every party's array, at every node."""
    net, parties = seat.net.lane("align"), parties or seat.plan.roles.parties
    if net.me not in parties:
        return {party: await net.link(party).receive(array.shape, array.dtype) for party in parties}
    for node in seat.plan.roles.nodes:
        if node not in parties:
            await net.link(node).send(array)
    return await net.publish(array, parties)


def _only_holder(column: str, holders: list[str]) -> str:
    if not holders:
        raise InputError(
            f"no party holds the column {column!r}",
            hint="check its spelling and that its site offers it, or remove it from the job",
        )
    if len(holders) > 1:
        raise InputError(
            f"the column {column!r} is held by {' and '.join(holders)}, "
            "and a vertical job takes each column from one party",
            hint="have all but one of them leave it out or rename it, or remove it from the job",
        )
    return holders[0]


def _owner(job: Job, name: str, holder_of: Mapping[str, str]) -> str:
    column = job.columns[name]
    parts = column.of if isinstance(column, Clustered) else [name]
    owner, *others = dict.fromkeys(holder_of[part] for part in parts)
    if others:
        raise InputError(
            f"the cluster column {name!r} spans the tables of {' and '.join([owner, *others])}",
            hint="in a vertical job, make a cluster column of one party's columns",
        )
    return owner


def _checked_ids(rows: Rows, key: bytes) -> _Ids:
    fresh, fixed = _digests(rows, key)
    fixed[:, 1] = fresh[:, 0]  # Ids that collide under the fixed key still get one order at all.
    order = ascending(fixed)
    del fixed
    digests = SortedDigests.of(fresh)
    earlier, later = digests.repeats()
    if len(later):
        first = later.argmin()
        raise TableError(
            f"rows {earlier[first] + 1:,} and {later[first] + 1:,} of the table have the same id"
            + (f", and {len(later) - 1:,} more repeat one" if len(later) > 1 else ""),
            hint="a vertical job needs one row for each id, and spaces around an id do not count: "
            "merge or remove the repeats",
        )
    return _Ids(digests, order)


def _digests(rows: Rows, key: bytes) -> tuple[Array, Array]:
    # Memory that is never written to costs nothing.
    fresh, fixed = (np.empty((limits.VERTICAL_ROWS, 2), np.uint64) for _ in range(2))
    count = 0
    for batch in rows:
        if count + len(batch) > limits.VERTICAL_ROWS:
            raise TableError(
                f"the table has more than {limits.VERTICAL_ROWS:,} rows, "
                "which is the limit for a vertical job",
                hint="agree on a rule that splits the ids into groups, and run a job on each",
            )
        offsets, data = _buffers(batch[ID])
        if len(blank := np.flatnonzero(offsets[1:] == offsets[:-1])):
            raise TableError(
                f"row {count + blank[0] + 1:,} of the table has a blank id",
                hint="a vertical job joins rows by their ids: fill it in, or remove the row",
            )
        fresh[count : count + len(batch)] = digest_texts(key, offsets, data)
        fixed[count : count + len(batch)] = digest_texts(_ORDER_KEY, offsets, data)
        count += len(batch)
    return fresh[:count], fixed[:count]


def _buffers(ids: pa.Array) -> tuple[Array, Array]:
    """Return where each id starts, then where the last ends, and the bytes that they lie in."""
    wide = ids.cast(pa.large_binary())
    _, offsets, data = wide.buffers()
    bounds = np.frombuffer(offsets, np.int64)[wide.offset : wide.offset + len(wide) + 1]
    return bounds, np.frombuffer(data or b"", np.uint8)


class _Chosen:
    """The rows with these numbers. They pass through the node, wherever the table is."""

    on_cluster = False

    def __init__(self, rows: Rows, numbers: Array) -> None:
        self._rows = rows
        self._chosen = np.zeros(limits.VERTICAL_ROWS, bool)
        self._chosen[numbers] = True

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in self._rows:
            chosen = self._chosen[start : start + len(batch)]
            start += len(batch)
            yield batch if chosen.all() else batch.take(np.flatnonzero(chosen))

    def map(self, step: Callable[[Batches], Batches], schema: pa.Schema) -> Batches:
        return step(iter(self))

"""What an asker is told, however the rows are held."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow.compute as pc

from oddfellows.algorithms.job import Job
from oddfellows.algorithms.knn.census import refuse_too_many
from oddfellows.algorithms.knn.records import Records
from oddfellows.algorithms.outcome import Kept, Neighbour
from oddfellows.algorithms.table import Table
from oddfellows.mpc.compare import less
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.errors import InputError, TableError
from oddfellows.mpc.network import Array
from oddfellows.mpc.shares import Ints

MOST_IDS = 1_000_000


def describe_answer(job: Job) -> str:
    if job.within is None:
        return f"the ids of each query's {job.neighbours} nearest rows, exactly, in no order"
    return f"whether fewer than {job.neighbours} rows lie within {job.within:g} of each query"


def refuse_repeated_ids(queries: Records) -> None:
    first = pc.index_in(queries.ids, queries.ids).to_numpy()
    for row in np.flatnonzero(first != np.arange(len(first))):
        raise TableError(
            f"queries {first[row] + 1:,} and {row + 1:,} have the same id, "
            "and answers are listed by id",
            hint="give each query an id of its own",
        )


def refuse_lacking_columns(job: Job, queries: Table) -> None:
    if lacking := [name for name in job.table_columns if name not in queries.columns]:
        raise TableError(
            f"the queries have no column {lacking[0]!r}",
            hint="the asker's table needs all of the job's columns, even in a vertical job",
        )


def refuse_large_query(job: Job, queries: int, rows: int) -> None:
    hint = "ask fewer queries in one job"
    refuse_too_many(queries * rows, hint)
    if job.within is None and queries * min(job.neighbours, rows) > MOST_IDS:
        raise InputError(
            f"the answer would list more than the limit of {MOST_IDS:,} ids",
            hint=f"{hint}, or for fewer `neighbours`",
        )


def count_width(job: Job, rows: int) -> int:
    """The bits of a ring in which a count of rows can be compared with `neighbours`."""
    return max(rows, job.neighbours).bit_length() + 1


async def tell_unusual(engine: Engine, job: Job, near: Ints, asker: str) -> Array | None:
    """Reveals: to the asker, whether each count of `near` rows is below `neighbours`."""
    few = await less(engine, near, engine.constant(job.neighbours, near.width))
    return await engine.open(few, to=[asker])


def unusual_answer(queries: Records, unusual: Array) -> Kept:
    return Kept(unusual=queries.ids.filter(unusual).to_pylist())


def neighbours_answer(
    job: Job, queries: Records, positions: Array, named: Mapping[int, Neighbour]
) -> Kept:
    """List each query's neighbours by party and id. The asker does not know which is nearest."""
    found = (_by_name([named[at] for at in row]) for row in positions.tolist())
    short = f"There are fewer rows than the {job.neighbours} neighbours asked for: all are listed."
    return Kept(
        neighbours=dict(zip(queries.ids.to_pylist(), found, strict=True)),
        notes=[short] if len(queries) and positions.shape[1] < job.neighbours else [],
    )


def empty_answer(job: Job, queries: Records) -> Kept:
    """The answer where there are no rows to search, or no queries."""
    if job.within is not None:
        return unusual_answer(queries, np.ones(len(queries), bool))
    return neighbours_answer(job, queries, np.empty((len(queries), 0), np.int64), {})


def _by_name(neighbours: Sequence[Neighbour]) -> list[Neighbour]:
    return sorted(neighbours, key=lambda neighbour: (neighbour.party or "", neighbour.id))

"""What an owner works out from its table, and how it splits that between two servers.

Reveals: to a server, the layout, and so a row count: padded, unless k-NN jobs are provided for.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from oddfellows.algorithms.columns import Column, Vector
from oddfellows.algorithms.counting import coding
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.knn.bounds import SAMPLING_SEED, HomeBounds
from oddfellows.algorithms.knn.distances import spread
from oddfellows.algorithms.knn.fetch import id_table, scattered_ids
from oddfellows.algorithms.knn.records import Records, read_records
from oddfellows.algorithms.outsourcing.deposit import (
    MOST_ROWS,
    MOST_VALUES,
    Form,
    Layout,
    Part,
    form_of,
    stored_metric,
)
from oddfellows.algorithms.table import ID, Table
from oddfellows.mpc import ring
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array
from oddfellows.mpc.randomness import Stream
from oddfellows.mpc.slicing import spans, word_count

FEWEST_PADDED = 256
_LEAST_RANKED = 256
_VALUES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Secrets:
    """An owner's encoded table, in the clear."""

    job: Job
    rows: int
    arrays: Mapping[tuple[Form, str], Array] = field(repr=False)

    @property
    def layout(self) -> Layout:
        parts = (
            Part(form=form, name=name, bits=64 if array.itemsize == 8 else 32, shape=array.shape)
            for (form, name), array in self.arrays.items()
        )
        return Layout(job=self.job, parts=tuple(parts))

    def share(self, seed: Array, first: bool) -> Iterator[bytes]:
        """Yield one server's shares, a piece at a time. Without the `seed` they are uniform."""
        stream = Stream(seed)
        for (_, name), array in self.arrays.items():
            remove = np.bitwise_xor if name == "bits" else np.subtract
            values = array.reshape(-1)
            for piece in spans(len(values), _VALUES_AT_ONCE):
                mask = stream.draw(values[piece].shape, values.dtype)
                yield (mask if first else remove(values[piece], mask)).tobytes()


def prepare(
    table: Table, job: Job, algorithms: Collection[str], pad_to: int | None = None
) -> Secrets:
    """Encode a table for this job, and for the other `algorithms` that its columns suit."""
    forms = _forms(job, algorithms)
    if pad_to is not None and forms != {"counts"}:
        raise InputError(
            "padding hides nothing where k-NN jobs may be run, which show the row count",
            hint="leave it out, or take knn and knn-query out of `algorithms`",
        )
    found: dict[Form, dict[str, Array]] = {}
    if forms != {"counts"}:
        records = read_records(table, stored_metric(job))
        rows = pad_to = len(records)
        _refuse_past_limits(rows, len(records.points))
        if "knn" in forms:
            found["knn"] = _ranked(records, job)
        if "knn-query" in forms:
            found["knn-query"] = _searchable(records.shuffled(), job)
    if "counts" in forms:
        rows, found["counts"] = _coded(table, counted_columns(job), pad_to)
    arrays = {(form, name): part for form in found for name, part in found[form].items()}
    return Secrets(job, rows, arrays)


def counted_columns(job: Job) -> dict[str, Column]:
    return {name: column for name, column in job.columns.items() if not isinstance(column, Vector)}


def _forms(job: Job, algorithms: Collection[str]) -> set[Form]:
    forms = {form_of(job)}
    for algorithm in algorithms:
        other = job.model_copy(update={"algorithm": algorithm})
        with suppress(InputError):
            if counted_columns(job) if other.counts_values else stored_metric(job):
                forms.add(form_of(other))
    return forms


def _coded(
    table: Table, columns: Mapping[str, Column], pad_to: int | None
) -> tuple[int, dict[str, Array]]:
    """A row of padding has one more code than its column's own, and is in no tally."""
    batches = list(coding.read(table, columns))
    rows, axes = sum(map(len, batches)), coding.axes_of(columns, {})
    if pad_to is None:
        pad_to = max(FEWEST_PADDED, 1 << (rows - 1).bit_length())
    elif pad_to < rows:
        raise InputError(
            f"the table has {rows:,} rows, so it cannot be padded to {pad_to:,}",
            hint="give a larger number",
        )
    padded = 64 * word_count(pad_to)
    _refuse_past_limits(padded, len(axes))
    codes = np.empty((len(axes), padded), np.uint32)
    for column, axis in zip(codes, axes, strict=True):
        column[:rows] = np.concatenate([batch[axis.name].to_numpy() for batch in batches])
        column[rows:] = axis.size
    tallies = [np.bincount(codes[at, :rows], minlength=axis.size) for at, axis in enumerate(axes)]
    ids = pa.concat_arrays([batch[ID].cast(pa.large_string()) for batch in batches])
    return rows, {
        "ids": np.pad(_id_words(ids), ((0, padded - rows), (0, 0))),
        "real": (np.arange(padded) < rows).astype(np.uint32),
        "codes": codes,
        "bits": codes,
        "tallies": np.concatenate(tallies).astype(np.uint64),
    }


def _ranked(records: Records, job: Job) -> dict[str, Array]:
    """Put the rows with the largest bounds from home first. No later row has a larger one."""
    metric = stored_metric(job)
    records = records.shuffled(SAMPLING_SEED)
    first = HomeBounds(metric, records.points, job.neighbours).take(max(_LEAST_RANKED, 4 * job.top))
    order = np.concatenate([first.rows, np.setdiff1d(np.arange(len(records)), first.rows)])
    bounds = np.full(len(records) + 1, first.next_bound)
    bounds[: len(first.rows)] = first.nearest[:, -1]
    bounds[-1] = 0
    records = records.take(order)
    return {
        "ids": _id_words(records.ids),
        "points": spread(metric, records.points),
        "bounds": ring.elements(bounds, metric.width),
    }


def _searchable(records: Records, job: Job) -> dict[str, Array]:
    places, ids = scattered_ids(records.ids)
    return {
        "ids": ids.view(np.uint32),
        "points": spread(stored_metric(job), records.points),
        "places": places.astype(np.uint32),
    }


def _id_words(ids: pa.Array) -> Array:
    return id_table(ids).view(np.uint32)


def _refuse_past_limits(rows: int, numbers: int) -> None:
    if rows > MOST_ROWS or rows * numbers > MOST_VALUES:
        raise InputError(
            f"the table comes to {rows:,} rows of {numbers:,} numbers, and the limits are "
            f"{MOST_ROWS:,} rows and {MOST_VALUES:,} numbers in all",
            hint="outsource fewer rows or columns, or run a node of your own",
        )

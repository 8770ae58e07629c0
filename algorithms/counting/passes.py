"""Passes over a site's coded rows. Each blocks, and may run on a cluster.

Only `all_scores` brings something back for every row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddfellows.algorithms.counting.coding import codes_of
from oddfellows.algorithms.counting.detector import Detector, Setting
from oddfellows.algorithms.counting.grids import Codes, Grid
from oddfellows.algorithms.counting.model import Fitting, Model
from oddfellows.algorithms.table import ID, Batches, Rows
from oddfellows.mpc.network import Array

SCORES = pa.schema([("id", pa.string()), ("score", pa.float64())])
_COUNTS = pa.schema([("counts", pa.list_(pa.int64()))])


@dataclass(frozen=True)
class Candidates:
    """A site's most unusual rows, in falling order of score. Tied rows keep the table's order."""

    ids: list[str]
    scores: Array
    codes: Codes

    def __len__(self) -> int:
        return len(self.ids)


def count(rows: Rows, grids: Sequence[Grid]) -> Array:
    """Return the rows in each cell of these grids, laid end to end."""
    ends = np.cumsum([grid.size for grid in grids])

    def add(total: Array, batch: pa.RecordBatch) -> None:
        codes = codes_of(batch)
        for grid, end in zip(grids, ends, strict=True):
            total[end - grid.size : end] += grid.count(codes) if grid.sides else len(batch)

    return _total(rows, int(ends[-1]), add)


def count_scores(rows: Rows, model: Model, edges: Array) -> Array:
    """Count the scores below the first of these rising edges, from each to the next, and beyond."""

    def add(total: Array, batch: pa.RecordBatch) -> None:
        scores = np.sort(model.scores(codes_of(batch)))
        total += np.diff(np.searchsorted(scores, edges), prepend=0, append=len(scores))

    return _total(rows, len(edges) + 1, add)


def fit_exactly(rows: Rows, detector: Detector, setting: Setting) -> Model:
    """Fit a detector to these rows alone, with no noise. The model must stay at the site."""
    fitting = Fitting(detector, setting)
    while release := fitting.next_release():
        fitting.record(release, count(rows, release.grids))
    return fitting.model()


def most_unusual(rows: Rows, model: Model, top: int) -> Candidates:
    names = [axis.name for axis in model.setting.axes]
    schema = pa.schema([(ID, pa.string()), *((name, pa.int32()) for name in names)])

    def best(batches: Batches) -> Batches:
        held, held_scores = pa.RecordBatch.from_pylist([], schema), np.zeros(0, np.int64)
        for batch in batches:
            scores = model.scores(codes_of(batch))
            floor = held_scores[-1] if len(held) == top else model.low - 1
            if len(better := np.flatnonzero(scores > floor)):
                better = better[_largest(scores[better], top)]
                newcomers = batch.select(schema.names).take(better).cast(schema)
                merged = np.concatenate([held_scores, scores[better]])
                order = _largest(merged, top)
                held, held_scores = pa.concat_batches([held, newcomers]).take(order), merged[order]
        yield held

    (found,) = best(rows.map(best, schema))
    codes = codes_of(found)
    return Candidates(found[ID].to_pylist(), model.scores(codes), codes)


def ranks(rows: Rows, model: Model, scores: Array) -> Array:
    """Return, for each of these scores, 1 more than the number of rows that score higher."""
    edges, place = np.unique(scores + 1, return_inverse=True)
    from_each_edge: Array = np.cumsum(count_scores(rows, model, edges)[:0:-1])[::-1]
    return from_each_edge[place] + 1


def all_scores(rows: Rows, model: Model) -> Batches:
    """Yield each row's `id`, and its `score` as users see it."""

    def score(batches: Batches) -> Batches:
        for batch in batches:
            scores = model.shown(model.scores(codes_of(batch)))
            yield pa.record_batch([batch[ID].cast(pa.string()), scores], schema=SCORES)

    return rows.map(score, SCORES)


def _total(rows: Rows, size: int, add: Callable[[Array, pa.RecordBatch], None]) -> Array:
    def step(batches: Batches) -> Batches:
        total = np.zeros(size, np.int64)
        for batch in batches:
            add(total, batch)
        yield pa.record_batch([pa.ListArray.from_arrays([0, size], total)], schema=_COUNTS)

    total = np.zeros(size, np.int64)
    for batch in rows.map(step, _COUNTS):
        total += batch["counts"].flatten().to_numpy().reshape(-1, size).sum(axis=0)
    return total


def _largest(scores: Array, top: int) -> Array:
    """Return the places of the largest scores, in falling order, and the earliest among equals."""
    floor = np.partition(scores, -top)[-top] if len(scores) > top else scores.min()
    places = np.flatnonzero(scores >= floor)
    return places[np.argsort(-scores[places], kind="stable")[:top]]

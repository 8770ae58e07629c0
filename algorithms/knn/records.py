"""A site's records as points, and the distances among them, in the clear."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from oddfellows.algorithms.knn.metric import Metric
from oddfellows.algorithms.table import ID, Rows, Table
from oddfellows.mpc.network import Array
from oddfellows.mpc.randomness import Stream

_POINT = "(point)"


@dataclass(frozen=True)
class Records:
    ids: pa.Array = field(repr=False)
    points: Array = field(repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Array) -> Records:
        return Records(self.ids.take(rows), self.points.take(rows, axis=1))

    def shuffled(self, seed: Array | None = None) -> Records:
        """Return them in a random order. While it is secret, a position says nothing of a row."""
        return self.take(Stream(seed).permutations(1, len(self))[0])


def embed_table(table: Table, metric: Metric) -> Rows:
    """This blocks: call it in a thread."""
    return table.read(partial(embed_batch, metric))


def collect(batches: Iterable[pa.RecordBatch], metric: Metric) -> Records:
    """Bring embedded rows into memory. This blocks."""
    ids, points = [], [np.empty((len(metric.factors), 0), metric.dtype)]
    for batch in batches:
        ids.append(batch[ID].cast(pa.large_string()))
        points.append(batch[_POINT].flatten().to_numpy().reshape(len(batch), len(points[0])).T)
    whole = np.empty((len(points[0]), sum(map(len, ids))), metric.dtype)
    np.concatenate(points, axis=1, out=whole)
    return Records(pa.chunked_array(ids, pa.large_string()).combine_chunks(), whole)


def read_records(table: Table | None, metric: Metric) -> Records:
    """A helper has no table, and so no records. This blocks."""
    return collect(embed_table(table, metric) if table else (), metric)


def embed_batch(metric: Metric, batch: pa.RecordBatch) -> pa.RecordBatch:
    points = metric.embed(batch)
    starts = np.arange(len(batch) + 1) * len(points)
    lists = pa.LargeListArray.from_arrays(starts, points.T.ravel())
    return pa.record_batch([batch[ID], lists], [ID, _POINT])


class Ruler:
    """Measures between the points of one site."""

    def __init__(self, metric: Metric, points: Array) -> None:
        self._metric, self._points = metric, points
        # BLAS has no integers, but is exact while every partial sum fits a float's digits.
        self._float: type[np.floating] = np.float32 if 4 * metric.beyond < 2**24 else np.float64
        self._norms = metric.norms(points).astype(self._float)
        self._axes = np.setdiff1d(np.arange(len(points)), metric.path_axes)
        self._axes = np.intersect1d(self._axes, np.flatnonzero(points.any(axis=1)))

    def whole_distances(self, left: slice, right: slice) -> Array:
        return self.distances(left, right).astype(np.int64)

    def distances(self, left: Array | slice, right: slice) -> Array:
        """Return whole numbers, as floats: a row for each of the points `left`."""
        factors: Array = self._metric.factors.astype(self._float)
        ours, theirs = self._points[:, left], self._points[:, right]
        weighted = (ours[self._axes].T * -factors[self._axes]).astype(self._float)
        total: Array = weighted @ theirs[self._axes].astype(self._float)
        total += self._norms[left, None] + self._metric.offset
        total += self._norms[right]
        for block in self._metric.paths:
            for tree in block.axes.T:
                alike = np.ones(total.shape, np.bool_)
                common = np.zeros(total.shape, np.uint8)
                for level in tree:
                    alike &= ours[level, :, None] == theirs[level]
                    alike[ours[level] == 0] = False
                    common += alike
                total -= common * factors[tree[0]]
        return total

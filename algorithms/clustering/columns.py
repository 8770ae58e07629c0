"""Cluster columns of a job: several numeric columns, read as the cluster that they fall in.

A protocol spools `encode` of each batch, fits a map with `sharing.agree` or `fit_alone`, and from
then on treats `codes` as those of a categorical column with these `labels`.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from oddfellows.algorithms.clustering.centres import Centres
from oddfellows.algorithms.clustering.dbscan import Dbscan
from oddfellows.algorithms.clustering.dpm import DELTA, Dpm
from oddfellows.algorithms.clustering.models import Model
from oddfellows.algorithms.clustering.space import NOISE, Chunks, Points, Space, Step, chunks_of
from oddfellows.algorithms.columns import MISSING, OTHER, Clustered
from oddfellows.algorithms.encoding import numbers
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.table import Batches, Rows
from oddfellows.mpc.network import Array

NO_CLUSTER = "(no cluster)"
MOST_CODES = 256
MOST_CLUSTERS = MOST_CODES - 3
"""A column keeps this many of its largest clusters, so its size has a public bound."""

_VECTORS = pa.schema([("vector", pa.list_(pa.int64()))])


def declared(job: Job) -> dict[str, Clustered]:
    return {name: column for name, column in job.columns.items() if isinstance(column, Clustered)}


def method(column: Clustered, sites: int = 1) -> Dbscan | Dpm:
    """Return the public plan of a column's fit, over the rows of this many sites."""
    space = Space(tuple(column.of), tuple(column.of.values()))
    epsilon = column.epsilon or math.inf
    if column.radius is None or column.min_samples is None:
        return Dpm(space, epsilon, column.delta or DELTA)
    noises = 1 if column.scope == "joint" else sites
    return Dbscan.plan(space, epsilon, column.radius, column.min_samples, noises)


def encode(batch: pa.RecordBatch, column: Clustered) -> pa.Array:
    """Return each row's point as a list: NaN for a blank cell, and null if one does not parse."""
    parts = [numbers(batch[name]) for name in column.of]
    other = np.logical_or.reduce([part.other for part in parts])
    table = np.stack([part.values for part in parts], axis=1)
    ends = np.zeros(len(table) + 1, np.int32)
    np.cumsum(~other * len(parts), out=ends[1:])
    values = (table[~other] if other.any() else table).ravel()
    return pa.ListArray.from_arrays(ends, values, mask=pa.array(other))


def points(rows: Rows, name: str, column: Clustered) -> Points:
    """Return the points that `encode` left in the rows, under `name`."""
    columns = len(column.of)

    def run(step: Step) -> Chunks:
        def over(batches: Batches) -> Batches:
            tables = (decode(batch[name], columns) for batch in batches)
            for vector in step(chunk for table in tables for chunk in chunks_of(table)):
                yield pa.record_batch(
                    [pa.ListArray.from_arrays([0, len(vector)], vector)], _VECTORS
                )

        for batch in rows.map(over, _VECTORS):
            yield from (vector.values.to_numpy() for vector in batch["vector"])

    return run


def fit_alone(rows: Rows, name: str, column: Clustered) -> Model:
    """Fit one site's own rows, as in a vertical job. This blocks: call it in a thread."""
    return for_column(method(column).fit(points(rows, name, column)))


def for_column(model: Model) -> Model:
    """Bound the number of clusters, and have DPM mark the points that are far from all."""
    model = model.largest(MOST_CLUSTERS)
    return replace(model, marks_noise=True) if isinstance(model, Centres) else model


def labels(model: Model) -> list[str]:
    """Name each code. As in every categorical column, the last two are (other) and (missing)."""
    clusters = (f"cluster {number}" for number in range(model.cluster_count))
    return [*clusters, NO_CLUSTER, OTHER, MISSING]


def notes(models: Mapping[str, Model]) -> Iterator[str]:
    """What a result should say of its cluster columns. It rests on the models alone."""
    for name, model in models.items():
        if not model.cluster_count:
            yield (
                f"Column {name!r} has no clusters, so it told no rows apart. Try a larger radius, "
                "a smaller min_samples or narrower bounds."
            )
        elif model.cluster_count == MOST_CLUSTERS:
            yield f"Column {name!r} kept only its {MOST_CLUSTERS} largest clusters."


def codes(model: Model, encoded: pa.Array) -> Array:
    """Return the code of each row that `encode` made."""
    table, no_cluster = decode(encoded, len(model.space)), model.cluster_count
    clusters = model.predict(table)
    clusters[clusters == NOISE] = no_cluster
    if (blank := np.isnan(table)).any():
        clusters[blank.any(axis=1)] = no_cluster + 2
        clusters[encoded.is_null().to_numpy(zero_copy_only=False)] = no_cluster + 1
    return clusters.astype(np.uint8)


def decode(encoded: pa.Array, columns: int) -> Array:
    """Return what `encode` made as a table, with NaN in each row that does not parse."""
    parsed: Array = encoded.flatten().to_numpy(zero_copy_only=False).reshape(-1, columns)
    if not encoded.null_count:
        return parsed
    table = np.full((len(encoded), columns), np.nan)
    table[encoded.is_valid().to_numpy(zero_copy_only=False)] = parsed
    return table

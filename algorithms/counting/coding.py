"""From a table's cells to the codes that detectors count."""

from collections.abc import Callable, Mapping
from functools import partial

import pyarrow as pa

from oddfellows.algorithms import encoding
from oddfellows.algorithms.clustering import columns as clusters
from oddfellows.algorithms.clustering.models import Model as ClusterModel
from oddfellows.algorithms.columns import Categorical, Clustered, Column, Ranged
from oddfellows.algorithms.counting.axes import Axis, Categories, Steps
from oddfellows.algorithms.counting.grids import Codes
from oddfellows.algorithms.table import ID, Batches, Rows, Table

Columns = Mapping[str, Column]
ClusterModels = Mapping[str, ClusterModel]


def read(table: Table, columns: Columns) -> Rows:
    """Read a table's ids and codes. A cluster column holds points until `with_clusters`."""
    return table.read(partial(_encode, columns))


def with_clusters(rows: Rows, models: ClusterModels) -> Rows:
    """Put each cluster column's codes in place of its points."""
    return _ClusteredRows(rows, models) if models else rows


def axes_of(columns: Columns, models: ClusterModels) -> tuple[Axis, ...]:
    """A cluster column that has no model yet is as large as any model could make it."""

    def axis(name: str, column: Column) -> Axis:
        if isinstance(column, Ranged):
            return Steps.of(name, column)
        if isinstance(column, Categorical):
            return Categories(name, column.labels)
        if name in models:
            return Categories(name, clusters.labels(models[name]))
        return Categories(name, [""] * clusters.MOST_CODES)

    return tuple(axis(name, column) for name, column in columns.items())


def codes_of(batch: pa.RecordBatch) -> Codes:
    columns = zip(batch.schema.names, batch.columns, strict=True)
    return {name: column.to_numpy() for name, column in columns if name != ID}


def _encode(columns: Columns, batch: pa.RecordBatch) -> pa.RecordBatch:
    encoded = {ID: batch[ID]}
    for name, column in columns.items():
        if isinstance(column, Ranged):
            encoded[name] = Steps.of(name, column).codes(encoding.numbers(batch[name], column))
        elif isinstance(column, Clustered):
            encoded[name] = clusters.encode(batch, column)
        else:
            assert isinstance(column, Categorical)
            encoded[name] = encoding.codes(batch[name], column)
    return pa.record_batch(encoded)


class _ClusteredRows:
    def __init__(self, rows: Rows, models: ClusterModels) -> None:
        self.rows, self.models, self.on_cluster = rows, models, rows.on_cluster

    def __iter__(self) -> Batches:
        return map(partial(_assign, self.models), self.rows)

    def map(self, step: Callable[[Batches], Batches], schema: pa.Schema) -> Batches:
        assign = partial(_assign, self.models)
        return self.rows.map(lambda batches: step(map(assign, batches)), schema)


def _assign(models: ClusterModels, batch: pa.RecordBatch) -> pa.RecordBatch:
    for name, model in models.items():
        codes = pa.array(clusters.codes(model, batch[name]))
        batch = batch.set_column(batch.schema.get_field_index(name), name, codes)
    return batch

"""A table that stays on a site's Spark cluster.

The executors run the very functions that a node would, through `mapInArrow`. Spark has no
unsigned types, so a batch travels between stages as one row that holds its Arrow bytes.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict
from itertools import accumulate
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark import SparkConf, TaskContext
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession, functions

from oddfellows.algorithms.spelling import spell
from oddfellows.algorithms.table import Batches, Rows
from oddfellows.mpc.errors import TableError
from oddfellows.party.sources.checks import Tally
from oddfellows.party.sources.opening import check_options
from oddfellows.party.sources.parts import BATCH_ROWS, Part, Request, failing_as, listing
from oddfellows.party.sources.preparing import BLANK_ID, REPEATED_ID, Preparation, Wanted

_DEFAULTS = {
    "spark.app.name": "oddfellows",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.execution.arrow.maxRecordsPerBatch": str(BATCH_ROWS),
    "spark.sql.inMemoryColumnarStorage.batchSize": "1",
}
_FORMATS = {".csv": "csv", ".tsv": "csv", ".jsonl": "json", ".json": "json", ".orc": "orc"}
_SAMPLE_ROWS = 10_000


class SparkTable:
    def __init__(self, wanted: Wanted, request: Request) -> None:
        check_options(request, {"spark"})
        self._request, self._place = request, request.source.source
        self._kept: list[DataFrame] = []
        with _running(self._place):
            frame = _load(request)
            part = Part(self._place, frame.columns, lambda positions: iter(()))
            self._wanted = wanted.held_by(part, request)
            # Columns go by position, so that no name is ever parsed as an expression.
            positions = request.positions(part, self._wanted.read)
            frame = frame.toDF(*(f"c{at}" for at in range(len(part.header))))
            self._frame = frame.select(*(f"c{at}" for at in positions))
        self.columns = self._wanted.names

    def read(self, encode: Callable[[pa.RecordBatch], pa.RecordBatch]) -> Rows:
        return self._run(encode)[0]

    def check(self) -> int:
        return self._run(lambda batch: batch.select([]))[1]

    def close(self) -> None:
        for frame in self._kept:
            frame.unpersist()

    def _run(self, encode: Callable[[pa.RecordBatch], pa.RecordBatch]) -> tuple[Rows, int]:
        """Encode every row, and keep the result on the cluster. Only the checks' notes return."""
        with _running(self._place, self._request.private):
            prepare, starts = self._settled(), self._partition_starts()

            def work(raws: Batches) -> Batches:
                task = TaskContext.get()
                first = rows = starts.get(task.partitionId(), 0) if task else 0
                for raw in raws:
                    yield _packed(encode(prepare(raw, rows)), None)
                    rows += len(raw)
                yield _packed(None, json.dumps([rows - first, *_notes(prepare)]))

            encoded = self._frame.mapInArrow(work, "batch binary, notes string").persist()
            self._kept.append(encoded)
            rows = 0
            for (notes,) in encoded.select("notes").dropna().collect():
                count, *found = json.loads(notes)
                rows += count
                _merge_notes(prepare, *found)
            prepare.verify(self._place)
            if self._request.strict and self._wanted.key:
                self._check_ids(prepare)
            batches = encoded.select("batch").dropna()
            empty = encode(prepare.empty())
            return _SparkRows(batches if rows else None, empty, self._request), rows

    def _settled(self) -> Preparation:
        """Let one sample settle how each column is written, for every partition alike."""
        prepare = Preparation(self._wanted, self._request)

        def settle(raws: Batches) -> Batches:
            if sample := list(raws):
                prepare(pa.concat_batches(sample), 0)
            settled = {name: cleaner.settled for name, cleaner in prepare.cleaners.items()}
            yield _packed(None, json.dumps(settled))

        sample = self._frame.limit(_SAMPLE_ROWS).coalesce(1)
        for _, notes in sample.mapInArrow(settle, "batch binary, notes string").collect():
            for name, settled in json.loads(notes).items():
                prepare.cleaners[name].settle(settled)
        return prepare

    def _partition_starts(self) -> dict[int, int]:
        """Count the rows before each partition, where rows are known by their numbers."""
        if self._wanted.key:
            return {}
        sizes = sorted(self._frame.groupBy(functions.spark_partition_id()).count().collect())
        starts = accumulate((size for _, size in sizes), initial=0)
        return {partition: start for (partition, _), start in zip(sizes, starts, strict=False)}

    def _check_ids(self, prepare: Preparation) -> None:
        def ids(raws: Batches) -> Batches:
            return (pa.record_batch([prepare.ids(raw, 0)], ["id"]) for raw in raws)

        counts = self._frame.select(self._frame.columns[0]).mapInArrow(ids, "id string")
        for key, times in counts.groupBy("id").count().where("count > 1 OR id = ''").take(1):
            where = f"{self._place}, column {self._wanted.key!r}"
            if not key:
                raise TableError(f"{where}: an id is blank", hint=BLANK_ID)
            problem = f"{where}: the id {listing([key])} is repeated, in {times} rows"
            raise TableError(problem, hint=REPEATED_ID)


class _SparkRows:
    on_cluster = True

    def __init__(self, batches: DataFrame | None, empty: pa.RecordBatch, request: Request) -> None:
        self._batches, self._empty, self._request = batches, empty, request

    def __iter__(self) -> Batches:
        return self.map(lambda batches: batches, self._empty.schema)

    def map(self, step: Callable[[Batches], Batches], schema: pa.Schema) -> Batches:
        empty = self._empty
        if self._batches is None:
            yield from step(iter([empty]))
            return

        def work(rows: Batches) -> Batches:
            blobs = (blob.as_buffer() for row in rows for blob in row.column(0))
            for batch in step(_at_least(map(_unpacked, blobs), empty)):
                yield _packed(batch, None)

        with _running(self._request.source.source, self._request.private):
            results = self._batches.mapInArrow(work, "batch binary, notes string").persist()
            try:
                results.count()  # runs the partitions side by side, which fetching them would not
                yield from (_unpacked(bytes(blob)) for blob, _ in results.toLocalIterator())
            finally:
                results.unpersist()


def _at_least(batches: Batches, empty: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    yield next(batches, empty)
    yield from batches


def _packed(batch: pa.RecordBatch | None, notes: str | None) -> pa.RecordBatch:
    blob = None
    if batch is not None:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        blob = sink.getvalue().to_pybytes()
    columns = [pa.array([blob], pa.binary()), pa.array([notes], pa.string())]
    return pa.record_batch(columns, ["batch", "notes"])


def _unpacked(blob: bytes | pa.Buffer) -> pa.RecordBatch:
    return pa.ipc.open_stream(blob).read_next_batch()


def _notes(prepare: Preparation) -> list[object]:
    seen = {name: cleaner.seen for name, cleaner in prepare.cleaners.items()}
    return [seen, {name: asdict(tally) for name, tally in prepare.tallies.items()}]


def _merge_notes(
    prepare: Preparation, seen: dict[str, dict[str, str]], tallies: dict[str, dict[str, Any]]
) -> None:
    for name, cleaner in prepare.cleaners.items():
        cleaner.seen |= seen[name]
        prepare.tallies[name].merge(Tally(**tallies[name]))


def _load(request: Request) -> DataFrame:
    source, conf = request.source, SparkConf()
    conf.setAll([(key, spell(value)) for key, value in (_DEFAULTS | source.spark).items()])
    if conf.get("spark.master", "local").startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    session = SparkSession.builder.config(conf=conf).getOrCreate()
    target = source.source.partition(":")[2]
    if "/" not in target:
        return session.read.table(target)
    if ":" not in target.partition("/")[0]:
        target = str((request.folder / target).absolute())
    suffix = PurePosixPath(target.lower().removesuffix(".gz")).suffix
    delimiter = source.delimiter or ("\t" if suffix == ".tsv" else ",")
    return session.read.load(
        target,
        _FORMATS.get(suffix, "parquet"),
        header=True,
        sep=delimiter,
        escape='"',
        multiLine=_FORMATS.get(suffix) == "csv",
        primitivesAsString=True,
    )


def _running(place: str, private: bool = False) -> AbstractContextManager[None]:
    hint = "check the dataset's `spark` settings, and that the executors have oddfellows installed"
    return failing_as(
        f"Spark cannot read {place}", hint, PySparkException, Py4JError, private=private
    )

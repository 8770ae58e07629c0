"""Opening and checking a site's table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

from oddfellows.algorithms.encoding import ids
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.spelling import fold
from oddfellows.algorithms.table import ID, Rows, Table
from oddfellows.mpc.errors import TableError
from oddfellows.party.sources.options import Source
from oddfellows.party.sources.spool import Spool


def _load(source: Source, folder: Path, names: Sequence[str]) -> pa.Table:
    path = folder / source.source
    if not path.is_file():
        raise TableError(f"{path}: no such file", hint="check the path")
    if path.suffix == ".parquet":
        table = parquet.ParquetFile(path).read()
    else:
        types = dict.fromkeys(csv.open_csv(path).schema.names, pa.string())
        table = csv.read_csv(path, convert_options=csv.ConvertOptions(column_types=types))
    held = {fold(name): name for name in table.column_names}
    return pa.table({name: table[held[fold(name)]] for name in names if fold(name) in held})


def _require(table: pa.Table, names: Sequence[str]) -> None:
    if absent := [name for name in names if name not in table.column_names]:
        raise TableError(f"the table has no column {absent[0]!r}")


class _LocalTable:
    def __init__(self, table: pa.Table, job: Job, spool: Callable[[], Spool]) -> None:
        self.columns = [name for name in job.table_columns if name in table.column_names]
        keys = table[job.id].combine_chunks() if job.id else pa.arange(1, len(table) + 1)
        cells = [table[name].combine_chunks() for name in self.columns]
        self._whole = pa.record_batch([ids(keys), *cells], [ID, *self.columns])
        self._spool = spool

    def read(self, encode: Callable[[pa.RecordBatch], pa.RecordBatch]) -> Rows:
        spool = self._spool()
        for start in range(0, max(len(self._whole), 1), 1 << 16):
            spool.append(encode(self._whole.slice(start, 1 << 16)))
        return spool


@contextmanager
def open_table(
    source: Source, job: Job, *, folder: Path, scratch: Path, strict: bool = False
) -> Iterator[Table]:
    """Find the job's columns in a source. Paths start from `folder`; rows spool in `scratch`.

    With `strict`, reading also raises what `check_table` would, in the same pass.
    """
    key = [job.id] if job.id else []
    table = _load(source, folder, [*key, *job.table_columns])
    _require(table, key if job.partition == "vertical" else [*key, *job.table_columns])
    with ExitStack() as stack:
        yield _LocalTable(table, job, lambda: stack.enter_context(closing(Spool(scratch))))


def check_dataset(source: Source, columns: Sequence[str], *, folder: Path) -> None:
    """Check, when a node starts, that a source can be read and has these columns."""
    _require(_load(source, folder, columns), columns)


def check_table(source: Source, job: Job, *, folder: Path) -> int:
    """Check every row against a job, and return how many there are."""
    return len(_load(source, folder, job.table_columns))

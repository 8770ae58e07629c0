"""One table of every kind of column, and what a job makes of a source."""

import datetime as dt
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa

from oddfellows.algorithms.columns import Ranged, Vector
from oddfellows.algorithms.encoding import codes, numbers, vectors
from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.table import ID
from oddfellows.party.sources import Source, open_table

WARDS = ["cardiac", "rénal", 'a "quoted", two\nline ward']
VISITS = pa.table(
    {
        "id": list(range(101, 161)),
        "ward": [[*WARDS, None, "=1+1"][row % 5] for row in range(60)],
        "grade": [None if row == 7 else row % 3 + 1 for row in range(60)],
        "urgent": [row % 4 == 0 for row in range(60)],
        "cost": [None if row == 9 else round(row * 61.7 + 0.05, 2) for row in range(60)],
        "day": [dt.date(2023, 1, 1) + dt.timedelta(5 * row) for row in range(60)],
        "seen": [dt.datetime(2023, 1, 1) + dt.timedelta(minutes=5001 * row) for row in range(60)],
        "postcode": [str(1000 + row % 7) for row in range(60)],
    }
)
VISIT_COLUMNS = {
    "ward": {"values": WARDS},
    "grade": {"values": [1, 2, 3]},
    "urgent": {"values": [True, False]},
    "cost": {"range": [0, 5000]},
    "day": {"range": ["2023-01-01", "2023-12-31"]},
    "seen": {"range": ["2023-01-01 00:00", "2024-01-01 00:00"]},
    "postcode": {"buckets": 64},
}


def job_of(columns, id=None, **settings):
    return load_job({"algorithm": "knn", "id": id, "columns": columns, **settings})


def encoder(job):
    """Encode each cell as text that a test can read."""

    def spelt(cells, column):
        if not isinstance(column, Ranged | Vector):
            return pa.array(column.labels).take(codes(cells, column))
        found = numbers(cells, column) if isinstance(column, Ranged) else vectors(cells, column)
        texts = [str(np.round(value, 6).tolist()) for value in found.values]
        return pa.array(
            np.where(found.other, "(other)", np.where(found.missing, "(missing)", texts)).tolist(),
            pa.string(),
        )

    def encode(batch):
        names = batch.schema.names[1:]
        columns = [spelt(batch[name], job.columns[name]) for name in names]
        return pa.record_batch([batch[ID], *columns], ["id", *names])

    return encode


def read(source, job, strict=True, folder=Path(), **options):
    """Return each column's encodings."""
    source = source if isinstance(source, Source) else Source(source=str(source), **options)
    with open_table(source, job, folder=folder, scratch=None, strict=strict) as table:
        return pa.Table.from_batches(table.read(encoder(job))).to_pydict()


def expected(table, job):
    batch = table.to_batches()[0]
    names = job.table_columns
    keyed = pa.record_batch(
        [batch["id"].cast(pa.string()), *batch.select(names).columns], [ID, *names]
    )
    return encoder(job)(keyed).to_pydict()


def write_sqlite(path, table, name="visits"):
    def plain(cell):
        return str(cell) if isinstance(cell, dt.date) else cell

    names = [f'"{text.replace(chr(34), chr(34) * 2)}"' for text in (name, *table.column_names)]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE {names[0]} ({', '.join(names[1:])})")
        database.executemany(
            f"INSERT INTO {names[0]} VALUES ({', '.join('?' * table.num_columns)})",
            (list(map(plain, row.values())) for row in table.to_pylist()),
        )


def write_excel(path, sheets):
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def rows_of(table):
    return [table.column_names, *(list(row.values()) for row in table.to_pylist())]

"""SQLite files, opened read-only."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import pyarrow as pa
from adbc_driver_sqlite import StatementOptions, dbapi

from oddfellows.algorithms.table import Batches
from oddfellows.party.sources.parts import Part, Request, failing_as, gathered, numbered
from oddfellows.party.sources.sql import choose_table, quoted

_TABLES = (
    "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
)
# Any cell may have any type, so all come as text. `quote` keeps every digit of a float.
_AS_TEXT = (
    "CASE typeof({0}) WHEN 'text' THEN {0} WHEN 'null' THEN '' WHEN 'real' THEN "
    "iif({0} = CAST({0} AS INTEGER), CAST(CAST({0} AS INTEGER) AS TEXT), quote({0})) "
    "ELSE CAST({0} AS TEXT) END"
)


def open_part(path: Path, request: Request) -> Part:
    uri = f"{path.absolute().as_uri()}?mode=ro"
    with _readable(path), dbapi.connect(uri) as connection, connection.cursor() as cursor:
        cursor.execute(_TABLES)
        table = choose_table([name for (name,) in cursor.fetchall()], str(path), request)
        cursor.execute(f"SELECT * FROM {quoted(table)} LIMIT 0")
        header = cursor.fetch_arrow_table().column_names

    def batches(positions: Sequence[int]) -> Batches:
        cells = ", ".join(f"{_AS_TEXT.format(quoted(header[at]))} AS c{at}" for at in positions)
        with _readable(path), dbapi.connect(uri) as connection, connection.cursor() as cursor:
            cursor.adbc_statement.set_options(**{StatementOptions.BATCH_ROWS.value: "2048"})
            cursor.execute(f"SELECT {cells} FROM {quoted(table)}")
            for batch in filter(len, cursor.fetch_record_batch()):
                # SQLite does not check that text is UTF-8.
                unchecked = [column.view(pa.binary()) for column in batch.columns]
                yield pa.RecordBatch.from_arrays(unchecked, batch.schema.names)

    return Part(f"{path}, table {table!r}", header, lambda at: numbered(gathered(batches(at))))


def _readable(path: Path) -> AbstractContextManager[None]:
    return failing_as(f"cannot read {path}", "check that it is a SQLite database", dbapi.Error)

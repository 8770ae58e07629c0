"""Parquet files."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from oddfellows.algorithms.encoding.cells import is_text
from oddfellows.algorithms.table import Batches
from oddfellows.party.sources.parts import (
    BATCH_BYTES,
    BATCH_ROWS,
    Part,
    Request,
    failing_as,
    numbered,
    unnamed,
)


def open_part(path: Path, request: Request) -> Part:
    with _readable(path), parquet.ParquetFile(path) as file:
        header, rows = file.schema_arrow.names, file.metadata.num_rows

    def read(positions: Sequence[int]) -> Batches:
        return numbered(_batches(path, [header[at] for at in positions]))

    return Part(str(path), header, read, rows=rows)


def _batches(path: Path, names: list[str]) -> Batches:
    with _readable(path), path.open("rb") as raw:
        metadata = parquet.read_metadata(raw)
        if not metadata.num_rows:
            return
        group, wanted = metadata.row_group(0), set(names)
        chunks = [group.column(at) for at in range(group.num_columns)]
        chunks = [c for c in chunks if {c.path_in_schema, c.path_in_schema.split(".")[0]} & wanted]
        # Text that takes so little room is stored as a dictionary, and is best left so.
        repetitive = [
            chunk.path_in_schema
            for chunk in chunks
            if chunk.physical_type == "BYTE_ARRAY"
            and chunk.total_uncompressed_size < 3 * group.num_rows
        ]
        size = sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks)
        rows = min(2 * BATCH_ROWS, max(1, BATCH_BYTES * max(group.num_rows, 1024) // (size + 1)))
        with parquet.ParquetFile(
            path,
            metadata=metadata,
            read_dictionary=repetitive,
            buffer_size=1 << 16,
            pre_buffer=False,
            page_checksum_verification=True,
        ) as file:
            for batch in file.iter_batches(rows, columns=names, use_threads=False):
                yield unnamed([_unchecked(batch[name]) for name in names])


def _unchecked(cells: pa.Array) -> pa.Array:
    """Neither Parquet's writers nor Arrow's reader check that text is UTF-8."""
    if pa.types.is_dictionary(cells.type):
        values = _unchecked(cells.dictionary)
        return pa.DictionaryArray.from_arrays(cells.indices, values, safe=False)
    return cells.cast(pa.binary()) if is_text(cells.type) else cells


def _readable(path: Path) -> AbstractContextManager[None]:
    return failing_as(f"cannot read {path}", "check that it is a whole Parquet file")

"""Hands a table that is in memory to a node, which reads only files and databases."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Protocol, TypeGuard

import pyarrow as pa
from pyarrow import parquet

from oddfellows.algorithms.spelling import fold


class Frame(Protocol):
    """A pandas, Polars or Arrow table, or anything else that exports Arrow batches."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def is_frame(table: object) -> TypeGuard[Frame]:
    """A single column exports Arrow batches too, but has one dimension or none."""
    is_flat = isinstance(table, pa.ChunkedArray) or len(getattr(table, "shape", (0, 0))) != 2
    return hasattr(table, "__arrow_c_stream__") and not is_flat


def write_frame(frame: Frame, columns: Collection[str], path: Path) -> None:
    """Write those of `columns` that the frame has. The others keep only their names."""
    wanted = set(map(fold, columns))
    if hasattr(frame, "reset_index"):
        found = _pandas_columns(frame, wanted)
    else:
        table = pa.table(frame)
        found = list(zip(table.column_names, table.columns, strict=True))
    arrays = [cells if fold(name) in wanted else pa.nulls(len(cells)) for name, cells in found]
    table = pa.table(arrays, [name for name, _ in found])
    parquet.write_table(table, path, compression="none", write_statistics=False)


def _pandas_columns(frame: Any, wanted: set[str]) -> list[tuple[str, Any]]:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    return [
        (str(name), _from_pandas(cells) if fold(str(name)) in wanted else cells)
        for name, cells in frame.items()
    ]


def _from_pandas(cells: Any) -> Any:
    try:
        return pa.array(cells)
    except pa.ArrowException, OverflowError:  # A column of objects may mix numbers and text.
        return pa.array(cells.astype("string"))

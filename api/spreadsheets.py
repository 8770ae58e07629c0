"""CSV files in which text stays text when a spreadsheet opens them."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

_FORMULA = r"^['\s]*[=+\-@]"
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$"


def write_csv(path: Path, batches: Iterable[pa.RecordBatch]) -> None:
    with path.open("wb") as file:
        stream_csv(file, batches)


def stream_csv(file: BinaryIO, batches: Iterable[pa.RecordBatch]) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    for number, batch in enumerate(batches):
        names = _inert(pa.array(batch.schema.names)).to_pylist()
        plain = all(name.isidentifier() for name in names)
        options = csv.WriteOptions(
            include_header=number == 0, quoting_header="none" if plain else "needed"
        )
        csv.write_csv(pa.record_batch(list(map(_inert, batch.columns)), names), file, options)


def _inert(cells: pa.Array) -> pa.Array:
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells
    cells = cells.cast(pa.string())
    risky = pc.match_substring_regex(cells, _FORMULA)
    if not risky.true_count:
        return cells
    risky = pc.and_not(risky, pc.match_substring_regex(cells, _NEGATIVE_NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", cells, ""), cells)

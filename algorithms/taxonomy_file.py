"""The file of a taxonomy column, as people save it."""

import csv
import io
from pathlib import Path

from oddfellows.algorithms.documents import read_text
from oddfellows.algorithms.spelling import fold
from oddfellows.mpc.errors import InputError

_SEPARATORS = ",;\t"
_HEADER = ("child", "parent")
_HINT = "start the file with the line child,parent and write one such pair on each line"

Rows = dict[int, list[str]]
"""The cells of each line that is not blank, by its number."""


def read_pairs(path: Path) -> list[tuple[str, str]]:
    """Return (child, parent) pairs: from the columns so named, or else from the only two."""
    text = read_text(path)
    try:
        readings = [_rows(text, separator) for separator in _SEPARATORS]
    except csv.Error as error:
        raise InputError(f"{path}: {error}", hint=_HINT) from None
    for rows in readings:
        for line, cells in rows.items():
            if set(_HEADER) <= set(names := list(map(fold, cells))):
                places = list(map(names.index, _HEADER))
                below = {later: row for later, row in rows.items() if later > line}
                return _pairs(below, places, len(cells), path)
    rows = max(readings, key=lambda rows: sum(len(cells) > 1 for cells in rows.values()))
    return _pairs(rows, [0, 1], 2, path)


def _rows(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = enumerate(([cell.strip() for cell in row] for row in reader), 1)
    return {line: cells for line, cells in rows if any(cells)}


def _pairs(rows: Rows, places: list[int], width: int, path: Path) -> list[tuple[str, str]]:
    child, parent = places
    for line, cells in rows.items():
        if len(cells) <= max(places) or any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: expected {width} values, found {len(cells)}", hint=_HINT
            )
    return [(cells[child], cells[parent]) for cells in rows.values()]

"""Tables as people lay them out in a text file or a sheet: titles, blank rows, totals."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddfellows.algorithms.spelling import fold, is_number
from oddfellows.algorithms.table import Batches
from oddfellows.mpc.errors import TableError
from oddfellows.party.sources.parts import Request, listing, setting

HEAD_ROWS = 100
"""The header is one of this many first rows."""

_TAIL_ROWS = 5
_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|somme|gesamt|gesamtergebnis)\b.{0,20}"
)

Fit = tuple[int, ...]


def find_header(rows: Sequence[Sequence[str]], request: Request) -> tuple[Fit, int]:
    """Return how well the likeliest header fits, to compare readings by, and its index.

    The fit starts with 0 where there is no header. One that the site supplies has index -1.
    """
    filled = [len(row) - row.count("") for row in rows]
    if request.source.header:
        return (1, sum(len(row) == len(request.source.header) for row in rows)), -1
    if not any(filled):
        return (0, 0), 0
    if not request.names:
        widths = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count)
        width, alike = max(widths.items(), key=lambda pair: (pair[1], pair[0]))
        index = next(i for i, count in enumerate(filled) if count > max(filled) / 2)
        named = not _looks_like_data(rows[index], rows[index + 1 :])
        return (named, min(width, 2), len(rows[index]) == width, alike, width), index
    best: tuple[Fit, int] = (0, 0), 0
    for index, row in enumerate(rows):
        # A title may be one column's name, so a row with several names goes before it.
        fit = request.recognised(row), min(filled[index], 2)
        if fit[0] and fit > best[0]:
            best = fit, index
        if best[0] == (len(request.names), 2):
            break
    return best


def _looks_like_data(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    cells = {at: fold(cell) for at, cell in enumerate(row) if cell.strip()}
    recurring = {
        at for other in below for at, cell in enumerate(other) if cell == "".join(row[at : at + 1])
    }
    return 2 * sum(at in recurring or is_number(cell) for at, cell in cells.items()) > len(cells)


def no_header(place: str, first: Sequence[str], request: Request) -> TableError:
    cells = [cell.strip() for cell in first if cell.strip()]
    if not cells:
        return TableError(f"{place} is empty", hint="a table needs at least its header row")
    sought = f": no row names {listing(request.names)}" if request.names else ""
    return TableError(
        f"{place} seems to have no header{sought}; its first row is {request.quote(cells, 12)}",
        hint=f"add a header row, or name every column in order: {setting('header', ['a', 'b'])}. "
        "For other names than the job's, use `rename`; for an unusual separator, `delimiter`",
    )


def to_read(positions: Sequence[int], width: int, request: Request) -> list[int]:
    """Add the columns that tell a blank row or a footer from data. They go no further."""
    witnesses = (0, width - 1) if request.keyed else range(width)
    return list(dict.fromkeys([*positions, *witnesses]))


def by_column[Row: Sequence[Any]](
    rows: Iterable[Row], width: int
) -> Iterator[list[tuple[Any, ...]]]:
    """Turn rows of one width into columns, a few at a time."""
    rows = iter(rows)
    while chunk := list(islice(rows, max(16, 20_000 // width))):
        yield list(zip(*chunk, strict=True))


def data_rows(
    batches: Batches, header: Sequence[str], read: Sequence[int], place: str, request: Request
) -> Batches:
    """Leave out blank rows, repeats of the header, and the footer.

    `batches` hold the columns at `read` as bytes, and then the rows' numbers.
    """
    names = [header[position].strip() for position in read]
    footer = request.source.footer
    last = None
    for batch in batches:
        batch = _without(batch, [""] * len(names))
        batch = batch if len(names) == 1 else _without(batch, names)
        if last is not None and len(batch) < (footer or 0) + 10 * _TAIL_ROWS:
            batch = pa.concat_batches([last, batch])
        elif last is not None:
            yield last
        last = batch
    if last is not None:
        if footer is None:
            _check_for_footer(last, read.index(0), place, request)
        yield last.slice(0, max(0, len(last) - (footer or 0)))


def _without(batch: pa.RecordBatch, texts: Sequence[str]) -> pa.RecordBatch:
    """Drop the rows that hold just these texts."""
    rows = None
    for at, text in enumerate(texts):
        cells = batch.column(at) if rows is None else batch.column(at).take(rows)
        same = pc.equal(pc.ascii_trim_whitespace(cells.view(pa.string())), text).fill_null(not text)
        if not same.true_count:
            return batch
        rows = pc.indices_nonzero(same) if rows is None else rows.filter(same)
    keep = np.ones(len(batch), np.bool_)
    keep[np.asarray(rows)] = False
    return batch.filter(keep)


def _check_for_footer(batch: pa.RecordBatch, first: int, place: str, request: Request) -> None:
    start = max(1, len(batch) - _TAIL_ROWS)
    *columns, numbers = (column.to_pylist() for column in batch.slice(start).columns)
    rows = [[(cell or b"").strip() for cell in row] for row in zip(*columns, strict=True)]
    notes = [len(row) > 2 and not any(row[:first] + row[first + 1 :]) for row in rows]
    for index, row in enumerate(rows):
        for at, cell in enumerate(row):
            text = cell.decode(errors="replace")
            is_note = at == first and all(notes[index:]) and (" " in text or not text[:1].isalnum())
            if not (is_note or ((at == first or not row[first]) and _TOTAL.fullmatch(fold(text)))):
                continue
            if pc.index(batch.column(at), pa.scalar(cell)).as_py() in range(start + index):
                continue  # a value like any other
            request.complain(
                f"{place} seems to end with {'a note' if is_note else 'a totals row'}: "
                f"row {numbers[index]} says {request.quote([text])}",
                f"to leave it out, {setting('footer', len(rows) - index)}; "
                "`footer = 0` says that every row is data",
            )
            return

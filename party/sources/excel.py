"""Excel and OpenDocument workbooks."""

import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from oddfellows.algorithms.encoding.cells import as_text, spell_cell
from oddfellows.algorithms.spelling import fold
from oddfellows.algorithms.table import Batches
from oddfellows.mpc.errors import TableError
from oddfellows.party.sources import layout
from oddfellows.party.sources.parts import (
    Part,
    Request,
    failing_as,
    gathered,
    listing,
    numbered,
    setting,
    unnamed,
)


def open_part(path: Path, request: Request) -> Part:
    hint = "check that it is a whole workbook, without a password"
    with (
        failing_as(f"cannot read {path}", hint, CalamineError),
        CalamineWorkbook.from_path(path) as book,
    ):
        sheets = [_Sheet(book, name, path, request) for name in _candidates(book, path, request)]
    best = max(sheets, key=lambda sheet: sheet.fit[0])
    if not best.fit[0]:
        raise layout.no_header(best.place, best.header, request)
    if len(fitting := [sheet.name for sheet in sheets if sheet.fit[0] == best.fit[0]]) > 1:
        raise TableError(
            f"{path} has several sheets that fit: {listing(fitting)}",
            hint=f"choose one: {setting('sheet', fitting[0])}",
        )
    return Part(best.place, best.header, best.read)


def _candidates(book: CalamineWorkbook, path: Path, request: Request) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if (chosen := request.source.sheet) is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        names = [sheet.name for sheet in sheets if fold(sheet.name) == fold(chosen)]
    if not names:
        raise TableError(
            f"{path} has no sheet {chosen or 'in view'!r}; it has {listing(book.sheet_names)}",
            hint=setting("sheet", "NAME"),
        )
    return names


class _Sheet:
    def __init__(self, book: CalamineWorkbook, name: str, path: Path, request: Request) -> None:
        self.name, self.place, self._request = name, f"{path}, sheet {name!r}", request
        self._cells = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = islice(self._rows(lambda problem, hint: None), layout.HEAD_ROWS)
        head = [[spell_cell(cell) or "" for cell in row] for row in rows]
        self.fit, self._index = layout.find_header(head, request) if head else ((0,), 0)
        self.header = request.source.header or (head[self._index] if head else [])
        if head and len(self.header) != len(head[0]):
            self.fit = (0,)

    def read(self, positions: Sequence[int]) -> Batches:
        width = len(self.header)
        read = layout.to_read(positions, width, self._request)
        rows = islice(self._rows(self._request.complain), self._index + 1, None)
        small = (
            unnamed([_bytes(columns[at]) for at in read])
            for columns in layout.by_column(rows, width)
        )
        batches = numbered(gathered(small), self._index + 2)
        for batch in layout.data_rows(batches, self.header, read, self.place, self._request):
            yield batch.select([*range(len(positions)), len(read)])

    def _rows(self, complain: Callable[[str, str], None]) -> Iterator[list[Any]]:
        """The library gives up on a whole row for one impossible date. Such a row is blank."""
        if not self._cells.height:
            return
        rows = self._cells.iter_rows()
        hint = "format its very large numbers as numbers, not as dates or durations"
        for number in count(1):
            try:
                with failing_as(self.place, hint, OverflowError):
                    row = next(rows, None)
            except TableError:
                complain(f"{self.place}, row {number}: a date or duration is out of range", hint)
                row = [""] * self._cells.width
            if row is None:
                return
            yield row


def _bytes(cells: Sequence[Any]) -> pa.Array:
    """Spell cells as a CSV file would, since any cell of a sheet may have any type."""
    filled = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, filled)) - {type(None)}
    if kinds in ({str}, {float}, {dt.date}):
        return as_text(pa.array(filled)).view(pa.binary())
    return pa.array(list(map(spell_cell, filled)), pa.binary())

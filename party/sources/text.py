"""CSV and its relatives."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow import csv as arrow_csv

from oddfellows.algorithms.table import Batches
from oddfellows.mpc.errors import TableError
from oddfellows.party.sources import layout
from oddfellows.party.sources.parts import Part, Request, failing_as, gathered, numbered, setting

CELL_CHARACTERS = 16 << 20
_HEAD_BYTES = 1 << 20
_DELIMITERS = ",;\t| "
_BLOCK_ROWS = 1024

csv.field_size_limit(CELL_CHARACTERS)


def open_bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None)


def read_head(path: Path, request: Request) -> tuple[bytes, str]:
    """Return a file's first bytes, and the encoding that its mark or its site gives it."""
    with readable(path), open_bytes(path) as stream:
        head: bytes = stream.read(_HEAD_BYTES)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head, "utf-32" if head.startswith(codecs.BOM_UTF32_LE) else "utf-16"
    if head.startswith(codecs.BOM_UTF8) or request.source.encoding in (None, "utf-8"):
        return head, "utf-8-sig"
    return head, str(request.source.encoding)


def open_text(path: Path, encoding: str, request: Request) -> io.TextIOWrapper:
    errors = "strict" if request.strict else "replace"
    return io.TextIOWrapper(open_bytes(path), encoding, errors, newline="")


def readable(path: Path) -> AbstractContextManager[None]:
    return failing_as(f"cannot read {path}", "check that the file is whole, and may be read")


def wrong_encoding(place: object, request: Request, likely: str = "windows-1252") -> TableError:
    return TableError(
        f"{place} is not {request.source.encoding or 'UTF-8'} text",
        hint=f"save it as UTF-8, or name its encoding: {setting('encoding', likely)}",
    )


def open_part(path: Path, request: Request) -> Part:
    raw, encoding = read_head(path, request)
    head = raw.decode(encoding, errors="replace")
    tries: list[tuple[layout.Fit, str, list[tuple[list[str], int]], int]] = []
    for delimiter in request.source.delimiter or _DELIMITERS:
        if delimiter == " " and any(fit[0] for fit, *_ in tries) and not request.source.header:
            continue  # a last resort: titles and names hold spaces too
        if tries and delimiter not in head:
            continue
        reader = csv.reader(io.StringIO(head, ""), delimiter=delimiter, skipinitialspace=True)
        rows = [(row, reader.line_num) for row in islice(reader, layout.HEAD_ROWS)]
        fit, index = layout.find_header([row for row, _ in rows], request)
        tries.append((fit, delimiter, rows, index))
        if fit == (len(request.names), 2) and not request.source.header:
            break
    fit, delimiter, rows, index = max(tries, key=lambda reading: reading[0])
    if not request.names:  # a right split that shows no header beats a wrong one
        fit, delimiter, rows, index = max(tries, key=lambda reading: reading[0][1:])
    header, skip = rows[index] if rows and index >= 0 else (list(request.source.header or ()), 0)
    if "\0" in head[:4]:
        raise wrong_encoding(path, request, "utf-16-le")
    if "\ufffd" in "".join(header) and not 0 < len(request.names) <= fit[0]:
        raise wrong_encoding(path, request)
    if not fit[0]:
        raise layout.no_header(str(path), next((row for row, _ in rows if any(row)), []), request)
    if len(header) == 1 and not request.source.delimiter:
        delimiter = "\t"  # with one column, a comma is part of a value
    spaced = delimiter == " " or re.search(f'{re.escape(delimiter)} +"[^"]', head) is not None
    line_bytes = len(raw) // (raw.count(b"\n") + 1)
    block = min(max(line_bytes * _BLOCK_ROWS, 1 << 20), 4 << 20)
    file = _File(path, request, encoding, delimiter, header, skip, None if spaced else block)
    return Part(str(path), header, file.read, "line")


@dataclass(frozen=True)
class _File:
    path: Path
    request: Request
    encoding: str
    delimiter: str
    header: Sequence[str]
    skip: int
    """The lines above the data."""
    block_bytes: int | None
    """None where spaces pad the fields, which Arrow's reader cannot skip."""

    def read(self, positions: Sequence[int]) -> Batches:
        read = layout.to_read(positions, len(self.header), self.request)
        batches = numbered(gathered(self._records(read)), self.skip + 1)
        for batch in layout.data_rows(batches, self.header, read, str(self.path), self.request):
            yield batch.select([*range(len(positions)), len(read)])

    def _records(self, read: Sequence[int]) -> Batches:
        """Arrow reads rows of one width. Python's reader goes on from the first that differs."""
        done, last = 0, None
        with readable(self.path):
            if self.block_bytes:
                with suppress(pa.ArrowInvalid, UnicodeError):
                    for batch in self._even_records(read):
                        if last is not None:
                            yield last
                            done += len(last)
                        last = batch
                    if last is None or not self._ends_in_a_quote(last, read):
                        yield from [] if last is None else [last]
                        return
            for columns in layout.by_column(self._padded_rows(done), len(self.header)):
                cells = [
                    pa.array([cell or None for cell in columns[at]], pa.binary()) for at in read
                ]
                yield pa.RecordBatch.from_arrays(cells, list(map(str, read)))

    def _even_records(self, read: Sequence[int]) -> Batches:
        names = list(map(str, read))
        reading = arrow_csv.ReadOptions(
            use_threads=False,
            block_size=self.block_bytes,
            skip_rows=self.skip,
            column_names=list(map(str, range(len(self.header)))),
            encoding=self.encoding.removesuffix("-sig"),
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.delimiter, newlines_in_values=True, ignore_empty_lines=False
        )
        converting = arrow_csv.ConvertOptions(
            include_columns=names,
            column_types=dict.fromkeys(names, pa.binary()),
            null_values=[""],
            strings_can_be_null=True,
        )
        yield from arrow_csv.open_csv(open_bytes(self.path), reading, parsing, converting)

    def _ends_in_a_quote(self, batch: pa.RecordBatch, read: Sequence[int]) -> bool:
        """Whether the last cell may be a quote that was never closed, and all that followed it."""
        cells = batch.column(read.index(len(self.header) - 1))
        return len(cells) > 0 and b"\n" in (cells[-1].as_py() or b"")

    def _padded_rows(self, done: int) -> Iterator[list[str]]:
        width = len(self.header)
        for line, row in islice(self._rows(), done, None):
            if len(row) != width:
                if any(cell.strip() for cell in row[width:]):
                    self.request.complain(
                        f"{self.path}, line {line}: {len(row)} values under {width} names",
                        f"put a value that holds {self.delimiter!r} in double quotes",
                    )
                elif self.delimiter == " " and 0 < len(row) < width:
                    self.request.complain(
                        f"{self.path}, line {line}: {len(row)} values under {width} names",
                        'between spaces, write a blank value as ""',
                    )
                row = row[:width] + [""] * (width - len(row))
            yield row

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row, and the line on which it starts."""
        at_end = False

        def lines(file: io.TextIOWrapper) -> Iterator[str]:
            nonlocal at_end
            yield from islice(file, self.skip, None)
            at_end = True

        line, hint = self.skip + 1, "close the quote, or remove it"
        with open_text(self.path, self.encoding, self.request) as file:
            reader = csv.reader(lines(file), delimiter=self.delimiter, skipinitialspace=True)
            try:
                for row in reader:
                    if at_end:
                        self.request.complain(f"{self.path}, line {line}: a quote never ends", hint)
                    yield line, row
                    line = self.skip + reader.line_num + 1
            except UnicodeError:
                raise wrong_encoding(self.path, self.request) from None
            except csv.Error:
                problem = f"{self.path}, line {line}: a quote or value goes on for over 16 MiB"
                self.request.complain(problem, hint)

"""JSON Lines: one object on each line."""

import codecs
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from oddfellows.algorithms.encoding.cells import spell_cell
from oddfellows.algorithms.table import Batches
from oddfellows.mpc.errors import TableError
from oddfellows.party.sources import text
from oddfellows.party.sources.parts import Part, Request, numbered, unnamed

_CHUNK_BYTES = 16 << 20
_SAMPLE_LINES = 200, 20_000
"""Keys come from the first lines, and from more while a name that is sought has not shown."""
_TYPES = {
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({bool}): pa.bool_(),
    frozenset({list}): pa.list_(pa.float64()),
}


def open_part(path: Path, request: Request) -> Part:
    file = _File(path, request)
    return Part(str(path), list(file.types), file.read, "record")


class _File:
    def __init__(self, path: Path, request: Request) -> None:
        self._path, self._request = path, request
        head, self._encoding = text.read_head(path, request)
        if head.decode(self._encoding, errors="replace").lstrip().startswith("["):
            raise TableError(
                f"{path} holds a JSON array, not JSON Lines",
                hint="write one object on each line, as `jq -c '.[]'` does",
            )
        kinds: dict[str, set[type]] = {}
        for lines in _SAMPLE_LINES:
            with text.readable(path), text.open_text(path, self._encoding, request) as file:
                for row in self._objects(islice(file, lines), 1):
                    for key, value in row.items():
                        kinds.setdefault(key, set()).add(type(value))
            if request.recognised(list(kinds)) == len(request.names):
                break
        if not kinds:  # no rows, and so no column can be missing
            kinds = {name: set() for name in request.names}
        self.types = {
            key: _TYPES.get(frozenset(seen - {type(None)}), pa.binary())
            for key, seen in kinds.items()
        }

    def read(self, positions: Sequence[int]) -> Batches:
        fields = list(self.types.items())
        return numbered(self._batches(pa.schema([fields[at] for at in positions])))

    def _batches(self, schema: pa.Schema) -> Batches:
        reading = arrow_json.ReadOptions(block_size=1 << 20)
        parsing = arrow_json.ParseOptions(schema, unexpected_field_behavior="ignore")
        line = 1
        for chunk in self._chunks():
            try:
                table = arrow_json.read_json(pa.BufferReader(chunk), reading, parsing)
                yield from table.combine_chunks().to_batches()
            except pa.ArrowInvalid:  # a key's type varies, or a line is not an object
                errors = "strict" if self._request.strict else "replace"
                rows = list(
                    self._objects(io.TextIOWrapper(io.BytesIO(chunk), "utf-8", errors), line)
                )
                yield unnamed([_spelt(row.get(key) for row in rows) for key in schema.names])
            line += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))

    def _chunks(self) -> Iterator[bytes]:
        """Yield whole lines, as UTF-8."""
        with text.readable(self._path):
            if self._encoding == "utf-8-sig":
                with io.BufferedReader(text.open_bytes(self._path)) as raw:
                    while chunk := raw.read(_CHUNK_BYTES) + raw.readline():
                        yield chunk.removeprefix(codecs.BOM_UTF8)
                return
            with (
                suppress(UnicodeError),
                text.open_text(self._path, self._encoding, self._request) as file,
            ):
                while lines := file.read(_CHUNK_BYTES) + file.readline():
                    yield lines.encode()
                return
        raise text.wrong_encoding(self._path, self._request)

    def _objects(self, lines: Iterable[str], first: int) -> Iterator[dict[str, Any]]:
        with suppress(UnicodeError):
            for number, line in enumerate(lines, first):
                row = None
                with suppress(ValueError, RecursionError):
                    row = json.loads(line)
                if isinstance(row, dict):
                    yield row
                elif line.strip():
                    self._request.complain(
                        f"{self._path}, line {number}: not a JSON object",
                        'write one whole object on each line, such as {"id": 1, "ward": "renal"}',
                    )
            return
        raise text.wrong_encoding(self._path, self._request)


def _spelt(values: Iterable[Any]) -> pa.Array:
    texts = map(spell_cell, values)
    return pa.array([cell and cell.encode(errors="replace") for cell in texts], pa.binary())

"""A table that the node reads itself, a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddfellows.algorithms import limits
from oddfellows.algorithms.table import Batches, Rows
from oddfellows.mpc.errors import TableError
from oddfellows.party.sources import repeats
from oddfellows.party.sources.parts import Part, Request, listing, read_ahead
from oddfellows.party.sources.preparing import BLANK_ID, REPEATED_ID, Preparation, Wanted
from oddfellows.party.sources.spool import Spool


class LocalTable:
    def __init__(self, parts: Sequence[Part], wanted: Wanted, request: Request, scratch: Path):
        self._wanted = wanted.held_by(parts[0], request)
        self.columns = self._wanted.names
        self._parts = [(part, request.positions(part, self._wanted.read)) for part in parts]
        self._place = parts[0].place if len(parts) == 1 else request.source.path
        self._request, self._scratch = request, scratch
        self._spools = ExitStack()
        self._check_size(sum(part.rows or 0 for part in parts))

    def read(self, encode: Callable[[pa.RecordBatch], pa.RecordBatch]) -> Rows:
        spool = self._spools.enter_context(closing(Spool(self._scratch)))
        for batch in self.batches():
            spool.append(encode(batch))
        return spool

    def check(self) -> int:
        return sum(map(len, self.batches()))

    def close(self) -> None:
        self._spools.close()

    def batches(self) -> Batches:
        """Yield the rows under the job's names, and check them on the way."""
        prepare = Preparation(self._wanted, self._request)
        checks_ids = self._request.strict and self._wanted.key is not None
        hashes, rows = [], 0
        for part, raw in self._raw():
            batch = prepare(raw, rows)
            rows += len(batch)
            self._check_size(rows)
            if checks_ids:
                if (blank := pc.index(batch.column(0), "").as_py()) >= 0:
                    where = f"{part.place}, {part.row_word} {raw.columns[-1][blank]}"
                    raise TableError(
                        f"{where}: the id {self._wanted.key!r} is blank", hint=BLANK_ID
                    )
                hashes.append(repeats.fingerprints(batch.column(0)))
            yield batch
        if not rows:
            yield prepare.empty()
        prepare.verify(self._place)
        if hashes and len(suspects := repeats.repeated(hashes)):
            self._compare_ids(suspects)

    def _check_size(self, rows: int) -> None:
        if self._wanted.shared_out and rows > limits.VERTICAL_ROWS:
            raise TableError(
                f"{self._place} has more than the limit of {limits.VERTICAL_ROWS:,} rows "
                "for a vertical job",
                hint="agree on a way to split the ids, and run a job on each part",
            )

    def _raw(self) -> Iterator[tuple[Part, pa.RecordBatch]]:
        for part, positions in self._parts:
            for batch in filter(len, read_ahead(part.read(positions))):
                yield part, batch

    def _compare_ids(self, suspects: NDArray[np.uint64]) -> None:
        """Read again, to name the rows that share an id."""
        prepare = Preparation(self._wanted, self._request)
        first: dict[str, str] = {}
        for part, raw in self._raw():
            ids = prepare.ids(raw, 0)
            rows = np.flatnonzero(np.isin(repeats.fingerprints(ids), suspects[:1000]))
            numbers = raw.columns[-1].take(rows).to_pylist()
            for key, number in zip(ids.take(rows).to_pylist(), numbers, strict=True):
                where = f"{part.row_word} {number}"
                where += f" of {part.place}" if len(self._parts) > 1 else ""
                if key in first:
                    raise TableError(
                        f"{self._place}, column {self._wanted.key!r}: the id {listing([key])} is "
                        f"repeated, in {first[key]} and {where}",
                        hint=REPEATED_ID,
                    )
                first[key] = where
        if len(suspects) > 1000:
            self._compare_ids(suspects[1000:])

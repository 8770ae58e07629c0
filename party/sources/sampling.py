"""Rows from all over a table, for a reader that has no job yet."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddfellows.algorithms.encoding.cells import as_text
from oddfellows.algorithms.spelling import fold
from oddfellows.party.sources.opening import open_parts
from oddfellows.party.sources.options import Source
from oddfellows.party.sources.parts import Request
from oddfellows.party.sources.preparing import Preparation, Wanted

_MOST_ROWS = 100_000
_MOST_CELLS = 2_000_000
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Sample:
    columns: dict[str, pa.Array]
    """Cleaned text, under the names that `rename` gives."""
    rows: int
    """In the whole table."""


def sample(source: Source, folder: Path) -> Sample:
    """Read a table through, since it may be sorted, and keep a bounded share of its rows."""
    request = Request(source, folder, names=(), strict=True)
    parts = open_parts(request)
    renames = {fold(theirs): ours for theirs, ours in source.rename.items()}
    named = [renames.get(fold(name), name.strip()) for name in parts[0].header if fold(name)]
    wanted = Wanted(list({fold(name): name for name in named}.values()))
    most = min(_MOST_ROWS, _MOST_CELLS // (len(named) + 1))
    kept: list[tuple[pa.RecordBatch, NDArray[np.uint64]]] = []
    rows, below = 0, 2**32
    for part in parts:
        for raw in part.read(request.positions(part, wanted.read)):
            # Multiples of the golden ratio spread evenly, and fall in with no period of the rows.
            ranks = np.arange(rows, rows + len(raw), dtype=np.uint64) * _SCATTER >> np.uint64(32)
            rows += len(raw)
            kept.append(_thinned(raw, ranks, below))
            while sum(len(ranks) for _, ranks in kept) > most:
                below //= 2
                kept = [_thinned(batch, ranks, below) for batch, ranks in kept]
    prepare = Preparation(wanted, request)
    batches = [batch for batch, _ in kept if len(batch)]
    if batches and all(batch.schema == batches[0].schema for batch in batches):
        batches = [pa.concat_batches(batches)]
    cleaned = [prepare(batch, 0) for batch in batches] or [prepare.empty()]
    prepare.verify(parts[0].place)
    columns = {
        name: pa.concat_arrays([as_text(batch.column(at)) for batch in cleaned])
        for at, name in enumerate(wanted.names, 1)
    }
    return Sample(columns, rows)


def _thinned(
    batch: pa.RecordBatch, ranks: NDArray[np.uint64], below: int
) -> tuple[pa.RecordBatch, NDArray[np.uint64]]:
    rows = np.flatnonzero(ranks < below)
    return batch.take(rows), ranks[rows]

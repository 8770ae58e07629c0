"""Encoded rows, kept for a job's later passes."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from oddfellows.algorithms.table import Batches
from oddfellows.party.sources.parts import failing_as

MEMORY_BYTES = 64 << 20


class Spool:
    """The first rows stay in memory. The rest go to a file with no name, which no crash leaves."""

    on_cluster = False

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._held: list[pa.RecordBatch] = []
        self._bytes = 0
        self._spans: list[tuple[int, int]] = []

    def append(self, batch: pa.RecordBatch) -> None:
        self._bytes += batch.get_total_buffer_size()
        if self._bytes <= MEMORY_BYTES:
            self._held.append(batch)
            return
        start = self._file.tell()
        # That a table has outgrown memory shows its size, so this error stays at the site too.
        with failing_as("cannot keep the encoded rows", "check that the node's disk has room"):
            with pa.ipc.new_stream(self._file, batch.schema) as writer:
                writer.write_batch(batch)
            self._file.flush()
        self._spans.append((self._file.tell() - start, start))

    def __iter__(self) -> Batches:
        yield from self._held
        for size, start in self._spans:
            yield from pa.ipc.open_stream(os.pread(self._file.fileno(), size, start))

    def map(self, step: Callable[[Batches], Batches], schema: pa.Schema) -> Batches:
        return step(iter(self))

    def close(self) -> None:
        self._held.clear()
        with suppress(OSError):  # On a full disk it tries again to write what is left.
            self._file.close()

"""What a protocol needs of a site's table, wherever that is stored."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import pyarrow as pa

Batches = Iterator[pa.RecordBatch]

ID = "(id)"
"""The column of ids in each batch that a table yields: trimmed text, never null.

Where the job names no `id`, it holds the row's number, from 1.
"""


class Rows(Protocol):
    """Encoded rows, which can be passed over many times."""

    on_cluster: bool
    """Whether they are kept away from the node, which should then fetch no result for each row."""

    def __iter__(self) -> Batches:
        """Yield every batch at the node, in the same order on every pass."""
        ...

    def map(self, step: Callable[[Batches], Batches], schema: pa.Schema) -> Batches:
        """Run `step` over each partition of the rows, and yield all that it yields.

        It may run on a cluster, so it is a pure function. This blocks: call it in a thread.
        """
        ...


class Table(Protocol):
    """A site's table, under the job's names for its columns."""

    @property
    def columns(self) -> Sequence[str]:
        """Which of the job's `table_columns` it holds: all, unless the job is vertical."""
        ...

    def read(self, encode: Callable[[pa.RecordBatch], pa.RecordBatch]) -> Rows:
        """Read the source once, and keep what `encode` makes of each batch.

        A batch has `ID` and `columns`, of any Arrow type: `algorithms.encoding` reads them all.
        There is at least one batch, which may be empty. This blocks: call it in a thread.
        """
        ...

"""A table in memory, for testing protocols without files."""

import pyarrow as pa

from oddfellows.algorithms.encoding import ids
from oddfellows.algorithms.table import ID


class MemoryRows:
    on_cluster = False

    def __init__(self, batches):
        self.batches = batches

    def __iter__(self):
        return iter(self.batches)

    def map(self, step, schema):
        """Run `step` over two partitions, as a cluster would."""
        half = (len(self.batches) + 1) // 2
        for partition in (self.batches[:half], self.batches[half:]):
            if partition:
                yield from step(iter(partition))


class MemoryTable:
    """`data` is anything that `pyarrow.table` takes, under the job's names for its columns."""

    def __init__(self, data, job, batch_rows=1000):
        table = pa.table(data)
        self.columns = [name for name in job.table_columns if name in table.column_names]
        keys = table[job.id].combine_chunks() if job.id else pa.arange(1, len(table) + 1)
        cells = [table[name].combine_chunks() for name in self.columns]
        whole = pa.record_batch([ids(keys), *cells], [ID, *self.columns])
        starts = range(0, max(len(whole), 1), batch_rows)
        self.batches = [whole.slice(start, batch_rows) for start in starts]

    def read(self, encode):
        return MemoryRows([encode(batch) for batch in self.batches])

"""The records of a vertical split: each holder's columns of the rows that all of them have."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oddfellows.algorithms import alignment
from oddfellows.algorithms.knn.metric import Metric
from oddfellows.algorithms.knn.records import Records, collect, embed_table
from oddfellows.algorithms.seat import Seat
from oddfellows.algorithms.table import Rows


@dataclass(frozen=True, repr=False)
class Unjoined:
    """All that comes before a job's cost is spent."""

    parts: Mapping[str, Metric]
    """What each holder's columns add to a distance."""
    rows: Rows | None
    census: alignment.Census

    @classmethod
    async def read(cls, seat: Seat, metric: Metric, holders: Sequence[str]) -> Unjoined:
        seat.begin("read")
        columns = await alignment.locate_columns(seat, holders)
        parts = {holder: metric.part(names) for holder, names in columns.items()}
        rows = None
        if seat.table and seat.net.me in holders:
            rows = await asyncio.to_thread(embed_table, seat.table, parts[seat.net.me])
        return cls(parts, rows, await alignment.take_census(seat, rows, holders))

    @property
    def most_common(self) -> int:
        return min(self.census.sizes.values())

    async def join(self, seat: Seat) -> tuple[int, Records | None]:
        """Return how many rows are common and, at a holder, its part of each, in a shared order."""
        seat.begin("align")
        common = await alignment.align(seat, self.census)
        if self.rows is None:
            return common.count, None
        table = await asyncio.to_thread(common.take, self.rows)
        part = self.parts[seat.net.me]
        return common.count, await asyncio.to_thread(collect, table.to_batches(), part)

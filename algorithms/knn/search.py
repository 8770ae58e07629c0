"""The nearest rows to each of many queries, from shared distances, a tile at a time.

Nothing here knows whose the rows are. Results stay shared.

Reveals: what `mpc.topk` does, which is nothing about the distances.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from oddfellows.algorithms.knn.distances import spread_length
from oddfellows.algorithms.knn.metric import Metric
from oddfellows.mpc.compare import less
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.shares import Ints
from oddfellows.mpc.topk import Best, kth_smallest, smallest, winners

Measure = Callable[[slice, slice], Awaitable[Ints]]
"""Returns the distances from some of the queries to some of the rows."""

_DISTANCES_AT_ONCE = 1 << 22
_FEWEST_AT_ONCE = 1 << 18
_COORDINATES_AT_ONCE = 1 << 22
_MOST_ROWS = 1 << 20
# Choosing j rows costs little more than a comparison for each, among this many times j.
_ROWS_PER_NEIGHBOUR = 1 << 11


@dataclass(frozen=True)
class Search:
    """The distances from `queries` records to `rows` others. Neither count is 0."""

    engine: Engine
    metric: Metric
    measure: Measure
    queries: int
    rows: int
    neighbours: int
    beside: int = 1
    """How many searches may be sharing a node's memory."""

    async def shortlist(self, places: Ints) -> Best:
        """Return, for each query, the `places` of some rows among which its nearest are.

        The earliest of tied rows wins, so a winner's own position would show how many were tied.
        """

        async def placed(distances: Ints, rows: slice) -> list[Ints]:
            labels = places[rows].linear(lambda share: np.broadcast_to(share, distances.shape))
            return list(await smallest(self.engine, distances, self.neighbours, labels))

        return Best(*await self._over_tiles(placed))

    async def near_distances(self) -> Ints:
        """Return, for each query, some distances among which its smallest are."""
        return (await self._over_tiles(self._smallest))[0]

    async def last_distances(self) -> Ints:
        """Return each query's distance to the farthest of its neighbours."""

        async def last(distances: Ints) -> Ints:
            return await kth_smallest(self.engine, distances, self.neighbours)

        async def alone(distances: Ints, rows: slice) -> list[Ints]:
            if rows == slice(0, self.rows):
                return [distances]
            return await self._smallest(distances, rows)

        return (await self._over_tiles(alone, last))[0]

    async def count_within(self, distance: float, width: int) -> Ints:
        """Return how many rows are no farther than this from each query, in a ring of `width`."""
        outside = self.engine.constant(self.metric.units_within(distance) + 1, self.metric.width)

        async def count(distances: Ints, _: slice) -> list[Ints]:
            near = await less(self.engine, distances, outside)
            return [(await self.engine.to_ints(near, width)).sum(1)[:, None]]

        return (await self._over_tiles(count))[0].sum(1)

    async def _smallest(self, distances: Ints, _: slice) -> list[Ints]:
        return [(await winners(self.engine, distances, self.neighbours)).scores]

    async def _over_tiles(
        self,
        reduce: Callable[[Ints, slice], Awaitable[list[Ints]]],
        finish: Callable[[Ints], Awaitable[Ints]] | None = None,
    ) -> list[Ints]:
        """Lay each tile's results side by side, and `finish` each band of queries."""
        height, length = self._tile()
        bands = []
        for queries in _spans(self.queries, height):
            tiles = [
                await reduce(await self._distances(queries, rows), rows)
                for rows in _spans(self.rows, length)
            ]
            band = [Ints.concatenate(parts, axis=1) for parts in zip(*tiles, strict=True)]
            bands.append([await finish(part) for part in band] if finish else band)
        return [Ints.concatenate(parts) for parts in zip(*bands, strict=True)]

    async def _distances(self, queries: slice, rows: slice) -> Ints:
        """Long records are measured a few at a time."""
        parts = _spans(rows.stop - rows.start, self._points_at_once, rows.start)
        return Ints.concatenate([await self.measure(queries, part) for part in parts], axis=1)

    def _tile(self) -> tuple[int, int]:
        """Queries in one tile share their rounds and, with a dealer, one masking of the rows."""
        trees = max((paths.axes.shape[1] for paths in self.metric.paths), default=0)
        room = max(_DISTANCES_AT_ONCE // self.beside, _FEWEST_AT_ONCE) // (1 + trees)
        wanted = max(room // self.queries, _ROWS_PER_NEIGHBOUR * self.neighbours)
        length = min(self.rows, _MOST_ROWS, room, wanted)
        return min(room // length, self._points_at_once), length

    @property
    def _points_at_once(self) -> int:
        return max(1, _COORDINATES_AT_ONCE // spread_length(self.metric))


def place_width(rows: int) -> int:
    return max(1, (rows - 1).bit_length())


async def nearest_of(engine: Engine, shortlists: Sequence[Best], neighbours: int) -> Ints:
    """Return the places of each query's nearest rows, in a random order."""
    positions, scores = (Ints.concatenate(parts, 1) for parts in zip(*shortlists, strict=True))
    if len(shortlists) == 1 and scores.shape[1] <= neighbours:
        return positions
    return (await smallest(engine, scores, neighbours, positions)).positions


def _spans(count: int, most: int, first: int = 0) -> list[slice]:
    """Cut into parts of nearly equal length."""
    parts = -(-count // most)
    return [
        slice(*ends) for ends in pairwise(first + count * at // parts for at in range(parts + 1))
    ]

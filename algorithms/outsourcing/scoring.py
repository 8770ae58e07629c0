"""Counts and scores of a count-based detector, from shares of rows' codes.

A column's counts are sums of the tallies that owners stored, and cost nothing. Whatever else a
detector needs of a row is a public table, read at the row's shared code.

Reveals: nothing.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from oddfellows.algorithms.counting import coding
from oddfellows.algorithms.counting.axes import Bins
from oddfellows.algorithms.counting.grids import Grid
from oddfellows.algorithms.counting.model import Model
from oddfellows.algorithms.counting.release import WIDTH
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.outsourcing.deposit import Deposit
from oddfellows.algorithms.outsourcing.splitting import counted_columns
from oddfellows.mpc import ring
from oddfellows.mpc.compare import widen
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.lookup import look_up
from oddfellows.mpc.network import Array
from oddfellows.mpc.select import key_width
from oddfellows.mpc.shares import Bits, Ints
from oddfellows.mpc.slicing import planes_of, spans

_LOOKUPS_AT_ONCE = 1 << 16
_GRID_ROWS_AT_ONCE = 1 << 13


class SharedRows:
    """All the owners' rows, at one server. Their number is a multiple of 64."""

    def __init__(self, engine: Engine, job: Job, deposits: Sequence[Deposit]) -> None:
        self._engine, self.count = engine, sum(deposit.rows for deposit in deposits)
        self._stored: dict[tuple[str, str], list[Array]] = defaultdict(list)
        for deposit in deposits:
            axes = coding.axes_of(counted_columns(deposit.layout.job), {})
            starts = accumulate((axis.size for axis in axes), initial=0)
            for at, (axis, start) in enumerate(zip(axes, starts, strict=False)):
                tally = deposit.arrays["tallies"][start : start + axis.size]
                self._stored["tallies", axis.name].append(tally)
                for part in ("codes", "bits"):
                    self._stored[part, axis.name].append(deposit.arrays[part][at])
        self._names = list(job.columns)
        self._sides: dict[Bins, Bits] = {}

    def codes(self) -> Array:
        """My shares of the codes of the job's columns, a row for each row."""
        return np.stack([np.concatenate(self._stored["codes", name]) for name in self._names], 1)

    async def counts(self, grids: Sequence[Grid]) -> Array:
        """Return my shares of the rows in each cell of these grids, laid end to end."""
        joint = [grid for grid in grids if len(grid.sides) > 1]
        crossed = iter(await self._count_cells(joint) if joint else ())
        return np.concatenate([next(crossed) if g in joint else self._tally(g) for g in grids])

    async def shortfalls(self, model: Model) -> Ints:
        """Return how far each row's score is below the highest possible. Padding's is the most."""
        # Padding takes nothing from any table, and a row at least 1 from the first.
        tables = {name: _from_zero(table) for name, table in model.column_tables.items()}
        first = next(iter(tables), self._names[0])
        tables[first] = tables.get(first, np.zeros(len(self._stored["tallies", first][0]), int)) + 1
        cells = [(grid, _from_zero(table)) for grid, table in model.grid_tables]
        span = sum(int(table.max()) for table in [*tables.values(), *dict(cells).values()])
        width = span.bit_length() + 1
        if key_width(width, self.count) > ring.MAX_WIDTH:
            raise InputError(
                f"the scores span {width} bits, which is too many for so many rows",
                hint="use a larger epsilon, fewer columns, or hbos, whose scores are narrow",
            )
        left = self._engine.constant(np.full(self.count, span), width)
        for names in _of_one_size(tables):
            left -= await self._column_scores({name: tables[name] for name in names}, width)
        for grid, table in cells:
            left -= await self._cell_scores(grid, table, width)
        return left

    def _tally(self, grid: Grid) -> Array:
        name = grid.name if grid.sides else self._names[0]
        by_code = np.sum(self._stored["tallies", name], axis=0)
        counts = np.zeros(grid.size, np.uint64)
        np.add.at(counts, grid.sides[0].of_code if grid.sides else np.zeros_like(by_code), by_code)
        return counts

    async def _column_scores(self, tables: dict[str, Array], width: int) -> Ints:
        values = np.stack(list(tables.values()))
        size, digits = values.shape[1], max(1, int(values.max()).bit_length())
        # Each plane takes a transfer a row, so a small column has one for each code instead.
        if size <= digits:
            planes, weights = np.tile(np.eye(size, dtype=bool), (len(values), 1, 1)), values.T
        else:
            weights = 1 << np.arange(digits)[:, None]
            planes = values[:, None] & weights > 0
        found = await self._look_up(list(tables), planes)
        parts = []
        for rows in self._spans(_LOOKUPS_AT_ONCE // len(tables)):
            ints = await self._engine.to_ints(_among(found, rows), width)
            parts.append((ints * weights[..., None]).sum(0).sum(0))
        return Ints.concatenate(parts)

    async def _count_cells(self, grids: Sequence[Grid]) -> list[Array]:
        await self._place([side for grid in grids for side in grid.sides])
        width, counts = _GRID_ROWS_AT_ONCE.bit_length(), []
        for grid in grids:
            pieces = self._spans(_GRID_ROWS_AT_ONCE)
            sums = [(await self._cells(grid.sides, rows, width)).sum(1)[None] for rows in pieces]
            counts.append(Ints.concatenate(sums))
        total = (await widen(self._engine, Ints.concatenate(counts, axis=1), WIDTH)).sum(0)
        return np.split(total.share, np.cumsum([grid.size for grid in grids])[:-1])

    async def _cell_scores(self, grid: Grid, table: Array, width: int) -> Ints:
        *others, last = grid.sides
        by_last = ring.elements(table.reshape(-1, grid.shape[-1]).T, width)
        parts = []
        for rows in self._spans(_GRID_ROWS_AT_ONCE):
            cells = await self._cells(others, rows, width)
            offers = cells.linear(lambda share: ring.matmul(by_last, share, width))
            chosen = await self._engine.multiply(_among(self._sides[last], rows), offers)
            parts.append(chosen.sum(0))
        return Ints.concatenate(parts)

    async def _cells(self, sides: Sequence[Bins], rows: slice, width: int) -> Ints:
        """Return (cells, rows): 1 where the row is in the cell."""
        first, *others = (_among(self._sides[side], rows) for side in sides)
        cells = await self._engine.to_ints(first, width)
        for side in others:
            crossed = cells[:, None]
            if len(side) > 1:
                copies = crossed.linear(lambda share: share.repeat(len(side) - 1, axis=1))  # noqa: B023
                most = await self._engine.multiply(side[:-1], copies)
                crossed = Ints.concatenate([most, crossed - most.sum(1)[:, None]], axis=1)
            cells = crossed.reshape(-1, cells.shape[1])
        return cells

    async def _place(self, sides: Sequence[Bins]) -> None:
        """Find each row's bin along each side, as a plane for each bin."""
        for name in dict.fromkeys(side.axis.name for side in sides):
            own = [side for side in sides if side.axis.name == name]
            planes = [side.of_code == np.arange(len(side.labels))[:, None] for side in own]
            found = (await self._look_up([name], np.concatenate(planes)[None]))[:, 0]
            for side, bins in zip(own, planes, strict=True):
                self._sides[side], found = found[: len(bins)], found[len(bins) :]

    async def _look_up(self, names: Sequence[str], planes: Array) -> Bits:
        """Read each column's table of `planes` at every row's code. Padding reads zeros."""
        planes = np.pad(planes, ((0, 0), (0, 0), (0, 1)))
        depth, holders = (planes.shape[2] - 1).bit_length(), self._engine.committee.members
        words = [planes_of(np.concatenate(self._stored["bits", name]), depth) for name in names]
        codes = Bits(np.stack(words, axis=1), (self.count,), frozenset(holders))
        pieces = self._spans(_LOOKUPS_AT_ONCE // len(names))
        found = [(await look_up(self._engine, _among(codes, rows), planes)) for rows in pieces]
        return Bits(np.concatenate([part.share for part in found], -1), codes.shape, codes.holders)

    def _spans(self, rows: int) -> list[slice]:
        return spans(self.count, max(1, rows // 64) * 64)


def _among(bits: Bits, rows: slice) -> Bits:
    words = bits.share[..., rows.start // 64 : rows.stop // 64]
    return Bits(words, (rows.stop - rows.start,), bits.holders)


def _from_zero(table: Array) -> Array:
    return np.asarray(table.astype(np.int64) - int(table.min()))


def _of_one_size(tables: dict[str, Array]) -> Iterator[list[str]]:
    """Such columns share their rounds. Large tables go a few at a time, to stay in the cache."""
    by_size = defaultdict(list)
    for name, table in tables.items():
        by_size[len(table)].append(name)
    for names in by_size.values():
        yield from (names[some] for some in spans(len(names), 16))

"""MULTIPARTY_BP, blind and permute: fresh shares of rows, in an order that no coalition knows.

Each member of the committee in turn applies a permutation of its own, drawn for this one use.

Reveals: nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from oddfellows.mpc import ring
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.network import Array
from oddfellows.mpc.pairs.pair import Gatherer, Gathering, Pair
from oddfellows.mpc.permutations import inverse, rows_of
from oddfellows.mpc.randomness import Stream
from oddfellows.mpc.shares import Ints
lazy from oddfellows.mpc.paillier import BlindPermuter, KeyPair


@dataclass(frozen=True)
class Shuffled:
    rows: Ints
    _engine: Engine
    _order: Array = field(repr=False)
    _by: Callable[[Pair], Gatherer]

    async def take(self, tables: Ints, places: Array) -> Ints:
        """Return more columns of the rows that came to stand at these public `places`."""
        *earlier, last = self._engine.committee.members
        for member in earlier:
            tables = await self._engine.gather(member, self._order, tables, tables.shape[1])
        order = rows_of(self._order, places)
        return await self._engine.gather(last, order, tables, places.shape[1])

    async def undo(self, tables: Ints) -> Ints:
        """Send other rows back the way that these came."""
        order = inverse(self._order)
        for member in reversed(self._engine.committee.members):
            tables = await self._engine.gather(member, order, tables, order.shape[1], self._by)
        return tables


async def shuffle(engine: Engine, tables: Ints, *, paillier: bool = False) -> Shuffled:
    """Shuffle the rows of each of `tables`, (tables, rows, columns), on its own.

    The `paillier` form takes one table of one column.
    """
    count, rows, _ = tables.shape
    order = Stream().permutations(count, rows)
    by = _under_paillier() if paillier else lambda pair: pair
    for member in engine.committee.members:
        tables = await engine.gather(member, order, tables, rows, by)
    return Shuffled(tables, engine, order, by)


def _under_paillier() -> Callable[[Pair], Gatherer]:
    key = KeyPair()

    class Step:
        def __init__(self, pair: Pair) -> None:
            self._permuter = BlindPermuter(pair.link, key)

        async def gather(
            self, order: Array | None, table: Array | None, shape: Gathering, width: int
        ) -> Array:
            if order is None:
                share = await self._permuter.submit(np.asarray(table).reshape(shape.rows), width)
            else:
                share = await self._permuter.permute(order.reshape(shape.rows), width)
            return ring.elements(share, width).reshape(1, shape.rows, 1)

    return Step

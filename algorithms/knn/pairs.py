"""Work on two owners' records is done between those two, and its result handed to the committee.

That is as private as the committee's doing it: a coalition with both owners has their records
anyway, and one without learns nothing. It keeps operands narrow, and spares everyone else.
"""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from oddfellows.algorithms.knn.distances import distances, split
from oddfellows.algorithms.knn.metric import Metric
from oddfellows.mpc.committee import Committee
from oddfellows.mpc.engine import Engine, assemble
from oddfellows.mpc.network import Array, Network
from oddfellows.mpc.shares import Ints

Owners = tuple[str, str]


@dataclass(frozen=True)
class Engines:
    """Every node has them all, and holds placeholders in those that it has no part in."""

    committee: Engine
    pairs: Mapping[Owners, Engine]
    """They can work side by side, while `committee` is idle."""

    async def hand_over(self, pair: Engine, value: Ints) -> Ints:
        """Turn a pair's shares into the committee's."""
        if pair is self.committee:
            return value
        members = pair.committee.members
        return Ints.total(
            await self.committee.inputs(members, value.share, value.shape, value.width)
        )


@asynccontextmanager
async def assemble_pairs(
    net: Network, committee: Committee, pairs: Iterable[Owners]
) -> AsyncIterator[Engines]:
    async with AsyncExitStack() as stack:
        main = await stack.enter_async_context(assemble(net.lane("committee"), committee))
        engines = {}
        for number, owners in enumerate(pairs):
            if set(owners) == set(committee.members):
                engines[owners] = main
            else:
                own = assemble(net.lane(f"pair {number}"), _committee_for(owners, committee))
                engines[owners] = await stack.enter_async_context(own)
        yield Engines(main, engines)


def _committee_for(owners: Owners, committee: Committee) -> Committee:
    if len(committee.members) == 1:
        return committee
    # Where the committee has a dealer no two nodes collude, so any third one can deal.
    thirds = [committee.dealer, *committee.members] if committee.dealer else []
    return Committee(owners, next((node for node in thirds if node not in owners), None))


@dataclass(frozen=True, repr=False)
class Meeting:
    """The `asker`'s queries and the `holder`'s rows. Each gives its own `points`."""

    engine: Engine
    metric: Metric
    asker: str
    holder: str
    points: Array | None

    async def measure(self, queries: slice, rows: slice) -> Ints:
        left, right = await self._split(self.asker, queries), await self._split(self.holder, rows)
        return await distances(self.engine, self.metric, left, right)

    async def _split(self, owner: str, span: slice) -> Ints:
        points = None if self.points is None else self.points[:, span]
        return await split(self.engine, self.metric, owner, points, span.stop - span.start)

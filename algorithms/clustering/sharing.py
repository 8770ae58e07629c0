"""How the sites of a horizontal job come to hold one map for each cluster column."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from fractions import Fraction
from typing import cast

import numpy as np

from oddfellows.algorithms.clustering import centres, columns, models
from oddfellows.algorithms.clustering.centres import Centres
from oddfellows.algorithms.clustering.dbscan import Dbscan
from oddfellows.algorithms.clustering.dpm import Dpm
from oddfellows.algorithms.clustering.grid import Sparse
from oddfellows.algorithms.clustering.models import Model
from oddfellows.algorithms.clustering.space import Points, spendable
from oddfellows.algorithms.plan import Plan
from oddfellows.algorithms.table import Rows
from oddfellows.mpc.errors import InputError, MemberError
from oddfellows.mpc.network import Array, Link, Network

Release = Callable[[Array | None, int, Fraction], Awaitable[Array | None]]
"""Takes this node's exact counts, their number and a Laplace scale, which is 0 for no noise.

Returns the noisy pooled counts. A helper gives and gets None.
"""

_MOST_SPARSE_CELLS = 1 << 23


async def agree(plan: Plan, net: Network, rows: Rows | None, release: Release) -> dict[str, Model]:
    """Fit the job's cluster columns. Every node calls this, once the job's cost is spent.

    Inputs: `rows` are private, and hold `columns.encode` under each cluster column's name.
    Output: the same models at every party. A helper has no rows, and gets none.
    Reveals: for a joint column, what `release` opens of the grid. For a local one, each site's
        private fit to the first party, and the merged model to all parties. Each is
        differentially private at the column's epsilon, and sizes depend on nothing else.
    """
    parties = plan.roles.parties
    agreed = {}
    for name, column in columns.declared(plan.job).items():
        method = columns.method(column, len(parties))
        points = None if rows is None else columns.points(rows, name, column)
        if column.scope == "joint" and isinstance(method, Dbscan):
            model = await _joint(method, points, release)
        elif points is not None:
            model = await _local(method, points, net.lane("clusters"), parties)
        else:
            model = None
        if model is not None:
            agreed[name] = model
    return agreed


async def _joint(method: Dbscan, points: Points | None, release: Release) -> Model | None:
    mine = None if points is None else await asyncio.to_thread(method.count, points)
    epsilon = spendable(method.epsilon)
    pooled = await release(mine, method.grid.size, 1 / epsilon if epsilon else Fraction(0))
    if points is None or pooled is None:
        return None
    return columns.for_column(await asyncio.to_thread(method.join, pooled))


async def _local(
    method: Dbscan | Dpm, points: Points, net: Network, parties: tuple[str, ...]
) -> Model:
    """The first party merges, so no difference in rounding can give two sites different maps."""
    first, *others = parties
    if net.me != first:
        await _contribute(method, points, net.link(first))
        return await _receive_model(net.link(first), method)
    links = [net.link(other) for other in others]
    if isinstance(method, Dbscan):
        merged = columns.for_column(await _add_grids(method, points, links))
    else:
        merged = columns.for_column(await _merge_centres(method, points, links))
    message = models.to_json(merged).encode()
    for link in links:
        await link.send_bytes(message)
    return merged


async def _contribute(method: Dbscan | Dpm, points: Points, link: Link) -> None:
    if isinstance(method, Dpm):
        await link.send_bytes(models.to_json(await asyncio.to_thread(method.fit, points)).encode())
    elif isinstance(counts := await asyncio.to_thread(method.release, points), Sparse):
        counts = counts.largest(_MOST_SPARSE_CELLS)
        await link.send_bytes(np.stack([counts.cells, counts.counts]).tobytes())
    else:
        await link.send(counts.clip(-(2**31), 2**31 - 1).astype(np.int32))


async def _add_grids(method: Dbscan, points: Points, links: list[Link]) -> Model:
    """Add the counts, not the clusters: a region can be dense overall and at no single site."""
    counts = await asyncio.to_thread(method.release, points)
    for link in links:
        if isinstance(counts, Sparse):
            counts = Sparse.sum([counts, await _receive_sparse(link, method.grid.size)])
        else:
            counts += await link.receive(len(counts), np.int32)
    return await asyncio.to_thread(method.join, counts)


async def _merge_centres(method: Dpm, points: Points, links: list[Link]) -> Model:
    fits = [await asyncio.to_thread(method.fit, points)]
    fits += [cast(Centres, await _receive_model(link, method)) for link in links]
    return await asyncio.to_thread(centres.merge, fits) if links else fits[0]


async def _receive_sparse(link: Link, grid_size: int) -> Sparse:
    data = await link.receive_bytes(16 * _MOST_SPARSE_CELLS)
    if len(data) % 16 == 0:
        cells, counts = np.frombuffer(data, np.int64).reshape(2, -1)
        if ((cells >= 0) & (cells < grid_size) & (counts > 0)).all():
            return Sparse(cells, counts)
    raise MemberError(f"{link.peer} sent counts that do not fit the job's grid")


async def _receive_model(link: Link, method: Dbscan | Dpm) -> Model:
    with suppress(InputError):
        model = models.from_json(await link.receive_bytes(models.MOST_BYTES))
        if model.space == method.space and isinstance(model, Centres) == isinstance(method, Dpm):
            return model
    raise MemberError(f"{link.peer} sent a cluster model that does not fit the job")

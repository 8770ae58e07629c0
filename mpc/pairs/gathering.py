"""Two ways to share one member's rows in the other's secret order, by oblivious transfers.

Reveals: nothing.
"""

import asyncio

import numpy as np

from oddfellows.mpc import ring
from oddfellows.mpc.network import Array
from oddfellows.mpc.ot.transfers import Transfers
from oddfellows.mpc.ot.trees import offer_trees, puncture_trees
from oddfellows.mpc.pairs.pair import Gathering
from oddfellows.mpc.pairs.products import Products, choose, offer, stretch
from oddfellows.mpc.permutations import (
    completed,
    paired,
    rows_of,
    switch_settings,
    switch_strides,
)
from oddfellows.mpc.slicing import spans

_VALUES_AT_ONCE = 1 << 16
_LEAVES_AT_ONCE = 1 << 21


async def through_switches(
    transfers: Transfers, order: Array | None, table: Array | None, shape: Gathering, width: int
) -> Array:
    """Pass the rows through a Beneš network whose switches only the chooser knows.

    Mohassel and Sadeghian, "How to Hide Circuits in MPC" (2013).
    """
    tables, rows, columns, kept = shape
    size = 1 << _depth(rows)
    strides = switch_strides(size)
    share = np.zeros((tables, size, columns), ring.dtype(width))
    products: Products
    if order is None:
        share[:, :rows] = np.asarray(table)
        products = await offer(transfers, (len(strides), tables * size // 2))
    else:
        crossed = switch_settings(completed(order, size))
        products = await choose(transfers, crossed)
    for layer, stride in enumerate(strides):
        lower, upper = paired(share.reshape(-1, columns), stride)
        gap = (upper - lower).reshape(-1, columns)
        moved = await products.share(layer, gap, columns, width)
        if order is not None:
            moved += gap * crossed[layer][:, None]
        lower += moved.reshape(lower.shape)
        upper -= moved.reshape(upper.shape)
    return share[:, :kept]


async def through_trees(
    transfers: Transfers, order: Array | None, table: Array | None, shape: Gathering, width: int
) -> Array:
    """Send the table once, at the cost of computing a mask of it for each row that is kept.

    Masks form a grid, of places by rows, in which the chooser lacks only the row that it wants at
    each place. A row travels under its column's sum, and a place's share is its line's sum: Chase,
    Ghosh and Poburinnaya, "Secret-Shared Shuffle" (2020). The chooser knows the whole column of a
    row that it does not want, so each row has one more mask, which only wanting it fetches.
    """
    tables, rows, columns, kept = shape
    if order is None:
        seeds = (await offer(transfers, (tables, rows))).one
    else:
        wanted = np.zeros((tables, rows), bool)
        np.put_along_axis(wanted, order, True, axis=1)
        seeds = (await choose(transfers, wanted)).seeds
    masks = stretch(seeds, columns, width).copy()
    share = np.zeros((tables, kept, columns), masks.dtype)
    for places in spans(kept, _LEAVES_AT_ONCE // (tables * rows)):
        if order is None:
            leaves = await offer_trees(transfers, share[:, places, 0].size, _depth(rows))
        else:
            leaves = await puncture_trees(transfers, order[:, places].reshape(-1), _depth(rows))
        grid = leaves.reshape(tables, -1, *leaves.shape[1:])[:, :, :rows]
        await _add_up(grid, masks, share[:, places], width)
    if order is None:
        await ring.send(transfers.link, np.asarray(table) + masks, width)
        return -share
    masked = await ring.receive(transfers.link, masks.shape, width)
    return np.asarray(rows_of(masked - masks, order) + share)


async def _add_up(grid: Array, by_row: Array, by_place: Array, width: int) -> None:
    """Stretch the grid's seeds, a few at a time, and add them to the sums along both axes."""
    tables, rows, columns = by_row.shape
    for some in spans(tables, _VALUES_AT_ONCE // (rows * columns)):
        for part in spans(rows, _VALUES_AT_ONCE // columns):
            for place in range(grid.shape[1]):
                masks = stretch(grid[some, place, part], columns, width)
                by_row[some, part] += masks
                by_place[some, place] += np.einsum("trc->tc", masks)
            await asyncio.sleep(0)


def _depth(rows: int) -> int:
    return max(1, (rows - 1).bit_length())

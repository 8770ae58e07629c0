"""MULTIPARTY_SELECT: the k smallest keys, by quickselect on a shuffled table.

Reveals: to the committee, how some of the shuffled keys compare. The keys are all different and
    their order is uniform, so these bits are distributed alike whatever the scores were.
"""

import numpy as np

from oddfellows.mpc.compare import less
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.network import Array
from oddfellows.mpc.shares import Ints
from oddfellows.mpc.shuffle import shuffle

_FEW_PIVOTS = 5


async def mark_smallest(engine: Engine, scores: Ints, k: int, paillier: bool = False) -> Ints:
    """Return 1 for each of the k smallest scores and 0 for the rest, still shared.

    Scores run from 0 to below 2**(width - 1). Of equal ones, the earlier wins.
    """
    (count,) = scores.shape
    if k >= count:
        return engine.constant(np.ones(count, bool), 1)
    positions = engine.constant(np.arange(count), key_width(scores.width, count))
    keys = tie_broken(scores, positions).reshape(1, count, 1)
    shuffled = await shuffle(engine, keys, paillier=paillier)
    marks = np.zeros((1, count, 1), bool)
    marks[0, await quickselect(engine, shuffled.rows[..., 0], k)] = True
    return (await shuffled.undo(engine.constant(marks, 1))).reshape(count)


def key_width(score_width: int, count: int) -> int:
    return score_width + max(1, (count - 1).bit_length())


def tie_broken(scores: Ints, positions: Ints) -> Ints:
    """Make keys that all differ. Ties would show in the opened comparisons."""
    return scores.shift_up(positions.width - scores.width) + positions


async def quickselect(engine: Engine, keys: Ints, k: int) -> Array:
    """Return where the k smallest of each row of shuffled, different `keys` are, left to right.

    Only the committee learns this. Each pass uses as many pivots as cost little more than one.
    """
    tables, size = keys.shape
    if not engine.inside:
        return np.tile(np.arange(k), (tables, 1))
    budget = min((pair.cheap_comparisons for pair in engine.pairs.values()), default=0)
    # A larger committee pays more for a comparison, so it spends more passes to save some.
    budget = min(budget, max(budget // max(1, len(engine.pairs)), _FEW_PIVOTS * tables * size))
    flat = keys.reshape(tables * size)
    chosen = np.zeros(tables * size, bool)
    wanted = np.full(tables, k)
    undecided = np.arange(tables * size)
    while len(undecided):
        table = undecided // size
        # Each key meets the pivots, which are the first few of its table, that stand before it.
        start = np.searchsorted(table, table)
        place = np.arange(len(undecided)) - start
        pivots = _most_pivots(place, budget)
        key, pivot = np.nonzero(np.arange(pivots) < place[:, None])
        pivot += start[key]
        below = await less(engine, flat[undecided[pivot]], flat[undecided[key]])
        opened = await engine.open(below, to=engine.committee.members)
        assert opened is not None
        # A key's tier orders it against every pivot. Only keys of one tier are still unordered.
        beaten = np.where(opened, key, np.where(place[key] < pivots, pivot, len(undecided)))
        pivots_below = np.bincount(beaten, minlength=len(undecided) + 1)[:-1]
        tier = table * (2 * pivots + 1) + 2 * pivots_below + (place < pivots)
        sizes = np.bincount(tier, minlength=tables * (2 * pivots + 1)).reshape(tables, -1)
        through = sizes.cumsum(axis=1).reshape(-1)[tier]
        wins = through <= wanted[table]
        straddles = ~wins & (through - sizes.reshape(-1)[tier] < wanted[table])
        chosen[undecided[wins]] = True
        wanted -= np.bincount(table[wins], minlength=tables)
        undecided = undecided[straddles]
    return np.nonzero(chosen.reshape(tables, size))[1].reshape(tables, k)


def _most_pivots(place: Array, budget: int) -> int:
    """Pivot number p meets every key that stands after it."""
    meetings = len(place) - np.bincount(place).cumsum()
    return max(1, int(np.searchsorted(meetings.cumsum(), budget, side="right")))

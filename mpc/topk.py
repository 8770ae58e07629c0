"""The k smallest of very many shared scores, at about one comparison each.

The k smallest lie within the k groups whose own smallest are best. So a tournament finds each
group's best, a selection finds the k best groups, and another finds the winners among their rows.

Reveals: what `select` does; and to each member of a committee of two, k different places in a
    table that the other has shuffled. None of it depends on the scores.
"""

import math
from typing import NamedTuple

import numpy as np

from oddfellows.mpc.compare import expect_comparisons, less
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.network import together
from oddfellows.mpc.permutations import inverse, rows_of
from oddfellows.mpc.randomness import Stream
from oddfellows.mpc.select import key_width, quickselect, tie_broken
from oddfellows.mpc.shares import Ints
from oddfellows.mpc.shuffle import shuffle

_LEAST_GROUP = 4


class Best(NamedTuple):
    """The winners of each batch, in a random order."""

    positions: Ints
    """Where they stood, or their `labels` if there were any."""
    scores: Ints


async def smallest(engine: Engine, scores: Ints, k: int, labels: Ints | None = None) -> Best:
    """Find the k smallest in each row of `scores`, or all if there are fewer.

    Scores run from 0 to below 2**(width - 1). Of equal ones, the earlier wins.
    """
    best = list(await winners(engine, scores, k, labels))
    if not engine.inside or best[0].shape[1] < 2:
        return Best(*best)
    # The committee has seen how the winners compare, in the places where they now stand.
    return Best(*_apart((await shuffle(engine, _side_by_side(best))).rows, best))


async def minimum(engine: Engine, scores: Ints) -> Ints:
    """Return the smallest along the last axis, by a tournament that opens nothing."""
    if not engine.inside:
        return scores[..., 0]
    await expect_comparisons(engine, scores, scores.share.size)
    players = scores.linear(lambda share: np.ascontiguousarray(np.moveaxis(share, -1, 0)))
    while len(players) > 1:
        half = len(players) // 2
        a, b = players[:half], players[half : 2 * half]
        better = b + await engine.multiply(await less(engine, a, b), a - b)
        players = Ints.concatenate([better, players[-1:]]) if len(players) % 2 else better
    return players[0]


async def kth_smallest(engine: Engine, scores: Ints, k: int) -> Ints:
    """Return the k-th smallest of each row, counting from 1."""
    if k == 1:
        return await minimum(engine, scores)
    return -await minimum(engine, -(await winners(engine, scores, k)).scores)


async def winners(engine: Engine, scores: Ints, k: int, labels: Ints | None = None) -> Best:
    """`smallest`, for a result that is never opened: the committee knows how its places rank."""
    batch, count = scores.shape
    k, width = min(k, count), key_width(scores.width, count)
    position_width = width - scores.width
    if not engine.inside or not k * batch:
        widths = (position_width if labels is None else labels.width, scores.width)
        return Best(*(engine.placeholder((batch, k), width) for width in widths))
    columns = [scores] if labels is None else [scores, labels]
    size = 1 << round(math.log2(count / k) / 2)
    in_groups = 0 if size < _LEAST_GROUP or not engine.pairs else count - count % size
    positions = engine.constant(np.tile(np.arange(in_groups, count), (batch, 1)), width)
    candidates = [positions, *(column[:, in_groups:] for column in columns)]
    if in_groups:
        grouped = [column[:, :in_groups].reshape(batch, -1, size) for column in columns]
        starts, *groups = await _best_groups(engine, grouped, k, width)
        positions = starts[..., None] + engine.constant(np.arange(size), width)
        candidates = [
            Ints.concatenate([best.reshape(batch, -1), rest], axis=1)
            for best, rest in zip([positions, *groups], candidates, strict=True)
        ]
    keys = tie_broken(candidates[1], candidates[0])
    keys, scores, *carried = await _best_rows(engine, [keys, *candidates[1:]], k)
    return Best(carried[0] if carried else keys.narrow(position_width), scores)


async def _best_rows(engine: Engine, columns: list[Ints], k: int) -> list[Ints]:
    """Return each column at the k rows where the first, which holds keys, is smallest."""
    rows = (await shuffle(engine, _side_by_side(columns))).rows
    places = await quickselect(engine, rows[..., 0].narrow(columns[0].width), k)
    return _apart(rows.linear(lambda share: rows_of(share, places)), columns)


async def _best_groups(engine: Engine, columns: list[Ints], k: int, width: int) -> list[Ints]:
    """Return where the k best groups start, in a ring of this width, and their columns."""
    scores = columns[0]
    batch, count, size = scores.shape
    numbers = np.tile(np.arange(count), (batch, 1))
    tie_breaks = engine.constant(numbers, key_width(scores.width, count))
    keys = tie_broken(await minimum(engine, scores), tie_breaks)
    starts = engine.constant(numbers * size, width)
    fetch = _fetch_best if len(engine.committee.members) == 2 else _shuffle_best
    starts, groups = await fetch(engine, keys, starts, _side_by_side(columns), k)
    return [starts, *_apart(groups, columns)]


async def _shuffle_best(
    engine: Engine, keys: Ints, starts: Ints, groups: Ints, k: int
) -> tuple[Ints, Ints]:
    shuffled = await shuffle(engine, _side_by_side([keys, starts]))
    keys, starts = _apart(shuffled.rows, [keys, starts])
    places = await quickselect(engine, keys, k)
    return starts.linear(lambda share: rows_of(share, places)), await shuffled.take(groups, places)


async def _fetch_best(
    engine: Engine, keys: Ints, starts: Ints, groups: Ints, k: int
) -> tuple[Ints, Ints]:
    """Spare a pair from shuffling every score: each fetches k groups of the other's shares.

    A member first shuffles its own shares, so the places that the other is told mean nothing.
    """
    batch, count, _ = groups.shape
    members = engine.committee.members
    order = Stream().permutations(batch, count)
    places = await engine.inputs(members, inverse(order), (batch, count), count.bit_length())
    _, starts, *places = await _best_rows(engine, [keys, starts, *places], k)
    fetchers = members[::-1]
    told = await together(
        engine.open(place, to=[fetcher]) for place, fetcher in zip(places, fetchers, strict=True)
    )
    shares = engine.split(engine.adopt(rows_of(groups.share, order), groups.width))
    fetched = [
        await engine.gather(fetcher, None if at is None else at.astype(np.intp), share, k)
        for fetcher, at, share in zip(fetchers, told, shares, strict=True)
    ]
    return starts, Ints.total(fetched)


def _side_by_side(columns: list[Ints]) -> Ints:
    width = max(column.width for column in columns)
    blocks = [column.loosen(width).linear(np.atleast_3d) for column in columns]
    return blocks[0] if len(blocks) == 1 else Ints.concatenate(blocks, axis=2)


def _apart(table: Ints, like: list[Ints]) -> list[Ints]:
    columns, start = [], 0
    for column in like:
        end = start + math.prod(column.shape[2:])
        block = table[..., start:end].narrow(column.width)
        columns.append(block.reshape(*table.shape[:2], *column.shape[2:]))
        start = end
    return columns

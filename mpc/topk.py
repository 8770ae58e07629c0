"""The k smallest of very many shared scores, at about one comparison each.

The k smallest lie within the k groups whose own smallest are best. So a tournament finds each
group's best, a selection finds the k best groups, and another finds the winners among their rows.

Reveals: what `select` does; and to each member of a committee of two, k different places in a
    table that the other has shuffled. None of it depends on the scores.
"""

import math
from typing import NamedTuple

import numpy as np

from oddfellows.mpc.compare import less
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
    scores: Ints


async def smallest(engine: Engine, scores: Ints, k: int) -> Best:
    """Find the k smallest in each row of `scores`, or all if there are fewer.

    Scores run from 0 to below 2**(width - 1). Of equal ones, the earlier wins.
    """
    batch, count = scores.shape
    k, width = min(k, count), key_width(scores.width, count)
    if not engine.inside or not k * batch:
        winners = engine.placeholder((batch, k), width)
        return Best(winners.narrow(width - scores.width), winners.narrow(scores.width))
    size = 1 << int(math.log2(count / k) / 2 + 0.5)
    if size < _LEAST_GROUP or len(engine.committee.members) == 1:
        positions = engine.constant(np.tile(np.arange(count), (batch, 1)), width)
    else:
        grouped = count - count % size
        starts, groups = await _best_groups(
            engine, scores[:, :grouped].reshape(batch, -1, size), k, width
        )
        positions = starts[..., None] + engine.constant(np.arange(size), width)
        rest = engine.constant(np.tile(np.arange(grouped, count), (batch, 1)), width)
        positions = Ints.concatenate([positions.reshape(batch, -1), rest], axis=1)
        scores = Ints.concatenate([groups.reshape(batch, -1), scores[:, grouped:]], axis=1)
    keys, best = await _best_rows(engine, [tie_broken(scores, positions), scores], k)
    return Best(keys.narrow(width - scores.width), best)


async def minimum(engine: Engine, scores: Ints) -> Ints:
    """Return the smallest along the last axis, by a tournament that opens nothing."""
    if not engine.inside:
        return scores[..., 0]
    players = scores.linear(lambda share: np.ascontiguousarray(np.moveaxis(share, -1, 0)))
    while len(players) > 1:
        half = len(players) // 2
        a, b = players[:half], players[half : 2 * half]
        winners = b + await engine.multiply(await less(engine, a, b), a - b)
        players = Ints.concatenate([winners, players[-1:]]) if len(players) % 2 else winners
    return players[0]


async def kth_smallest(engine: Engine, scores: Ints, k: int) -> Ints:
    """Return the k-th smallest of each row, counting from 1."""
    if k == 1:
        return await minimum(engine, scores)
    return -await minimum(engine, -(await smallest(engine, scores, k)).scores)


async def _best_rows(engine: Engine, columns: list[Ints], k: int) -> list[Ints]:
    """Return each column at the k rows where the first, which holds keys, is smallest."""
    width = max(column.width for column in columns)
    blocks = [column.loosen(width).linear(np.atleast_3d) for column in columns]
    rows = (await shuffle(engine, Ints.concatenate(blocks, axis=2))).rows
    places = await quickselect(engine, rows[..., 0].narrow(columns[0].width), k)
    winners = rows.linear(lambda share: rows_of(share, places))
    ends = np.cumsum([block.shape[2] for block in blocks])
    return [
        winners[..., end - block.shape[2] : end]
        .reshape(*places.shape, *column.shape[2:])
        .narrow(column.width)
        for column, block, end in zip(columns, blocks, ends, strict=True)
    ]


async def _best_groups(engine: Engine, groups: Ints, k: int, width: int) -> tuple[Ints, Ints]:
    """Return where the k best groups start, in a ring of this width, and their scores."""
    batch, count, size = groups.shape
    numbers = np.tile(np.arange(count), (batch, 1))
    labels = engine.constant(numbers, key_width(groups.width, count))
    keys = tie_broken(await minimum(engine, groups), labels)
    starts = engine.constant(numbers * size, width)
    if len(engine.committee.members) == 2:
        return await _fetch_best(engine, keys, starts, groups, k)
    _, starts, groups = await _best_rows(engine, [keys, starts, groups], k)
    return starts, groups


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

"""Reading a public table at shared places, in as many steps as a place has bits.

The low bits of a place are spread into one bit for each of their values. Each row of the table's
entries is then a local sum of those bits, and the high bits choose among the rows. So a table of S
entries of F bits costs about 2 * sqrt(S * F) ANDs, in few transfers.

Reveals: nothing.
"""

import numpy as np

from oddfellows.mpc.engine import Engine
from oddfellows.mpc.network import Array
from oddfellows.mpc.ot.transfers import MOST_PLANES
from oddfellows.mpc.shares import Bits


async def look_up(engine: Engine, places: Bits, tables: Array) -> Bits:
    """Return the planes (bits of an entry, tables) of each table's entries at its places.

    `places` has the planes (bits of a place, tables), lowest first, and `tables` is booleans
    (tables, bits of an entry, entries). A table has two entries or more.
    """
    count, fan, size = tables.shape
    depth = (size - 1).bit_length()
    low = min(range(1, depth + 1), key=lambda low: (1 << low) + (fan << depth - low))
    length = min(size, 1 << low)
    rows = np.pad(tables, ((0, 0), (0, 0), (0, (length << depth - low) - size)))
    rows = rows.reshape(count, fan, -1, length).swapaxes(1, 2).reshape(count, -1, length)
    hot = await one_hot(engine, places[:low], length)
    entries = hot.linear(
        lambda words: np.stack([_sums(rows[at], words[:, at]) for at in range(count)], axis=1)
    )
    for bit in reversed(range(low, depth)):
        lower, upper = entries[: len(entries) // 2], entries[len(entries) // 2 :]
        entries = lower ^ await _keep_if(engine, places[bit], lower ^ upper)
    return entries


async def one_hot(engine: Engine, bits: Bits, length: int) -> Bits:
    """Return a plane for each number below `length`, set where the `bits` spell that number."""
    hot = Bits.stack([engine.invert(bits[0]), bits[0]])
    for bit in range(1, len(bits)):
        upper = await _keep_if(engine, bits[bit], hot[: length - len(hot)])
        hot = Bits.concatenate([hot[: len(upper)] ^ upper, hot[len(upper) :], upper])
    return hot


async def _keep_if(engine: Engine, bit: Bits, planes: Bits) -> Bits:
    """AND any number of planes with one. A transfer carries only so many."""
    groups = -(-len(planes) // MOST_PLANES)
    spare = -len(planes) % groups
    padded = Bits.concatenate([planes, planes[:spare]]) if spare else planes
    grouped = padded.linear(lambda words: words.reshape(-1, groups, *words.shape[1:]))
    kept = await engine.conjoin(Bits.stack([bit] * groups), grouped)
    return kept.linear(lambda words: words.reshape(padded.share.shape))[: len(planes)]


def _sums(chosen: Array, planes: Array) -> Array:
    """XOR the planes that each row of `chosen` picks, eight at a time from all their sums."""
    total = np.zeros((len(chosen), planes.shape[1]), planes.dtype)
    sums = np.zeros((256, planes.shape[1]), planes.dtype)
    for group, picks in enumerate(np.packbits(chosen, axis=1, bitorder="little").T):
        for bit, plane in enumerate(planes[8 * group : 8 * group + 8]):
            np.bitwise_xor(sums[: 1 << bit], plane, out=sums[1 << bit : 2 << bit])
        total ^= sums.take(picks, axis=0)
    return total

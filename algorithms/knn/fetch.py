"""Fetching a few rows of a table, without showing its holder which.

Each row has a public random codeword, and the holder has a secret key for each bit of one. A row
is sent under the sum of the keys that its codeword picks. The asker gets these sums for the rows
that it wants, by one shared product. Codewords are so long that any other row's is independent of
those, but for a chance of 2**-40 in all, and then its sum is uniform.

Reveals: to the asker, the rows that it names. To the holder, nothing.
"""

import asyncio
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddfellows.mpc.engine import Engine
from oddfellows.mpc.errors import TableError
from oddfellows.mpc.network import Array
from oddfellows.mpc.ot.blocks import expand, halves, whole
from oddfellows.mpc.permutations import inverse
from oddfellows.mpc.randomness import SEED_BYTES, Stream

ID_BYTES = 64
"""Ids travel at one length, which so says nothing about them."""

_WANTED_AT_ONCE = 256
_ROWS_AT_ONCE = 1 << 13
_STATISTICAL_BITS = 40


def refuse_long_ids(batches: Iterable[pa.Array]) -> None:
    if any((pc.max(pc.binary_length(ids)).as_py() or 0) > ID_BYTES for ids in batches):
        raise TableError(
            f"an id is longer than the {ID_BYTES} bytes that this kind of job can return",
            hint="use a shorter `id` column",
        )


def id_table(ids: pa.Array) -> Array:
    """Return a row of `ID_BYTES` for each id."""
    refuse_long_ids([ids])
    padded = pc.ascii_rpad(ids, ID_BYTES).buffers()[2] or b""
    return np.frombuffer(padded, np.uint8, len(ids) * ID_BYTES).reshape(-1, ID_BYTES)


def scattered_ids(ids: pa.Array) -> tuple[Array, Array]:
    """Return a secret random place for each id, and the `id_table` that has them there."""
    order = Stream().permutations(1, len(ids))
    return inverse(order)[0], id_table(ids.take(order[0]))


def read_ids(table: Array) -> list[str]:
    return [row.tobytes().decode(errors="replace").rstrip(" ") for row in table]


async def fetch(
    engine: Engine, asker: str, holder: str, mine: Array | None, rows: int, most: int
) -> Array:
    """Return, at the asker, some of the holder's `rows` rows of `ID_BYTES`.

    `mine` is the holder's table, or the asker's positions: no more than `most`, which is public.
    """
    found = [np.empty((0, ID_BYTES), np.uint8)]
    batches = range(0, most, _WANTED_AT_ONCE)
    for start in batches:
        count = min(_WANTED_AT_ONCE, most - start)
        code_bytes = -(-(count + (rows * len(batches)).bit_length() + _STATISTICAL_BITS) // 8)
        if mine is None:
            await _sums(engine, asker, holder, None, count, code_bytes)
        elif engine.me == holder:
            await _offer(engine, asker, mine, count, code_bytes)
        else:
            found.append(await _pick(engine, holder, mine[start:][:count], rows, count, code_bytes))
    return np.concatenate(found)


async def _offer(engine: Engine, asker: str, table: Array, count: int, code_bytes: int) -> None:
    link = engine.net.lane("fetch").link(asker)
    seed, keys = Stream().seed(), Stream().draw((8 * code_bytes, 2))
    await link.send(seed)
    await _sums(engine, asker, engine.me, keys, count, code_bytes)
    by_byte = whole(_bits(np.arange(256, dtype=np.uint8)[:, None]) @ keys.reshape(-1, 8, 2))
    for start in range(0, len(table), _ROWS_AT_ONCE):
        rows = table[start : start + _ROWS_AT_ONCE]
        codewords = _codewords(seed, np.arange(start, start + len(rows)), code_bytes)
        sums = np.zeros((len(rows), 2), np.uint64)
        for choices, byte in zip(by_byte, codewords.T, strict=True):
            sums += halves(choices.take(byte))
        await link.send(rows ^ expand(sums.view(np.uint8), ID_BYTES))
        await asyncio.sleep(0)


async def _pick(
    engine: Engine, holder: str, wanted: Array, rows: int, count: int, code_bytes: int
) -> Array:
    link = engine.net.lane("fetch").link(holder)
    choices = np.zeros((count, 8 * code_bytes), np.uint8)
    seed = await link.receive(SEED_BYTES, np.uint8)
    choices[: len(wanted)] = _bits(_codewords(seed, wanted, code_bytes))
    sums = await _sums(engine, engine.me, holder, choices, count, code_bytes)
    assert sums is not None
    found = expand(sums[: len(wanted)].view(np.uint8), ID_BYTES)
    for start in range(0, rows, _ROWS_AT_ONCE):
        sealed = await link.receive((min(_ROWS_AT_ONCE, rows - start), ID_BYTES), np.uint8)
        here = (start <= wanted) & (wanted < start + len(sealed))
        found[here] ^= sealed[wanted[here] - start]
    return found


async def _sums(
    engine: Engine, asker: str, holder: str, mine: Array | None, count: int, code_bytes: int
) -> Array | None:
    choices = await engine.input(asker, mine, (count, 8 * code_bytes), 64)
    keys = await engine.input(holder, mine, (8 * code_bytes, 2), 64)
    return await engine.open(await engine.matmul(choices, keys, bits=1), to=[asker])


def _codewords(seed: Array, positions: Array, length: int) -> Array:
    blocks = np.tile(seed.view(np.uint64), (len(positions), 1))
    blocks[:, 1] ^= positions.astype(np.uint64)  # `expand` counts in the other half.
    return expand(blocks.view(np.uint8), length)


def _bits(data: Array) -> Array:
    return np.unpackbits(data, axis=1)

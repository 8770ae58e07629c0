"""All but one of many seeds, by oblivious transfer: punctured GGM trees.

Reveals: to the chooser, every leaf but the one that it names. To the offerer, nothing: it gets the
    indices XOR the transfers' random choices.
"""

import asyncio

import numpy as np

from oddfellows.mpc.network import Array
from oddfellows.mpc.ot.blocks import BLOCK_BYTES, SLICE, TweakedHash, halves, low_bits, whole
from oddfellows.mpc.ot.halftree import grow, regrow
from oddfellows.mpc.ot.transfers import Transfers
from oddfellows.mpc.slicing import spans, unpack_bits

_LEAVES_AT_ONCE = 1 << 16


async def offer_trees(transfers: Transfers, trees: int, depth: int) -> Array:
    """Return pseudorandom leaves, uint8 (trees, 2**depth, 16), for a depth of at least 1."""
    leaves = np.empty((trees, 1 << depth, BLOCK_BYTES), np.uint8)
    if not trees:
        return leaves
    keys, _ = await transfers.take_correlated(depth * trees, 0)
    supply = transfers.offering
    flips = await transfers.link.receive(-(-len(keys) // 8), np.uint8)
    shifts = whole(np.stack([np.zeros_like(supply.delta), supply.delta]))
    keys = (keys ^ halves(shifts[unpack_bits(flips, len(keys))])).reshape(depth, trees, 2)
    hints = np.empty((depth - 1, trees, 2), np.uint64)
    for span in spans(trees, _LEAVES_AT_ONCE >> depth):
        nodes, hints[:, span] = grow(supply.hash.next_permutation(), keys[:, span], supply.delta)
        _hash_into(leaves[span], nodes, supply.hash)
        await asyncio.sleep(0)
    await transfers.link.send(hints)
    return leaves


async def puncture_trees(transfers: Transfers, indices: Array, depth: int) -> Array:
    """Return the offerer's leaves, but zeros at one of the `indices` in each tree."""
    trees = len(indices)
    leaves = np.empty((trees, 1 << depth, BLOCK_BYTES), np.uint8)
    if not trees:
        return leaves
    _, keys = await transfers.take_correlated(0, depth * trees)
    supply, keys = transfers.choosing, keys.reshape(depth, trees, 2)
    wanted = (indices.astype(np.int64) >> np.arange(depth)[:, None] & 1).astype(np.uint8)
    await transfers.link.send(np.packbits(wanted ^ low_bits(keys), bitorder="little"))
    hints = await transfers.link.receive((depth - 1, trees, 2), np.uint64)
    for span in spans(trees, _LEAVES_AT_ONCE >> depth):
        permute = supply.hash.next_permutation()
        nodes = regrow(permute, keys[:, span], hints[:, span], indices[span].astype(np.int64))
        _hash_into(leaves[span], nodes, supply.hash)
        await asyncio.sleep(0)
    leaves[np.arange(trees), indices] = 0
    return leaves


def _hash_into(leaves: Array, nodes: Array, tweaked: TweakedHash) -> None:
    """Unhashed, every tree's missing leaf would differ from the chooser's by the same delta."""
    for rows in spans(len(nodes), SLICE // len(leaves)):
        (hashes,) = tweaked(nodes[rows])
        whole(leaves)[:, rows] = whole(hashes).T

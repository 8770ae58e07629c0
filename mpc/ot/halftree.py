"""Trees of blocks that a sender holds whole, and a chooser holds but for one path.

This is the correlated GGM tree of Guo, Yang, Wang, Zhang, Xie, Zhang and Liu, "Half-Tree" (2023).
A node x has children x ^ H(x) and H(x), so every level XORs to the sender's delta. The chooser's
nodes are the sender's, except that those on its path are off by delta.

A tree takes one correlated transfer for each level, (depth, trees, 2) in all, and the choices spell
out the path from the lowest bit. Leaves are (2**depth, trees, 2).

Reveals: to the chooser, the sum of one side of each level: the side that its path does not take.
"""

import numpy as np

from oddfellows.mpc.network import Array
from oddfellows.mpc.ot.blocks import SLICE, Permutation, halves, whole


def grow(permute: Permutation, keys: Array, delta: Array) -> tuple[Array, Array]:
    """Return the sender's leaves, and the hints (depth - 1, trees, 2) that the chooser needs."""
    nodes = np.empty((1 << len(keys), *keys.shape[1:]), np.uint64)
    nodes[0], nodes[1] = keys[0] ^ delta, keys[0]
    hints = keys[1:].copy()
    for level, hint in enumerate(hints, 1):
        hint ^= _branch(permute, nodes, 1 << level)
    return nodes, hints


def regrow(permute: Permutation, keys: Array, hints: Array, paths: Array) -> Array:
    """Return the chooser's leaves. In each tree, the one that its path names is off by delta."""
    trees = keys.shape[1]
    nodes = np.empty((1 << len(keys), trees, 2), np.uint64)
    nodes[:2] = keys[0]
    flat = whole(nodes).reshape(-1)
    places = (paths & (2 << np.arange(len(keys))[:, None]) - 1) * trees + np.arange(trees)
    for level, wanted in enumerate(hints ^ keys[1:], 1):
        # Both children of the node on the path are wrong, and the two sides have equal sums.
        error = wanted ^ _branch(permute, nodes, 1 << level)
        for children in (places[level - 1], places[level - 1] + (trees << level)):
            flat[children] = whole(halves(flat[children]) ^ error)
    return nodes


def _branch(permute: Permutation, nodes: Array, width: int) -> Array:
    """Turn the first `width` rows into twice as many, and return the sum of the new ones."""
    rows = min(width, 1 << (max(1, SLICE // nodes.shape[1]).bit_length() - 1))
    total = np.zeros_like(nodes[:rows])
    for start in range(0, width, rows):
        parents, children = nodes[start : start + rows], nodes[width + start :][:rows]
        # H(x) = P(s(x)) ^ s(x) is circularly correlation robust if s and s(x) ^ x are both
        # invertible. For this s, they are on words of 64 bits.
        mixed = parents << 1
        mixed ^= parents >> 1
        np.bitwise_xor(permute(mixed), mixed, out=children)
        parents ^= children
        total ^= children
    while len(total) > 8:  # Halving has long runs, which NumPy needs to be quick.
        total = total[: len(total) // 2] ^ total[len(total) // 2 :]
    return np.asarray(np.bitwise_xor.reduce(total))

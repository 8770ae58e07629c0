"""The private cutoff: how many of its rows a site flags, read from noisy histograms of scores.

A coarse histogram finds where the top ends, and a fine one looks there. One bin of the fine one
then straddles the cutoff, and each site flags the same share of its rows in that bin. So tied
scores cannot make the cutoff flag nothing, as a bare threshold would.
"""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np

from oddfellows.algorithms.counting.model import Model
from oddfellows.algorithms.outcome import Histogram
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array

SCORE = "(score)"
HISTOGRAMS = 2
BINS = 16
LEAST = 30
"""Below this product of its epsilon and `top`, the noise is a large part of `top`."""
AMPLE = 120


def cutoff_epsilon(available: Fraction, top: int, reserved: Fraction) -> Fraction:
    """Return the cutoff's part of epsilon: what `top` needs, and never over half of what is left.

    `reserved` is what the job spends beside `available`.
    """
    epsilon = min(available / 2, Fraction(AMPLE, top))
    if epsilon * top < LEAST:
        enough = math.ceil(100 * (reserved + Fraction(2 * LEAST, top))) / 100
        raise InputError(
            f"at this epsilon, the noise of a private cutoff would swamp a top of {top:,}",
            hint=f"use `top = {math.ceil(2 * LEAST / available)}` or `epsilon = {enough:g}`, "
            'or `cutoff = "site"`, which takes no epsilon',
        )
    return epsilon


def coarse_edges(model: Model) -> Array:
    return _even(model.low, model.high + 1)[1:-1]


def fine_edges(model: Model, edges: Array, pooled: Array, top: int) -> Array:
    """Cut up the coarse bins in which the cutoff may lie, given their noise."""
    ends = [model.low, *edges.tolist(), model.high + 1]
    return _even(ends[_straddling(pooled, 1.5 * top)], ends[_straddling(pooled, 0.75 * top) + 1])


def flagged(mine: Array, pooled: Array, top: int) -> int:
    """Return how many rows a site flags, from its own counts of the fine bins and the pooled."""
    at = _straddling(pooled, top)
    wanted = top - int(pooled[at + 1 :].sum())
    share = Fraction(wanted, max(int(pooled[at]), wanted))
    return int(mine[at + 1 :].sum()) + math.ceil(share * int(mine[at]))


def histogram(model: Model, edges: Array, pooled: Array, scale: Fraction) -> Histogram:
    marks = [f"{mark:.10g}" for mark in model.shown(edges).round(2)]
    inside = [f"{start} to {end}" for start, end in pairwise(marks)]
    return Histogram(
        column=SCORE,
        labels=[f"below {marks[0]}", *inside, f"from {marks[-1]}"] if marks else ["all"],
        counts=pooled.tolist(),
        noise_scale=float(scale),
        shape=[len(pooled)],
    )


def _even(low: int, high: int) -> Array:
    return np.unique(low + np.arange(BINS + 1) * (high - low) // BINS)


def _straddling(pooled: Array, rows: float) -> int:
    """Return the highest bin that holds, with those above it, this many rows; or the lowest."""
    from_each_bin = np.cumsum(pooled[::-1])[::-1]
    return int(np.flatnonzero(from_each_bin >= rows).max(initial=0))

"""From a mechanism's outputs on two neighbouring tables, to a lower bound on its epsilon."""

import math
from collections.abc import Callable

import numpy as np
from scipy import stats

Loss = Callable[[float, float], float]
"""The least epsilon at which an event can have the first chance, and the second on a neighbour."""

_ORDERS = 1 + np.geomspace(0.01, 100, 100)


def lower_bound(without, with_row, loss: Loss, doubt: float) -> float:
    """Return an epsilon that the true one is below with a chance of `doubt` at most.

    Each array holds one number from each run, which the row tends to raise. The first fifth of
    the runs choose an event, and only the others measure it.
    """
    choosing = len(without) // 5

    def bound(sign, threshold, runs):
        likelier, rarer = (with_row, without)[::sign]
        often = _interval(sign * likelier[runs] >= sign * threshold, doubt)[0]
        seldom = _interval(sign * rarer[runs] >= sign * threshold, doubt)[1]
        return loss(often, seldom) if often > seldom else often - seldom

    seen = np.concatenate([without[:choosing], with_row[:choosing]])
    thresholds = np.unique(np.quantile(seen, np.linspace(0, 1, 101), method="nearest"))
    events = [(sign, threshold) for sign in (1, -1) for threshold in thresholds]
    event = max(events, key=lambda event: bound(*event, slice(choosing)))
    return max(bound(*event, slice(choosing, None)), 0.0)


def pure(often: float, seldom: float) -> float:
    return math.log(often / seldom)


def concentrated(delta: float) -> Loss:
    """For a mechanism that claims rho-zCDP, and charges rho + 2 sqrt(rho ln(2 / delta)).

    No event's Rényi divergence of order a can exceed a times rho, which bounds rho from below.
    """

    def loss(often, seldom):
        p, q = np.log([[often], [1 - often]]), np.log([[seldom], [1 - seldom]])
        divergences = np.logaddexp(*(_ORDERS * p + (1 - _ORDERS) * q)) / (_ORDERS - 1)
        rho = max(float((divergences / _ORDERS).max()), 0.0)
        return rho + 2 * math.sqrt(rho * math.log(2 / delta))

    return loss


def _interval(happened, doubt):
    """Clopper and Pearson's exact interval. Each end is wrong with half of the `doubt`."""
    hits, misses = int(happened.sum()), int((~happened).sum())
    low = stats.beta.ppf(doubt / 2, hits, misses + 1) if hits else 0.0
    high = stats.beta.isf(doubt / 2, hits + 1, misses) if misses else 1.0
    return low, high

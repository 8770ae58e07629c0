"""DPM: cut the space through sparse gaps near the middle of the data, and average each piece.

After "DPM: Clustering Sensitive Data through Separation" (arXiv 2307.02969).

Why it is private. Costs are in zero-concentrated differential privacy, where they add up to rho,
and rho + 2 sqrt(rho ln(2/delta)) = epsilon. A row is in one box at each depth, and in one leaf.
- Counts, 0.2 rho. It moves one count by 1 at each of 8 depths; a discrete Gaussian costs
  sensitivity² / (2 variance).
- Cuts, 0.2 rho. Given a box's released count, it moves each cut's score by -5 to +3.6; the
  exponential mechanism over that range costs epsilon² / 8 at each of 7 levels.
- Sums, 0.6 rho. It moves one leaf's sum by at most half the leaf's diagonal.
True counts enter nothing else: stopping, scaling and dividing use the released ones.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from oddfellows.algorithms.clustering import sampling
from oddfellows.algorithms.clustering.centres import Centres
from oddfellows.algorithms.clustering.space import NUDGE, Points, Space, spendable, total
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array
from oddfellows.mpc.randomness import Stream

DELTA = 1e-6
LEVELS = 7
MOST_LEAVES = 1 << LEVELS

_STEPS = 1 << 16
_BINS = 128
_BIN_BITS = 9
_WINDOWS = np.array([2, 4, 8, 16])
_SCORE_RANGE = 27_520  # 8.6, in the units of 1/3200 that make every score an integer.


@dataclass(frozen=True)
class Dpm:
    """The public settings of a fit."""

    space: Space
    epsilon: float
    delta: float = DELTA

    def __post_init__(self) -> None:
        spendable(self.epsilon)
        if not 0 < self.delta < 1:
            raise InputError(f"delta must lie between 0 and 1, found {self.delta:g}")

    def fit(self, points: Points) -> Centres:
        budget = Budget(self.epsilon, self.delta)
        tree = _Tree(self.space)
        leaves = _grow(tree, points, budget)
        counts = np.array([max(leaf.count, 1) for leaf in leaves])
        low = np.array([leaf.low for leaf in leaves]) << _BIN_BITS
        high = np.array([leaf.high for leaf in leaves]) << _BIN_BITS
        middles, halves = (low + high) // 2, (high - low) // 2
        true_counts, sums = np.hsplit(tree.sums(points)[[leaf.node for leaf in leaves]], [1])
        sums, deviations = budget.release_sums(sums - true_counts * middles, halves)
        centres = np.clip(middles + sums / counts[:, None], low, high) / _STEPS
        return Centres(
            self.space,
            self.epsilon,
            self.delta,
            positions=self.space.unscaled(centres),
            counts=counts,
            errors=deviations * math.sqrt(len(self.space)) / (_STEPS * counts),
        )


class Budget:
    """The mechanisms through which all that a fit learns of the rows passes."""

    def __init__(self, epsilon: float, delta: float) -> None:
        self._stream = Stream()
        self.rho: Fraction | None = None
        self.count_noise = 0.0
        """The deviation of a count's noise."""
        self.sum_noise = 0.0
        """The deviation of a sum's noise, for each unit of sensitivity."""
        self._unused_noise = [0] * (2 * MOST_LEAVES)
        if (spent := spendable(epsilon)) is not None:
            tail = math.log(2) - math.log(delta)
            root = spent / (math.sqrt(tail + spent) + math.sqrt(tail))
            self.rho = Fraction(root**2 * (1 - 1e-9))  # The margin covers every float's rounding.
            self.count_noise = math.sqrt(20 / self.rho)
            self.sum_noise = 1 / math.sqrt(1.2 * self.rho)
            noise = sampling.gaussian(self._stream, 20 / self.rho, len(self._unused_noise))
            self._unused_noise = noise.tolist()

    def release_count(self, count: int) -> int:
        return count + self._unused_noise.pop()

    def release_choice(self, level: int, scores: Array) -> int:
        if self.rho is None:
            return int(scores.argmax())
        share = 2 ** (level / 2) / sum(2 ** (other / 2) for other in range(LEVELS))
        epsilon = Fraction(math.sqrt(1.6 * self.rho * share))
        return sampling.choose(self._stream, epsilon / _SCORE_RANGE, scores)

    def release_sums(self, sums: Array, halves: Array) -> tuple[Array, Array]:
        """Return each leaf's noisy sums, and the deviation of its noise.

        Each leaf's sums are stretched by an integer to one sensitivity, so that one batch of
        samples serves leaves of every size.
        """
        if self.rho is None:
            return sums, np.zeros(len(sums))
        squares = (halves**2).sum(axis=1).tolist()
        common = max(squares) << 14
        stretch = np.array([[math.isqrt(common // square)] for square in squares])
        noise = sampling.gaussian(self._stream, common / (Fraction(6, 5) * self.rho), sums.size)
        noisy = sums * stretch + noise.reshape(sums.shape)
        return noisy / stretch, self.sum_noise * math.sqrt(common) / stretch[:, 0]


@dataclass(frozen=True)
class _Box:
    """The bins from `low` up to `high` in each column, with their released count."""

    node: int
    low: Array
    high: Array
    count: int


class _Tree:
    """The cuts so far. The children of node i are 2i and 2i + 1, and the root is 1."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self._depth = 0
        # An uncut node sends every row left, to itself.
        self._left = np.arange(2 * MOST_LEAVES)
        self._column = np.zeros(2 * MOST_LEAVES, np.int64)
        self._edge = np.full(2 * MOST_LEAVES, _STEPS, np.int32)

    def cut(self, node: int, column: int, edge: int) -> None:
        self._left[node], self._column[node], self._edge[node] = 2 * node, column, edge << _BIN_BITS
        self._depth = max(self._depth, node.bit_length())

    def histograms(self, points: Points, nodes: list[int]) -> Array:
        """Count the rows in each (node, column, bin)."""
        starts = np.full(2 * MOST_LEAVES, len(nodes) * _BINS)
        starts[nodes] = np.arange(len(nodes)) * _BINS
        columns, size = len(self.space), (len(nodes) + 1) * _BINS

        def add(vector: Array, chunk: Array) -> None:
            steps, found = self._locate(chunk)
            offsets = starts.take(found)
            for counts, bins in zip(vector.reshape(columns, size), steps >> _BIN_BITS, strict=True):
                counts += np.bincount(offsets + bins, minlength=size)

        counts = total(points, columns * size, add).reshape(columns, -1, _BINS)
        return counts.swapaxes(0, 1)[:-1]

    def sums(self, points: Points) -> Array:
        """Return a row for each node: its count, and then its sum in each column."""
        size = 2 * MOST_LEAVES

        def add(vector: Array, chunk: Array) -> None:
            steps, found = self._locate(chunk)
            for sums, weights in zip(vector.reshape(-1, size), (None, *steps), strict=True):
                # A chunk's sums are far below 2**53, so floats hold them exactly.
                sums += np.bincount(found, weights, size).astype(np.int64)

        return total(points, (len(self.space) + 1) * size, add).reshape(-1, size).T

    def _locate(self, chunk: Array) -> tuple[Array, Array]:
        scaled = self.space.scaled(chunk)
        scaled *= _STEPS
        scaled += NUDGE
        steps = np.minimum(scaled.astype(np.int32), _STEPS - 1)
        rows = np.arange(steps.shape[1])
        starts, nodes = self._column * len(rows), np.ones(len(rows), np.int64)
        for _ in range(self._depth):
            right = steps.take(starts.take(nodes) + rows) >= self._edge.take(nodes)
            nodes = self._left.take(nodes) + right
        return steps, nodes


def _grow(tree: _Tree, points: Points, budget: Budget) -> list[_Box]:
    """Cut a level at a time, with one pass over the rows for each, and return the leaves."""
    columns = len(tree.space)
    histograms = tree.histograms(points, [1])
    rows = budget.release_count(int(histograms[0, 0].sum()))
    # Fewer rows than this would leave a centre to the noise, or could be noise themselves.
    noise = max(4 * budget.sum_noise * math.sqrt(columns), 2 * budget.count_noise)
    smallest = max(rows / MOST_LEAVES, noise, 1)
    leaves = {1: _Box(1, np.zeros(columns, np.int64), np.where(tree.space.span, _BINS, 1), rows)}

    def worth_cutting(boxes: Iterable[_Box]) -> list[_Box]:
        return [b for b in boxes if b.count >= 2 * smallest and (b.high - b.low).max() > 1]

    boxes = worth_cutting(leaves.values())
    for level in range(LEVELS):
        if level and boxes:
            histograms = tree.histograms(points, [box.node for box in boxes])
        children: list[_Box] = []
        for box, histogram in zip(boxes, histograms, strict=False):
            column, edge, left, right = _cut(box, histogram, level, budget)
            if min(left.count, right.count) >= smallest:
                tree.cut(leaves.pop(box.node).node, column, edge)
                children += [left, right]
            elif budget.rho is not None:
                # The choice may have been bad luck, and the next level's is paid for already.
                children.append(box)
        leaves |= {child.node: child for child in children}
        boxes = worth_cutting(children)
    return list(leaves.values())


def _cut(box: _Box, histogram: Array, level: int, budget: Budget) -> tuple[int, int, _Box, _Box]:
    edges = np.arange(1, _BINS)
    columns, places = np.nonzero((box.low[:, None] < edges) & (edges < box.high[:, None]))
    scores = cut_scores(histogram, box.count)[columns, places]
    chosen = budget.release_choice(level, scores.ravel()) // len(_WINDOWS)
    column, edge = int(columns[chosen]), int(edges[places[chosen]])
    below, above = (int(side.sum()) for side in np.split(histogram[column], [edge]))
    left_high, right_low = box.high.copy(), box.low.copy()
    left_high[column] = right_low[column] = edge
    left = _Box(2 * box.node, box.low, left_high, budget.release_count(below))
    right = _Box(2 * box.node + 1, right_low, box.high, budget.release_count(above))
    return column, edge, left, right


def cut_scores(histogram: Array, released_count: int) -> Array:
    """Score each (column, inner edge, window) for being central, empty and wide."""
    below = np.zeros((len(histogram), _BINS + 1), np.int64)
    np.cumsum(histogram, axis=1, out=below[:, 1:])
    edges = np.arange(1, _BINS)[:, None]
    ends, starts = np.minimum(edges + _WINDOWS // 2, _BINS), np.maximum(edges - _WINDOWS // 2, 0)
    in_window = below[:, ends] - below[:, starts]
    smaller = np.minimum(below, below[:, -1:] - below)[:, 1:-1, None]
    centreness = np.minimum(11_520 * smaller, 512 * released_count + 5_376 * smaller)
    scores: Array = centreness - 16_000 * in_window + 25 * released_count * _WINDOWS
    return scores

"""DP-DBSCAN: count the rows in a grid, add noise, and join the cells where they are dense.

After "Approximate DBSCAN under Differential Privacy" (arXiv 2508.08749).

Why it is private. The grid and every threshold follow from public settings. A row moves one
cell's count by 1, and each cell, empty or not, gets discrete Laplace noise of scale 1/epsilon.
A sparse release has exactly the law of the full one with its low counts set to 0. The rest is
post-processing.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

import numpy as np

from oddfellows.algorithms.clustering import sampling
from oddfellows.algorithms.clustering.blocks import FullBlocks, SparseBlocks
from oddfellows.algorithms.clustering.grid import Grid, Sparse, find
from oddfellows.algorithms.clustering.regions import Regions
from oddfellows.algorithms.clustering.space import Chunks, Points, Space, spendable, total
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array
from oddfellows.mpc.randomness import Stream

FULL_CELLS = 1 << 22
_PHANTOMS = 1 << 16  # How many empty cells a sparse release is expected to hold, at most.
_CELLS_A_PASS = 1 << 21
_MOST_MIN_SAMPLES = 1 << 40


@dataclass(frozen=True)
class Dbscan:
    """The public plan of a fit."""

    grid: Grid
    epsilon: float
    least_count: int | None
    """The least noisy count that a sparse grid releases. None for a full grid."""
    density: float
    """How many rows a block holds at DBSCAN's density."""
    noise_bound: float
    """What the noise in a block rarely exceeds."""

    @staticmethod
    def plan(
        space: Space, epsilon: float, radius: float, min_samples: int, sites: int = 1
    ) -> Dbscan:
        """Plan for the sum of the grids of `sites` sites, each with noise of its own."""
        if not 0 < radius < 1e300:
            raise InputError(f"radius must be a positive number, found {radius:g}")
        if not 1 <= min_samples <= _MOST_MIN_SAMPLES:
            raise InputError(f"min_samples must be from 1 to 2^40, found {min_samples}")
        columns = len(space)
        for widening in (1, 1.25):
            relative_width = widening / math.sqrt(columns)
            grid = Grid(space, radius * relative_width)
            ball = math.pi ** (columns / 2) / math.gamma(columns / 2 + 1)
            density = min_samples * (3 * relative_width) ** columns / ball
            least_count, noise_bound = _noise(grid, epsilon, sites)
            drops_dense_cells = (least_count or 1) > max(density / 3**columns, 1)
            if noise_bound <= 2 * density and not drops_dense_cells:
                break
        return Dbscan(grid, epsilon, least_count, density, noise_bound)

    @property
    def space(self) -> Space:
        return self.grid.space

    def fit(self, points: Points) -> Regions:
        return self.join(self.release(points))

    def count(self, points: Points) -> Array:
        """Return the exact count of every cell of a full grid."""
        grid = self.grid
        return total(
            points, grid.size, lambda vector, chunk: np.add.at(vector, grid.cells(chunk), 1)
        )

    def release(self, points: Points) -> Array | Sparse:
        """Return the noisy counts."""
        if self.least_count is not None:
            return self._release_sparse(points, self.least_count)
        return self._with_noise(self.count(points))

    def join(self, counts: Array | Sparse) -> Regions:
        """Join core cells that share a face, and give them their border cells."""
        grid = self.grid
        blocks = (
            SparseBlocks(grid, counts) if isinstance(counts, Sparse) else FullBlocks(grid, counts)
        )
        cores = blocks.reaching(max(self.density + 0.75 * self.density**0.5, self.noise_bound))
        clusters = _components(grid, cores.cells)
        beside, owners = _surroundings(grid, cores)
        border = blocks.sums(beside) >= 0.75 * self.density
        cells = np.concatenate([cores.cells, beside[border]])
        clusters = np.concatenate([clusters, clusters[owners[border]]])
        return Regions.of_cells(grid, self.epsilon, cells, clusters)

    def _with_noise(self, counts: Array) -> Array:
        if (rate := spendable(self.epsilon)) is not None:
            counts += sampling.laplace(Stream(), rate, len(counts))
        return counts

    def _release_sparse(self, points: Points, least: int) -> Sparse:
        """Noise the occupied cells, and draw which empty ones would have passed too."""
        phantoms = self._phantoms(least)
        parts = []
        for occupied in _occupied(self.grid, points):
            phantoms = phantoms[~find(occupied.cells, phantoms.cells)[0]]
            noisy = Sparse(occupied.cells, self._with_noise(occupied.counts))
            parts.append(noisy[noisy.counts >= least])
        # The sum is sorted by cell, so its order does not show which cells hold rows.
        return Sparse.sum([*parts, phantoms])

    def _phantoms(self, least: int) -> Sparse:
        """Return the release of an empty table."""
        rate = spendable(self.epsilon)
        if rate is None:
            return Sparse.sum([])
        stream, ratio = Stream(), partial(sampling.decay, rate)

        def passing() -> Decimal:
            return sampling.decay(rate * least) / (1 + ratio())

        cells = sampling.successes(stream, passing, self.grid.size)
        return Sparse(cells, least + sampling.geometric(stream, ratio, len(cells)))


def _noise(grid: Grid, epsilon: float, sites: int) -> tuple[int | None, float]:
    """Return the least count that is released, and a Chernoff bound on a block's noise."""
    full, spent = grid.size <= FULL_CELLS, spendable(epsilon)
    if spent is None:
        return None if full else 1, 0.0
    rate = float(spent)
    ratio, tilts = math.exp(-rate), rate * np.arange(1, 100) / 100
    least = None
    if full:
        moments = math.expm1(-rate) ** 2 / (np.expm1(tilts - rate) * np.expm1(-tilts - rate))
    else:
        least = max(math.ceil(math.log(grid.size / _PHANTOMS / (1 + ratio)) / rate), 1)
        tails = math.expm1(-rate) * np.exp(least * (tilts - rate)) / np.expm1(tilts - rate)
        moments = 1 + (tails - math.exp(-rate * least)) / (1 + ratio)
    samples = sites * 3 ** len(grid.space)
    return least, float(((samples * np.log(moments) + math.log1p(grid.size / 4)) / tilts).min())


def _occupied(grid: Grid, points: Points) -> Iterator[Sparse]:
    """Yield the exact counts of the occupied cells, in as many passes as bounded memory takes."""

    def step(first: int, chunks: Chunks) -> Chunks:
        cells = map(grid.cells, chunks)
        found = _lowest(Sparse(*np.unique(c[c >= first], return_counts=True)) for c in cells)
        yield np.concatenate([found.cells, found.counts])

    first = 0
    while True:
        found = _lowest(Sparse(*both.reshape(2, -1)) for both in points(partial(step, first)))
        yield found
        if len(found) < _CELLS_A_PASS:
            return
        first = int(found.cells[-1]) + 1


def _lowest(parts: Iterable[Sparse]) -> Sparse:
    """Add up counts, of the lowest cells only."""
    held: list[Sparse] = []
    size = 0
    for part in parts:
        held.append(part)
        size += len(part)
        if size > 1.5 * _CELLS_A_PASS:
            held = [Sparse.sum(held)[:_CELLS_A_PASS]]
            size = len(held[0])
    return Sparse.sum(held)[:_CELLS_A_PASS]


def _components(grid: Grid, cells: Array) -> Array:
    """Number the groups of cells that share faces, in the order of their lowest cells."""
    pairs = []
    for inner, neighbours in grid.faces(cells, [1]):
        found, places = find(cells, neighbours)
        pairs.append(np.stack([inner[found], places]))
    links, roots = np.concatenate(pairs, axis=1), np.arange(len(cells))
    while links.size:
        np.minimum.at(roots, links.max(axis=0), links.min(axis=0))
        while not np.array_equal(above := roots[roots], roots):
            roots = above
        links = roots[links]
        links = links.compress(links[0] != links[1], axis=1)
    numbers: Array = np.cumsum(roots == np.arange(len(cells))) - 1
    return numbers.take(roots)


def _surroundings(grid: Grid, cores: Sparse) -> tuple[Array, Array]:
    """Return the other cells that touch a core cell, and the fullest such core cell of each."""
    pairs = []
    for inner, neighbours in grid.faces(cores.cells, [-1, 1]):
        outside = ~find(cores.cells, neighbours)[0]
        pairs.append(np.stack([neighbours[outside], inner[outside]]))
    cells, owners = np.concatenate(pairs, axis=1)
    order = np.lexsort((owners, -cores.counts[owners], cells))
    cells, firsts = np.unique(cells[order], return_index=True)
    return cells, owners[order[firsts]]

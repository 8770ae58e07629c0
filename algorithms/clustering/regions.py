"""DP-DBSCAN's model: the cells of each cluster. A point in any other cell is noise."""

from dataclasses import dataclass, replace

import numpy as np

from oddfellows.algorithms.clustering.grid import Grid
from oddfellows.algorithms.clustering.space import NOISE, Space, label_rows
from oddfellows.mpc.network import Array


@dataclass(frozen=True, eq=False)
class Regions:
    """Runs of cells along the grid's last axis, in rising order, each in one cluster."""

    grid: Grid
    epsilon: float
    starts: Array
    lengths: Array
    clusters: Array

    @staticmethod
    def of_cells(grid: Grid, epsilon: float, cells: Array, clusters: Array) -> Regions:
        order = np.argsort(cells, kind="stable")
        cells, clusters = cells[order], clusters[order]
        begins = cells % grid.shape[-1] == 0
        begins[:1] = True
        begins[1:] |= (np.diff(cells) != 1) | (np.diff(clusters) != 0)
        firsts = np.flatnonzero(begins)
        lengths = np.diff(firsts, append=len(cells))
        return Regions(grid, epsilon, cells[firsts], lengths, clusters[firsts])

    @property
    def space(self) -> Space:
        return self.grid.space

    @property
    def cluster_count(self) -> int:
        return int(self.clusters.max(initial=NOISE)) + 1

    def predict(self, table: Array) -> Array:
        # Every run is followed by one of noise, which may be empty.
        edges = np.stack([self.starts, self.starts + self.lengths], axis=1).ravel()
        labels = np.full(len(edges) + 1, NOISE)
        labels[1::2] = self.clusters
        if self.grid.size <= 4 * len(table):  # Then a label for every cell beats searching.
            by_cell = np.repeat(labels, np.diff(edges, prepend=0, append=self.grid.size))
            return label_rows(table, lambda chunk: by_cell.take(self.grid.cells(chunk)))

        def search(chunk: Array) -> Array:
            cells = self.grid.cells(chunk)
            order = cells.argsort()  # Rising keys are found several times faster.
            cells[order] = labels.take(edges.searchsorted(cells.take(order), "right"))
            return cells

        return label_rows(table, search)

    def largest(self, most: int) -> Regions:
        """Keep the clusters with the most cells, in their order, and make the rest noise."""
        sizes = np.bincount(self.clusters, self.lengths)
        kept = np.isin(self.clusters, np.argsort(-sizes, kind="stable")[:most])
        _, clusters = np.unique(self.clusters[kept], return_inverse=True)
        return replace(
            self, starts=self.starts[kept], lengths=self.lengths[kept], clusters=clusters
        )

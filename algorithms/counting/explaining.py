"""Why a row was flagged, and how sure that is. A site works these out from what it already has."""

from dataclasses import replace

import numpy as np

from oddfellows.algorithms.counting.grids import Codes, row_count
from oddfellows.algorithms.counting.model import Model
from oddfellows.algorithms.outcome import Reason
from oddfellows.mpc.network import Array

REASONS = 3
REDRAWS = 20
BORDERLINE = 0.2
"""A row is borderline if at least this share of other noise would have left it out."""


def reasons(model: Model, codes: Codes) -> list[list[Reason]]:
    """Return each row's rarest values, with their frequency among all the rows counted."""
    tallies = [lookup.tally for lookup in model.lookups]
    rows = row_count(model.tallies)
    cells = np.stack([tally.grid.cells(codes) for tally in tallies], axis=1)
    counts = np.stack([t.counts[at] for t, at in zip(tallies, cells.T, strict=True)], axis=1)
    # Noise can hide even the row itself.
    frequencies = (counts.clip(1) / rows).clip(max=1)

    def rarest(row: int, order: list[int]) -> list[Reason]:
        found: dict[str, Reason] = {}
        for at in order:
            grid = tallies[at].grid
            if grid.name not in found:
                value, frequency = grid.label(cells[row, at]), frequencies[row, at]
                found[grid.name] = Reason(column=grid.name, value=value, frequency=frequency)
            if len(found) == REASONS:
                break
        return list(found.values())

    return [rarest(row, order) for row, order in enumerate(counts.argsort(kind="stable").tolist())]


def redrawn_ranks(model: Model, codes: Codes) -> Array:
    """Return these rows' ranks among themselves, from 0, under each of several other noises.

    The noise here is make-believe and protects nothing, so it comes from the public seed.
    """
    cells = [lookup.tally.grid.cells(codes) for lookup in model.lookups]
    scores = np.tile(model.scores(codes).astype(np.int64), (REDRAWS, 1))
    scores -= sum(lookup.scores[at] for lookup, at in zip(model.lookups, cells, strict=True))
    ends = np.cumsum([tally.grid.size for tally in model.tallies])
    for draw, redrawn in enumerate(scores):
        first, second = np.log1p(-model.setting.uniform(f"redraw {draw}", 2, int(ends[-1])))
        noises = iter(np.split(first - second, ends[:-1]))
        released = [
            [replace(t, counts=t.counts + (t.noise * next(noises)).astype(int)) for t in tallies]
            for tallies in model.released
        ]
        for lookup, at in zip(model.detector.lookups(model.setting, released), cells, strict=True):
            redrawn += lookup.scores[at]
    return np.argsort(np.argsort(-scores, kind="stable"))


def borderline(ranks: Array, flagged: int) -> Array:
    """Say which of the first `flagged` rows would often have given way to one that was not."""
    doubts: Array = (ranks[:, :flagged] >= flagged).mean(axis=0) >= BORDERLINE
    return doubts

"""Why a row was flagged, and how sure that is. A site works these out from what it already has."""

from dataclasses import replace
from functools import cache

import numpy as np

from oddfellows.algorithms.counting.detector import Lookup, Released
from oddfellows.algorithms.counting.grids import Codes, Tally, row_count
from oddfellows.algorithms.counting.model import Model
from oddfellows.algorithms.outcome import Reason
from oddfellows.mpc.network import Array

REASONS = 3
REFITS, FLIPS = 4, 8
BORDERLINE = 0.2
"""A row is borderline if at least this share of other noise would have left it out."""


def reasons(model: Model, codes: Codes) -> list[list[Reason]]:
    """Return each row's rarest values, with their frequency among all the rows counted.

    Where a detector counts combinations of values, the one that raised the score most comes last.
    """
    rows = row_count(model.tallies)
    singles = [lookup for lookup in model.lookups if len(lookup.tally.grid.sides) == 1]
    combined = [lookup for lookup in model.lookups if len(lookup.tally.grid.sides) > 1]

    found = _strongest(singles, codes, rows, REASONS - bool(combined), by_rarity=True)
    if combined:
        last = _strongest(combined, codes, rows, 1, by_rarity=False)
        found = [values + combination for values, combination in zip(found, last, strict=True)]
    return found


def _strongest(
    lookups: list[Lookup], codes: Codes, rows: float, count: int, *, by_rarity: bool
) -> list[list[Reason]]:
    """Counts within the noise are all equally rare, and what each added to the score decides."""
    noise = max(lookup.tally.noise for lookup in lookups)
    cells = np.stack([lookup.tally.grid.cells(codes) for lookup in lookups])
    places = list(zip(lookups, cells, strict=True))
    keys = [np.stack([_typical(lookup) - lookup.scores[at] for lookup, at in places])]
    if by_rarity:
        keys.append(np.stack([lookup.tally.counts[at] for lookup, at in places]).clip(3 * noise))
    reason = cache(lambda at, cell: _reason(lookups[at].tally, cell, rows))
    chosen = np.lexsort(keys, axis=0)[:count].T.tolist()
    return [[reason(at, int(cells[at, row])) for at in ats] for row, ats in enumerate(chosen)]


def _reason(tally: Tally, cell: int, rows: float) -> Reason:
    count = max(int(tally.counts[cell]), tally.noise, 1)  # Less than the noise cannot be measured.
    value = tally.grid.label(cell)
    return Reason(column=tally.grid.name, value=value, frequency=min(count / rows, 1))


def _typical(lookup: Lookup) -> float:
    return float(np.average(lookup.scores, weights=lookup.tally.counts.clip(0) + 1e-9))


def redrawn_ranks(model: Model, codes: Codes) -> Array:
    """Return these rows' ranks among themselves, from 0, under each of many other noises.

    Refitting is slow, so each refit serves several times, with its changes flipped at random.
    """
    cells = [lookup.tally.grid.cells(codes) for lookup in model.lookups]
    scores = np.tile(model.scores(codes).astype(np.int64), (REFITS, FLIPS, 1))
    signs = np.where(model.setting.uniform("flips", REFITS, len(cells), FLIPS, 1) < 0.5, -1, 1)
    for refit in range(REFITS):
        others = model.detector.lookups(model.setting, _with_more_noise(model, refit))
        for lookup, other, at, sign in zip(model.lookups, others, cells, signs[refit], strict=True):
            scores[refit] += sign * (other.scores[at] - lookup.scores[at])
    return np.argsort(np.argsort(-np.concatenate(scores), kind="stable"))


def _with_more_noise(model: Model, draw: int) -> Released:
    """This noise is make-believe and protects nothing, so it comes from the public seed."""
    ends = np.cumsum([tally.grid.size for tally in model.tallies])
    first, second = np.log1p(-model.setting.uniform(f"noise {draw}", 2, int(ends[-1])))
    noises = iter(np.split(first - second, ends[:-1]))

    def blurred(tally: Tally) -> Tally:
        return replace(tally, counts=tally.counts + np.rint(tally.noise * next(noises)).astype(int))

    return [list(map(blurred, tallies)) for tallies in model.released]


def borderline(ranks: Array, flagged: int) -> Array:
    """Say which of the first `flagged` rows would often have given way to one that was not."""
    doubts: Array = (ranks[:, :flagged] >= flagged).mean(axis=0) >= BORDERLINE
    return doubts

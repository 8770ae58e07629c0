"""What a result should say about itself. All but `on_ties` rest on released counts alone."""

import math
from collections.abc import Iterator, Sequence

from oddfellows.algorithms.columns import Clustered, Ranged
from oddfellows.algorithms.counting.grids import Tally, row_count
from oddfellows.algorithms.counting.model import Model
from oddfellows.algorithms.job import Job
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array

SWAMPED = 0.025
"""Noise of this share of the rows hides the difference between rare values and common ones."""


def on_job(job: Job, model: Model) -> list[str]:
    return [_rule(job), *_on_noise(job, model), *_on_unused_columns(model)]


def on_ties(scores: Array, flagged: int) -> list[str]:
    """`scores` are a site's highest, in falling order, of which the first `flagged` were."""
    if 0 < flagged < len(scores) and scores[flagged - 1] == scores[flagged]:
        return [
            "Ties decided the cutoff: some rows that were left out score the same as some that "
            "were flagged, and are just as unusual. More columns, or finer ones, tell rows apart."
        ]
    return []


def check_declarations(job: Job, tallies: Sequence[Tally]) -> None:
    """Fail if released counts show, beyond doubt, that a column mostly fails its declaration."""
    for tally in tallies:
        if len(tally.grid.sides) != 1 or (column := job.columns[tally.grid.name]).other:
            continue
        *declared, unmatched, _missing = tally.counts.tolist()
        if isinstance(column, Ranged):
            below, *declared, above = declared
            unmatched += below + above
        doubt = tally.noise * (20 + 8 * math.sqrt(len(declared)))
        if unmatched - sum(declared) > doubt:
            fits = "numbers" if isinstance(column, Clustered) else "what the job declares"
            raise InputError(
                f"column {tally.grid.name!r}: the pooled counts show that most of its values "
                f"are not {fits}",
                hint="have each site run `oddfellows party check`, which shows what does not "
                "match; if that is expected, add `other = true` to the column",
            )


def _rule(job: Job) -> str:
    rule = {
        "exact": f"Exact cutoff: the {job.top:,} highest scores of all sites are flagged. "
        "Which rows those are is not differentially private.",
        "private": f"Private cutoff: about {job.top:,} of the highest scores of all sites are "
        "flagged, by a histogram of the scores.",
        "site": f"Site cutoff: each site's own {job.top:,} highest scores are flagged.",
    }[job.cutoff]
    return f"{rule} A rule of this kind flags rows in clean data too."


def _on_noise(job: Job, model: Model) -> Iterator[str]:
    noise = max(lookup.tally.noise for lookup in model.lookups)
    rows = row_count(model.tallies)
    if job.epsilon and noise > SWAMPED * rows:
        # The row count is noisy too, and says little where the noise is as large.
        enough = job.epsilon * noise / (SWAMPED * max(rows, noise))
        yield (
            f"Epsilon {job.epsilon:g} is too small for this table: each count is off by about "
            f"{noise:,.0f}, beside roughly {rows:,.0f} rows, so noise decides much of the ranking. "
            f"Use an epsilon of {_round_up(enough):g} or more, fewer columns, or more rows."
        )


def _on_unused_columns(model: Model) -> Iterator[str]:
    used = {side.axis.name for lookup in model.lookups for side in lookup.tally.grid.sides}
    if unused := [axis.name for axis in model.setting.axes if axis.name not in used]:
        yield (
            f"Epsilon did not pay for every column, and these played no part: {', '.join(unused)}. "
            "A larger epsilon brings them in, and another `seed` picks others."
        )


def _round_up(number: float) -> float:
    """Round up to one significant digit."""
    unit: float = 10.0 ** math.floor(math.log10(number))
    return math.ceil(number / unit) * unit

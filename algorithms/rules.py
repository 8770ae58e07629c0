"""Which of a job's settings go together. A setting that would be ignored is an error."""

import math
import pkgutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from oddfellows.algorithms import limits
from oddfellows.algorithms.columns import Clustered, Column, Vector
from oddfellows.algorithms.documents import suggest
from oddfellows.algorithms.spelling import fold
from oddfellows.mpc.errors import InputError

if TYPE_CHECKING:
    from oddfellows.algorithms.job import Job

Problems = Iterator[tuple[str, str]]
"""Each is a cause and the next step."""


def algorithm_names() -> list[str]:
    """Each file in `detectors/` is a count-based algorithm. None of them is imported here."""
    files = pkgutil.iter_modules([str(Path(__file__).with_name("detectors"))])
    return [*(file.name for file in files if not file.name.startswith("_")), "knn", "knn-query"]


def check_rules(job: Job, where: str, written: Collection[str]) -> None:
    """Raise the job's first problem. `written` holds the keys that its author spelt out."""
    for cause, hint in _problems(job, written):
        raise InputError(f"{where}: {cause}", hint=hint)


def check_column_count(count: int, where: str) -> None:
    if count > limits.COLUMNS:
        raise InputError(
            f"{where} has {count:,} columns, and the limit is {limits.COLUMNS:,}",
            hint="leave some out",
        )


def _problems(job: Job, written: Collection[str]) -> Problems:
    if job.algorithm not in algorithm_names():
        yield f"unknown algorithm {job.algorithm!r}", suggest(job.algorithm, algorithm_names())
    yield from _misplaced(job, written)
    yield from _missing(job)
    yield from _out_of_range(job)
    yield from _names(job)
    for name, column in job.columns.items():
        for cause, hint in _column_problems(job, column):
            yield f"column {name!r}: {cause}", hint


def _misplaced(job: Job, written: Collection[str]) -> Problems:
    query = job.algorithm == "knn-query"
    scopes = {
        "epsilon": (_has_noise(job), "count-based jobs that are not vertical"),
        "cutoff": (
            job.counts_values and job.partition == "horizontal" and job.reveal == "owner",
            'horizontal count-based jobs with reveal = "owner"',
        ),
        "shuffle": (job.cutoff == "exact", 'jobs with cutoff = "exact"'),
        "seed": (job.counts_values, "count-based jobs"),
        "top": (not query, "jobs that rank outliers; knn-query takes `neighbours`"),
        "reveal": (not query, "jobs that rank outliers; knn-query answers its asker alone"),
        "neighbours": (not job.counts_values, "knn and knn-query"),
        "asker": (query, "knn-query"),
        "within": (query, "knn-query"),
        "servers": (job.partition == "outsourced", 'jobs with partition = "outsourced"'),
    }
    # Spelling out another default changes nothing, but either of these passes for the other.
    given = {*job.model_dump(include=set(scopes), exclude_defaults=True)}
    given |= {"top", "neighbours"}.intersection(written)
    for key, (applies, scope) in scopes.items():
        if key in given and not applies:
            yield f"`{key}` does not apply to this job", f"remove it: it is for {scope}"


def _has_noise(job: Job) -> bool:
    return job.counts_values and job.partition != "vertical"


def _missing(job: Job) -> Problems:
    if not job.columns:
        yield "no columns are declared", "list them under [columns], or run `oddfellows job init`"
    if job.epsilon is None and _has_noise(job):
        yield "`epsilon` is missing", "add `epsilon = 1.0`; a smaller one is more private"
    if job.id is None and job.partition == "vertical":
        yield "a vertical job needs `id`", 'add `id = "..."`, the column that joins the tables'
    if job.asker is None and job.algorithm == "knn-query":
        yield "knn-query needs `asker`", 'add `asker = "..."`, the party that holds the queries'
    if job.partition == "outsourced" and len(set(job.servers or ())) != 2:
        yield "an outsourced job needs two different `servers`", 'add `servers = ["A", "B"]`'


def _out_of_range(job: Job) -> Problems:
    if job.epsilon is not None and not job.epsilon > 0:
        yield (
            f"`epsilon` must be above 0, and is {job.epsilon}",
            "use 1.0, say, or inf for no noise",
        )
    for key, count in (("top", job.top), ("neighbours", job.neighbours)):
        if not 1 <= count <= limits.TOP:
            yield f"`{key}` is {count:,}", f"use a number from 1 to the limit of {limits.TOP:,}"
    if job.within is not None and not 0 <= job.within < math.inf:
        yield f"`within` is {job.within}", "use a finite squared distance of 0 or more"
    if not 0 <= job.seed < 2**63:
        yield f"`seed` is {job.seed}", "use a whole number from 0 to 2^63 - 1"
    if len(job.table_columns) > limits.COLUMNS:
        yield f"it reads more than the limit of {limits.COLUMNS:,} columns", "leave some out"


def _names(job: Job) -> Problems:
    seen: dict[str, str] = {}
    for name in job.named_columns:
        key = fold(name)
        if not key:
            yield "a column has a blank name", "name it as the tables do"
        if key in seen and name == job.id:
            yield f"{name!r} is both the `id` and a column", "remove it from [columns]"
        if key in seen:
            yield f"{seen[key]!r} and {name!r} name the same column", "keep one of them"
        seen[key] = name


def _column_problems(job: Job, column: Column) -> Problems:
    if job.counts_values:
        misplaced, scope = ["step", "weight"], "knn and knn-query"
    else:
        misplaced, scope = ["bins"], "count-based jobs"
    for key in misplaced:
        if getattr(column, key, None) is not None:
            yield f"`{key}` does not apply to {job.algorithm}", f"remove it: it is for {scope}"
    if isinstance(column, Vector) and job.counts_values:
        yield f"{job.algorithm} cannot count vectors", 'remove it, or use algorithm = "knn"'
    if isinstance(column, Clustered) and not job.counts_values:
        yield f"{job.algorithm} takes no cluster columns", "declare its numbers by `range`"

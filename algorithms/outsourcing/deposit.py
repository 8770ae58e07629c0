"""One owner's table as a server holds it: a public layout, and arrays of random shares."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, cast

import numpy as np
from pydantic import Field

from oddfellows.algorithms.columns import Column, Ranged
from oddfellows.algorithms.counting.axes import Steps
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.knn.metric import Metric, metric_of
from oddfellows.algorithms.outcome import Record
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array

MOST_ROWS = 1 << 22
"""Of all the owners in a job."""
MOST_VALUES = 10**8
"""Of one owner."""

Form = Literal["counts", "knn", "knn-query"]
"""A table is encoded and ordered anew for each kind of job."""


class Part(Record):
    form: Form
    name: str
    bits: Literal[32, 64]
    shape: tuple[Annotated[int, Field(ge=0)], ...]

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.bits // 8


class Layout(Record):
    job: Job
    """The job whose `id`, columns and `neighbours` the table was encoded by."""
    parts: tuple[Part, ...]

    @property
    def bytes(self) -> int:
        return sum(part.bytes for part in self.parts)

    @property
    def forms(self) -> list[Form]:
        return list(dict.fromkeys(part.form for part in self.parts))

    def arrays(self, shares: Array, form: Form) -> dict[str, Array]:
        """Cut one form's arrays out of the bytes of all the parts."""
        found, start = {}, 0
        for part in self.parts:
            data = shares[start : (start := start + part.bytes)]
            if part.form == form:
                found[part.name] = data.view(f"<u{part.bits // 8}").reshape(part.shape)
        return found

    def check(self, owner: str, job: Job) -> None:
        """Raise `InputError` unless the job can be run on these shares."""
        for cause in self._mismatches(job):
            raise InputError(
                f"{owner}'s dataset {job.dataset!r} was outsourced {cause}",
                hint=f"change the job, or have {owner} run `oddfellows outsource` with this one",
            )

    def _mismatches(self, job: Job) -> Iterator[str]:
        stored = self.job
        if form_of(job) not in self.forms:
            yield f"in no form that {job.algorithm} can use"
        if job.id != stored.id:
            yield f"with the id {stored.id!r}" if stored.id else "without an `id`"
        for name, column in job.columns.items():
            if name not in stored.columns:
                yield f"without the column {name!r}"
            if _encoding(job, column) != _encoding(job, stored.columns[name]):
                yield f"under another declaration of {name!r}"
        if not job.counts_values and (more := set(stored.columns).difference(job.columns)):
            yield f"for distances that also take in {min(more)!r}"
        if job.algorithm == "knn" and job.neighbours > stored.neighbours:
            yield f"for knn with {stored.neighbours} `neighbours` at most"


@dataclass(frozen=True)
class Deposit:
    """One server's shares of an owner's table, in the form that a job needs."""

    owner: str
    upload: str
    """Random hexadecimal digits, the same at both servers if their shares belong together."""
    layout: Layout
    arrays: Mapping[str, Array] = field(repr=False)

    @property
    def rows(self) -> int:
        return len(self.arrays["ids"])


def form_of(job: Job) -> Form:
    return "counts" if job.counts_values else cast(Form, job.algorithm)


def stored_metric(job: Job) -> Metric:
    """Owners may have listed the columns in different orders."""
    return metric_of(dict(sorted(job.columns.items())))


def joined(deposits: list[Deposit], name: str, axis: int = 0) -> Array:
    """Lay the owners' shares of one part end to end."""
    return np.concatenate([deposit.arrays[name] for deposit in deposits], axis)


def _encoding(job: Job, column: Column) -> object:
    """All of a declaration that decides what is stored for this kind of job."""
    if not job.counts_values:
        return column.model_dump(exclude={"other", "bins"})
    steps = Steps.of("", column).steps if isinstance(column, Ranged) else None
    return column.model_dump(exclude={"other", "bins", "step", "weight"}), steps

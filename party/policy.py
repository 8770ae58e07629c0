"""What may be asked of one dataset. Whatever it does not grant is refused."""

import json
import logging
import math
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Annotated, get_args

from pydantic import BaseModel, ConfigDict, Field, StrictBool, field_validator

from oddfellows.algorithms.columns import Clustered
from oddfellows.algorithms.documents import suggest
from oddfellows.algorithms.job import Job, Reveal
from oddfellows.algorithms.plan import Cost
from oddfellows.algorithms.rules import algorithm_names
from oddfellows.algorithms.spelling import fold
from oddfellows.mpc.errors import RefusedError

log = logging.getLogger(__name__)

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]
Count = Annotated[int, Field(ge=0, strict=True)]
Objections = Iterator[tuple[str, str]]
"""Each is a cause, and the line of party.toml that would lift it."""

RATIONS = {
    "epsilon": "budget",
    "delta": "delta_budget",
    "exact_jobs": "exact_jobs",
    "queries": "max_queries",
}
"""Each part of a `Cost` that adds up over jobs, and the setting that caps it."""

_ID_NAME = re.compile(r"(.*[\W_])?id")


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    columns: tuple[str, ...] = ()
    id: str | None = None
    """The one column whose cells may leave the site, as the names of rows."""
    algorithms: tuple[str, ...] = ()
    budget: Amount = 0
    delta_budget: Amount = 0
    exact_jobs: Count = 0
    exact_counts: StrictBool = False
    reveal: Reveal = "owner"
    max_top: Count | None = None
    approval: StrictBool = False
    askers: tuple[str, ...] = ()
    max_queries: Count = 0
    servers: tuple[str, ...] = ()
    """Helpers that are trusted not to collude, whatever the roster's `collusion` says."""

    @field_validator("algorithms")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in set(names).difference(algorithm_names()):
            raise ValueError(f"unknown algorithm {name!r}; {suggest(name, algorithm_names())}")
        return names

    def allowance(self, part: str) -> Fraction:
        """The total of one of the `RATIONS`, as it was written."""
        return Fraction(str(getattr(self, RATIONS[part])))

    def readable(self, job: Job) -> Job:
        """The job without the columns that may not be read: in a vertical job, others' columns."""
        barred = set(self._unlisted(job))
        columns = {
            name: column
            for name, column in job.columns.items()
            if barred.isdisjoint(column.of if isinstance(column, Clustered) else [name])
        }
        return job.model_copy(update={"columns": columns})

    def check(self, owner: str, job: Job, cost: Cost, used: Cost) -> None:
        """Refuse, with every reason, unless the job is allowed on top of what is `used`."""
        objections = [*self._scope(owner, job, cost), *self._rations(cost, used)]
        if objections:
            causes, lines = zip(*objections, strict=True)
            raise RefusedError(
                f"{owner} refuses the job: {'; '.join(causes)}",
                hint=f"to allow it, {owner} would put under [datasets.{job.dataset}] "
                "in its party.toml:" + "".join(f"\n  {line}" for line in lines),
            )

    def _scope(self, owner: str, job: Job, cost: Cost) -> Objections:
        if job.algorithm not in self.algorithms:
            yield f"{job.algorithm} is not allowed", _adding("algorithms", [job.algorithm])
        if barred := self._barred_columns(job):
            yield f"it may not read {', '.join(map(repr, barred))}", _adding("columns", barred)
        levels = get_args(Reveal)
        if levels.index(job.reveal) > levels.index(self.reveal):
            yield f"the coordinator may not hear {job.reveal}", f'reveal = "{job.reveal}"'
        if job.id and _sends_ids(owner, job) and fold(job.id) != self.disclosable_id():
            yield f"it may not disclose {job.id!r} as an id", f"id = {_written(job.id)}"
        if cost.exact_counts and not self.exact_counts:
            yield "counts without noise are not allowed", "exact_counts = true"
        key, top = ("neighbours", job.neighbours) if job.asker else ("top", job.top)
        if self.max_top is not None and top > self.max_top:
            yield f"`{key}` may be {self.max_top} at most", f"max_top = {top}"
        if job.asker and job.asker != owner and job.asker not in self.askers:
            yield f"{job.asker} may not query it", _adding("askers", [job.asker])
        if job.servers and not set(job.servers) <= set(self.servers):
            cause = f"{' and '.join(job.servers)} could read its table if they colluded"
            yield cause, _adding("servers", list(job.servers))

    def disclosable_id(self) -> str | None:
        """If a job chose it, the "ids" that it reveals could be the cells of any column."""
        if self.id:
            return fold(self.id)
        return next(filter(_ID_NAME.fullmatch, map(fold, self.columns)), None)

    def _barred_columns(self, job: Job) -> list[str]:
        barred = self._unlisted(job)
        if job.partition == "vertical" and self.readable(job).columns:
            return [name for name in barred if name == job.id]
        return barred

    def _unlisted(self, job: Job) -> list[str]:
        listed = set(map(fold, self.columns))
        return [name for name in job.named_columns if fold(name) not in listed]

    def _rations(self, cost: Cost, used: Cost) -> Objections:
        for part, setting in RATIONS.items():
            asked, taken = getattr(cost, part), getattr(used, part)
            left = max(self.allowance(part) - taken, Fraction(0))
            if asked > left and part == "queries":
                # The coordinator hears a refusal, and may not learn how many queries there are.
                log.warning("a job asked %d queries, and %d are left", asked, left)
                yield "`max_queries` has too few left", "max_queries = ...  (its log says how many)"
            elif asked > left:
                yield (
                    f"it needs {show_amount(asked)} of `{setting}`, "
                    f"which has {show_amount(left)} left",
                    f"{setting} = {show_amount(taken + asked)}",
                )


def show_amount(amount: Fraction | int) -> str:
    """A short decimal that is no less than the amount."""
    if amount.denominator == 1:
        return str(amount)
    nearest = float(amount)
    return str(nearest if Fraction(str(nearest)) >= amount else math.nextafter(nearest, math.inf))


def _sends_ids(owner: str, job: Job) -> bool:
    return job.reveal == "ids" or (job.asker not in (None, owner) and job.within is None)


def _written(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


def _adding(setting: str, names: list[str]) -> str:
    # What is already allowed is the site's own business, so it is not quoted.
    return f"{setting} = [..., {_written(names)[1:]}"

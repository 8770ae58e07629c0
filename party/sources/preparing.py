"""One batch, from any source, made ready for a job's encoder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from oddfellows.algorithms.columns import Clustered, Column, Ranged
from oddfellows.algorithms.encoding import ids
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.spelling import fold
from oddfellows.algorithms.table import ID
from oddfellows.party.sources.checks import Tally, verify_reading, verify_text
from oddfellows.party.sources.cleaning import cleaners, valid_text
from oddfellows.party.sources.parts import Part, Request

BLANK_ID = "give every row an id, or leave out rows of totals or notes with `footer`"
REPEATED_ID = "give each row an id of its own, or name another column as the job's `id`"


@dataclass(frozen=True)
class Wanted:
    """The columns to read, under the job's names."""

    names: Sequence[str]
    key: str | None = None
    declared: Mapping[str, Column] = field(default_factory=dict)
    shared_out: bool = False
    """Whether each site holds only some of `names`."""
    may_be_queries: bool = False

    @classmethod
    def by(cls, job: Job) -> Wanted:
        declared: dict[str, Column] = {}
        for name, column in job.columns.items():
            if isinstance(column, Clustered):
                declared = {axis: Ranged(range=ends) for axis, ends in column.of.items()} | declared
            else:
                declared[name] = column
        return cls(
            job.table_columns,
            job.id,
            declared,
            job.partition == "vertical",
            job.algorithm == "knn-query",
        )

    @property
    def read(self) -> list[str]:
        """The id, if there is one, and then the others."""
        return list(dict.fromkeys([self.key, *self.names] if self.key else self.names))

    def held_by(self, part: Part, request: Request) -> Wanted:
        if not self.shared_out:
            return self
        held = request.locate(part.header)
        return replace(self, names=[name for name in self.names if fold(name) in held])


class Preparation:
    """Takes batches that start with the columns of `wanted.read`, and notes what they hold."""

    def __init__(self, wanted: Wanted, request: Request) -> None:
        self._wanted, self._request = wanted, request
        self._positions = {name: at for at, name in enumerate(wanted.read)}
        self.cleaners = cleaners(wanted.names, wanted.declared, request.source)
        self.tallies = {name: Tally() for name in wanted.names}
        self.seen_in_ids: dict[str, str] = {}

    def __call__(self, raw: pa.RecordBatch, rows_before: int) -> pa.RecordBatch:
        columns = [self.ids(raw, rows_before)]
        for name, clean in self.cleaners.items():
            columns.append(clean(raw.column(self._positions[name])))
            if self._request.strict:
                self.tallies[name].add(columns[-1], clean.column)
        return pa.RecordBatch.from_arrays(columns, [ID, *self.cleaners])

    def ids(self, raw: pa.RecordBatch, rows_before: int) -> pa.Array:
        if self._wanted.key is None:
            return pa.arange(rows_before + 1, rows_before + 1 + len(raw)).cast(pa.string())
        return ids(valid_text(raw.column(0), self.seen_in_ids))

    def empty(self) -> pa.RecordBatch:
        names = [ID, *self.cleaners]
        return pa.RecordBatch.from_arrays([pa.nulls(0, pa.string())] * len(names), names)

    def verify(self, place: str) -> None:
        verify_text(str(self._wanted.key), self.seen_in_ids, place, self._request)
        for name, cleaner in self.cleaners.items():
            verify_reading(name, cleaner, place, self._request)
            self.tallies[name].verify(name, cleaner.column, place, self._wanted.may_be_queries)

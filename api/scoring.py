"""Newly arrived rows, scored at a site by a past job's released counts."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

import pyarrow as pa

from oddfellows.algorithms.counting.passes import SCORES
from oddfellows.algorithms.counting.rescoring import rescore
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.table import Batches
from oddfellows.mpc.errors import TableError
from oddfellows.party.results import SiteResult
from oddfellows.party.sources import Source, open_table


@contextmanager
def scoring(
    result: SiteResult, rows: Source, scratch: Path, warn: Callable[[str], None]
) -> Iterator[Batches]:
    """Yield `id` and `score` in at least one batch.

    A column that mostly fails its declaration is only a warning: every new row may be unusual.
    """
    with ExitStack() as stack:

        def read(job: Job) -> Batches:
            opening = open_table(rows, job, folder=Path(), scratch=scratch, strict=True)
            return rescore(result.job, result.kept, stack.enter_context(opening))

        try:
            scores = read(result.job)
        except TableError as mismatch:
            scores = read(_expecting_anything(result.job))
            warn(mismatch.message)
        yield chain([pa.RecordBatch.from_pylist([], SCORES)], scores)


def _expecting_anything(job: Job) -> Job:
    columns = {name: one.model_copy(update={"other": True}) for name, one in job.columns.items()}
    return job.model_copy(update={"columns": columns})

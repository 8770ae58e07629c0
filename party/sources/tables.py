"""Opening and checking a site's table."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol

from oddfellows.algorithms.job import Job
from oddfellows.algorithms.table import Table
from oddfellows.mpc.errors import TableError
from oddfellows.party.sources.local import LocalTable
from oddfellows.party.sources.opening import open_parts
from oddfellows.party.sources.options import Source
from oddfellows.party.sources.parts import Request
from oddfellows.party.sources.preparing import Wanted


class _Opened(Table, Protocol):
    def check(self) -> int: ...

    def close(self) -> None: ...


@contextmanager
def open_table(
    source: Source, job: Job, *, folder: Path, scratch: Path, strict: bool = False
) -> Iterator[Table]:
    """Find the job's columns in a source. Paths start from `folder`; rows spool in `scratch`.

    With `strict`, reading also raises what `check_table` would, in the same pass. Without it no
    cell or row can make reading fail, and faults go to the site's log.
    """
    with closing(
        _open(source, Wanted.by(job), folder, scratch, strict, private=not strict)
    ) as table:
        yield table


def check_dataset(source: Source, columns: Sequence[str], *, folder: Path) -> None:
    """Read a source through when its node starts, to find what would be a fault in any job."""
    with closing(
        _open(source, Wanted(columns), folder, folder, strict=True, private=True)
    ) as table:
        table.check()


def check_table(source: Source, job: Job, *, folder: Path) -> int:
    """Check every row against a job, and return how many there are."""
    with closing(_open(source, Wanted.by(job), folder, folder, strict=True)) as table:
        return table.check()


def _open(
    source: Source, wanted: Wanted, folder: Path, scratch: Path, strict: bool, private: bool = False
) -> _Opened:
    # The columns that a policy offers find the sheet and the header, so that a job cannot choose.
    names = getattr(source, "columns", None) or wanted.read
    request = Request(source, folder, names, strict, keyed=wanted.key is not None, private=private)
    if source.scheme != "spark":
        return LocalTable(open_parts(request), wanted, request, scratch)
    try:
        from oddfellows.party.sources.spark import SparkTable
    except ImportError:
        raise TableError(
            "a Spark source needs the `spark` extra", hint='run `pip install ".[spark]"`'
        ) from None
    return SparkTable(wanted, request)

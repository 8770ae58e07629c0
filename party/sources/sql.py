"""What the database readers share."""

from collections.abc import Sequence

from oddfellows.algorithms.spelling import fold
from oddfellows.mpc.errors import TableError
from oddfellows.party.sources.parts import Request, listing, setting


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def choose_table(tables: Sequence[str], place: str, request: Request) -> str:
    """Return the table that the site names, or the only one. A job has no say in it."""
    named = request.source.table
    if named in tables:
        return str(named)
    found = [table for table in tables if named is None or fold(table) == fold(named)]
    if len(found) == 1:
        return found[0]
    problem = "does not have just one table" if named is None else f"has no table {named!r}"
    raise TableError(
        f"{place} {problem}; it has {listing(tables, 10)}",
        hint=f"name one that may be read: {setting('table', 'NAME')}",
    )

"""Whether a column's cells fit its declaration. Errors quote cells, so they stay at the site."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddfellows.algorithms.columns import Column, Listed, Ranged, Taxonomy, Vector
from oddfellows.algorithms.encoding import codes, numbers, vectors
from oddfellows.algorithms.encoding.cells import as_text
from oddfellows.algorithms.encoding.numeric import as_lists
from oddfellows.mpc.errors import TableError
from oddfellows.party.sources.cleaning import UNDECODED, Cleaner
from oddfellows.party.sources.parts import Request, listing, setting
from oddfellows.party.sources.text import wrong_encoding

_EXAMPLES = 4
_FEW = 10


@dataclass
class Tally:
    """Counts of one column's cells, which add up over batches."""

    filled: int = 0
    unfit: int = 0
    malformed: int = 0
    """The unfit cells that are not even numbers, dates or vectors, where those are declared."""
    examples: list[str] = field(default_factory=list)

    def add(self, cells: pa.Array, column: Column | None) -> None:
        if not isinstance(column, Listed | Taxonomy | Ranged | Vector) or column.other:
            return
        if _all_listed(cells, column):
            self.filled += len(cells) - cells.null_count
            return
        masks = _judge(cells, column)
        blank, unfit, malformed = (int(np.count_nonzero(mask)) for mask in masks)
        found = Tally(len(cells) - blank, unfit, malformed)
        if unfit and len(self.examples) < _EXAMPLES:
            shown = cells.take(np.flatnonzero(masks[2] if malformed else masks[1])[:100])
            found.examples = (
                _lengths(shown)
                if isinstance(column, Vector) and malformed
                else as_text(shown).to_pylist()
            )
        self.merge(found)

    def merge(self, other: Tally) -> None:
        self.filled += other.filled
        self.unfit += other.unfit
        self.malformed += other.malformed
        self.examples = list(dict.fromkeys(self.examples + other.examples))[:_EXAMPLES]

    def verify(self, name: str, column: Column | None, place: str, are_queries: bool) -> None:
        """Refuse a column that mostly does not fit, or that has any malformed vector.

        A few queries may all be unusual, since that is why they are asked.
        """
        unfit = self.malformed if are_queries and self.filled < _FEW else self.unfit
        is_broken = isinstance(column, Vector) and self.malformed
        if column is None or not (is_broken or 2 * unfit > self.filled):
            return
        expected, fix = _expectation(column)
        raise TableError(
            f"{place}, column {name!r}: {self.unfit:,} of {self.filled:,} values are not "
            f"{expected}, such as {listing(self.examples)}",
            hint=f"{fix}; or declare `other = true` if so many are expected",
        )


def _lengths(vectors: pa.Array) -> list[str]:
    return [f"{len(entries)} entries: {entries}" for entries in as_lists(vectors).to_pylist()]


def _all_listed(cells: pa.Array, column: Column) -> bool:
    if not isinstance(column, Listed | Taxonomy) or not pa.types.is_dictionary(cells.type):
        return False
    return column.vocabulary.holds_as_written(as_text(cells.dictionary).to_pylist())


def _judge(
    cells: pa.Array, column: Listed | Taxonomy | Ranged | Vector
) -> tuple[NDArray[np.bool_], ...]:
    """Return which cells are blank, which do not fit, and which of those are malformed."""
    if isinstance(column, Listed | Taxonomy):
        found = codes(cells, column)
        return found == column.size - 1, found == column.size - 2, np.zeros(0, np.bool_)
    parsed = numbers(cells, column) if isinstance(column, Ranged) else vectors(cells, column)
    outside = (parsed.values < column.range[0]) | (parsed.values > column.range[1])
    return (
        parsed.missing,
        parsed.other | (outside if outside.ndim == 1 else outside.mean(1) > 0.5),
        parsed.other,
    )


def _expectation(column: Column) -> tuple[str, str]:
    if isinstance(column, Listed | Taxonomy):
        return (
            f"among those that the job lists ({listing(column.labels[:-2])})",
            "list them in the job, or translate them with `recode`",
        )
    if isinstance(column, Vector):
        low, high = column.range
        return (
            f"lists of {column.vector} numbers from {low:g} to {high:g}",
            "correct the cells or the job",
        )
    assert isinstance(column, Ranged)
    start, end = map(column.show, column.range)
    kind = {"number": "numbers", "date": "dates"}.get(column.unit, "times")
    spelling = "without units or symbols" if kind == "numbers" else f"like {start}"
    return (
        f"{kind} from {start} to {end}",
        f"correct the job's `range`, or write the values {spelling}",
    )


def verify_text(name: str, seen: Mapping[str, str], place: str, request: Request) -> None:
    if UNDECODED in seen:
        error = wrong_encoding(
            f"{place}, column {name!r}: {request.quote([seen[UNDECODED]])}", request
        )
        request.complain(error.message, error.hint)


def verify_reading(name: str, cleaner: Cleaner, place: str, request: Request) -> None:
    """Complain of cells whose meaning only the site can settle."""
    verify_text(name, cleaner.seen, place, request)
    for notation, cell in cleaner.doubts():
        option, (one, another) = notation.option, notation.signs
        request.complain(
            f"{place}, column {name!r}: {request.quote([cell])} is ambiguous, as "
            f"{notation.question}",
            f'{setting(option, one)}; the other choice is "{another}"',
        )

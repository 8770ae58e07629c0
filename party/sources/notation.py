"""Decimal commas, and the order of day and month.

A cell that can be read in only one way is read so. One that can be read in two, such as 1,234 or
03/04/2020, follows the site's setting, or else the cells of its column that leave no doubt. The
checks refuse a column in which those are absent or disagree, so adding one row to a table that
passes them never changes how another row is read, whatever a job declares.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

UNSURE = "unsure"


@dataclass(frozen=True)
class Notation:
    option: str
    """The reading option that settles it."""
    question: str
    shape: str
    """Matches any cell of this kind."""
    local: str
    """Matches the cells that need rewriting."""
    unsure: str
    signs: Mapping[str, str]
    """For each way to read: the cells that, unless `unsure`, can be read in no other."""
    rewrites: Mapping[str, Callable[[pa.Array], pa.Array]]

    def occurs_in(self, texts: pa.Array) -> bool:
        return bool(_matches(texts, self.local).true_count)

    def sort(self, texts: pa.Array) -> dict[str, pa.Array]:
        """Mark the cells that show each way to read, and the `UNSURE` ones, where there are any."""
        unsure = _matches(texts, self.unsure)
        sure = {way: pc.and_not(_matches(texts, sign), unsure) for way, sign in self.signs.items()}
        return {way: mask for way, mask in {**sure, UNSURE: unsure}.items() if mask.true_count}

    def rewrite(self, texts: pa.Array, way: str, where: pa.Array | None = None) -> pa.Array:
        """Respell cells, by default all of this notation, in the way that encodings read."""
        where = _matches(texts, self.shape) if where is None else where
        return _where(where, self.rewrites[way], texts)


def _matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, pattern).fill_null(False)


def _where(mask: pa.Array, rewrite: Callable[[pa.Array], pa.Array], texts: pa.Array) -> pa.Array:
    return pc.if_else(mask, rewrite(texts), texts) if mask.true_count else texts


def _drop_commas(texts: pa.Array) -> pa.Array:
    return pc.replace_substring(texts, ",", "")


def _comma_to_point(texts: pa.Array) -> pa.Array:
    if pc.match_substring(texts, ".").true_count:
        grouped = _matches(texts, rf"^{_LEAD}(\.\d{{3}})+(,\d*)?$")
        texts = _where(grouped, partial(pc.replace_substring, pattern=".", replacement=""), texts)
    return pc.replace_substring(texts, ",", ".")


def _dotted(order: str, texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, r"^(\d\d?)[-/.](\d\d?)[-/.]", order)


_SIGN = "[-+−]?"
_LEAD = rf"{_SIGN}[1-9]\d{{0,2}}"
_GAP = "[ '’\u00a0\u202f]"
_POWER = r"([eE][-+]?\d+)?"
THOUSANDS_POINT = rf"^{_LEAD}\.\d{{3}}$"
"""Read with a decimal point, unless the site says otherwise."""

DECIMAL = Notation(
    option="decimal",
    question="its mark may set off decimals or thousands",
    shape=rf"^{_SIGN}(\d|[.,]|{_GAP})*\d{_POWER}$",
    local=r"^[^a-zA-Z]*,\d",
    unsure=rf"^{_LEAD},\d{{3}}$",
    signs={
        ",": rf"^({_SIGN}\d*|{_LEAD}((\.|{_GAP})\d{{3}})+),\d+{_POWER}$",
        ".": rf"^({_SIGN}\d*\.(\d\d?|\d{{4,}})|{_LEAD}(,\d{{3}})+(,\d{{3}}|\.\d+))$",
    },
    rewrites={",": _comma_to_point, ".": _drop_commas},
)

_SMALL = "(0?[1-9]|1[0-2])"
_LARGE = r"(1[3-9]|2\d|3[01])"
_YEAR = r"(\d{4}|\d\d)($|[^\d])"
_DIFFERENT = "|".join(
    f"0?{first}[-/]0?({'|'.join(str(other) for other in range(1, 13) if other != first)})"
    for first in range(1, 13)
)
_DATE = rf"^\d\d?[-/.]\d\d?[-/.]{_YEAR}"

DATES = Notation(
    option="dates",
    question="either the day or the month may come first",
    shape=_DATE,
    local=r"^\d\d?[-/]\d\d?[-/]",
    # In 20-03-25 even the year may come first. With dots, the day does.
    unsure=rf"^(({_DIFFERENT})[-/]{_YEAR}|\d\d-\d\d-\d\d($|[^\d]))",
    signs={
        "day-first": rf"^{_LARGE}[-/]{_SMALL}[-/]{_YEAR}",
        "month-first": rf"^{_SMALL}[-/]{_LARGE}[-/]{_YEAR}",
    },
    rewrites={
        "day-first": partial(_dotted, r"\1.\2."),
        "month-first": partial(_dotted, r"\2.\1."),
    },
)

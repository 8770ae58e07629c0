"""From a site's cells to the job's: valid text, `recode`, decimal commas and the order of dates."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from oddfellows.algorithms.columns import Column, Listed, Ranged, Taxonomy, Vector
from oddfellows.algorithms.encoding.cells import (
    as_text,
    decoded,
    distinct,
    ids,
    is_text,
    text_bytes,
)
from oddfellows.algorithms.encoding.dates import split_clock
from oddfellows.algorithms.encoding.numeric import try_cast, try_iso
from oddfellows.algorithms.spelling import Value, Vocabulary, fold, is_number, spell
from oddfellows.party.sources.notation import (
    DATES,
    DECIMAL,
    THOUSANDS_POINT,
    UNSURE,
    Notation,
    recognise,
)
from oddfellows.party.sources.options import Source

UNDECODED = "undecoded"
POINTED = "pointed"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass
class Cleaner:
    """Cleans one column, batch by batch. After the first, a cell's result depends on it alone."""

    column: Column | None
    """None where no job says what the column holds."""
    source: Source
    recode: Mapping[str, Value]
    seen: dict[str, str] = field(default_factory=dict)
    """An example of each thing that the checks ask about."""
    notation: Notation | None = None
    shown: str | None = None
    """The way to read that the first batch showed."""
    _started: bool = False
    _occurred: bool = False

    def __call__(self, cells: pa.Array) -> pa.Array:
        cells = self._clean(cells)
        self._started = self._started or len(cells) > 0
        return cells

    @property
    def settled(self) -> tuple[str | None, str | None]:
        """What the first batch decided, for `settle` in another process."""
        return self.notation.option if self.notation else None, self.shown

    def settle(self, option: str | None, shown: str | None) -> None:
        self.notation = {DATES.option: DATES, DECIMAL.option: DECIMAL}.get(option or "")
        self.shown, self._started = shown, True

    def _clean(self, cells: pa.Array) -> pa.Array:
        if self.recode:
            cells = self._recoded(self._valid(decoded(cells)))
        kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        if not (is_text(kind) or pa.types.is_binary(kind)):
            return cells
        if isinstance(self.column, Vector):
            return self._valid(decoded(cells))
        if isinstance(self.column, Ranged):
            clean = self._numbers if self.column.unit == "number" else self._moments
            return clean(decoded(cells))
        cells = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
        values = self._respelt(self._valid(cells.dictionary))
        return pa.DictionaryArray.from_arrays(cells.indices, values, safe=False)

    def _numbers(self, cells: pa.Array) -> pa.Array:
        """Parse the cells here if all are numbers, so that the checks and the job need not."""
        has_commas = self.source.decimal == "," or self._occurred
        if not has_commas and (numbers := try_cast(cells, pa.float64())) is not None:
            return numbers
        texts = self._valid(cells)
        if not has_commas and ord(",") not in text_bytes(texts)[1]:
            return texts
        texts = self._respelt(texts)
        return texts if (numbers := try_cast(texts, pa.float64())) is None else numbers

    def _moments(self, cells: pa.Array) -> pa.Array:
        texts = self._valid(cells)
        if (stamps := try_iso(texts)) is not None:
            return stamps
        cells = texts.dictionary_encode()
        values = ids(cells.dictionary)
        if self.source.dates or DATES.occurs_in(values):
            dates, clocks = split_clock(values)
            dates = dates.dictionary_encode()
            dates = self._respelt(dates.dictionary).take(dates.indices)
            values = pc.binary_join_element_wise(dates, clocks, " ")
        return pa.DictionaryArray.from_arrays(cells.indices, values, safe=False)

    def _valid(self, cells: pa.Array) -> pa.Array:
        return valid_text(cells, self.seen)

    def _recoded(self, cells: pa.Array) -> pa.Array:
        theirs, ours = Vocabulary(list(self.recode)), list(map(spell, self.recode.values()))
        texts, indices = distinct(cells)
        codes = [theirs.find(text) for text in texts]
        texts = [text if at is None else ours[at] for text, at in zip(texts, codes, strict=True)]
        return pa.array(texts, pa.string()).take(indices)

    def _respelt(self, texts: pa.Array) -> pa.Array:
        listed = None
        if isinstance(self.column, Listed | Taxonomy):
            vocabulary, spellings = self.column.vocabulary, texts.to_pylist()
            if vocabulary.holds_as_written(spellings):
                return texts
            listed = pa.array([vocabulary.find(text or "") is not None for text in spellings])
        trimmed = pc.utf8_trim_whitespace(texts)
        trimmed = trimmed if listed is None else pc.if_else(listed, None, trimmed)
        self.notation = self.notation or _notation(self.column, trimmed, self.source)
        if self.notation is None:
            return texts
        if setting := getattr(self.source, self.notation.option):
            return pc.coalesce(self.notation.rewrite(trimmed, setting), texts)
        self._occurred = self._occurred or self.notation.occurs_in(trimmed)
        if self._started and not self._occurred:
            return texts
        for way, where in self._observe(self.notation, trimmed).items():
            if settled := self.shown if way == UNSURE else way:
                trimmed = self.notation.rewrite(trimmed, settled, where)
        return pc.coalesce(trimmed, texts)

    def _observe(self, notation: Notation, texts: pa.Array) -> dict[str, pa.Array]:
        marks = notation.sort(texts)
        for way in marks.keys() - self.seen.keys():
            self.seen[way] = texts.filter(marks[way])[0].as_py()
        if "," in self.seen and POINTED not in self.seen:
            pointed = texts.filter(pc.match_substring_regex(texts, THOUSANDS_POINT))
            self.seen |= {POINTED: pointed[0].as_py()} if len(pointed) else {}
        ways = [way for way in notation.signs if way in self.seen]
        if not self._started and len(ways) == 1:
            self.shown = ways[0]
        return marks

    def doubt(self) -> str | None:
        """Return a cell that could be read in two ways, given all that was seen."""
        ways = [way for way in self.notation.signs if way in self.seen] if self.notation else []
        return self.seen.get(POINTED) or (None if ways == [self.shown] else self.seen.get(UNSURE))


def _notation(column: Column | None, texts: pa.Array, source: Source) -> Notation | None:
    if column is None:
        return recognise(texts, source)
    if isinstance(column, Ranged):
        return DECIMAL if column.unit == "number" else DATES
    if not isinstance(column, Listed | Taxonomy):
        return DECIMAL
    labels = column.labels[:100]
    if any(map(_ISO_DATE.match, labels)):
        return DATES
    return DECIMAL if any(map(is_number, labels)) else None


def valid_text(cells: pa.Array, seen: dict[str, str]) -> pa.Array:
    """Return bytes as text, and note any that are not UTF-8. Other types pass."""
    if not (pa.types.is_binary(cells.type) or is_text(cells.type)):
        return cells
    try:
        return cells.cast(pa.string())
    except pa.ArrowInvalid:
        texts = as_text(cells)
        seen.setdefault(UNDECODED, texts.filter(pc.match_substring(texts, "\ufffd"))[0].as_py())
        return texts


def cleaners(
    names: Sequence[str], columns: Mapping[str, Column], source: Source
) -> dict[str, Cleaner]:
    recodes = {fold(name): codes for name, codes in source.recode.items()}
    renamed = {fold(ours): fold(theirs) for theirs, ours in source.rename.items()}
    return {
        name: Cleaner(
            columns.get(name),
            source,
            recodes.get(fold(name)) or recodes.get(renamed.get(fold(name), ""), {}),
        )
        for name in names
    }

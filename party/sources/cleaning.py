"""From a site's cells to the job's: valid text, `recode`, decimal commas and the order of dates."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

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
from oddfellows.party.sources.notation import DATES, DECIMAL, THOUSANDS_POINT, UNSURE, Notation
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
    settled: dict[str, str] = field(default_factory=dict)
    """For a notation's option, the way to read that the first batch showed."""
    _started: bool = False
    _occurred: set[str] = field(default_factory=set)

    def __call__(self, cells: pa.Array) -> pa.Array:
        cells = self._clean(cells)
        self._started = self._started or len(cells) > 0
        return cells

    def settle(self, settled: dict[str, str]) -> None:
        """Take over what a first batch showed in another process."""
        self.settled, self._started = settled, True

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
        has_commas = self.source.decimal == "," or bool(self._occurred)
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
        if not self._notations:
            return texts
        listed = pa.repeat(False, len(texts))
        if isinstance(self.column, Listed | Taxonomy):
            vocabulary, spellings = self.column.vocabulary, texts.to_pylist()
            if self._started and vocabulary.holds_as_written(spellings):
                return texts
            found = [vocabulary.find(text or "") is not None for text in spellings]
            listed = pa.array(found, pa.bool_())
        respelt = trimmed = pc.utf8_trim_whitespace(texts)
        for notation in self._notations:
            if setting := getattr(self.source, notation.option):
                respelt = notation.rewrite(respelt, setting)
            elif notation.option in self._occurred or notation.occurs_in(trimmed):
                self._occurred.add(notation.option)
                for way, where in self._observe(notation, trimmed, listed).items():
                    if settled := self.settled.get(notation.option) if way == UNSURE else way:
                        respelt = notation.rewrite(respelt, settled, where)
        return texts if respelt is trimmed else pc.if_else(listed, texts, respelt)

    def _observe(
        self, notation: Notation, texts: pa.Array, listed: pa.Array
    ) -> dict[str, pa.Array]:
        """A `listed` cell raises no doubt. It is evidence, or a job could leave that to one row."""

        def note(kind: str, mask: pa.Array) -> None:
            if kind not in self.seen and mask.true_count:
                self.seen[kind] = texts.filter(mask)[0].as_py()

        marks = notation.sort(texts)
        for way, mask in marks.items():
            if way == UNSURE:
                note(notation.option, pc.and_not(mask, listed))
            else:
                note(way, mask)
        if notation.option == DECIMAL.option and "," in self.seen:
            note(POINTED, pc.and_not(pc.match_substring_regex(texts, THOUSANDS_POINT), listed))
        if not self._started and len(ways := self._ways(notation)) == 1:
            self.settled[notation.option] = ways[0]
        return marks

    def _ways(self, notation: Notation) -> list[str]:
        return [way for way in notation.signs if way in self.seen]

    def doubts(self) -> Iterator[tuple[Notation, str]]:
        """Yield cells that could be read in two ways, given all that was seen."""
        if POINTED in self.seen:
            yield DECIMAL, self.seen[POINTED]
        for notation in self._notations:
            is_settled = self._ways(notation) == [self.settled.get(notation.option)]
            if notation.option in self.seen and not is_settled:
                yield notation, self.seen[notation.option]

    @cached_property
    def _notations(self) -> tuple[Notation, ...]:
        """A job may declare a column in any way, so without one it must pass as either kind."""
        column = self.column
        if column is None:
            return DATES, DECIMAL
        if isinstance(column, Ranged):
            return (DECIMAL if column.unit == "number" else DATES,)
        if not isinstance(column, Listed | Taxonomy):
            return (DECIMAL,)
        labels = column.labels[:100]
        if any(map(_ISO_DATE.match, labels)):
            return (DATES,)
        return (DECIMAL,) if any(map(is_number, labels)) else ()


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

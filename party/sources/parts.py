"""What every reader is asked, and what it answers."""

import difflib
import json
import logging
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from oddfellows.algorithms.spelling import fold
from oddfellows.algorithms.table import Batches
from oddfellows.mpc.errors import TableError
from oddfellows.party.sources.options import Source

BATCH_ROWS = 1 << 16
BATCH_BYTES = 48 << 20
_NOT_LOGGED = "(not logged; see `party check`)"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    """One file, sheet or database table."""

    place: str
    """Its name in messages. It holds no password."""
    header: Sequence[str]
    read: Callable[[Sequence[int]], Batches]
    """Yields the columns at these positions, and then each row's number in the part."""
    row_word: str = "row"
    rows: int | None = None
    """How many rows it has, if that is known without reading them."""


@dataclass(frozen=True)
class Request:
    source: Source
    folder: Path
    names: Sequence[str]
    """The names by which a header or sheet is recognised. With none, its shape must tell."""
    strict: bool
    keyed: bool = False
    """Whether an id is among the columns that will be read."""
    private: bool = False
    """Whether messages go to a node's log, and so may quote no cell."""
    _logged: set[str] = field(default_factory=set)

    def complain(self, problem: str, hint: str) -> None:
        """Report a fault in some rows. It stops a check, but never a job that was accepted."""
        if self.strict:
            raise TableError(problem, hint=hint)
        if hint not in self._logged:
            self._logged.add(hint)
            log.warning("%s; %s", problem, hint)

    def quote(self, cells: Sequence[str], most: int = 5) -> str:
        return _NOT_LOGGED if self.private else listing(cells, most)

    def locate(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Return the positions in a header of each folded name, after `rename`."""
        own: dict[str, list[int]] = {}
        renamed: dict[str, list[int]] = {}
        for position, name in enumerate(map(fold, header)):
            if name in self._renames:
                renamed.setdefault(self._renames[name], []).append(position)
            else:
                own.setdefault(name, []).append(position)
        return own | renamed

    def recognised(self, header: Sequence[str]) -> int:
        """Count the `names` that a header holds."""
        return len(self._folded.intersection(self.locate(header)))

    def positions(self, part: Part, names: Sequence[str]) -> list[int]:
        """Find each of these columns in a part, exactly once."""
        located = self.locate(part.header)
        if absent := [name for name in names if fold(name) not in located]:
            close = difflib.get_close_matches(fold(absent[0]), list(located)[:2000], n=1)
            theirs = close[0] if close and not self.private else "ITS_NAME"
            raise TableError(
                f"{part.place} has no column {listing(absent)}; "
                f"it has {self.quote(part.header, 12)}",
                hint=f"correct the name, or {setting('rename', {theirs: absent[0]})}",
            )
        for name in names:
            if len(found := located[fold(name)]) > 1:
                raise TableError(
                    f"{part.place}: columns {found[0] + 1} and {found[1] + 1} are both {name!r}",
                    hint="give each a name of its own",
                )
        return [located[fold(name)][0] for name in names]

    @cached_property
    def _renames(self) -> dict[str, str]:
        return {fold(theirs): fold(ours) for theirs, ours in self.source.rename.items()}

    @cached_property
    def _folded(self) -> set[str]:
        return set(map(fold, self.names))


def setting(option: str, value: str | int | list[str] | dict[str, str]) -> str:
    """Say how to set a reading option, in both places where a source can be named."""
    written = json.dumps(value, ensure_ascii=False, separators=(", ", " = "))
    typed = shlex.quote(f"{option}={value if isinstance(value, str) else written}")
    return f"set `{option} = {written}` in party.toml, or pass --read {typed}"


def listing(texts: Sequence[str], most: int = 5) -> str:
    """Quote a few texts for a message, with control characters escaped."""
    shown = ", ".join(repr(text if len(text) <= 60 else text[:60] + "…") for text in texts[:most])
    return shown + (f" and {len(texts) - most} more" if len(texts) > most else "") or "none"


def unnamed(columns: Sequence[pa.Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(columns, list(map(str, range(len(columns)))))


def numbered(batches: Iterable[pa.RecordBatch], first: int = 1) -> Batches:
    """Add a last column that counts the rows."""
    for batch in batches:
        yield batch.append_column("(row)", pa.arange(first, first + len(batch)))
        first += len(batch)


def gathered(batches: Iterable[pa.RecordBatch]) -> Batches:
    """Join small batches of one schema, since each batch costs a fixed time for each column."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        if rows >= BATCH_ROWS or size >= BATCH_BYTES:
            joined, held, rows, size = pa.concat_batches(held), [], 0, 0
            yield joined
    if held:
        yield pa.concat_batches(held)


def read_ahead(batches: Batches) -> Batches:
    """Read each batch in a thread, while the caller works on the one before."""
    with ThreadPoolExecutor(1, "reader") as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


@contextmanager
def failing_as(
    problem: str, hint: str, *errors: type[Exception], private: bool = False
) -> Iterator[None]:
    """Turn a reading library's errors into ones that stay at the site.

    Their words may quote rows, so `private` leaves those out, for a node's log.
    """
    try:
        yield
    except BaseException as error:
        # A panic in Rust is no `Exception`, and its class cannot be imported.
        is_panic = type(error).__name__ == "PanicException"
        if not (is_panic or isinstance(error, (OSError, pa.ArrowException, *errors))):
            raise
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        shown = _NOT_LOGGED if private else "".join(filter(str.isprintable, cause[:300]))
        raise TableError(f"{problem}: {shown}", hint=hint) from None

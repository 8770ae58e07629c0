"""The audit log: one line of JSON for each request and for what came of it.

Each line holds the hash of the line before, so an edit breaks the chain. The ledger holds the hash
of the last line, so a log that was cut short shows too, and so does a ledger that was rolled back.
"""

import hashlib
import mmap
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from oddfellows.algorithms.plan import Cost
from oddfellows.party.ledger import RESTORE, Hold, Ledger, audit_head, set_audit_head
from oddfellows.party.storage import StorageError, writing

FILE = "audit.jsonl"

Happening = Literal[
    "approved",
    "checked",
    "refused",
    "accepted",
    "spent",
    "finished",
    "failed",
    "recovered",
    "stored",
    "collected",
    "withdrawn",
]


class Event(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    event: Happening
    job: str | None = None
    asker: str | None = None
    digest: str | None = None
    dataset: str | None = None
    algorithm: str | None = None
    cost: Cost | None = None
    disclosed: dict[str, tuple[str, ...]] | None = None
    reason: str | None = None
    """Public text only: never what a `TableError` says."""


class Entry(Event):
    version: Literal[1]
    number: int
    time: datetime
    previous: str


class AuditLog:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        self._ledger = Ledger(folder)

    def create(self) -> None:
        self.path.touch(mode=0o600, exist_ok=False)

    def append(self, event: Event) -> None:
        while not self._append_if_level(event):
            pass

    def _append_if_level(self, event: Event) -> bool:
        """If the ledger is an entry behind, only level it: one more failure would make that two."""
        with (
            self._ledger.transaction() as database,
            writing("the audit log"),
            self.path.open("a+b") as file,
        ):
            head = audit_head(database)
            number, previous = _catch_up(head, _last_line(file))
            if (number, previous) != head:
                set_audit_head(database, number, previous)
                return False
            now = datetime.now(UTC).replace(microsecond=0)
            entry = Entry(version=1, number=number + 1, time=now, previous=previous, **dict(event))
            line = entry.model_dump_json(exclude_none=True).encode()
            file.write(line + b"\n")
            file.flush()
            os.fsync(file.fileno())
            set_audit_head(database, entry.number, _hash(line))
        return True

    def read(self) -> tuple[list[Entry], list[str]]:
        """Return every entry that can be read, and each way in which the chain is broken."""
        with self._ledger.transaction() as database:
            head = audit_head(database)
            lines = self._lines()
        entries, breaks = _follow(lines)
        number, last = _catch_up(head, lines[-1] if lines else b"")
        if last != (_hash(lines[-1]) if lines else ""):
            breaks.append(f"the log should end with entry {number}, which was changed or removed")
        return entries, breaks

    def rebuild_ledger(self) -> None:
        """Work the ledger out again. No share leaves before its cost is in this log."""
        lines = self._lines()
        entries, breaks = _follow(lines)
        with suppress(StorageError), self._ledger.transaction() as database:
            number, digest = audit_head(database)
            if number and digest not in map(_hash, lines):
                breaks.append(f"it lacks entry {number}, which the ledger knows of")
        if breaks or not entries:
            raise StorageError(
                f"the audit log cannot be relied on: {breaks[0] if breaks else 'it is empty'}",
                hint=f"restore {FILE} from the latest backup, and try again",
            )
        self._ledger.rebuild(
            (entry.job for entry in entries if entry.job),
            (Hold(str(e.dataset), e.cost) for e in entries if e.event == "spent" and e.cost),
            (entries[-1].number, _hash(lines[-1])),
        )
        self.append(Event(event="recovered"))

    def _lines(self) -> list[bytes]:
        return self.path.read_bytes().split(b"\n")[:-1] if self.path.exists() else []


def _follow(lines: list[bytes]) -> tuple[list[Entry], list[str]]:
    entries, breaks = [], []
    previous = ""
    for position, line in enumerate(lines, start=1):
        if entry := _parse(line):
            entries.append(entry)
            if entry.previous != previous:
                breaks.append(f"an entry before line {position} was changed or removed")
        else:
            breaks.append(f"line {position} is not an entry of format version 1")
        previous = _hash(line)
    return entries, breaks


def _catch_up(head: tuple[int, str], last_line: bytes) -> tuple[int, str]:
    """A crash can leave the log one entry ahead of the ledger, but no more."""
    number, digest = head
    last = _parse(last_line)
    if last is None or last.number <= number:
        return head
    if (last.number, last.previous) == (number + 1, digest):
        return last.number, _hash(last_line)
    raise StorageError(
        "the ledger is older than the audit log, so it may have forgotten what was spent",
        hint=RESTORE,
    )


def _last_line(file: BinaryIO) -> bytes:
    """Return the last whole line, and drop what an interrupted write left after it."""
    if not file.seek(0, os.SEEK_END):
        return b""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = content.rfind(b"\n", 0)
        line = content[content.rfind(b"\n", 0, end) + 1 : end] if end > 0 else b""
    file.truncate(end + 1)
    return line


def _parse(line: bytes) -> Entry | None:
    try:
        return Entry.model_validate_json(line)
    except ValidationError:
        return None


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()

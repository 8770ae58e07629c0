"""The audit log: one line of JSON for each request and for what came of it.

Each line holds the hash of the line before, so an edit breaks the chain. The ledger holds the hash
of the last line, so a log that was cut short shows too, and so does a ledger that was rolled back.
"""

import hashlib
import mmap
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from oddfellows.algorithms.plan import Cost
from oddfellows.party.ledger import RESTORE, Ledger
from oddfellows.party.storage import StorageError, writing

FILE = "audit.jsonl"

Happening = Literal["approved", "checked", "refused", "accepted", "spent", "finished", "failed"]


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
        with (
            self._ledger.transaction() as database,
            writing("the audit log"),
            self.path.open("a+b") as file,
        ):
            head = database.execute("SELECT number, hash FROM audit_head").fetchone()
            number, previous = _catch_up(head, _last_line(file))
            now = datetime.now(UTC).replace(microsecond=0)
            entry = Entry(version=1, number=number + 1, time=now, previous=previous, **dict(event))
            line = entry.model_dump_json(exclude_none=True).encode()
            file.write(line + b"\n")
            file.flush()
            os.fsync(file.fileno())
            database.execute(
                "UPDATE audit_head SET number = ?, hash = ?", (entry.number, _hash(line))
            )

    def read(self) -> tuple[list[Entry], list[str]]:
        """Return every entry that can be read, and each way in which the chain is broken."""
        with self._ledger.transaction() as database:
            head = database.execute("SELECT number, hash FROM audit_head").fetchone()
            lines = self.path.read_bytes().split(b"\n")[:-1] if self.path.exists() else []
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
        number, last = _catch_up(head, lines[-1] if lines else b"")
        if last != previous:
            breaks.append(f"the log should end with entry {number}, which was changed or removed")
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

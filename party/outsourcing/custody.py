"""Where an owner's budget is.

A dataset's budget is in one place at a time: at the owner's node, or with two servers. When it
moves, the new holder's ledger is raised to the old one's, so one total covers all jobs anywhere.
"""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from oddfellows.mpc.errors import RefusedError
from oddfellows.party.storage import flush, load_versioned, save_whole, writing


class Custody(BaseModel):
    version: Literal[1] = 1
    dataset: str
    servers: tuple[str, str]


class Custodies:
    """The datasets that a site has outsourced."""

    def __init__(self, site: Path) -> None:
        self._folder = site / "outsourced"

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Wait until no other command of this site is dealing with its servers."""
        with writing("the lock file"):
            lock = self._folder.with_suffix(".lock").open("w")
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def all(self) -> list[Custody]:
        return [_load(path) for path in sorted(self._folder.glob("*.json"))]

    def of(self, dataset: str) -> Custody | None:
        path = self._path(dataset)
        return _load(path) if path.exists() else None

    def begin(self, custody: Custody) -> None:
        save_whole(self._path(custody.dataset), custody, "the record of outsourcing")

    def end(self, dataset: str) -> None:
        if self._path(dataset).exists():
            with writing("the record of outsourcing"):
                self._path(dataset).unlink()
                flush(self._folder)

    def refuse_spending(self, owner: str, dataset: str) -> None:
        if custody := self.of(dataset):
            raise RefusedError(
                f"{owner} refuses the job: {dataset!r} is outsourced, and its budget is with "
                + " and ".join(custody.servers),
                hint=f'use partition = "outsourced", or have {owner} take it back with '
                "`oddfellows outsource DIR JOB --withdraw`",
            )

    def _path(self, dataset: str) -> Path:
        return self._folder / f"{file_name(dataset)}.json"


def file_name(dataset: str) -> str:
    """A dataset's name may be any text."""
    return hashlib.sha256(dataset.encode()).hexdigest()[:32]


def _load(path: Path) -> Custody:
    return load_versioned(Custody, path, "a record of outsourcing", "restore it from a backup")

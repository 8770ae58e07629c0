"""Durable writes, and the error for a node whose own files fail it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from oddfellows.mpc.errors import MemberError


class StorageError(MemberError):
    """The ledger, the audit log or a result is missing, damaged or cannot be written."""


@contextmanager
def writing(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"cannot write {what}: {os.strerror(error.errno or 0)}",
            hint="check that the node's folder is writable and its disk has room",
        ) from None


def flush(path: Path) -> None:
    """Make a file's content, or a folder's list of files, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def save_whole(path: Path, record: BaseModel, what: str) -> None:
    """Write JSON that appears whole or not at all."""
    with writing(what):
        path.parent.mkdir(mode=0o700, exist_ok=True)
        draft = path.with_suffix(".unfinished")
        draft.write_text(record.model_dump_json(), encoding="utf-8")
        flush(draft)
        draft.replace(path)
        flush(path.parent)


def load_versioned[Stored: BaseModel](
    kind: type[Stored], path: Path, what: str, hint: str
) -> Stored:
    """Read JSON whose `version` must be the model's own."""
    known = kind.model_fields["version"].default
    try:
        content = path.read_bytes()
        if (version := json.loads(content)["version"]) != known:
            raise StorageError(
                f"{what} has format version {version}, and this release reads {known}",
                hint=f"use the release that wrote it, or {hint}",
            )
        return kind.model_validate_json(content)
    except ValueError, KeyError, TypeError, OSError:
        raise StorageError(f"{what} is damaged", hint=hint) from None

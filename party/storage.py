"""Durable writes, and the error for a node whose own files fail it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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

"""The bytes on a link. A frame is a run of pieces: each a header, a body and padding."""

import struct
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

CHUNK_BYTES = 1 << 20
FRAME_BYTES = 2 * CHUNK_BYTES + (1 << 10)

_HEADER = struct.Struct("<I8sIIQI")
_ALIGNMENT = 16  # A body is used in place as an array.
_BOOKKEEPING_BYTES = 512


class Kind(IntEnum):
    DATA = 1
    """A chunk of a message of `size` bytes, and the lane's `sequence`-th chunk."""
    CREDIT = 2
    """The receiver has used up chunks of this lane whose weights add up to `size`."""
    END = 3
    """The sender has done its part in the job."""


class Piece(NamedTuple):
    kind: int
    lane: bytes = bytes(8)
    sequence: int = 0
    round_number: int = 0
    size: int = 0
    body: bytes | memoryview = b""

    @property
    def weight(self) -> int:
        """The memory that it takes, so that a flood of empty pieces counts too."""
        return len(self.body) + _BOOKKEEPING_BYTES


class BadFrameError(Exception):
    """The text says what the peer sent, and follows "it sent"."""


def encode(pieces: Iterable[Piece]) -> bytes:
    parts: list[bytes | memoryview] = []
    for *fields, body in pieces:
        parts += _HEADER.pack(*fields, len(body)), body, bytes(-len(body) % _ALIGNMENT)
    return b"".join(parts)


def decode(frame: bytes) -> Iterator[Piece]:
    """Yield the pieces, whose bodies are views of the frame if they are most of it."""
    if len(frame) > FRAME_BYTES:
        raise BadFrameError("an oversized message")
    rest = memoryview(frame)
    while rest:
        if len(rest) < _HEADER.size:
            raise BadFrameError("a truncated message")
        kind, lane, sequence, round_number, size, length = _HEADER.unpack_from(rest)
        if not Kind.DATA <= kind <= Kind.END:
            raise BadFrameError("a message of an unknown kind")
        if length > CHUNK_BYTES:
            raise BadFrameError("an oversized message")
        end = _HEADER.size + length
        padded = end + -length % _ALIGNMENT
        if padded > len(rest):
            raise BadFrameError("a truncated message")
        view = rest[_HEADER.size : end]
        # A view keeps the whole frame alive, and a small one would hide that from the credit.
        body = view if 8 * length > 7 * len(frame) else bytes(view)
        yield Piece(kind, lane, sequence, round_number, size, body)
        rest = rest[padded:]

"""All of a job's links between two nodes, as lanes of one gRPC stream.

The stream is always read, so no lane holds up another. Credit bounds what the receiver holds.
What has no credit yet waits at the sender, who carries on meanwhile.
"""

import asyncio
import hashlib
from collections import Counter, deque
from collections.abc import Callable
from typing import Any, Protocol

import grpc
import numpy as np

from oddfellows.federation.frames import CHUNK_BYTES, BadFrameError, Kind, Piece, decode, encode
from oddfellows.mpc.errors import MemberError
from oddfellows.mpc.network import Link, Traffic, together

BUFFER_BYTES = 64 << 20
LANES = 128


class Stream(Protocol):
    """Either end of a gRPC call."""

    async def read(self) -> Any: ...

    async def write(self, message: bytes, /) -> None: ...


class Window:
    """The weight sent one way, and not yet credited. Both ends keep it, by the same rule."""

    def __init__(self) -> None:
        self._total = 0
        self._lanes: Counter[bytes] = Counter()

    def take(self, piece: Piece) -> bool:
        """Count the piece if it fits. A lane that is being read has room even when all is full."""
        weight = piece.weight
        if self._total + weight > BUFFER_BYTES and self._lanes[piece.lane] >= CHUNK_BYTES:
            return False
        self._total += weight
        self._lanes[piece.lane] += weight
        return True

    def give_back(self, lane: bytes, weight: int) -> None:
        if weight > self._lanes[lane]:
            raise BadFrameError("credit for more than it was sent")
        self._total -= weight
        self._lanes[lane] -= weight


class Pipe:
    def __init__(self, peer: str, traffic: Traffic, fail: Callable[[MemberError], None]) -> None:
        self.peer = peer
        self.traffic = traffic
        self.peer_has_ended = False
        self._fail = fail
        self._lanes: dict[bytes, Lane] = {}
        self._sent, self._received = Window(), Window()
        self._outbox: deque[Piece] = deque()
        self._ending = False
        self._filled, self._emptied = asyncio.Event(), asyncio.Event()

    def link(self, lane_name: str) -> Link:
        return self._lane(hashlib.sha256(lane_name.encode()).digest()[:8])

    async def carry(self, stream: Stream) -> None:
        """Move frames both ways until the stream ends, which is a failure if the job has not."""
        try:
            await together([self._read_frames(stream), self._write_frames(stream)])
        except BadFrameError as error:
            self._fail(MemberError(f"{self.peer} broke the protocol: it sent {error}"))
            # Hanging up before the job is closed would let the peer report us as lost.
            await asyncio.Future()
        except EOFError, grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError:
            pass
        finally:
            hint = f"check {self.peer}'s node, and run `oddfellows federation check`"
            self._fail(MemberError(f"lost the connection to {self.peer}", hint=hint))

    def end(self) -> None:
        """Tell the peer, after all that is queued, that nothing more will come."""
        self._ending = True
        self._send_backlogs()

    def discard(self) -> None:
        """Drop the shares in transit now, without waiting for the garbage collector."""
        self._outbox.clear()
        for lane in self._lanes.values():
            lane.backlog.clear()
            lane.inbox.clear()

    async def send(self, lane: Lane, pieces: list[Piece]) -> None:
        """Return once gRPC has all that there is credit for, so that it travels as we compute."""
        for piece in pieces:
            if not lane.backlog and self._sent.take(piece):
                self._post(piece)
            else:
                lane.backlog.append(piece._replace(body=bytes(piece.body)))
        if self._outbox:
            await self._emptied.wait()

    def credit(self, lane: bytes, weight: int) -> None:
        self._received.give_back(lane, weight)
        self._post(Piece(Kind.CREDIT, lane, size=weight))

    def _lane(self, key: bytes) -> Lane:
        if key not in self._lanes:
            if len(self._lanes) == LANES:
                raise BadFrameError(f"messages on more than {LANES} lanes")
            self._lanes[key] = Lane(self, key)
        return self._lanes[key]

    def _post(self, piece: Piece) -> None:
        self._outbox.append(piece)
        self._emptied.clear()
        self._filled.set()

    def _send_backlogs(self) -> None:
        for lane in self._lanes.values():
            while lane.backlog and self._sent.take(lane.backlog[0]):
                self._post(lane.backlog.popleft())
        if self._ending and not any(lane.backlog for lane in self._lanes.values()):
            self._ending = False
            self._post(Piece(Kind.END))

    async def _write_frames(self, stream: Stream) -> None:
        while await self._filled.wait():
            pieces, weight = [], 0
            while self._outbox and weight < CHUNK_BYTES:
                pieces.append(self._outbox.popleft())
                weight += pieces[-1].weight
            if not self._outbox:
                self._filled.clear()
                self._emptied.set()
            await stream.write(encode(pieces))

    async def _read_frames(self, stream: Stream) -> None:
        while isinstance(frame := await stream.read(), bytes):
            for piece in decode(frame):
                self._accept(piece)
        raise EOFError

    def _accept(self, piece: Piece) -> None:
        if piece.kind == Kind.DATA:
            if not self._received.take(piece):
                raise BadFrameError("more than it had credit for")
            self._lane(piece.lane).deliver(piece)
        elif piece.kind == Kind.CREDIT:
            self._sent.give_back(self._lane(piece.lane).key, piece.size)
            self._send_backlogs()
        else:
            self.peer_has_ended = True
            for lane in self._lanes.values():
                lane.stirred.set()


class Lane(Link):
    def __init__(self, pipe: Pipe, key: bytes) -> None:
        super().__init__(pipe.peer, pipe.traffic)
        self.key = key
        self.backlog: deque[Piece] = deque()
        self.stirred = asyncio.Event()
        self._pipe = pipe
        self.inbox: deque[Piece] = deque()
        self._chunks_sent = self._chunks_received = self._uncredited = 0

    def deliver(self, piece: Piece) -> None:
        if piece.sequence != self._chunks_received:
            raise BadFrameError("a message out of order")
        self._chunks_received += 1
        self.inbox.append(piece)
        self.stirred.set()

    async def _write(self, payload: memoryview, round_number: int) -> None:
        size = len(payload)
        pieces = []
        for start in range(0, size or 1, CHUNK_BYTES):
            body = payload[start : start + CHUNK_BYTES]
            pieces.append(Piece(Kind.DATA, self.key, self._chunks_sent, round_number, size, body))
            self._chunks_sent += 1
        await self._pipe.send(self, pieces)

    async def _read(self, size: int) -> tuple[bytes | memoryview, int]:
        if size <= CHUNK_BYTES:
            piece = await self._next_chunk(size, size)
            return piece.body, piece.round_number
        whole = np.empty(size, np.uint8).data
        for start in range(0, size, CHUNK_BYTES):
            piece = await self._next_chunk(size, min(CHUNK_BYTES, size - start))
            whole[start : start + CHUNK_BYTES] = piece.body
        return whole, piece.round_number

    async def _next_chunk(self, size: int, length: int) -> Piece:
        # These errors travel to the coordinator, so they give no size: it may be a row count.
        while not self.inbox:
            if self._pipe.peer_has_ended:
                raise MemberError(f"{self.peer} broke the protocol: it finished too early")
            self.stirred.clear()
            await self.stirred.wait()
        piece = self.inbox.popleft()
        if piece.size != size or len(piece.body) != length:
            longer = piece.size > size or len(piece.body) > length
            fault = "an oversized" if longer else "a truncated"
            raise MemberError(f"{self.peer} broke the protocol: it sent {fault} message")
        self._uncredited += piece.weight
        if self._uncredited >= CHUNK_BYTES:
            self._pipe.credit(self.key, self._uncredited)
            self._uncredited = 0
        return piece

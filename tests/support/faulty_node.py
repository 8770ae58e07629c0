"""A real node, whose next job meets the fault that the file `fault` in its folder names."""

import logging
import resource
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from oddfellows.algorithms.plan import protocol_of
from oddfellows.federation.frames import CHUNK_BYTES, Kind, Piece
from oddfellows.party import session
from oddfellows.party.server import serve

FOLDER = Path(sys.argv[1])


def stall():
    """Block the event loop, as a long computation would, until the test removes the file."""
    marker = FOLDER / "stalled"
    marker.touch()
    while marker.exists():
        time.sleep(0.01)


def fill_disk():
    """From now on no file can grow."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))


class Panic(BaseException):
    """As a library in Rust raises."""


def crash():
    raise Panic((FOLDER / "secret").read_text())


async def garble(net, how):
    """Send what no protocol would to each peer, on the lane that they read at the commit."""
    for peer in set(net.members) - {net.me}:
        lane = net.lane("session").link(peer)
        if how == "oversized":
            await lane.send(np.zeros(3 * CHUNK_BYTES, np.uint8))
        elif how == "out-of-order":
            lane._pipe._post(Piece(Kind.DATA, lane.key, sequence=7))
        elif how == "flood":
            chunk = bytes(CHUNK_BYTES)
            for n in range(1000):
                lane._pipe._post(Piece(Kind.DATA, b"unwanted", n, body=chunk))
        elif how == "truncated":
            lane._pipe._post(Piece(Kind.DATA, lane.key, sequence=1, body=Truncated(b"short")))
    await lane.receive(0, np.uint8)
    await lane.receive(0, np.uint8)


class Truncated(bytes):
    def __len__(self):
        return 4096


async def run(seat):
    path = FOLDER / "fault"
    action, detail = path.read_text().split() if path.exists() else ("", "")
    path.unlink(missing_ok=True)
    if action == "garble":
        await garble(seat.net, detail)

    def reach(point):
        nonlocal detail
        if point == detail:
            detail = ""
            {"stall": stall, "fill-disk": fill_disk, "crash": crash}[action]()

    def begin(phase):
        seat.begin(phase)
        reach(phase)

    async def commit(more):
        reach("uncommitted")
        await seat.commit(more)
        reach("committed")

    reach("start")
    outcome = await protocol_of(seat.plan.job).run(replace(seat, begin=begin, commit=commit))
    reach("end")
    return outcome


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    session.protocol_of = lambda job: SimpleNamespace(run=run)
    serve(FOLDER, lambda address: print(address, flush=True))

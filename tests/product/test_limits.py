"""One step past each limit is refused at once.

Each process runs under a cap on memory and on processor time, and the system kills one that
passes it. Unlike a clock, these caps do not depend on how busy the machine is.
"""

from contextlib import ExitStack

import pytest

from oddfellows.algorithms import limits
from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.plan import make_plan
from oddfellows.coordinator.calls import Calls
from oddfellows.coordinator.launch import make_offer
from oddfellows.federation import frames, pipe
from oddfellows.mpc.errors import RefusedError
from oddfellows.protos import node_pb2 as wire
from support.cluster import JOB, Cluster, write_admissions
from support.limits import PAST, cap, past


def test_every_limit_is_tried():
    assert {*PAST, "JOBS_AT_ONCE"} == set(filter(str.isupper, vars(limits)))


@pytest.mark.parametrize("limit", PAST)
def test_a_job_one_step_past_a_limit(limit, tmp_path):
    done, figure = past(limit, tmp_path)(), PAST[limit][2]
    assert done.returncode == 2, done.stderr
    assert any(f"limit {word} {figure}" in " ".join(done.stderr.split()) for word in ("is", "of"))


def test_a_third_job_at_once(tmp_path):
    plan = make_plan(load_job(JOB), ("north",))
    with (
        Cluster(tmp_path, write_admissions(tmp_path, sites=["north"])) as cluster,
        ExitStack() as held,
    ):
        cap(cluster.processes["north"].pid)
        coordinator = cluster.members["coordinator"]
        for _ in range(limits.JOBS_AT_ONCE):
            calls = held.enter_context(Calls(coordinator, ["north"]))
            calls.tell_all(wire.Order(offer=make_offer(coordinator, plan, None)))
            assert calls.hear()[1].HasField("accepted")
        with pytest.raises(RefusedError, match="busy with 2 jobs"):
            cluster.run()


def test_a_chunk_one_byte_too_long():
    def frame(size):
        return frames.encode([frames.Piece(frames.Kind.DATA, body=bytes(size))])

    assert list(frames.decode(frame(1 << 20)))
    with pytest.raises(frames.BadFrameError, match="oversized"):
        list(frames.decode(frame((1 << 20) + 1)))


def test_one_chunk_more_than_a_link_buffers():
    window, empty = pipe.Window(), frames.Piece(frames.Kind.DATA)
    mebibyte = empty._replace(body=bytes((1 << 20) - empty.weight))
    assert [window.take(mebibyte) for _ in range(65)] == [True] * 64 + [False]

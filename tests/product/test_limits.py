"""One step past each limit is refused at once.

Each process runs under a cap on memory and on processor time, and the system kills one that
passes it. Unlike a clock, these caps do not depend on how busy the machine is.
"""

import resource
import subprocess
from contextlib import ExitStack
from itertools import count

import pyarrow as pa
import pytest
import tomli_w
from pyarrow import parquet

from oddfellows.algorithms import limits
from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.plan import make_plan
from oddfellows.coordinator.calls import Calls
from oddfellows.coordinator.launch import make_offer
from oddfellows.federation import frames, pipe
from oddfellows.mpc.errors import RefusedError
from oddfellows.mpc.paillier import encryptions
from oddfellows.protos import node_pb2 as wire
from support.cluster import JOB, Cluster, write_admissions
from support.commands import BIN

CAPS = {
    resource.RLIMIT_DATA: 2 << 30,  # threads' stacks and allocators' reserves count, used or not
    resource.RLIMIT_CPU: 5,  # seconds, with Python's start
}
X = {"x": {"range": [0, 9]}}
AVF = {"epsilon": 1.0, "columns": X}
PAILLIER_TOP = next(k for k in count(1) if encryptions(3 * k, 2) > limits.PAILLIER_ENCRYPTIONS)

# For each limit: a job, each party's rows, and the figure that the refusal names.
PAST = {
    "PARTIES": (AVF, [1] * 33, "32"),
    "COMMITTEE": (AVF, [1] * 8, "7"),
    "COLUMNS": ({**AVF, "columns": {f"x{n}": X["x"] for n in range(1001)}}, [1], "1,000"),
    # (other) and (missing) take two cells.
    "CELLS": ({**AVF, "columns": {"x": {"buckets": 262_143}}}, [1], "262,144"),
    "TOP": ({**AVF, "top": 10_001}, [1], "10,000"),
    "PAILLIER_ENCRYPTIONS": ({**AVF, "shuffle": "paillier", "top": PAILLIER_TOP}, [1, 1], "10,000"),
    "VERTICAL_ROWS": (
        {"partition": "vertical", "id": "id", "columns": X},
        [10**7 + 1],
        "10,000,000",
    ),
    "SECURE_DISTANCES": (
        {"algorithm": "knn-query", "asker": "p0", "columns": X},
        [17, 5_882_353],
        "100,000,000",
    ),
    "JOB_FILE_BYTES": (AVF, [1], "16 MiB"),
}


def cap(pid=0):
    for kind, most in CAPS.items():
        resource.prlimit(pid, kind, (most, most))


def test_every_limit_is_tried():
    assert {*PAST, "JOBS_AT_ONCE"} == set(filter(str.isupper, vars(limits)))


@pytest.mark.parametrize("limit", PAST)
def test_a_job_one_step_past_a_limit(limit, tmp_path):
    job, sizes, figure = PAST[limit]
    text = tomli_w.dumps(job)
    size = limits.JOB_FILE_BYTES + 1 if limit == "JOB_FILE_BYTES" else 0
    (tmp_path / "job.toml").write_text(text.ljust(size, "#"))
    for rows in set(sizes):
        ones = pa.repeat(pa.scalar(1, pa.int8()), rows)
        parquet.write_table(pa.table({"id": ones, "x": ones}), tmp_path / f"{rows}.parquet")
    parties = [f"--party=p{n}={rows}.parquet" for n, rows in enumerate(sizes)]
    command = [BIN / "oddfellows", "simulate", "job.toml", *parties]
    done = subprocess.run(command, cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True)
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

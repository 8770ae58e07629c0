"""A job one step past each limit, and caps on memory and processor time to try it under."""

import resource
import subprocess
from functools import partial
from itertools import count

import pyarrow as pa
import tomli_w
from pyarrow import parquet

from oddfellows.algorithms import limits
from oddfellows.mpc.paillier import encryptions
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


def past(limit, folder):
    """Write the job and its tables, and return a function that runs `simulate` on them."""
    job, sizes, _ = PAST[limit]
    text = tomli_w.dumps(job)
    size = limits.JOB_FILE_BYTES + 1 if limit == "JOB_FILE_BYTES" else 0
    (folder / "job.toml").write_text(text.ljust(size, "#"))
    for rows in set(sizes):
        ones = pa.repeat(pa.scalar(1, pa.int8()), rows)
        parquet.write_table(pa.table({"id": ones, "x": ones}), folder / f"{rows}.parquet")
    parties = [f"--party=p{n}={rows}.parquet" for n, rows in enumerate(sizes)]
    command = [BIN / "oddfellows", "simulate", "job.toml", *parties]
    return partial(
        subprocess.run, command, cwd=folder, preexec_fn=cap, capture_output=True, text=True
    )

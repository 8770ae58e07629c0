"""The passes of a search for outliers: how many rows each takes, and when there were enough."""

from collections.abc import Collection, Mapping

from oddfellows.algorithms.job import Job
from oddfellows.mpc.compare import less
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.errors import InputError
from oddfellows.mpc.shares import Ints
from oddfellows.mpc.topk import minimum

OVERRUN = 16
"""Only the first pass is known before a job's cost is spent. Any job that starts gets four more."""
_FEWEST_CANDIDATES = 16


def refuse_too_few(job: Job, sizes: Mapping[str, int]) -> None:
    if sum(sizes.values()) <= job.neighbours:
        raise InputError(
            f"the tables have too few rows for each to have {job.neighbours} neighbours",
            hint="lower `neighbours`",
        )


def schedule(job: Job, sizes: Mapping[str, int]) -> list[dict[str, int]]:
    """Return how many rows each party puts up in each pass. Each pass doubles the total."""
    done, total = 0, max(_FEWEST_CANDIDATES, -(-2 * job.top // len(sizes)))
    while sum(min(size, total) for size in sizes.values()) < min(job.top, sum(sizes.values())):
        total *= 2
    passes = []
    while done < max(sizes.values()):
        passes.append({name: min(n, total) - done for name, n in sizes.items() if n > done})
        done, total = total, 2 * total
    return passes


async def settled(
    engine: Engine, job: Job, scores: Ints, bounds: Ints, to: Collection[str]
) -> bool:
    """Open one bit: whether `top` of the scores are at least all the `bounds` that are left."""
    largest = -await minimum(engine, -bounds[None])
    width = len(scores).bit_length() + 1
    unsure = (await engine.to_ints(await less(engine, scores, largest), width))[None].sum(1)
    spare = engine.constant(len(scores) - job.top, width)
    too_many = await engine.open(await less(engine, spare, unsure), to=to)
    return too_many is not None and not too_many[0]

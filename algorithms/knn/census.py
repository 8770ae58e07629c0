"""What every node of a k-NN job knows before any record is split, and the limits on it."""

import numpy as np

from oddfellows.algorithms import limits
from oddfellows.algorithms.seat import Seat
from oddfellows.mpc.errors import InputError


async def count_rows(seat: Seat, mine: int) -> dict[str, int]:
    """Return each party's row count. Reveals: those counts, to every node."""
    roles = seat.plan.roles
    counts = await seat.net.lane("counts").publish(np.array([mine], np.uint64), roles.nodes)
    return {party: int(counts[party][0]) for party in roles.parties}


def refuse_too_many(distances: int, hint: str, allowance: int = 1) -> None:
    """The coordinator hears the refusal, so it gives no count."""
    if distances > (limit := allowance * limits.SECURE_DISTANCES):
        raise InputError(
            f"this job needs more than the limit of {limit:,} secure distances",
            hint=hint,
        )

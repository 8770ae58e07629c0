"""Whose data the servers hold, and whether their shares belong together."""

import numpy as np

from oddfellows.algorithms.outsourcing.deposit import MOST_ROWS
from oddfellows.algorithms.seat import Seat
from oddfellows.mpc.errors import InputError, RefusedError


async def count_stored(seat: Seat) -> dict[str, int]:
    """Return the rows of each owner that takes part. Reveals: those counts, to every node."""
    job, roles = seat.plan.job, seat.plan.roles
    mine = np.zeros((len(roles.owners), 3), np.uint64)
    for deposit in seat.deposits:
        upload = np.frombuffer(bytes.fromhex(deposit.upload), np.uint64)
        mine[roles.owners.index(deposit.owner)] = [np.uint64(deposit.rows), *upload]
    heard = await seat.net.lane("stored").publish(mine, roles.nodes)
    first, second = roles.committee.members
    sizes = {}
    for owner, one, other in zip(roles.owners, heard[first], heard[second], strict=True):
        if not np.array_equal(one, other):
            raise RefusedError(
                f"{first} and {second} do not hold the same version of {owner}'s {job.dataset!r}",
                hint=f"have {owner} run `oddfellows outsource` again, to replace or withdraw it",
            )
        if one.any():
            sizes[owner] = int(one[0])
    if sum(sizes.values()) > MOST_ROWS:
        raise InputError(
            f"the owners' rows pass the limit of {MOST_ROWS:,} between them",
            hint="outsource fewer rows",
        )
    return sizes

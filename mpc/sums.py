"""Secure sum."""

from collections.abc import Iterable

from numpy.typing import ArrayLike

from oddfellows.mpc.engine import Engine
from oddfellows.mpc.network import Shape
from oddfellows.mpc.shares import Ints


async def secure_sum(
    engine: Engine, owners: Iterable[str], mine: ArrayLike | None, shape: Shape, width: int = 64
) -> Ints:
    """Add one private array for each owner, modulo 2**width.

    Reveals: nothing. The total stays shared, and no partial sum exists anywhere.
    """
    first, *others = owners
    total = await engine.input(first, mine, shape, width)
    for owner in others:
        total += await engine.input(owner, mine, shape, width)
    return total

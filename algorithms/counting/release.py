"""The one way in which pooled counts are opened."""

from collections.abc import Awaitable, Sequence
from fractions import Fraction
from typing import cast

from oddfellows.mpc import ring
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.laplace import discrete_laplace
from oddfellows.mpc.network import Array, together
from oddfellows.mpc.shares import Ints
from oddfellows.mpc.sums import secure_sum

WIDTH = 64


async def release(
    engine: Engine,
    parties: Sequence[str],
    counting: Awaitable[Array | None],
    cells: int,
    scale: Fraction,
) -> Array | None:
    """Add up the parties' counts, with the noise of one curator. Every node runs this.

    Inputs: `counting` gives this party's private counts, or None at a helper. The noise needs no
        data, so it is drawn meanwhile. `cells` and `scale` are public.
    Output: the noisy totals at every party; None at a helper.
    Reveals: that output, and nothing of the noise or of any party's counts. If a row adds 1 to
        at most m cells, it is (m / scale)-differentially private. A scale of 0 adds no noise.
    """
    steps: list[Awaitable[object]] = [counting]
    if scale:
        steps.append(discrete_laplace(engine, scale, cells, WIDTH))
    mine, *noise = await together(steps)
    total = await secure_sum(engine, parties, cast(Array | None, mine), (cells,), WIDTH)
    opened = await engine.open(Ints.total([total, *cast(list[Ints], noise)]), to=parties)
    return None if opened is None else ring.signed(opened, WIDTH)

"""The joint steps of a horizontal job: releasing counts, and selecting the top k."""

import asyncio
from collections.abc import Awaitable
from fractions import Fraction
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from oddfellows.algorithms import limits
from oddfellows.algorithms.counting.release import release
from oddfellows.algorithms.plan import Plan
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.errors import InputError, MemberError
from oddfellows.mpc.network import Array, Network, together
from oddfellows.mpc.select import mark_smallest
from oddfellows.mpc.shares import Ints

WIDEST_KEY = 45
"""A wider key, with its position as a tie-break, might not fit in 64 bits."""
_STEP_BYTES = 4096


class _Step(BaseModel):
    """What a helper is told. It sees no counts, so it cannot work out the next step itself."""

    kind: Literal["release", "select", "end"]
    cells: int = Field(default=0, ge=0, le=limits.CELLS)
    scale: Fraction = Field(default=Fraction(0), ge=0)
    width: int = Field(default=0, ge=0, le=WIDEST_KEY)


class Pool:
    """Parties make the same calls, and end with `select` or `dismiss`. Helpers call `assist`."""

    def __init__(self, engine: Engine, net: Network, plan: Plan) -> None:
        self._engine, self._steps = engine, net.lane("steps")
        self._job, self._parties, self._helpers = plan.job, plan.roles.parties, plan.roles.helpers

    async def release(self, counting: Awaitable[Array], cells: int, scale: Fraction) -> Array:
        await self._announce(_Step(kind="release", cells=cells, scale=scale))
        pooled = await release(self._engine, self._parties, counting, cells, scale)
        assert pooled is not None
        return pooled

    async def release_planned(
        self, mine: Array | None, cells: int, scale: Fraction
    ) -> Array | None:
        """Make a release that the job alone fixes. Helpers call this too."""
        return await release(self._engine, self._parties, asyncio.sleep(0, mine), cells, scale)

    async def select(self, keys: Array, most: int) -> int:
        """Return how many of this party's keys are among the k smallest of all parties'.

        Inputs: up to k private `keys`, rising, from 0 to the public `most`.
        Reveals: to each party, its output. To the committee, comparisons of distinct keys in an
            order that no coalition knows, which are the same in distribution for every input.
        """
        width = (most + 2).bit_length() + 1  # Comparison takes a bit for the sign.
        if width > WIDEST_KEY:
            raise InputError(
                f"the scores span {width} bits, and the limit is {WIDEST_KEY}",
                hint="use fewer columns, or hbos, whose scores are narrow",
            )
        await self._announce(_Step(kind="select", width=width))
        padded = np.full(self._job.top, 2 ** (width - 1) - 1)
        padded[: len(keys)] = keys
        return await self._select(padded, width)

    async def dismiss(self) -> None:
        await self._announce(_Step(kind="end"))

    async def assist(self) -> None:
        while (step := await self._hear()).kind == "release":
            await self.release_planned(None, step.cells, step.scale)
        if step.kind == "select":
            await self._select(None, step.width)

    async def _select(self, padded: Array | None, width: int) -> int:
        engine, parties, top = self._engine, self._parties, self._job.top
        offered = await engine.inputs(parties, padded, (top,), width)
        # Ties go by position, so the parties take turns and no one of them wins every tie.
        turns = Ints.concatenate([keys.reshape(top, 1) for keys in offered], axis=1).reshape(-1)
        # These beat any padding. If padding could win, its owner could count the others' rows.
        blanks = engine.constant(np.full(top, 2 ** (width - 1) - 2), width)
        keys = Ints.concatenate([turns, blanks])
        marks = await mark_smallest(engine, keys, top, paillier=self._job.shuffle == "paillier")
        wins = marks[: len(turns)].reshape(top, len(parties))
        opened = await together(
            engine.open(wins[:, at], to=(party,)) for at, party in enumerate(parties)
        )
        return sum(int(mine.sum()) for mine in opened if mine is not None)

    async def _announce(self, step: _Step) -> None:
        if self._steps.me == self._parties[0]:
            for helper in self._helpers:
                await self._steps.link(helper).send_bytes(step.model_dump_json().encode())

    async def _hear(self) -> _Step:
        first = self._parties[0]
        try:
            return _Step.model_validate_json(
                await self._steps.link(first).receive_bytes(_STEP_BYTES)
            )
        except ValidationError:
            raise MemberError(f"{first} announced a step that the job does not have") from None

"""Outlier lists that stay shared until they reach whoever may read them.

A list is a table of 32-bit words. A row has its owner's number, from 1, then its id, and then any
codes. A row that is not the reader's to see is all zeros, so every list of a job is as long.

Reveals: to each server, as many different places as there are winners, in a table that the other
    has shuffled; and what `mpc.topk` does. None of it depends on the data.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oddfellows.algorithms.counting import explaining
from oddfellows.algorithms.counting.rescoring import rebuild
from oddfellows.algorithms.job import Job
from oddfellows.algorithms.knn.fetch import ID_BYTES, read_ids
from oddfellows.algorithms.outcome import Finding, Histogram, ListShare, Published
from oddfellows.algorithms.plan import Plan
from oddfellows.mpc.compare import is_zero
from oddfellows.mpc.engine import Engine
from oddfellows.mpc.errors import MemberError
from oddfellows.mpc.network import Array
from oddfellows.mpc.permutations import inverse, rows_of
from oddfellows.mpc.randomness import Stream
from oddfellows.mpc.shares import Ints
from oddfellows.mpc.topk import smallest

WIDTH = 32
_CODES = 1 + ID_BYTES // 4
"""Where a row's codes start."""


@dataclass(frozen=True)
class Lists:
    """One server's shares."""

    by_owner: Mapping[str, ListShare]
    for_coordinator: ListShare | None


async def best_rows(engine: Engine, keys: Ints, table: Ints, top: int) -> Ints:
    """Return the rows of `table` with the smallest keys, in an order that neither server knows.

    Each server shuffles its own shares, and the other fetches the winners' from their new places.
    """
    count, members = len(keys), engine.committee.members
    order, bits = Stream().permutations(1, count), count.bit_length()
    low, high = await engine.inputs(members, inverse(order), (1, count), 2 * bits)
    places = (await smallest(engine, keys[None], top, low + high * (1 << bits))).positions
    in_first = await engine.open(places.narrow(bits), to=members[1:])
    places -= await engine.input(members[1], in_first, places.shape, places.width)
    in_second = await engine.open(places, to=members[:1])
    mine = in_first if in_second is None else in_second >> bits
    assert mine is not None
    shares = engine.split(table[None].linear(lambda share: rows_of(share, order)))
    fetched = [
        await engine.gather(fetcher, mine.astype(np.intp), share, places.shape[1])
        for fetcher, share in zip(members[::-1], shares, strict=True)
    ]
    return Ints.total(fetched)[0]


async def deal_lists(engine: Engine, plan: Plan, owners: Sequence[str], winners: Ints) -> Lists:
    numbers = np.array([number_of(plan, owner) for owner in owners])
    owned = await is_zero(engine, winners[None, :, 0] - engine.constant(numbers[:, None], WIDTH))
    copies = winners.linear(lambda share: share.T[:, None].repeat(len(owners), axis=1))
    own = (await engine.multiply(owned, copies)).linear(lambda share: share.transpose(1, 2, 0))
    told = None
    if plan.job.reveal == "ids":
        told = winners[:, :_CODES]
    elif plan.job.reveal == "counts":
        tallies = (await engine.to_ints(owned, WIDTH)).sum(1)
        told = Ints.concatenate([engine.constant(numbers, WIDTH)[:, None], tallies[:, None]], 1)
    fresh = Stream(
        (await engine.net.lane("lists").publish(Stream().seed(), engine.committee.members))[
            engine.committee.members[0]
        ]
    )

    def redrawn(value: Ints) -> ListShare:
        """Shares are drawn afresh, so that they show nothing of how the list was made."""
        combine = np.add if engine.me == engine.committee.members[0] else np.subtract
        words = combine(value.share, fresh.draw(value.shape, np.uint32))
        return ListShare(columns=value.shape[1], words=words.astype("<u4").tobytes())

    by_owner = {owner: redrawn(own[at]) for at, owner in enumerate(owners)}
    return Lists(by_owner, None if told is None else redrawn(told))


def number_of(plan: Plan, owner: str) -> int:
    return plan.roles.owners.index(owner) + 1


def findings(job: Job, histograms: list[Histogram], shares: Sequence[ListShare]) -> list[Finding]:
    """Read an owner's list, the most unusual first where there are scores."""
    rows = _rows(shares)
    rows = rows[np.argsort(_ids(rows), kind="stable")]
    ids = _ids(rows)
    if not job.counts_values:
        return [Finding(id=key) for key in ids]
    model = rebuild(job, {}, histograms)
    codes = dict(zip(job.columns, rows[:, _CODES:].T, strict=True))
    scores, reasons = model.shown(model.scores(codes)), explaining.reasons(model, codes)
    ranked = np.argsort(-scores, kind="stable").tolist()
    return [Finding(id=ids[at], score=float(scores[at]), reasons=reasons[at]) for at in ranked]


def as_heard(plan: Plan, heard: Mapping[str, Published]) -> dict[str, Published]:
    """Add up what the servers told the coordinator, into what each owner would have."""
    shares = [told.outlier_share for told in heard.values() if told.outlier_share]
    if not shares:
        return dict(heard)
    rows, owners = _rows(shares), {}
    for owner in heard[plan.roles.committee.members[0]].owners:
        own = rows[rows[:, 0] == number_of(plan, owner)]
        if plan.job.reveal == "ids":
            owners[owner] = Published(outlier_count=len(own), outlier_ids=sorted(_ids(own)))
        else:
            owners[owner] = Published(outlier_count=int(own[:, 1].sum()))
    return {**heard, **owners}


def _rows(shares: Sequence[ListShare]) -> Array:
    try:
        first, second = (np.frombuffer(one.words, "<u4").reshape(-1, one.columns) for one in shares)
        rows: Array = first + second
    except ValueError:
        raise MemberError("the servers' shares of the outliers do not fit together") from None
    return np.asarray(rows[rows[:, 0] > 0])


def _ids(rows: Array) -> list[str]:
    return read_ids(rows[:, 1:_CODES])

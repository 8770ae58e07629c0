"""One job at one node, from the coordinator's offer to the last report."""

import asyncio
import json
import logging
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np

from oddfellows.algorithms import limits
from oddfellows.algorithms.columns import Clustered
from oddfellows.algorithms.job import Job, parse_job
from oddfellows.algorithms.outcome import Outcome
from oddfellows.algorithms.plan import Cost, Plan, make_plan, protocol_of
from oddfellows.algorithms.seat import Seat
from oddfellows.federation import transport
from oddfellows.federation.mesh import Switchboard
from oddfellows.federation.reach import check_agreement
from oddfellows.federation.roster import Card
from oddfellows.mpc.errors import (
    InputError,
    MemberError,
    OddfellowsError,
    RefusedError,
    TableError,
)
from oddfellows.mpc.network import Network, Traffic
from oddfellows.party.site import Booking, Site
from oddfellows.protos import node_pb2 as wire

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Host:
    """What the sessions of one node share."""

    site: Site
    switchboard: Switchboard
    simulated: bool = False
    """Whoever launched the node holds every table, and so may hear everything."""
    working: set[Session] = field(default_factory=set)


class AbortedError(MemberError):
    """The coordinator called the job off."""


class Meter:
    """The time and traffic of each phase."""

    def __init__(self, traffic: Traffic, announce: Callable[[str], None]) -> None:
        self.traffic = traffic
        self.seconds: dict[str, float] = defaultdict(float)
        self.bytes: Counter[str] = Counter()
        self._announce = announce
        self._phase, self._since = "read", time.monotonic()

    def begin(self, phase: str) -> None:
        self.settle()
        # Only once: how often a phase recurs may be more than the coordinator may learn.
        if phase not in self.seconds:
            self._announce(phase)
        self._phase = phase

    def settle(self) -> None:
        now = time.monotonic()
        self.seconds[self._phase] += now - self._since
        self.bytes[self._phase] += self.traffic.bytes - self.bytes.total()
        self._since = now


class Session:
    """`run` is never cancelled, so it always puts the books in order. `interrupt` stops it."""

    def __init__(self, host: Host, asker: Card, offer: wire.Offer) -> None:
        self.reports: asyncio.Queue[wire.Report] = asyncio.Queue()
        self._host, self._asker, self._offer = host, asker, offer
        self._me = host.site.name
        self._booking: Booking | None = None
        self._agreed_to_spend = False
        self._started = asyncio.Event()
        self._interruption: asyncio.Future[OddfellowsError] = asyncio.Future()
        # One thread keeps the site's steps in order, even those that nobody waits for any more.
        self._disk = ThreadPoolExecutor(1)
        self._books, self._links = ExitStack(), ExitStack()

    def obey(self, order: wire.Order) -> None:
        if order.HasField("start") and not self._started.is_set():
            self._started.set()
        elif order.HasField("abort"):
            nodes = [card.name for card in self._host.switchboard.membership.roster.nodes]
            cause = order.abort.cause if order.abort.cause in nodes else self._asker.name
            self.interrupt(AbortedError(f"{cause} stopped the job"))
        else:
            self.interrupt(
                MemberError(f"{self._asker.name} broke the protocol: it sent an order out of turn")
            )

    def interrupt(self, reason: OddfellowsError) -> None:
        if not self._interruption.done():
            self._interruption.set_result(reason)

    async def run(self) -> None:
        try:
            try:
                report = await self._take_part()
            except BaseException as error:
                await self._on_disk(self._books.__exit__, type(error), error, None)
                raise
            await self._on_disk(self._books.close)
            log.info("job %.64r from %s: done", self._offer.job_id, self._asker.name)
        except BaseException as error:  # A panic in a Rust library is no `Exception`.
            report = wire.Report(stopped=self._explain(error))
        self._host.working.discard(self)
        self._disk.shutdown(wait=False)
        self.reports.put_nowait(report)

    def hang_up(self) -> None:
        """Drop the links. Done before the others have stopped, it would look like a crash."""
        self._links.close()

    async def _take_part(self) -> wire.Report:
        site, offer, asker = self._host.site, self._offer, self._asker.name
        try:
            plan = await self._consider()
        except OddfellowsError as error:
            await self._on_disk(site.record_refusal, offer.job_id, asker, error.message)
            raise
        if offer.dry_run:
            await self._on_disk(site.rehearse, offer.job_id, asker, plan)
            return wire.Report(finished=wire.Finished())

        booking = self._booking = await self._on_disk(
            lambda: self._books.enter_context(site.accept(offer.job_id, asker, plan))
        )
        mesh = self._links.enter_context(
            self._host.switchboard.mesh(offer.job_id, plan.roles.nodes)
        )
        self.reports.put_nowait(wire.Report(accepted=wire.Accepted()))
        await self._unless_interrupted(self._await_start())
        outcome, meter = await self._unless_interrupted(mesh.run(partial(self._compute, booking)))
        await self._on_disk(booking.save, outcome, meter.seconds, meter.bytes)

        finished = wire.Finished(published_json=outcome.published.model_dump_json())
        if self._host.simulated or _has_public_traffic(plan.job):
            finished.traffic.bytes_by_phase.update(meter.bytes)
            finished.traffic.rounds = meter.traffic.rounds
        return wire.Report(finished=finished)

    async def _consider(self) -> Plan:
        membership, offer = self._host.switchboard.membership, self._offer
        roster = membership.roster
        if self._asker.role != "coordinator":
            raise RefusedError(
                f"{self._me} refuses the job: {self._asker.name} is not a coordinator",
                hint="launch it from a folder that `oddfellows coordinator init` made",
            )
        check_agreement(membership, self._asker.name, offer.version, offer.roster_fingerprint)
        if len(self._host.working) >= limits.JOBS_AT_ONCE:
            raise RefusedError(
                f"{self._me} is busy with {limits.JOBS_AT_ONCE} jobs",
                hint="try again when one has finished",
            )
        self._host.working.add(self)
        job = await self._on_disk(parse_job, offer.job_json)
        plan = await self._on_disk(make_plan, job, roster.parties, roster.helpers, roster.collusion)
        if self._me not in plan.roles.nodes:
            raise RefusedError(f"{self._me} has no part in this job")
        return plan

    async def _await_start(self) -> None:
        try:
            await asyncio.wait_for(self._started.wait(), 2 * transport.SILENCE_SECONDS)
        except TimeoutError:
            raise MemberError(f"{self._asker.name} never started the job") from None

    async def _compute(self, booking: Booking, net: Network) -> tuple[Outcome, Meter]:
        plan, own_lane = booking.request.plan, net.lane("session")
        meter = Meter(net.traffic, lambda phase: self.reports.put_nowait(wire.Report(phase=phase)))
        await self._compare_offers(own_lane, plan)
        table = await self._on_disk(
            lambda: self._books.enter_context(booking.open_table(strict=self._host.simulated))
        )
        commit = partial(self._commit, booking, own_lane)
        seat = Seat(plan, net, table, meter.begin, commit, booking.deposits)
        outcome = await protocol_of(plan.job).run(seat)
        meter.settle()
        return outcome, meter

    async def _compare_offers(self, net: Network, plan: Plan) -> None:
        """A coordinator must not tell two nodes different things."""
        roster = self._host.switchboard.membership.roster
        terms = [transport.VERSION, roster.fingerprint, self._asker.name, plan.job.digest]
        mine = np.frombuffer(sha256(json.dumps(terms).encode()).digest(), np.uint8)
        for peer, theirs in (await net.publish(mine, net.members)).items():
            if not np.array_equal(mine, theirs):
                raise RefusedError(
                    f"{self._me} refuses the job: {peer} has a different job or roster",
                    hint="compare the job's digest in their audit logs, and their rosters",
                )

    async def _commit(self, booking: Booking, net: Network, more: Cost) -> None:
        await self._on_disk(booking.hold_more, more)
        self._agreed_to_spend = True
        await net.publish(np.empty(0, np.uint8), net.members)
        await self._on_disk(booking.commit)

    async def _on_disk[T](self, step: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.wrap_future(self._disk.submit(step, *arguments))

    async def _unless_interrupted[T](self, step: Awaitable[T]) -> T:
        task = asyncio.ensure_future(step)
        either: list[asyncio.Future[Any]] = [task, self._interruption]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if task.cancel():
            await asyncio.wait([task])
        if task.cancelled():
            raise self._interruption.result()
        return task.result()

    def _explain(self, error: BaseException) -> wire.Stopped:
        """Log the cause, and return as much of it as may leave the site."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        stopped = wire.Stopped()
        if isinstance(error, OddfellowsError):
            detail = str(error)
            if self._host.simulated or not isinstance(error, TableError):
                stopped.code = next(code for kind, code in _CODES if isinstance(error, kind))
                stopped.message, stopped.hint = error.message, error.hint
        else:
            # An unforeseen error's own text may quote a cell, so the log has only its place.
            detail = f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
            if self._host.simulated:
                stopped.code = wire.Stopped.MEMBER_FAILED
                stopped.message = "".join(traceback.format_exception(error)).rstrip()
        log.warning("job %.64r from %s: %s", self._offer.job_id, self._asker.name, detail)
        if self._booking and self._booking.spent:
            stopped.budget = wire.Stopped.SPENT
        elif self._agreed_to_spend:
            stopped.budget = wire.Stopped.AGREED
        return stopped


def _has_public_traffic(job: Job) -> bool:
    """Whether no message's size rests on a site's rows, as that of its own cluster model does."""
    clusters = [column for column in job.columns.values() if isinstance(column, Clustered)]
    fits_alone = any(column.scope == "local" for column in clusters)
    return job.counts_values and job.partition == "horizontal" and not fits_alone


_CODES = (
    (TableError, wire.Stopped.BAD_TABLE),
    (InputError, wire.Stopped.BAD_INPUT),
    (RefusedError, wire.Stopped.REFUSED),
    (AbortedError, wire.Stopped.ABORTED),
    (OddfellowsError, wire.Stopped.MEMBER_FAILED),
)

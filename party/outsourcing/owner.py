"""What an owner does with its two servers. None of it needs the owner's node to be running."""

import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from oddfellows.algorithms.job import Job, JobSource, load_job
from oddfellows.algorithms.outsourcing import lists
from oddfellows.algorithms.outsourcing.deposit import Layout
from oddfellows.algorithms.outsourcing.splitting import Secrets, prepare
from oddfellows.algorithms.plan import Cost, Plan, make_plan
from oddfellows.algorithms.spelling import fold
from oddfellows.federation.identity import load_membership
from oddfellows.mpc.errors import InputError, MemberError, OddfellowsError
from oddfellows.mpc.randomness import Stream
from oddfellows.party.audit import Event, Happening
from oddfellows.party.config import Dataset
from oddfellows.party.outsourcing.calls import Server
from oddfellows.party.outsourcing.custody import Custody
from oddfellows.party.outsourcing.messages import Manifest, Reply
from oddfellows.party.policy import Policy
from oddfellows.party.site import Site
from oddfellows.party.sources import open_table


@dataclass(frozen=True)
class Receipt:
    rows: int
    layout: Layout


class Owner:
    def __init__(self, folder: Path | str) -> None:
        self.site, self._membership = Site(Path(folder)), load_membership(Path(folder))

    def outsource(self, job: JobSource, pad_to: int | None = None) -> Receipt:
        """Hand a job's dataset and its budget to the servers, in place of any earlier version."""
        site, job = self.site, load_job(job)
        custody, plan = _custody(job), self._plan(job)
        dataset = site.dataset(plan)
        assert dataset is not None
        dataset.check(site.name, plan.job, Cost(), Cost())
        with site.custodies.changing():
            self._refuse_other_servers(custody)
            servers = self._servers(custody)
            for server in servers:
                self._settle(server, server.ask("offer"))
            folder = site.folder
            with open_table(dataset, plan.job, folder=folder, scratch=folder, strict=True) as table:
                prepared = prepare(table, plan.job, dataset.algorithms, pad_to)
            manifest = Manifest(
                upload=secrets.token_hex(16),
                layout=prepared.layout,
                policy=_policy(dataset, plan.job),
                collusion=self._membership.roster.collusion,
            )
            _stage(servers, manifest, prepared)
            # The node stops spending before its ledger is read, so the servers miss no cost.
            site.custodies.begin(custody)
            self._record("stored", custody)
            spent = site.ledger.spent(custody.dataset)
            with _adding_hint("run this again: jobs are refused unless both have the same version"):
                for server in servers:
                    server.ask("install", upload=manifest.upload, spent=spent)
        return Receipt(prepared.rows, prepared.layout)

    def withdraw(self, job: JobSource) -> Custody:
        """Have the servers erase a job's dataset, collect its lists, and take its budget back."""
        site, custody = self.site, _custody(load_job(job))
        with site.custodies.changing():
            self._refuse_other_servers(custody)
            done, failures = [], []
            for server in self._servers(custody):
                try:
                    self._settle(server, server.ask("withdraw"))
                    done.append(server.name)
                except OddfellowsError as error:
                    failures.append(error)
            if not done:
                raise failures[0]
            # A job needs both servers, and each has all of its cost on record, so one is enough.
            self._record("withdrawn", custody)
            hint = f"{done[0]} has erased its shares, so no job can run and the budget is back. "
            try:
                with _adding_hint(f"{hint}Run this again to finish."):
                    for failure in failures:
                        raise failure
                    self._collect(custody, last=True)
            finally:
                site.custodies.end(custody.dataset)
        return custody

    def collect(self, custody: Custody) -> list[str]:
        """Turn the lists that both servers hold into results here, and return their jobs' ids."""
        with self.site.custodies.changing():
            return self._collect(custody)

    def settle(self, custody: Custody) -> None:
        """Bring this site's ledger up to what the servers have spent."""
        for server in self._servers(custody):
            self._settle(server, server.ask("list"))

    def approve(self, plan: Plan) -> None:
        """Let this very job run once at the servers."""
        for server in self._servers(_custody(plan.job)):
            server.ask("approve", digest=plan.job.digest)

    def _collect(self, custody: Custody, *, last: bool = False) -> list[str]:
        servers, results = self._servers(custody), self.site.results
        replies = [server.ask("list") for server in servers]
        for server, reply in zip(servers, replies, strict=True):
            self._settle(server, reply)
        first, second = (reply.jobs for reply in replies)
        known = set(results.job_ids())
        new = [job for job in first if job in second and job not in known]
        for job in new:
            parcels = [parcel for one in servers if (parcel := one.ask("fetch", job=job).parcel)]
            if [parcel.result.job_id for parcel in parcels] != [job, job]:
                raise MemberError(f"the servers did not both hand over job {job}", hint="try again")
            result = parcels[0].result
            found = lists.findings(result.job, result.kept.histograms, [p.share for p in parcels])
            kept = result.kept.model_copy(update={"outliers": found})
            results.save(result.model_copy(update={"kept": kept}), None)
            self._record("collected", custody, job)
        # Until the data is withdrawn, a list at one server may be about to reach the other.
        for server, reply in zip(servers, replies, strict=True):
            for job in reply.jobs:
                if last or job in known or job in new:
                    server.ask("forget", job=job)
        return new

    def _plan(self, job: Job) -> Plan:
        roster = self._membership.roster
        plan = make_plan(job, roster.parties, roster.helpers, roster.collusion)
        if self.site.name not in plan.roles.owners:
            part = "asker" if self.site.name == job.asker else "helper"
            raise InputError(
                f"{self.site.name} is this job's {part}, so it has no rows to outsource",
                hint="run this at a party whose rows are to be searched",
            )
        return plan

    def _refuse_other_servers(self, custody: Custody) -> None:
        earlier = self.site.custodies.of(custody.dataset)
        if earlier and set(earlier.servers) != set(custody.servers):
            raise InputError(
                f"{custody.dataset!r} is with other servers: {' and '.join(earlier.servers)}",
                hint="take it back with --withdraw, by a job that names those",
            )

    def _servers(self, custody: Custody) -> list[Server]:
        return [Server(self._membership, name, custody.dataset) for name in custody.servers]

    def _settle(self, server: Server, reply: Reply) -> None:
        self.site.catch_up(server.dataset, reply.spent, server.name)

    def _record(self, happening: Happening, custody: Custody, job: str | None = None) -> None:
        where = f"servers: {' and '.join(custody.servers)}"
        self.site.audit.append(
            Event(event=happening, job=job, dataset=custody.dataset, reason=where)
        )


def _custody(job: Job) -> Custody:
    if job.servers is None or job.dataset is None:
        raise InputError(
            "the job does not say what to outsource, and where",
            hint='it needs partition = "outsourced", servers = ["A", "B"] and dataset = "..."',
        )
    return Custody(dataset=job.dataset, servers=job.servers)


def _policy(dataset: Dataset, job: Job) -> Policy:
    """The servers hear nothing of the source, nor of columns that they do not store, but `id`."""
    stored = set(map(fold, job.named_columns))
    columns = [name for name in dataset.columns if fold(name) in stored]
    settings = dataset.model_dump(include=set(Policy.model_fields))
    # An `id` that is left to be inferred could fall on another column among these few.
    return Policy.model_validate({**settings, "columns": columns, "id": dataset.disclosable_id()})


def _stage(servers: Sequence[Server], manifest: Manifest, prepared: Secrets) -> None:
    """Send both their shares. Until they are installed, the earlier version stays in force."""
    seed = Stream().seed()

    def send(server: Server) -> None:
        server.ask("stage", prepared.share(seed, server is servers[0]), manifest=manifest)

    try:
        with ThreadPoolExecutor(len(servers)) as threads:
            list(threads.map(send, servers))
    except OddfellowsError:
        for server in servers:
            with suppress(OddfellowsError):
                server.ask("cancel")
        raise


@contextmanager
def _adding_hint(hint: str) -> Iterator[None]:
    try:
        yield
    except OddfellowsError as error:
        raise type(error)(error.message, hint=f"{error.hint}\n{hint}".strip()) from None

"""A node's folder: its policy, ledger, audit log and results, behind one object.

Every method blocks on the disk, and may be called from any thread.
"""

import fcntl
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from oddfellows.algorithms.job import Job
from oddfellows.algorithms.outcome import Outcome
from oddfellows.algorithms.plan import Cost, Plan
from oddfellows.algorithms.table import Table
from oddfellows.mpc.errors import InputError, OddfellowsError, RefusedError, TableError
from oddfellows.party.audit import FILE as AUDIT_FILE
from oddfellows.party.audit import AuditLog, Event, Happening
from oddfellows.party.config import FILE as CONFIG_FILE
from oddfellows.party.config import (
    Dataset,
    SiteConfig,
    load_config,
    write_config,
)
from oddfellows.party.ledger import FILE as LEDGER_FILE
from oddfellows.party.ledger import Hold, Ledger
from oddfellows.party.outsourcing.custody import Custodies
from oddfellows.party.results import JOB_ID, Results, SiteResult
from oddfellows.party.sources import Source, check_dataset, open_table
from oddfellows.party.storage import StorageError, writing

if TYPE_CHECKING:
    from oddfellows.algorithms.outsourcing.deposit import Deposit

log = logging.getLogger(__name__)


def refuse_existing_site(folder: Path) -> None:
    for name in (CONFIG_FILE, LEDGER_FILE, AUDIT_FILE):
        if (folder / name).exists():
            raise InputError(
                f"{folder} already holds a site's {name}",
                hint="choose another folder, or replace its key with `oddfellows party rekey`",
            )


def create_site(folder: Path, config: SiteConfig) -> None:
    """Make a new site's folder, with an empty ledger. The key and the roster come separately."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    Ledger(folder).create()
    AuditLog(folder).create()
    write_config(folder, config)


@dataclass(frozen=True)
class Request:
    job_id: str
    asker: str
    plan: Plan

    def event(self, happening: Happening, **details: Any) -> Event:
        job = self.plan.job
        return Event(
            event=happening,
            job=self.job_id[:64] or None,
            asker=self.asker,
            digest=job.digest,
            dataset=job.dataset,
            algorithm=job.algorithm,
            **details,
        )


class Site:
    """Made directly, it serves commands that work beside a running node. A node uses `open`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = load_config(folder)
        self.name = self.config.name
        self.ledger = Ledger(folder)
        self.audit = AuditLog(folder)
        self.results = Results(folder)
        self.custodies = Custodies(folder)

    @classmethod
    @contextmanager
    def open(cls, folder: Path) -> Iterator[Self]:
        site = cls(folder)
        with site.owned():
            site.ledger.verify()
            site.results.discard_unfinished()
            yield site

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Lock the folder. The system drops the lock when the process ends, however it ends."""
        with writing("the lock file"):
            lock = (self.folder / "lock").open("w")
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"another process is already serving {self.folder}", hint="stop it first"
                ) from None
            yield

    def check_datasets(self) -> None:
        """Raise `TableError` unless every dataset can be read."""
        for dataset in self.config.datasets.values():
            check_dataset(dataset, dataset.columns, folder=self.folder)

    def source_like(self, dataset: str | None, source: str) -> Source:
        """Other rows of a dataset: with its names and codes, and its layout if the type is one."""
        known = self.config.datasets.get(dataset or "") or Source(source=source)
        kept = {"rename", "recode"}
        if Path(known.source).suffix == Path(source).suffix and "://" not in source:
            kept |= {"encoding", "delimiter", "header", "decimal", "dates"}
        return Source(source=source, **known.model_dump(include=kept))

    def check(self, plan: Plan) -> None:
        """Raise `RefusedError` unless the site would take part now."""
        if dataset := self.dataset(plan):
            self._check(plan, dataset)

    def dataset_name(self, plan: Plan) -> str:
        if plan.job.dataset is None:
            raise InputError(
                "the job names no dataset",
                hint='add `dataset = "..."`, the name under which each site offers its table',
            )
        return plan.job.dataset

    def dataset(self, plan: Plan) -> Dataset | None:
        """The dataset that a job asks for, under today's party.toml. None at a helper."""
        if self.name not in (*plan.roles.parties, *plan.roles.owners):
            return None
        name = self.dataset_name(plan)
        try:
            datasets = load_config(self.folder).datasets
        except InputError as error:
            log.error("%s", error)
            raise RefusedError(
                f"{self.name} refuses the job: its party.toml is not valid",
                hint=f"{self.name}'s own log has the cause",
            ) from None
        if name not in datasets:
            raise RefusedError(
                f"{self.name} refuses the job: it offers no dataset {name!r}",
                hint=f"to allow it, {self.name} would add [datasets.{name}] to its party.toml",
            )
        return datasets[name]

    def check_policy(self, plan: Plan, dataset: Dataset) -> None:
        """Raise `RefusedError` if the job would be refused even with an approval."""
        self.check_custody(plan)
        used = self.ledger.used(str(plan.job.dataset))
        dataset.check(self.name, plan.job, self.cost(plan), used)

    def check_custody(self, plan: Plan) -> None:
        """Raise `RefusedError` if the node would spend a budget that is with two servers."""
        if self.name in plan.roles.parties and self.cost(plan) != Cost():
            self.custodies.refuse_spending(self.name, str(plan.job.dataset))

    def catch_up(self, account: str, spent: Cost, source: str) -> None:
        """Record what an outsourced dataset has spent elsewhere."""
        if (more := self.ledger.raise_to(account, spent)) != Cost():
            self.audit.append(
                Event(event="spent", dataset=account, cost=more, reason=f"as {source} reports")
            )

    def approve(self, plan: Plan) -> None:
        """Let this very job run once."""
        dataset, job = self.dataset(plan), plan.job
        if dataset is None or not dataset.approval:
            raise InputError(
                f"{self.name} does not ask for approval of this job",
                hint=f"to ask for it, put `approval = true` under [datasets.{job.dataset}]",
            )
        self.check_policy(plan, dataset)
        self.audit.append(Request("", self.name, plan).event("approved", cost=self.cost(plan)))
        self.ledger.approve(job.digest)

    def _check(self, plan: Plan, dataset: Dataset) -> None:
        job = plan.job
        self.check_policy(plan, dataset)
        if dataset.approval and not self.ledger.is_approved(job.digest):
            raise self.unapproved(self.name, job)

    def unapproved(self, owner: str, job: Job) -> RefusedError:
        return RefusedError(
            f"{owner} refuses the job: it needs approval for each run",
            hint=f"to allow it, {owner} would run `oddfellows party approve DIR JOB` "
            f"on the same job (digest {job.digest[:12]})",
        )

    def cost(self, plan: Plan) -> Cost:
        return plan.terms.costs.get(self.name, Cost())

    def rehearse(self, job_id: str, asker: str, plan: Plan) -> None:
        """Answer a dry run, which holds and spends nothing."""
        request = Request(job_id, asker, plan)
        with self._recording_refusals(request):
            self.check(plan)
        self.audit.append(request.event("checked", cost=self.cost(plan)))

    def record_refusal(self, job_id: str | None, asker: str, reason: str) -> None:
        """Log a request that was turned down before it had a plan."""
        job = job_id[:64] if job_id else None
        self.audit.append(Event(event="refused", job=job, asker=asker, reason=reason[:2000]))

    @contextmanager
    def accept(self, job_id: str, asker: str, plan: Plan) -> Iterator[Booking]:
        """Hold a job's cost or refuse it. Leaving the block frees whatever was not committed."""
        request = Request(job_id, asker, plan)
        with self._recording_refusals(request):
            booking = self.book(request)
        try:
            self.audit.append(request.event("accepted", cost=self.cost(plan)))
            yield booking
        except BaseException as error:
            with suppress(StorageError):  # The first failure is the one to report.
                self.audit.append(request.event("failed", reason=_public_reason(error)))
            raise
        else:
            self.audit.append(request.event("finished" if booking.saved else "failed"))
        finally:
            self.ledger.release(job_id)

    def book(self, request: Request) -> Booking:
        if not JOB_ID.fullmatch(request.job_id):
            raise InputError("a job id is 1 to 64 letters, digits, dashes and underscores")
        self.ledger.claim(request.job_id)
        plan, job = request.plan, request.plan.job
        dataset = self.dataset(plan)
        if dataset is not None:
            hold = Hold(str(job.dataset), self.cost(plan), job.digest if dataset.approval else None)
            self.ledger.hold(request.job_id, hold, lambda: self._check(plan, dataset))
        return Booking(self, request, dataset)

    @contextmanager
    def _recording_refusals(self, request: Request) -> Iterator[None]:
        try:
            yield
        except (InputError, RefusedError) as error:
            cost = self.cost(request.plan)
            self.audit.append(request.event("refused", cost=cost, reason=_public_reason(error)))
            raise


@dataclass
class Booking:
    """A job that this site has accepted."""

    site: Site
    request: Request
    dataset: Dataset | None
    cost: Cost | None = None
    """What was committed."""
    saved: bool = False
    deposits: list[Deposit] = field(default_factory=list)

    @property
    def spent(self) -> bool:
        return self.cost is not None

    @contextmanager
    def open_table(self, *, strict: bool = False) -> Iterator[Table | None]:
        """None at a helper. With `strict`, cells that do not match the job are an error."""
        if self.dataset is None:
            yield None
            return
        job, folder = self.dataset.readable(self.request.plan.job), self.site.folder
        with open_table(self.dataset, job, folder=folder, scratch=folder, strict=strict) as table:
            yield table

    def hold_more(self, cost: Cost) -> None:
        """Hold a cost that was not known until the job began, or refuse."""
        site, job, dataset = self.site, self.request.plan.job, self.dataset
        site.check_custody(self.request.plan)  # The last moment at which a refusal is free.
        if dataset is None or cost == Cost():
            return
        account = str(job.dataset)
        site.ledger.hold(
            self.request.job_id,
            Hold(account, cost),
            lambda: dataset.check(site.name, job, cost, site.ledger.used(account)),
        )

    def commit(self) -> None:
        """Spend all that is held, for good. Only then may a share leave."""
        self.cost = self.site.ledger.commit(self.request.job_id)
        disclosed = self.request.plan.terms.disclosed
        self.site.audit.append(self.request.event("spent", cost=self.cost, disclosed=disclosed))
        self.site.check_custody(self.request.plan)  # It may have been outsourced meanwhile.

    def save(
        self,
        outcome: Outcome,
        seconds_by_phase: Mapping[str, float],
        bytes_by_phase: Mapping[str, int],
    ) -> None:
        result = SiteResult(
            job_id=self.request.job_id,
            site=self.site.name,
            asker=self.request.asker,
            finished=datetime.now(UTC).replace(microsecond=0),
            job=self.request.plan.job,
            cost=self.cost or Cost(),
            disclosed=dict(self.request.plan.terms.disclosed),
            kept=outcome.kept,
            seconds_by_phase=dict(seconds_by_phase),
            bytes_by_phase=dict(bytes_by_phase),
        )
        self.keep(result, outcome)
        self.saved = True

    def keep(self, result: SiteResult, outcome: Outcome) -> None:
        self.site.results.save(result, outcome.scores() if outcome.scores else None)


def _public_reason(error: BaseException) -> str:
    """An auditor may read the log, so it holds nothing that could describe a row."""
    if isinstance(error, TableError):
        return "this site's table could not be used"
    if isinstance(error, OddfellowsError):
        return error.message
    return "an internal error" if isinstance(error, Exception) else "it was interrupted"

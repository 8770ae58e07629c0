"""A site that may also be a server: it runs jobs on stored shares, under their owners' policies."""

import logging
import threading
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from oddfellows.algorithms.outcome import Outcome
from oddfellows.algorithms.outsourcing.deposit import Deposit, form_of
from oddfellows.algorithms.outsourcing.terms import as_run
from oddfellows.algorithms.plan import Cost, Plan
from oddfellows.mpc.errors import InputError, RefusedError
from oddfellows.party.config import Hosting, load_config
from oddfellows.party.ledger import Hold, total
from oddfellows.party.outsourcing.messages import Manifest, Parcel
from oddfellows.party.outsourcing.store import Store
from oddfellows.party.results import SiteResult
from oddfellows.party.site import Booking, Request, Site

log = logging.getLogger(__name__)
Stored = list[tuple[Store, Manifest]]


class ServerSite(Site):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.changing = threading.RLock()
        """No dataset is replaced or withdrawn while a job reads it, or spends its budget."""

    def hosting(self, dataset: str) -> Hosting:
        """Whose data this server stores under a name, by today's party.toml."""
        try:
            return load_config(self.folder).hosting.get(dataset, Hosting())
        except InputError as error:
            log.error("%s", error)
            raise RefusedError(
                f"{self.name} refuses: its party.toml is not valid",
                hint=f"{self.name}'s own log has the cause",
            ) from None

    def check(self, plan: Plan) -> None:
        super().check(plan)
        for store, manifest in self._stored(plan):
            self._check_owner(plan, store, manifest)

    def book(self, request: Request) -> Booking:
        booking, plan = super().book(request), request.plan
        with self.changing:
            if not (stored := self._stored(plan)):
                return booking
            try:
                for store, manifest in stored:
                    approval = approval_key(store, plan.job.digest)
                    cost = plan.terms.costs[store.owner]
                    hold = Hold(store.account, cost, approval if manifest.policy.approval else None)
                    check = partial(self._check_owner, plan, store, manifest)
                    self.ledger.hold(request.job_id, hold, check)
                deposits = [_deposit(plan, *pair) for pair in stored]
            except BaseException:
                self.ledger.release(request.job_id)
                raise
        request = replace(request, plan=as_run(plan, [store.owner for store, _ in stored]))
        return ServerBooking(self, request, None, deposits=deposits, stored=stored)

    def _stored(self, plan: Plan) -> Stored:
        """The datasets that a job runs on. There are none unless this site is its server."""
        if self.name not in (servers := set(plan.job.servers or ())):
            return []
        name = self.dataset_name(plan)
        hosted = self.hosting(name).owners
        stores = [Store(self.folder, owner, name) for owner in plan.roles.owners if owner in hosted]
        stored = [
            (store, manifest)
            for store in stores
            if (manifest := store.manifest()) and set(manifest.layout.job.servers or ()) == servers
        ]
        if not stored:
            raise RefusedError(
                f"{self.name} refuses the job: it stores no dataset {name!r} for these servers",
                hint="have its owners run `oddfellows outsource DIR JOB`",
            )
        return stored

    def _check_owner(self, plan: Plan, store: Store, manifest: Manifest) -> None:
        owner, job = store.owner, plan.job
        self.check_cost(plan, store, manifest, plan.terms.costs[owner])
        manifest.layout.check(owner, job)
        if (dealer := plan.roles.committee.dealer) and manifest.collusion > 1:
            raise RefusedError(
                f"{owner} refuses the job: {dealer} and one server could read its table if they "
                f"colluded, and it outsourced under a collusion of {manifest.collusion}",
                hint=f"to allow it, {owner} would run `oddfellows outsource` under the new roster",
            )
        if manifest.policy.approval and not self.ledger.is_approved(
            approval_key(store, job.digest)
        ):
            raise self.unapproved(owner, job)

    def check_cost(self, plan: Plan, store: Store, manifest: Manifest, cost: Cost) -> None:
        try:
            manifest.policy.check(store.owner, plan.job, cost, self.ledger.used(store.account))
        except RefusedError as error:
            hint = f"{error.hint}\nand run `oddfellows outsource` again"
            raise RefusedError(error.message, hint=hint) from None


@dataclass
class ServerBooking(Booking):
    """A job that is charged to each owner's account."""

    site: ServerSite
    stored: Stored = field(default_factory=list)
    _more: Cost = field(default_factory=Cost)

    def hold_more(self, cost: Cost) -> None:
        self._more = cost
        for store, manifest in self.stored:
            check = partial(self.site.check_cost, self.request.plan, store, manifest, cost)
            self.site.ledger.hold(self.request.job_id, Hold(store.account, cost), check)

    def commit(self) -> None:
        site, request = self.site, self.request
        with site.changing:
            for store, manifest in self.stored:
                if store.manifest() != manifest:
                    raise RefusedError(
                        f"{store.owner} replaced or withdrew its data as the job began",
                        hint="run the job again",
                    )
            site.ledger.commit(request.job_id)
            self.cost = Cost()
            for store, _ in self.stored:
                cost, disclosed = self._cost_to(store.owner), request.plan.terms.disclosed
                event = request.event("spent", cost=cost, disclosed=disclosed)
                site.audit.append(event.model_copy(update={"dataset": store.account}))

    def keep(self, result: SiteResult, outcome: Outcome) -> None:
        with self.site.changing:
            for store, _ in self.stored:
                if store.owner in outcome.lists and store.manifest():
                    own = {"site": store.owner, "cost": self._cost_to(store.owner)}
                    # A server's traffic follows from the others' row counts.
                    theirs = result.model_copy(update={**own, "bytes_by_phase": {}})
                    store.keep(Parcel(result=theirs, share=outcome.lists[store.owner]))
        super().keep(result, outcome)

    def _cost_to(self, owner: str) -> Cost:
        return total([self.request.plan.terms.costs[owner], self._more])


def approval_key(store: Store, digest: str) -> str:
    return f"{store.account} {digest}"


def _deposit(plan: Plan, store: Store, manifest: Manifest) -> Deposit:
    arrays = manifest.layout.arrays(store.shares(manifest), form_of(plan.job))
    return Deposit(store.owner, manifest.upload, manifest.layout, arrays)

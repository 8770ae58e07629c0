"""A whole federation on this machine: real nodes, keys and TLS, in a temporary folder."""

import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import cast

from oddfellows.algorithms.job import Job, JobSource, load_job
from oddfellows.algorithms.plan import COORDINATOR, Plan, make_plan, protocol_of
from oddfellows.coordinator.following import Progress
from oddfellows.coordinator.launch import launch, rows_of
from oddfellows.coordinator.result import Result, Row
from oddfellows.federation.identity import Membership, save_membership
from oddfellows.federation.local import local_federation
from oddfellows.frames import Frame, is_frame, write_frame
from oddfellows.mpc.errors import InputError, MemberError, TableError
from oddfellows.party.config import Hosting, SiteConfig, granting
from oddfellows.party.results import Results
from oddfellows.party.site import create_site
from oddfellows.party.sources import Source, anchored
lazy from oddfellows.export import write_simulation
lazy from oddfellows.party.outsourcing.owner import Owner

FRAME_FILE = "table.parquet"

TableSource = str | os.PathLike[str] | Source | Frame
"""A file, a glob or a database URL; a `Source`, which adds reading options; or a table."""


@dataclass(frozen=True)
class Simulation:
    result: Result
    heard: Result
    """Only what the coordinator heard."""
    folders: dict[str, Path]
    """Each party's own folder, with its results, ledger and audit log."""


def simulate(
    job: JobSource,
    parties: Mapping[str, TableSource],
    *,
    helpers: Sequence[str] = (),
    collusion: int | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Run a job on tables that you hold, with each party as a process of its own.

    `job` is a TOML file, or a dict of the same settings. `parties` maps each site's name to its
    table. `helpers` names members without data. `collusion` is how many nodes may pool what they
    see, by default all but one. `out` is a folder for the reports and CSV files. Any expected
    failure is an `OddfellowsError`.
    """
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
    with simulated(job, parties, helpers=helpers, collusion=collusion, progress=progress) as done:
        if out is not None:
            write_simulation(done.heard, done.folders, Path(out))
        return done.result


@contextmanager
def simulated(
    job: JobSource,
    parties: Mapping[str, TableSource],
    *,
    helpers: Sequence[str] = (),
    collusion: int | None = None,
    progress: Progress | None = None,
) -> Iterator[Simulation]:
    """Like `simulate`, but the sites' folders last until the block ends."""
    job = load_job(job)
    job = job.model_copy(update={"dataset": job.dataset or "table"})
    if not isinstance(parties, Mapping) or isinstance(helpers, str):
        raise InputError(
            "`parties` maps names to tables, and `helpers` lists names",
            hint='write simulate(job, {"north": table, "south": "south.csv"}, helpers=["hub"])',
        )
    members = local_federation(list(parties), helpers, collusion)
    roster = members[COORDINATOR].roster
    plan = make_plan(job, roster.parties, roster.helpers, roster.collusion)
    if job.servers and collusion not in (None, 1):
        raise InputError(
            f"an outsourced job cannot withstand a collusion of {collusion}: "
            "its two servers together can read the data",
            hint="use a collusion of 1, or let each site run its own node",
        )
    with tempfile.TemporaryDirectory(prefix="oddfellows-") as root:
        folders = {name: Path(root, name) for name in (*plan.roles.owners, *plan.roles.nodes)}
        for name, folder in folders.items():
            _create_site(folder, members[name], job, parties)
        try:
            online = {name: folders[name] for name in plan.roles.nodes}
            with _running(online, plan), _outsourced(folders, plan):
                result = launch(members[COORDINATOR], plan, progress, budgeted=False)
        except TableError as error:
            # The user knows nothing of the file that a table in memory was written to.
            message = re.sub(rf"{re.escape(root)}/[^/]+/{FRAME_FILE}", "the table", error.message)
            raise TableError(message, hint=error.hint) from None
        folders = {name: folders[name] for name in plan.roles.parties or plan.roles.owners}
        yield Simulation(_with_all_outliers(result, folders), result, folders)


def _create_site(
    folder: Path, member: Membership, job: Job, tables: Mapping[str, TableSource]
) -> None:
    card = member.card
    folder.mkdir()
    datasets = {}
    if card.role == "party":
        source = _source(card.name, tables[card.name], job, folder)
        datasets[str(job.dataset)] = granting(job, **source.model_dump(exclude_defaults=True))
    is_server = card.name in (job.servers or ())
    hosting = (
        {str(job.dataset): Hosting(owners=tuple(tables), megabytes=2**40)} if is_server else {}
    )
    config = SiteConfig(
        name=card.name,
        address=card.address,
        helper=card.role == "helper",
        datasets=datasets,
        hosting=hosting,
    )
    create_site(folder, config)
    save_membership(folder, member)


def _source(name: str, table: object, job: Job, folder: Path) -> Source:
    if isinstance(table, str | os.PathLike) and os.fspath(table):
        table = Source(source=os.fspath(table))
    if isinstance(table, Source):
        # The node works in a folder of its own, so paths must not be relative to this one.
        password = table.password_file and str(Path(table.password_file).expanduser().absolute())
        located = {"source": anchored(table.source, Path.cwd()), "password_file": password}
        return table.model_copy(update=located)
    if not is_frame(table):
        raise InputError(
            f"{name}'s table is neither a path nor a table: it is a {type(table).__name__}",
            hint="give a path, a database URL, or a pandas, Polars or Arrow table",
        )
    write_frame(table, job.named_columns, folder / FRAME_FILE)
    return Source(source=FRAME_FILE)


@contextmanager
def _running(folders: Mapping[str, Path], plan: Plan) -> Iterator[None]:
    protocol = cast(ModuleType, protocol_of(plan.job)).__name__
    with ExitStack() as stack:
        nodes = {}
        for name, folder in folders.items():
            with (folder / "log").open("wb") as log:
                nodes[name] = subprocess.Popen(
                    [sys.executable, "-P", "-m", "oddfellows.simulated_node", folder, protocol],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    start_new_session=True,  # Ctrl-C is for this process, which then ends them.
                )
            stack.enter_context(nodes[name])
        for node in nodes.values():
            stack.callback(node.kill)
        for name, node in nodes.items():
            if not (node.stdout and node.stdout.readline()):
                cause = (folders[name] / "log").read_text(errors="replace").strip()
                raise MemberError(f"{name}'s node did not start", hint=cause)
        yield


@contextmanager
def _outsourced(folders: Mapping[str, Path], plan: Plan) -> Iterator[None]:
    """Owners store their tables before the job, and collect after it. They run no node."""
    if not plan.roles.owners:
        yield
        return
    owners = [Owner(folders[name]) for name in plan.roles.owners]
    for owner in owners:
        try:
            owner.outsource(plan.job)
        except TableError as error:
            raise TableError(f"{owner.site.name}: {error.message}", hint=error.hint) from None
    yield
    for owner in owners:
        owner.collect(*owner.site.custodies.all())


def _with_all_outliers(result: Result, folders: Mapping[str, Path]) -> Result:
    kept = {name: Results(folder).load(result.job).kept for name, folder in folders.items()}
    found = [(name, finding) for name in kept for finding in kept[name].outliers or []]
    if result.plan.job.partition != "vertical":
        found.sort(key=lambda pair: math.inf if pair[1].score is None else -pair[1].score)
    notes = [*result.notes, *(note for own in kept.values() for note in own.notes)]
    result = replace(
        result,
        outliers=rows_of(result.plan, [(name, finding.id) for name, finding in found]),
        notes=list(dict.fromkeys(notes)),
        kept=kept,
    )
    if (asker := result.plan.job.asker) is None:
        return result
    answers = kept[asker].neighbours
    if answers is None:
        return replace(result, unusual=kept[asker].unusual)
    neighbours = {
        query: [Row(party=row.party, id=row.id) for row in rows] for query, rows in answers.items()
    }
    return replace(result, neighbours=neighbours)

"""A federation of real node processes, which a test can stop, break and look into."""

import os
import random
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import tomli_w

from oddfellows.coordinator.launch import run_job
from oddfellows.federation.identity import save_membership
from oddfellows.federation.local import local_federation
from oddfellows.party.config import Dataset, SiteConfig, write_config
from oddfellows.party.site import Site, create_site

SITES = ("north", "south", "east")
NODE = Path(__file__).with_name("faulty_node.py")
COMMAND = (sys.executable, "-P", "-m", "oddfellows.cli")

WARDS = ["cardiac", "renal", "trauma"]
JOB = {
    "dataset": "admissions",
    "id": "id",
    "top": 3,
    "epsilon": 1.0,
    "columns": {"ward": {"values": WARDS}, "age": {"range": [0, 120]}},
}
POLICY = {
    "columns": ["id", "ward", "age"],
    "algorithms": ["avf", "knn"],
    "budget": 1e6,
    "exact_jobs": 10**6,
}


def write_admissions(folder, rows=60, sites=SITES):
    """Write a made-up table for each site, and return their paths."""
    paths = {}
    for name in sites:
        draw = random.Random(name)
        lines = [f"{name}-{n},{draw.choice(WARDS)},{draw.randrange(20, 90)}" for n in range(rows)]
        paths[name] = folder / f"{name}.csv"
        paths[name].write_text("\n".join(["id,ward,age", *lines, ""]))
    return paths


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Cluster(ExitStack):
    """`advertise` maps the address that a node listens on to the one that the others call."""

    def __init__(
        self, root, tables, policy=POLICY, *, helpers=(), collusion=None, silence=60, advertise=str
    ):
        super().__init__()
        self.root, self.tables, self.policy = root, tables, policy
        self.coordinator = root / "coordinator"
        self.environment = {**os.environ, "ODDFELLOWS_SILENCE_SECONDS": str(silence)}
        self.processes = {}
        members = local_federation(list(tables), helpers, collusion)
        roster = members["coordinator"].roster
        self.listening = {card.name: card.address for card in roster.nodes}
        cards = [replace(card, address=advertise(card.address)) for card in roster.nodes]
        self.roster = replace(roster, members=(*cards, roster["coordinator"]))
        self.members = {name: replace(was, roster=self.roster) for name, was in members.items()}
        for name, member in self.members.items():
            (root / name).mkdir()
            save_membership(root / name, member)
        for name in self.listening:
            create_site(root / name, self._config(name))

    def __enter__(self):
        self.callback(lambda: [self.kill(name) for name in self.processes])
        try:
            self.start(*self.listening)
        except BaseException:
            self.close()
            raise
        return self

    def start(self, *names):
        for name in names:
            with (self.root / name / "log").open("a") as log:
                self.processes[name] = subprocess.Popen(
                    [sys.executable, "-P", NODE, self.root / name],
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=self.environment,
                )
        for name in names:
            with self.processes[name].stdout as output:
                assert output.readline(), self.log(name)[-2000:]

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def restart(self, name):
        self.kill(name)
        self.start(name)

    def run(self, job=JOB, **options):
        return run_job(job, self.coordinator, **options)

    def command(self, job=JOB, *options):
        """Start `oddfellows run`."""
        path = self.root / "job.toml"
        path.write_text(tomli_w.dumps(job))
        process = subprocess.Popen(
            [*COMMAND, "run", path, "--as", self.coordinator, *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=self.environment,
            text=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def allow(self, name, **changes):
        """Put a site back on the cluster's policy, with these changes."""
        write_config(self.root / name, self._config(name, **changes))

    def inject(self, name, fault):
        """Give a node's next job one of the faults of `faulty_node.py`."""
        (self.root / name / "fault").write_text(fault)

    def await_stall(self, name):
        wait_until((self.root / name / "stalled").exists)

    def resume(self, name):
        (self.root / name / "stalled").unlink(missing_ok=True)

    def site(self, name):
        return Site(self.root / name)

    def spent(self):
        """The epsilon in each party's ledger."""
        return {name: self.site(name).ledger.spent("admissions").epsilon for name in self.tables}

    def events(self, name):
        entries, breaks = self.site(name).audit.read()
        assert not breaks
        return entries

    def await_idle(self, *names):
        """Wait until these nodes have closed their books on the last job that they accepted."""

        def is_idle(name):
            kinds = [entry.event for entry in self.events(name)]
            latest = (
                kind for kind in reversed(kinds) if kind in ("accepted", "finished", "failed")
            )
            return next(latest, None) != "accepted"

        wait_until(lambda: all(map(is_idle, names)))

    def log(self, name):
        return (self.root / name / "log").read_text()

    def _config(self, name, **changes):
        datasets = {}
        if name in self.tables:
            settings = {"source": str(self.tables[name]), **self.policy, **changes}
            datasets["admissions"] = Dataset(**settings)
        return SiteConfig(
            name=name,
            address=self.roster[name].address,
            listen=self.listening[name],
            helper=name not in self.tables,
            datasets=datasets,
        )

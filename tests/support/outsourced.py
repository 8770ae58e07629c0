"""Runs outsourced jobs in one process, from splitting the tables to reading the lists."""

import secrets
from typing import NamedTuple

import numpy as np

from oddfellows.algorithms.job import load_job
from oddfellows.algorithms.outsourcing import lists
from oddfellows.algorithms.outsourcing.deposit import Deposit, form_of
from oddfellows.algorithms.outsourcing.splitting import prepare
from oddfellows.algorithms.plan import make_plan, protocol_of
from oddfellows.algorithms.seat import Seat
from oddfellows.mpc.memory import MemoryNetworks
from oddfellows.mpc.randomness import Stream
from support.members import run_members
from support.tables import MemoryTable

SERVERS = ("A", "B")
OUTSOURCED = {"partition": "outsourced", "servers": list(SERVERS)}


class Ran(NamedTuple):
    outcomes: dict
    findings: dict
    """What each owner reads from its list."""
    heard: dict
    """What the coordinator makes of the servers' reports."""
    transcript: list

    @property
    def ids(self):
        return [finding.id for own in self.findings.values() for finding in own]


def run_job(settings, tables, *, dealer=True, stored_for=None, record=False):
    """`stored_for` maps an owner to the job that it outsourced by, if that was another."""
    job = load_job({**settings, **OUTSOURCED})
    plan = make_plan(job, tuple(tables), (*SERVERS, "C"), 1 if dealer else None)
    deposits = {server: [] for server in SERVERS}
    for owner in plan.roles.owners:
        own = load_job({**(stored_for or {}).get(owner, settings), **OUTSOURCED})
        prepared = prepare(MemoryTable(tables[owner], own), own, [job.algorithm])
        prepared.layout.check(owner, job)
        seed, upload = Stream().seed(), secrets.token_hex(16)
        for server in SERVERS:
            shares = np.frombuffer(b"".join(prepared.share(seed, server == "A")), np.uint8)
            arrays = prepared.layout.arrays(shares, form_of(job))
            deposits[server].append(Deposit(owner, upload, prepared.layout, arrays))

    async def commit(cost):
        pass

    def protocol(net):
        table = MemoryTable(tables[net.me], job) if net.me in tables else None
        seat = Seat(plan, net, table, lambda phase: None, commit, deposits.get(net.me, []))
        return protocol_of(job).run(seat)

    networks = MemoryNetworks(plan.roles.nodes, record=record)
    outcomes = run_members(plan.roles.nodes, protocol, networks)
    first, second = (outcomes[server] for server in SERVERS)
    findings = {
        owner: lists.findings(job, first.kept.histograms, [share, second.lists[owner]])
        for owner, share in first.lists.items()
    }
    heard = lists.as_heard(plan, {name: outcome.published for name, outcome in outcomes.items()})
    return Ran(outcomes, findings, heard, networks.transcript)

"""Runs a job of any kind in one process."""

import numpy as np

from oddfellows.algorithms.outsourcing.deposit import Deposit, form_of
from oddfellows.algorithms.outsourcing.splitting import prepare
from oddfellows.algorithms.plan import protocol_of
from oddfellows.algorithms.seat import Seat
from oddfellows.mpc.randomness import Stream
from support.members import run_members
from support.tables import MemoryTable


def run_plan(plan, tables, networks=None):
    """Return each node's outcome. Owners of an outsourced job first split their tables."""
    job, roles = plan.job, plan.roles
    stored = [_deposits(plan, owner, tables[owner]) for owner in roles.owners]

    async def commit(cost):
        pass

    def protocol(net):
        table = MemoryTable(tables[net.me], job) if net.me in roles.parties else None
        deposits = [shares[net.me] for shares in stored if net.me in shares]
        return protocol_of(job).run(Seat(plan, net, table, lambda phase: None, commit, deposits))

    return run_members(roles.nodes, protocol, networks)


def _deposits(plan, owner, table):
    job, servers = plan.job, plan.roles.committee.members
    secrets = prepare(MemoryTable(table, job), job, [job.algorithm])
    seed, upload, layout = Stream().seed(), Stream().seed().tobytes().hex(), secrets.layout
    deposits = {}
    for server in servers:
        shares = np.frombuffer(b"".join(secrets.share(seed, server == servers[0])), np.uint8)
        deposits[server] = Deposit(owner, upload, layout, layout.arrays(shares, form_of(job)))
    return deposits

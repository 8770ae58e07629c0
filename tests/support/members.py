"""Runs every member of a protocol in one process."""

import asyncio

from oddfellows.mpc.committee import Committee
from oddfellows.mpc.engine import assemble
from oddfellows.mpc.memory import MemoryNetworks
from oddfellows.mpc.network import together


def run_members(members, protocol, networks=None):
    """Return what `await protocol(net)` gives at each member."""
    networks = networks or MemoryNetworks(members)

    async def everyone():
        return await together(protocol(networks[name]) for name in members)

    return dict(zip(members, asyncio.run(everyone()), strict=True))


COMMITTEES = {
    "alone": Committee(("a",)),
    "pair": Committee(("a", "b")),
    "dealt": Committee(("a", "b"), dealer="c"),
    "three": Committee(("a", "b", "c")),
    "five": Committee(("a", "b", "c", "d", "e")),
}


def nodes_of(committee):
    """The committee, its dealer, and one more node that only gives inputs."""
    return (*committee.members, *filter(None, [committee.dealer]), "z")


def compute(committee, circuit, networks=None):
    """Return what `await circuit(engine)` gives at each node."""

    async def protocol(net):
        async with assemble(net, committee) as engine:
            return await circuit(engine)

    return run_members(nodes_of(committee), protocol, networks)

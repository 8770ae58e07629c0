"""Runs every member of a protocol in one process."""

import asyncio
from contextvars import ContextVar

from oddfellows.mpc.committee import Committee
from oddfellows.mpc.engine import assemble
from oddfellows.mpc.memory import MemoryNetworks
from oddfellows.mpc.network import together

MEMBER = ContextVar("MEMBER")
"""Whose part of the protocol is running."""


def run_members(members, protocol, networks=None):
    """Return what `await protocol(net)` gives at each member."""
    networks = networks or MemoryNetworks(members)

    async def play(name):
        MEMBER.set(name)
        return await protocol(networks[name])

    async def everyone():
        return await together(map(play, members))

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

"""Runs every member of a protocol in one process."""

import asyncio

from oddfellows.mpc.memory import MemoryNetworks
from oddfellows.mpc.network import together


def run_members(members, protocol, networks=None):
    """Return what `await protocol(net)` gives at each member."""
    networks = networks or MemoryNetworks(members)

    async def everyone():
        return await together(protocol(networks[name]) for name in members)

    return dict(zip(members, asyncio.run(everyone()), strict=True))

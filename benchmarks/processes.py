"""Runs any protocol in separate processes, over the gRPC links and mutual TLS that nodes use."""

import asyncio
import multiprocessing
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from typing import Any

import grpc
import numpy as np
import uvloop

from oddfellows.federation import transport
from oddfellows.federation.identity import Membership
from oddfellows.federation.listening import make_server
from oddfellows.federation.local import local_federation
from oddfellows.federation.mesh import Switchboard
from oddfellows.mpc.heap import keep_freed_memory


@dataclass(frozen=True)
class Run:
    results: dict[str, Any]
    seconds: float
    """From the first member's start to the last one's finish."""
    bytes: int
    rounds: int
    cpu_seconds: float


class Processes(ExitStack):
    """One process a member, which stays connected from one `run` to the next."""

    def __init__(self, members: Iterable[str], advertise: Callable[[str], str] = str) -> None:
        """`advertise` maps a member's address to the one that others call, such as a proxy's."""
        super().__init__()
        memberships = local_federation(list(members))
        roster = memberships["coordinator"].roster
        cards = [replace(card, address=advertise(card.address)) for card in roster.nodes]
        self._members: dict[str, Connection] = {}
        spawn = multiprocessing.get_context("spawn")
        for name in roster.parties:
            member = replace(memberships[name], roster=replace(roster, members=tuple(cards)))
            self._members[name], theirs = spawn.Pipe()
            process = spawn.Process(target=_member, args=(member, roster[name].address, theirs))
            process.start()
            theirs.close()
            self.callback(process.join)
            self.callback(process.kill)
        self._hear()

    def run(
        self, protocol: Callable[..., Awaitable[Any]], inputs: Callable[[str], Any] | None = None
    ) -> Run:
        """Time `protocol(net)`, or `protocol(net, inputs(net.me))` with the inputs made before.

        Both are module-level functions, or partials of them.
        """
        self._tell((protocol, inputs))
        self._hear()
        self._tell("start")
        results, starts, ends, cpu, traffic = zip(*self._hear(), strict=True)
        self._tell("close")
        return Run(
            dict(zip(self._members, results, strict=True)),
            max(ends) - min(starts),
            sum(part.bytes for part in traffic),
            max(part.rounds for part in traffic),
            sum(cpu),
        )

    def _tell(self, message: object) -> None:
        for connection in self._members.values():
            connection.send(message)

    def _hear(self) -> list[Any]:
        """Return each member's next word. One that dies raises `EOFError` at once."""
        heard: dict[Any, Any] = {}
        while silent := [end for end in self._members.values() if end not in heard]:
            heard |= {end: end.recv() for end in wait(silent)}
        return [heard[end] for end in self._members.values()]


def _member(membership: Membership, address: str, parent: Connection) -> None:
    keep_freed_memory()
    uvloop.run(_serve(membership, address, parent))


async def _serve(membership: Membership, address: str, parent: Connection) -> None:
    switchboard = Switchboard(membership)
    talk = grpc.stream_stream_rpc_method_handler(switchboard.answer)
    server = make_server(membership, address, {transport.TALK: talk})
    await server.start()
    parent.send("listening")
    while True:
        protocol, inputs = await asyncio.to_thread(parent.recv)
        arguments = [inputs(membership.identity.name)] if inputs else []
        with switchboard.mesh("benchmark", membership.roster.parties) as mesh:
            parent.send("ready")
            await asyncio.to_thread(parent.recv)
            parent.send(await mesh.run(_timed(protocol, arguments)))
            await asyncio.to_thread(parent.recv)


def _timed(protocol: Callable[..., Awaitable[Any]], arguments: list[Any]) -> Callable[..., Any]:
    async def timed(net):
        await net.lane("start").publish(np.empty(0, np.uint8), net.members)
        net.traffic.rounds = 0
        start, cpu = time.monotonic(), time.process_time()
        result = await protocol(net, *arguments)
        return result, start, time.monotonic(), time.process_time() - cpu, net.traffic

    return timed

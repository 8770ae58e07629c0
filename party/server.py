"""The node: a gRPC server in front of a site's folder."""

import asyncio
import gc
import importlib
import logging
import pkgutil
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc
import uvloop
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2_grpc

from oddfellows.algorithms import protocols
from oddfellows.federation import transport
from oddfellows.federation.identity import Membership, load_membership
from oddfellows.federation.listening import make_server
from oddfellows.federation.mesh import Switchboard
from oddfellows.federation.reach import try_nodes
from oddfellows.federation.roster import Card
from oddfellows.mpc.errors import InputError, MemberError
from oddfellows.mpc.heap import keep_freed_memory
from oddfellows.party.outsourcing import service
from oddfellows.party.outsourcing.serving import ServerSite
from oddfellows.party.session import Host, Session
from oddfellows.party.site import Site
from oddfellows.party.startup import do_without_pandas
from oddfellows.party.storage import StorageError
from oddfellows.protos import node_pb2 as wire

log = logging.getLogger(__name__)
GRACE_SECONDS = 3


def serve(
    folder: Path, ready: Callable[[str], object] = lambda address: None, *, simulated: bool = False
) -> None:
    """Serve until SIGTERM or SIGINT. `ready` hears the address once the node is listening.

    A `simulated` node checks its table as it reads it, and tells the coordinator what is wrong.
    """
    keep_freed_memory()
    do_without_pandas()
    with ServerSite.open(folder) as site:
        membership = load_membership(folder)
        _check_card(site, membership.card)
        if not simulated:
            site.check_datasets()
            for module in pkgutil.iter_modules(protocols.__path__, f"{protocols.__name__}."):
                importlib.import_module(module.name)
        importlib.import_module("numpy.ma")  # `np.unique` would, in the middle of the first job.
        gc.freeze()  # Collections need not walk the imports again in the middle of a job.
        uvloop.run(_serve(site, membership, ready, simulated))


def _check_card(site: Site, card: Card) -> None:
    role = "helper" if site.config.helper else "party"
    if (card.name, card.role) != (site.name, role):
        raise InputError(
            f"party.toml describes the {role} {site.name}, and its key is the {card.role} "
            f"{card.name}'s",
            hint="restore `name` and `helper` in party.toml",
        )


async def _serve(
    site: ServerSite, membership: Membership, ready: Callable[[str], object], simulated: bool
) -> None:
    switchboard = Switchboard(membership)
    node = Node(Host(site, switchboard, simulated))

    async def store(
        messages: AsyncIterator[bytes], context: grpc.aio.ServicerContext[bytes, bytes]
    ) -> bytes:
        return await service.answer(site, membership, await node.admit(context), aiter(messages))

    methods = {
        transport.RUN: grpc.stream_stream_rpc_method_handler(
            node.run, response_serializer=wire.Report.SerializeToString
        ),
        transport.CHECK: grpc.unary_unary_rpc_method_handler(
            node.check, wire.CheckRequest.FromString, wire.CheckReply.SerializeToString
        ),
        transport.TALK: grpc.stream_stream_rpc_method_handler(switchboard.answer),
        transport.STORE: grpc.stream_unary_rpc_method_handler(store),
    }
    server = make_server(membership, site.config.listen_address, methods)
    pulse = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(pulse, server)
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await server.start()
    ready(site.config.listen_address)

    await stop.wait()
    log.info("shutting down")
    await pulse.enter_graceful_shutdown()
    await asyncio.gather(node.close(), server.stop(GRACE_SECONDS))
    await switchboard.close()


class Node:
    """The service of `protos/node.proto`."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._membership = host.switchboard.membership
        self._sessions: dict[Session, asyncio.Task[None]] = {}

    async def run(self, _: object, context: grpc.aio.ServicerContext[bytes, wire.Report]) -> None:
        asker = await self.admit(context)
        order = None
        with suppress(TimeoutError):
            order = await asyncio.wait_for(_next_order(context), transport.SILENCE_SECONDS)
        if order is None or not order.HasField("offer"):
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "a job starts with an offer")
        session = Session(self._host, asker, order.offer)
        work = self._sessions[session] = asyncio.create_task(session.run())
        reporting = asyncio.create_task(_send_reports(session, context))
        try:
            while order := await _next_order(context):
                session.obey(order)
        finally:
            session.interrupt(MemberError(f"lost the connection to {asker.name}"))
            reporting.cancel()
            work.add_done_callback(lambda _: self._forget(session))

    async def check(
        self, request: wire.CheckRequest, context: grpc.aio.ServicerContext[Any, Any]
    ) -> wire.CheckReply:
        await self.admit(context)
        roster = self._membership.roster
        reply = wire.CheckReply(version=transport.VERSION, roster_fingerprint=roster.fingerprint)
        if request.onward:
            others = [card for card in roster.nodes if card != self._membership.card]
            reply.reaches.extend(await asyncio.to_thread(try_nodes, self._membership, others))
        return reply

    async def close(self) -> None:
        for session in self._sessions:
            session.interrupt(MemberError(f"{self._host.site.name} is shutting down"))
        await asyncio.gather(*self._sessions.values())

    async def admit(self, context: grpc.aio.ServicerContext[Any, Any]) -> Card:
        caller = transport.caller_of(context, self._membership.roster)
        if caller is None:
            reason = "the caller's certificate is not in the roster"
            log.warning("refused %s: %s", context.peer(), reason)
            with suppress(StorageError):
                await asyncio.to_thread(self._host.site.record_refusal, None, "(unknown)", reason)
            await context.abort(grpc.StatusCode.PERMISSION_DENIED, reason)
        return caller

    def _forget(self, session: Session) -> None:
        session.hang_up()
        del self._sessions[session]


async def _next_order(context: grpc.aio.ServicerContext[bytes, Any]) -> wire.Order | None:
    """None once the call has ended. What does not parse is an empty order, never in turn."""
    message = await context.read()
    try:
        return wire.Order.FromString(message) if isinstance(message, bytes) else None
    except DecodeError:
        return wire.Order()


async def _send_reports(
    session: Session, context: grpc.aio.ServicerContext[Any, wire.Report]
) -> None:
    with suppress(grpc.aio.BaseError):  # The reader of the orders sees the same loss.
        while True:
            await context.write(await session.reports.get())

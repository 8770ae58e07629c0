"""A node's connections to the other nodes, and the `Network` that each job gets from them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import grpc

from oddfellows.federation import transport
from oddfellows.federation.identity import Membership
from oddfellows.federation.pipe import Pipe, Stream
from oddfellows.mpc.errors import MemberError, RefusedError
from oddfellows.mpc.network import Network, Traffic


class Switchboard:
    """Keeps channels connected between jobs, and puts each peer's call through to its job."""

    def __init__(self, membership: Membership) -> None:
        self.membership = membership
        self._channels: dict[str, grpc.aio.Channel] = {}
        self._meshes: dict[str, Mesh] = {}

    @contextmanager
    def mesh(self, job_id: str, nodes: tuple[str, ...]) -> Iterator[Mesh]:
        """Expect calls for this job. Leaving drops its links, and all that they hold."""
        if job_id in self._meshes:
            raise RefusedError(f"job {job_id} is already running", hint="launch it as a new job")
        mesh = self._meshes[job_id] = Mesh(self, job_id, nodes)
        try:
            yield mesh
        finally:
            del self._meshes[job_id]
            mesh.close()

    def channel(self, peer: str) -> grpc.aio.Channel:
        channel = self._channels.get(peer)
        # A channel that has failed would sit out its back-off, though the peer may be back.
        if channel is None or channel.get_state() == grpc.ChannelConnectivity.TRANSIENT_FAILURE:
            card = self.membership.roster[peer]
            credentials = transport.channel_credentials(self.membership.identity, card)
            channel = self._channels[peer] = grpc.aio.secure_channel(
                transport.target_of(card), credentials, transport.CHANNEL_OPTIONS
            )
        channel.get_state(try_to_connect=True)
        return channel

    async def answer(self, _: object, context: grpc.aio.ServicerContext[bytes, bytes]) -> None:
        """Serve `transport.TALK`."""
        caller = transport.caller_of(context, self.membership.roster)
        metadata: Any = context.invocation_metadata()
        mesh = self._meshes.get(dict(metadata).get("job", ""))
        if caller is None or mesh is None or caller.name not in mesh.awaited:
            await context.abort(grpc.StatusCode.PERMISSION_DENIED, "no job here expects you")
        mesh.awaited.remove(caller.name)
        await asyncio.wait([mesh.carry(caller.name, context)])

    async def close(self) -> None:
        for channel in self._channels.values():
            await channel.close(None)


class Mesh:
    """One job's pipes at one node. Of each two nodes, the earlier calls the later."""

    def __init__(self, switchboard: Switchboard, job_id: str, nodes: tuple[str, ...]) -> None:
        me = switchboard.membership.identity.name
        place = nodes.index(me)
        traffic = Traffic()
        self.awaited = set(nodes[:place])
        self._job_id = job_id
        self._switchboard, self._callees = switchboard, nodes[place + 1 :]
        for peer in self._callees:
            switchboard.channel(peer)  # It connects while the others consider the offer.
        self._pipes = {peer: Pipe(peer, traffic, self._fail) for peer in nodes if peer != me}
        self._failure: asyncio.Future[MemberError] = asyncio.Future()
        self._cancellations: list[Callable[[], object]] = []
        links = cache(lambda peer, lane: self._pipes[peer].link(lane))
        self._net = Network(me, nodes, traffic, links)

    async def run[T](self, protocol: Callable[[Network], Awaitable[T]]) -> T:
        """Connect, and run the protocol until it returns or any link fails.

        Keep the mesh open until every node has finished: the last messages may still be queued.
        """
        for peer in self._callees:
            talk: Any = self._switchboard.channel(peer).stream_stream(transport.TALK)
            call = talk(metadata=(("job", self._job_id),))
            self._cancellations.append(call.cancel)
            self.carry(peer, call)
        timer = asyncio.get_running_loop().call_later(transport.SILENCE_SECONDS, self._roll_call)
        self._cancellations.append(timer.cancel)
        work = asyncio.ensure_future(protocol(self._net))
        either: list[asyncio.Future[Any]] = [work, self._failure]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            if work.cancel():
                await asyncio.wait([work])
        if work.cancelled():
            raise self._failure.result()
        result = work.result()
        for pipe in self._pipes.values():
            pipe.end()
        return result

    def carry(self, peer: str, stream: Stream) -> asyncio.Task[None]:
        task = asyncio.create_task(self._pipes[peer].carry(stream))
        self._cancellations.append(task.cancel)
        return task

    def close(self) -> None:
        for cancel in self._cancellations:
            cancel()
        self._cancellations.clear()
        for pipe in self._pipes.values():
            pipe.discard()

    def _roll_call(self) -> None:
        if self.awaited:
            self._fail(MemberError(f"{', '.join(sorted(self.awaited))} never called"))

    def _fail(self, error: MemberError) -> None:
        if not self._failure.done():
            self._failure.set_result(error)

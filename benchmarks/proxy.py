"""Makes loopback behave like a wide-area network."""

import asyncio
import threading
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass

from oddfellows.federation.roster import split_address


@dataclass
class _Line:
    """One direction of a node's line, which all the calls to it share."""

    free_at: float = 0.0


class DelayingProxy(AbstractContextManager):
    """Pass `advertise` to `Cluster` or `Processes`. Packets are delayed, but never lost."""

    def __init__(self, round_trip_seconds: float = 0.08, bits_per_second: float = 100e6) -> None:
        self._delay, self._rate = round_trip_seconds / 2, bits_per_second / 8
        self._stop = asyncio.Event()
        self._servers: list[asyncio.Server] = []
        self._runner = asyncio.Runner()
        self._loop = self._runner.get_loop()
        self._thread = threading.Thread(target=self._runner.run, args=[self._stop.wait()])
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        for server in self._servers:
            server.close()
        self._runner.close()

    def advertise(self, address: str) -> str:
        """Return a slow address that leads to this one."""
        host, port = split_address(address)
        inward, outward = _Line(), _Line()

        async def relay(from_caller: asyncio.StreamReader, to_caller: asyncio.StreamWriter) -> None:
            with suppress(OSError, asyncio.CancelledError):
                await asyncio.sleep(2 * self._delay)  # TCP's handshake.
                from_node, to_node = await asyncio.open_connection(host, port)
                await asyncio.gather(
                    self._carry(from_caller, to_node, inward),
                    self._carry(from_node, to_caller, outward),
                )
            to_caller.close()

        opening = asyncio.start_server(relay, host, 0)
        self._servers.append(asyncio.run_coroutine_threadsafe(opening, self._loop).result())
        return f"{host}:{self._servers[-1].sockets[0].getsockname()[1]}"

    async def _carry(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, line: _Line
    ) -> None:
        in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def deliver() -> None:
            while True:
                arrival, data = await in_flight.get()
                await asyncio.sleep(arrival - time.monotonic())
                if not data or writer.is_closing():
                    return writer.close()
                writer.write(data)

        delivery = asyncio.create_task(deliver())
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                line.free_at = max(line.free_at, time.monotonic()) + len(data) / self._rate
                in_flight.put_nowait((line.free_at + self._delay, data))
        in_flight.put_nowait((time.monotonic() + self._delay, b""))
        await delivery

"""Links over real gRPC and TLS, with both ends in this process."""

import asyncio
import os
import random
from contextlib import AsyncExitStack, suppress

import grpc
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddfellows.federation import pipe, transport
from oddfellows.federation.frames import CHUNK_BYTES, BadFrameError, Kind, Piece, decode, encode
from oddfellows.federation.listening import make_server
from oddfellows.federation.local import local_federation
from oddfellows.federation.mesh import Switchboard
from oddfellows.mpc.errors import MemberError
from oddfellows.mpc.network import Traffic, together


def run_linked(**protocols):
    members = local_federation(list(protocols))

    async def everyone():
        async with AsyncExitStack() as stack:
            boards = {name: Switchboard(members[name]) for name in protocols}
            for name, board in boards.items():
                talk = {transport.TALK: grpc.stream_stream_rpc_method_handler(board.answer)}
                server = make_server(members[name], members[name].card.address, talk)
                await server.start()
                stack.push_async_callback(server.stop, None)
                stack.push_async_callback(board.close)
            runs = [
                stack.enter_context(board.mesh("job", tuple(boards))).run(protocols[name])
                for name, board in boards.items()
            ]
            return await asyncio.wait_for(together(runs), 30)

    return asyncio.run(everyone())


def sending(*arrays):
    async def send(net):
        for array in arrays:
            await net.link("b").send(array)

    return send


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, CHUNK_BYTES + 1, 20 << 20])
def test_an_array_of_any_size_arrives_equal(size):
    sent = np.frombuffer(os.urandom(size), np.uint8)
    _, received = run_linked(a=sending(sent), b=lambda net: net.link("a").receive(size, np.uint8))
    assert np.array_equal(received, sent)


def test_sends_past_the_buffer_neither_wait_nor_hold_up_another_lane(monkeypatch):
    monkeypatch.setattr(pipe, "BUFFER_BYTES", 4 * CHUNK_BYTES)

    async def work(net):
        peer = "b" if net.me == "a" else "a"
        array = np.full(12 * CHUNK_BYTES, ord(net.me), np.uint8)
        await net.link(peer).send(array)
        array[:] = 0
        await net.lane("side").link(peer).exchange(np.zeros(3 * CHUNK_BYTES, np.uint8))
        held = sum(len(piece.body) for piece in net.link(peer).inbox)
        return held, np.unique(await net.link(peer).receive(array.shape, np.uint8)).tolist()

    (held_by_a, at_a), (held_by_b, at_b) = run_linked(a=work, b=work)
    assert (at_a, at_b) == ([ord("b")], [ord("a")])
    assert max(held_by_a, held_by_b) <= 5 * CHUNK_BYTES


def test_rounds_and_bytes_are_counted():
    async def work(net):
        for _ in range(5):
            await net.publish(np.zeros(2, np.uint64), net.members)
        return net.traffic

    assert [part.bytes for part in run_linked(a=work, b=work, c=work)] == [160] * 3
    assert max(part.rounds for part in run_linked(a=work, b=work)) == 5


@pytest.mark.parametrize(
    ("sizes", "fault"), [([9], "an oversized"), ([7], "a truncated"), ([], "finished too early")]
)
def test_a_message_that_was_not_asked_for_names_its_sender(sizes, fault):
    arrays = [np.zeros(size, np.uint8) for size in sizes]
    with pytest.raises(MemberError, match=f"a broke the protocol: .*{fault}"):
        run_linked(a=sending(*arrays), b=lambda net: net.link("a").receive(8, np.uint8))


pieces = st.builds(
    Piece,
    kind=st.sampled_from(Kind),
    lane=st.sampled_from([bytes(8), b"otherone"]),
    sequence=st.integers(0, 2),
    round_number=st.integers(0, 2**32 - 1),
    size=st.integers(0, 8) | st.integers(0, 2**64 - 1),
    body=st.binary(max_size=40),
)


@given(st.lists(pieces))
def test_a_frame_decodes_to_what_was_encoded(sent):
    assert list(decode(encode(sent))) == sent


def test_a_mangled_frame_is_refused_or_yields_no_more_than_it_holds():
    draw = random.Random(0)
    whole = encode(Piece(Kind.DATA, sequence=n, size=n, body=bytes(n)) for n in (0, 5, 16, 70))
    refused = 0
    for _ in range(20_000):
        frame = bytearray(whole[: draw.choice([len(whole), draw.randrange(1, len(whole))])])
        for _ in range(draw.randrange(4)):
            frame[draw.randrange(len(frame))] = draw.randrange(256)
        try:
            assert len(encode(decode(bytes(frame)))) == len(frame)
        except BadFrameError:
            refused += 1
    assert 5_000 < refused < 19_000


def test_a_small_piece_does_not_keep_a_large_frame_alive():
    small, _ = decode(encode([Piece(Kind.DATA, body=b"x"), Piece(Kind.END, body=bytes(9999))]))
    assert isinstance(small.body, bytes)


@settings(max_examples=200)
@given(st.lists(st.lists(pieces, max_size=4).map(encode) | st.binary(max_size=80), max_size=5))
def test_any_stream_of_frames_ends_in_an_error_that_names_the_peer(frames):
    class Script:
        async def read(self):
            return frames.pop() if frames else grpc.aio.EOF

        async def write(self, frame):
            pass

    async def listen():
        failures = asyncio.Queue()
        end = pipe.Pipe("mallet", Traffic(), failures.put_nowait)
        carrying = asyncio.create_task(end.carry(Script()))
        assert "mallet" in (await failures.get()).message
        carrying.cancel()
        lane = end._lane(bytes(8))
        with suppress(MemberError):
            while lane.inbox:
                assert len(await lane.receive(4, np.uint8)) == 4

    asyncio.run(listen())

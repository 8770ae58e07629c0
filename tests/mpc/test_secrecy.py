"""Mistakes that would still give the right answer."""

from collections import Counter
from contextvars import ContextVar
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from oddfellows.mpc import randomness
from oddfellows.mpc.compare import less
from oddfellows.mpc.errors import MemberError
from oddfellows.mpc.memory import MemoryNetworks
from oddfellows.mpc.pairs.dealer import deal
from oddfellows.mpc.select import mark_smallest
from oddfellows.mpc.shuffle import shuffle
from oddfellows.mpc.slicing import pack_bits
from oddfellows.mpc.topk import smallest
from support.members import COMMITTEES, compute, nodes_of, run_members
from support.openings import recorded_openings

CHANCE = 1e-7


def transcript(committee, circuit):
    networks = MemoryNetworks(nodes_of(committee), record=True)
    compute(committee, circuit, networks)
    return networks.transcript


async def every_gate(engine, scores):
    shared = await engine.input("z", scores, scores.shape, 32)
    mine = await engine.input("a", scores, scores.shape, 32)
    await less(engine, mine, await engine.input("b", scores, scores.shape, 32))
    await engine.matmul(mine[:, :8], shared.reshape(8, -1), bits=8)
    await smallest(engine, shared, 3)


def masked_payloads(committee):
    """Return the messages that should be uniform and independent, when every input is zero."""
    zeros = np.zeros((1, 2048), np.uint32)
    with recorded_openings() as log:
        sent = transcript(committee, lambda engine: every_gate(engine, zeros))
    # A pair's two shares of an opening agree wherever the opened bits are zero, so one counts.
    comparisons = [pack_bits(opening.value) for opening in log if opening.module == "select"]
    second_shares = {
        (np.frombuffer(message.payload, bits.dtype) ^ bits).tobytes()
        for bits in comparisons
        for message in sent
        if message.sender == "a" and len(message.payload) == bits.nbytes and bits.any()
    }
    # An opening goes to several members, and orders and steering are small public numbers.
    return {message.payload for message in sent if len(message.payload) > 64} - second_shares


def count_blocks(payloads):
    return Counter(
        payload[start : start + 16]
        for payload in payloads
        if payload.count(0) < len(payload) / 2
        for start in range(0, len(payload) - 15, 16)
    )


@pytest.mark.parametrize("name", ["pair", "dealt", "three"])
def test_no_masked_block_repeats_on_all_zero_inputs(name, monkeypatch):
    monkeypatch.setattr("oddfellows.mpc.pairs.oblivious._LEAST_IN_TURN", 2048)
    payloads = masked_payloads(COMMITTEES[name])
    blocks = count_blocks(payloads)
    assert len(blocks) > 5000
    assert max(blocks.values()) == 1
    assert sum(map(len, payloads)) < 1.05 * 16 * len(blocks)


def test_masks_that_are_drawn_twice_show_as_repeated_blocks(monkeypatch):
    class Restarting(randomness.Stream):
        def __init__(self, seed=None):
            self.key = randomness.Stream(seed).seed()

        def draw(self, *arguments):
            return randomness.Stream(self.key).draw(*arguments)

    for module in ("dealt", "dealer"):
        monkeypatch.setattr(f"oddfellows.mpc.pairs.{module}.Stream", Restarting)
    assert max(count_blocks(masked_payloads(COMMITTEES["dealt"])).values()) > 1


@pytest.mark.parametrize("name", ["pair", "dealt", "three"])
def test_an_opening_shows_nothing_of_the_private_terms(name):
    async def circuit(engine):
        a, b = await engine.inputs("ab", np.zeros(4096, np.uint8), (4096,), 8)
        return await engine.open(a + b, to=["z"])

    for message in transcript(COMMITTEES[name], circuit):
        if message.receiver == "z":
            counts = np.bincount(np.frombuffer(message.payload, np.uint8), minlength=256)
            assert stats.chisquare(counts).pvalue > CHANCE


@pytest.mark.parametrize(
    ("name", "honest"), [(name, x) for name in ("dealt", "three") for x in COMMITTEES[name].members]
)
def test_any_one_members_randomness_makes_the_shuffle_uniform(name, honest, monkeypatch):
    acting = ContextVar("member")

    class Rigged(randomness.Stream):
        def permutations(self, batch, size):
            drawn = super().permutations(batch, size)
            return drawn if acting.get() == honest else np.sort(drawn)

    async def circuit(engine):
        acting.set(engine.me)
        rows = engine.constant(np.tile(np.arange(3), (1200, 1))[..., None], 2)
        return await engine.open((await shuffle(engine, rows)).rows, to=["z"])

    monkeypatch.setattr("oddfellows.mpc.shuffle.Stream", Rigged)
    orders = Counter(map(tuple, compute(COMMITTEES[name], circuit)["z"][..., 0].tolist()))
    assert stats.chisquare([orders[order] for order in permutations(range(3))]).pvalue > CHANCE


def opened_patterns(scores, runs=150):
    async def circuit(engine):
        for _ in range(runs):
            await mark_smallest(engine, await engine.input("z", scores, (3,), 8), 1)

    with recorded_openings() as log:
        compute(COMMITTEES["dealt"], circuit)
    assert {opening.member for opening in log} == {"a", "b"}
    return Counter(tuple(opening.value) for opening in log if opening.member == "a")


@pytest.mark.parametrize("scores", [[7, 7, 7], [1, 2, 3], [4, 127, 127]])
def test_ties_and_padding_do_not_show_in_the_opened_comparisons(scores):
    patterns = opened_patterns(np.array(scores))
    assert len(patterns) == 6
    assert stats.chisquare(list(patterns.values())).pvalue > CHANCE


def test_the_winners_places_say_nothing_of_their_ranks():
    tables = 600

    async def circuit(engine):
        scores = await engine.input("z", np.tile([1, 2], (tables, 1)), (tables, 2), 4)
        return await engine.open((await smallest(engine, scores, 2)).positions, to=["a"])

    with recorded_openings() as log:
        positions = compute(COMMITTEES["dealt"], circuit)["a"]
    in_order = next(opening.value for opening in log if opening.module == "select")
    assert stats.binomtest(int((in_order == positions[:, 0]).sum()), tables).pvalue > CHANCE


def test_a_dealer_hears_only_seeds_and_orders_that_no_input_changes():
    def heard(values):
        async def circuit(engine):
            a, b = await engine.inputs("ab", values, values.shape, 16)
            product = await engine.multiply(await less(engine, a, b), a + b)
            await engine.open((await shuffle(engine, product[None, :, None])).rows, to="ab")

        messages = [m for m in transcript(COMMITTEES["dealt"], circuit) if m.receiver == "c"]
        return [m.payload if len(m.payload) != randomness.SEED_BYTES else "seed" for m in messages]

    assert heard(np.zeros(500, int)) == heard(np.arange(500))
    assert heard(np.arange(500)).count("seed") == 2


@pytest.mark.parametrize(
    "order", [[99, 1, 0, 8, 1, 1, 1], [0, 0, 0, 64, 1, 1, 1], [3, 1, 0, 64, 2**20, 2**20, 1]]
)
def test_a_dealer_refuses_a_strange_or_huge_order(order):
    async def protocol(net):
        if net.me == "c":
            return await deal(net.link("a"), net.link("b"))
        await net.link("c").send(np.zeros(randomness.SEED_BYTES, np.uint8))
        return await net.link("c").send(np.array(order, np.uint32))

    with pytest.raises(MemberError, match="b ordered something"):
        run_members("abc", protocol)

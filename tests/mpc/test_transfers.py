import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddfellows.mpc.errors import MemberError
from oddfellows.mpc.memory import MemoryNetworks
from oddfellows.mpc.ot import ferret, supply
from oddfellows.mpc.ot.base import choose_seeds, offer_seeds
from oddfellows.mpc.ot.blocks import Permutation, TweakedHash, transpose, whole
from oddfellows.mpc.ot.transfers import MOST_PLANES, Transfers
from oddfellows.mpc.ot.trees import offer_trees, puncture_trees
from oddfellows.mpc.randomness import SEED_BYTES, Stream
from oddfellows.mpc.slicing import unpack_bits
from support.members import run_members

PAIR = ("a", "b")
IKNP, SILENT, LONG = 20_000, 300_000, 2_200_000


def between(first, second=None, networks=None):
    """Return what `await first(transfers)` gives at one end, and `second` at the other."""

    async def protocol(net):
        if net.me == "a":
            return await first(Transfers(net.link("b"), True))
        return await (second or first)(Transfers(net.link("a"), False))

    return tuple(run_members(PAIR, protocol, networks).values())


def assert_matching(offered, chosen):
    assert np.array_equal(chosen.pad, np.where(chosen.choice[:, None], offered.one, offered.zero))


def assert_balanced(bits):
    assert abs(2 * np.count_nonzero(bits) - bits.size) < 7 * bits.size**0.5


def assert_distinct(blocks):
    """Among even 2**25 random blocks, two agree on these 96 bits once in 2**47 runs."""
    words = blocks.reshape(-1).view(np.uint64).reshape(-1, 2)
    keys = np.sort(words[:, 1])
    suspects = words[np.isin(words[:, 1], keys[1:][keys[1:] == keys[:-1]])]
    assert len(np.unique(suspects[:, 0] >> 32)) == len(suspects)


def sent(networks):
    return sum(networks[name].traffic.bytes for name in PAIR)


@pytest.mark.parametrize("count", [1, 127, 128])
def test_a_base_transfer_gives_the_chosen_seed(count):
    choices = Stream().draw(count, np.uint8) & 1
    (zeros, ones), picked = between(
        lambda end: offer_seeds(end.link, count), lambda end: choose_seeds(end.link, choices)
    )
    assert np.array_equal(picked, np.where(choices[:, None], ones, zeros))
    assert_distinct(np.concatenate([zeros, ones]))


def test_a_point_outside_the_group_is_refused():
    with pytest.raises(MemberError, match="b sent a point that is not in the group"):
        between(
            lambda end: offer_seeds(end.link, 1), lambda end: end.link.send(np.zeros(32, np.uint8))
        )


@pytest.mark.parametrize("count", [IKNP, SILENT, LONG])
def test_transfers_match_and_nothing_in_them_repeats(count):
    ends = between(lambda end: end.take(count, count, 16))
    for (offered, _), (_, chosen) in (ends, ends[::-1]):
        assert_matching(offered, chosen)
        assert_balanced(chosen.choice)
        assert_balanced(chosen.choice[1:] ^ chosen.choice[:-1])
        assert_balanced((offered.zero ^ offered.one)[:, 0] & 1)
    # Unhashed, the two pads of every transfer would differ by the same block.
    assert_distinct(np.concatenate([offered.zero ^ offered.one for offered, _ in ends]))
    assert_distinct(np.concatenate([(offered.zero, offered.one) for offered, _ in ends]))


@pytest.mark.parametrize("count", [IKNP, LONG])
def test_no_block_on_the_wire_repeats_when_every_message_is_zero(count):
    async def send_zeros(end):
        for _ in range(4):
            offered, _ = await end.take(count // 4, count // 4, 16)
            await end.link.exchange(np.stack([offered.zero, offered.one])[:, :IKNP])

    networks = MemoryNetworks(PAIR, record=True)
    between(send_zeros, networks=networks)
    assert_distinct(np.frombuffer(b"".join(m.payload for m in networks.transcript), np.uint8))


def test_each_pass_of_silent_transfers_starts_the_next(monkeypatch):
    monkeypatch.setattr(supply, "_WORTH_LARGE", 1 << 62)
    count = 3 * ferret.SMALL.trees << ferret.SMALL.depth

    async def offer(end):
        return (await end.take_correlated(count, 0))[0], end.offering.delta

    (keys, delta), (_, picked) = between(offer, lambda end: end.take_correlated(0, count))
    choices = picked[:, :1] & 1
    assert np.array_equal(keys ^ picked, choices * delta)
    assert_balanced(choices[-SILENT:])
    assert_distinct(keys)


@pytest.mark.parametrize("sizes", [ferret.SMALL, ferret.LARGE])
def test_a_row_of_the_matrix_has_ten_ones_from_all_over_the_secret(sizes):
    # Each block marks the top six bits of its place in one word, and the low six in the other.
    start = np.zeros((sizes.start, 2), np.uint64)
    places = np.arange(2**sizes.secret_bits, dtype=np.uint64)
    start[places, 0] = 1 << (places >> sizes.secret_bits - 6)
    start[places, 1] = 1 << (places & 63)
    rows = np.zeros((100_000, 2), np.uint64)
    ferret.Ferret(None, None, TweakedHash(b""), sizes, start)._add_rows(rows)
    odd = 32 * (1 - (1 - 2 / 64) ** 10)
    assert np.bitwise_count(rows).max() == 10
    assert np.bitwise_count(rows).mean(0) == pytest.approx([odd, odd], abs=0.03)


def test_the_silent_parameters_are_the_cited_ones():
    assert (ferret.SMALL, ferret.LARGE) == ((2400, 16, 9), (3800, 18, 11))


sizes = st.sampled_from([0, 1, 127, 129, 9_000, 70_000, 270_000])
calls = st.tuples(st.sampled_from(["take", "reserve", "expect"]), sizes, sizes, st.integers(1, 16))


@given(st.lists(calls, max_size=5))
def test_any_order_of_calls_keeps_the_ends_in_step(script):
    async def follow(end, order):
        taken = []
        for name, *counts, size in script:
            if name == "take":
                taken.append(await end.take(*counts[::order], size))
            elif name == "reserve":
                await end.reserve(*counts[::order])
            else:
                end.expect(*(10 * count for count in counts[::order]))
        return taken

    ends = between(lambda end: follow(end, 1), lambda end: follow(end, -1))
    for mine, theirs in zip(*ends, strict=True):
        assert_matching(mine[0], theirs[1])
        assert_matching(theirs[0], mine[1])


@pytest.mark.parametrize("planes", [1, 8, 9, MOST_PLANES])
def test_bit_sliced_transfers_have_independent_planes(planes):
    (offered, _), (_, chosen) = between(lambda end: end.take_bits(300, 300, planes))
    differences = offered.zero ^ offered.one
    assert np.array_equal(chosen.pad, offered.zero ^ chosen.choice & differences)
    assert len(np.unique(differences, axis=0)) == planes
    for plane in unpack_bits(differences, 64 * 300):
        assert_balanced(plane)


@pytest.mark.parametrize(
    ("count", "most_bytes", "most_rounds"),
    [(64, 100_000, 3), (64_000, 600_000, 3), (512_000, 1_100_000, 5), (4_000_000, 1_600_000, 5)],
)
def test_the_cost_from_cold(count, most_bytes, most_rounds):
    networks = MemoryNetworks(PAIR)
    between(lambda end: end.take_bits(count // 64, count // 64, 1), networks=networks)
    assert sent(networks) <= most_bytes
    assert max(networks[name].traffic.rounds for name in PAIR) <= most_rounds


def test_expecting_sends_nothing_and_neither_does_taking_what_was_reserved():
    async def spend(end):
        end.expect(LONG, LONG)
        assert not end.link._traffic.bytes
        await end.reserve(SILENT, SILENT)
        before = end.link._traffic.bytes
        await end.take(SILENT, SILENT, 1)
        return end.link._traffic.bytes - before

    assert between(spend) == (0, 0)


@pytest.mark.parametrize(("trees", "depth"), [(0, 3), (1, 1), (7, 2), (3000, 6), (2, 17)])
def test_a_chooser_has_every_leaf_but_the_one_that_it_names(trees, depth):
    indices = np.random.default_rng(depth).integers(0, 2**depth, trees)
    indices[:2] = (2**depth - 1, 0)[:trees]
    leaves, punctured = between(
        lambda end: offer_trees(end, trees, depth), lambda end: puncture_trees(end, indices, depth)
    )
    expected = leaves.copy()
    expected[np.arange(trees), indices] = 0
    assert np.array_equal(punctured, expected)
    # Unhashed, every tree's leaves would have the same sum, and so give the missing one away.
    assert_distinct(np.concatenate([leaves.reshape(-1, 16), np.bitwise_xor.reduce(leaves, 1)]))


def test_an_offerer_of_trees_sees_random_bits_whatever_the_indices():
    networks = MemoryNetworks(PAIR, record=True)
    between(
        lambda end: offer_trees(end, 4000, 4),
        lambda end: puncture_trees(end, np.zeros(4000, int), 4),
        networks,
    )
    flips = [message for message in networks.transcript if message.sender == "b"][-1]
    assert len(flips.payload) == 2000
    assert_balanced(np.unpackbits(np.frombuffer(flips.payload, np.uint8)))


def test_the_trees_mixing_map_is_an_orthomorphism():
    for own in (0, 1):
        basis = []
        for bit in range(64):
            image = (2 << bit ^ 1 << bit >> 1 ^ own << bit) % 2**64
            for vector in basis:
                image = min(image, image ^ vector)
            basis.append(image)
        assert all(basis)


def test_a_permutation_treats_each_block_alone():
    permute, blocks = Permutation(b"test"), Stream().draw((100, 2))
    alone = np.concatenate([permute(block[None]) for block in blocks[::-1]])
    assert np.array_equal(permute(blocks), alone[::-1])
    assert permute(blocks[:0]).shape == (0, 2)


def test_no_tweak_is_used_twice():
    block = np.zeros((1, 2), np.uint64)
    hashes = [TweakedHash(name) for name in (b"\0", b"\1")]
    seen = np.concatenate([tweaked(block)[0] for tweaked in hashes * 50])
    assert len(np.unique(whole(seen))) == 100


def test_no_two_directions_or_sessions_share_a_tweak():
    async def next_hashes(end):
        await end.take(1, 1, 16)
        block = np.zeros((1, 2), np.uint64)
        return [side.hash(block)[0] for side in (end.offering, end.choosing) for _ in range(4)]

    assert_distinct(np.concatenate([between(next_hashes)[0] for _ in range(2)]))


@pytest.mark.parametrize("shape", [(64, 1), (128, 600), (448, 3)])
def test_transposing_bits(shape):
    matrix = Stream().draw(shape)
    expected = unpack_bits(matrix, 64 * shape[1]).T
    assert np.array_equal(unpack_bits(transpose(matrix), shape[0]), expected)


def test_seeding_the_simulation_generators_fixes_no_pad():
    def pads():
        random.seed(0)
        np.random.seed(0)
        (offered, _), _ = between(lambda end: end.take(100, 100, 16))
        return offered.zero

    assert_distinct(np.concatenate([pads(), pads()]))


def test_every_bit_of_a_seed_changes_its_stream():
    seeds = np.packbits(np.eye(8 * SEED_BYTES + 1, 8 * SEED_BYTES, dtype=np.uint8), axis=1)
    assert_distinct(np.stack([Stream(seed).draw(2) for seed in seeds]))

"""Private set intersection: its answer, its parts, and what a coalition can work out."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddfellows.mpc.errors import MemberError
from oddfellows.mpc.intersection import protocol
from oddfellows.mpc.intersection.digests import SortedDigests, ascending, digest_texts, locate
from oddfellows.mpc.intersection.oprf import Asker, Holder, Question
from oddfellows.mpc.intersection.protocol import holders_of, intersect
from oddfellows.mpc.intersection.store import Store, table_rows
from oddfellows.mpc.memory import MemoryNetworks
from oddfellows.mpc.randomness import Stream
from support.members import run_members

UNIVERSE = Stream(bytes(16)).draw((5000, 2))


def digests_of(texts, key=b"key"):
    offsets = np.cumsum([0, *map(len, texts)])
    return digest_texts(key, offsets, np.frombuffer(b"".join(texts), np.uint8))


def intersected(sets, collusion=None, networks=None):
    """Return the members of `UNIVERSE` that each party finds, in the order that it finds them."""
    numbers = {name: np.array(list(held), int) for name, held in sets.items()}
    sizes = {name: len(held) for name, held in numbers.items()}

    async def party(net):
        mine = SortedDigests.of(UNIVERSE[numbers[net.me]])
        rows = await intersect(net, mine, sizes, collusion or len(sets) - 1)
        return numbers[net.me][rows].tolist()

    return run_members(tuple(sets), party, networks)


def recorded(sets, collusion=None):
    networks = MemoryNetworks(sets, record=True)
    intersected(sets, collusion, networks)
    return networks.transcript


def lengths(transcript):
    return sorted((m.sender, m.receiver, m.lane, len(m.payload)) for m in transcript)


@given(st.lists(st.binary(max_size=50), unique=True))
def test_a_digest_depends_on_its_text_alone_and_differs_from_all_others(texts):
    texts = list(dict.fromkeys([*texts, b"", b"\0", b"a", b"a\0", b"a" * 16, b"a" * 16 + b"\0"]))
    digests = digests_of(texts)
    assert len(np.unique(digests, axis=0)) == len(texts)
    assert np.array_equal(digests, np.concatenate([digests_of([text]) for text in texts]))
    assert (digests != digests_of(texts, b"other")).all()


def test_digests_that_begin_alike_are_sorted_and_found_by_all_their_bits():
    digests = np.array([[9, 2], [8, 7], [2**63, 0], [9, 1], [9, 2], [0, 5]], np.uint64)
    assert ascending(digests).tolist() == [5, 1, 3, 0, 4, 2]
    ordered = SortedDigests.of(digests)
    assert [rows.tolist() for rows in ordered.repeats()] == [[0], [4]]
    assert locate(ordered.blocks, digests[[3, 0, 2]]).tolist() == [2, 3, 5]
    assert locate(ordered.blocks, np.array([[9, 3]], np.uint64)) is None


@pytest.mark.parametrize(
    ("count", "rows"),
    [(0, 128), (1, 128), (110, 128), (1000, 1152), (5000, table_rows(5000))],
    ids=["empty", "one", "past its sparse rows", "too full to peel", "as planned"],
)
def test_a_store_returns_what_was_put_in(count, rows):
    store, values = Store(UNIVERSE[:count], rows), Stream().draw((count, 3))
    assert np.array_equal(store.decode(store.encode(values)), values)
    hidden = store.hide(values)
    assert np.array_equal(store.decode(hidden), values)
    assert len(np.unique(hidden)) == hidden.size


def test_keys_that_do_not_fit_are_an_error_and_not_a_wrong_answer():
    with pytest.raises(MemberError, match="did not fit"):
        Store(UNIVERSE[:200], 128).encode(Stream().draw((200, 1)))


def test_the_asker_learns_each_function_at_its_own_keys_alone():
    rows = table_rows(100)

    async def member(net):
        if net.me == "holder":
            link = net.link("asker")
            holder = await Holder.meet(link)
            return [await holder.answer(link, n, Store(UNIVERSE[:200], rows)) for n in (0, 1)]
        link, question = net.link("holder"), Question(Store(UNIVERSE[:100], rows))
        asker = await Asker.meet(link)
        question.store = Store(UNIVERSE[:200], rows)  # It reads its table at other keys too.
        return [await asker.ask(link, number, question) for number in (0, 1)]

    asked, held = map(np.array, run_members(("asker", "holder"), member).values())
    assert (asked[:, :100] == held[:, :100]).all()
    assert (asked[:, 100:] != held[:, 100:]).all()
    assert (held[0] != held[1]).all()


@pytest.mark.parametrize(("parties", "collusion"), [(1, 0), (2, 1), (3, 1), (3, 2), (4, 2), (4, 3)])
def test_every_party_finds_just_what_all_hold_in_one_order(parties, collusion, monkeypatch):
    monkeypatch.setattr(protocol, "SLICE_KEYS", 300)
    rng = np.random.default_rng(parties)
    sets = {f"p{n}": rng.permutation(3000)[: 2600 - 400 * (n % 3)] for n in range(parties)}
    first, *others = intersected(sets, collusion).values()
    assert sorted(first) == sorted(set.intersection(*map(set, sets.values())))
    assert all(found == first for found in others)


@pytest.mark.parametrize(
    ("north", "south"),
    [([], [1]), ([1], [1]), ([1], [2]), ([7], range(5000)), ([1, 2], [3, 4]), ([1, 2], [3, 2])],
)
def test_tiny_empty_and_lopsided_sets(north, south):
    found = intersected({"north": north, "south": south})
    assert found["north"] == found["south"] == list(set(north) & set(south))


def test_equal_sets_cost_the_same_whatever_their_size():
    small, large = (
        recorded({"a": range(size), "b": range(size)[::-1], "c": range(size)}) for size in (5, 5000)
    )
    assert lengths(small) == lengths(large)


@pytest.mark.parametrize("collusion", [1, 2])
def test_messages_have_the_same_sizes_whatever_just_two_parties_share(collusion, monkeypatch):
    monkeypatch.setattr(protocol, "SLICE_KEYS", 300)
    common = [*range(100)]
    a, b, c = ([*common, *range(start, start + 900)] for start in (1000, 2000, 3000))
    apart = lengths(recorded({"a": a, "b": b, "c": c}, collusion))
    assert lengths(recorded({"a": a, "b": a, "c": c}, collusion)) == apart
    assert lengths(recorded({"a": a, "b": b, "c": b}, collusion)) == apart


def test_only_common_digests_travel_and_no_masked_block_repeats(monkeypatch):
    monkeypatch.setattr(protocol, "SLICE_KEYS", 100)
    transcript = recorded({"a": range(300), "b": range(400), "c": range(200, 700)})
    words = [np.frombuffer(m.payload, np.uint64) for m in transcript if "slices" in m.lane]
    wire = np.concatenate([array for array in words if len(array) > 1])
    assert np.flatnonzero(np.isin(UNIVERSE, wire).any(axis=1)).tolist() == [*range(200, 300)]
    masked = wire[~np.isin(wire, UNIVERSE)]
    assert len(np.unique(masked)) == len(masked) > 10_000


@pytest.mark.parametrize("parties", range(2, 8))
def test_every_member_of_a_coalition_with_the_leader_asks_a_holder_outside_it(parties):
    leader, *followers = names = [f"p{number}" for number in range(parties)]
    for collusion in range(1, parties):
        for others in itertools.combinations(followers, collusion - 1):
            coalition = {leader, *others}
            assert all(set(holders_of(name, names, collusion)) - coalition for name in coalition)


def coalition_tests(sets, coalition, monkeypatch):
    """Return the ids that pass for held by all outside a coalition, by all that it knows.

    It tries every id there is: it reads the others' tables there, and strips from them each term
    that it has a part in. One slice holds all.
    """
    members, questions = {}, {}
    meet, ask = protocol._Party.meet, Asker.ask

    async def spy_meet(party):
        members[party._net.me] = party
        await meet(party)

    async def spy_ask(asker, link, number, question):
        questions[asker] = question
        return await ask(asker, link, number, question)

    monkeypatch.setattr(protocol._Party, "meet", spy_meet)
    monkeypatch.setattr(Asker, "ask", spy_ask)
    sent = {}
    for message in recorded(sets, len(coalition)):
        if message.lane == "/slices 0":
            sent.setdefault((message.sender, message.receiver), message.payload)

    class Replay:
        def __init__(self, payload=b""):
            self.payload = payload

        async def send(self, array):
            pass

        async def receive(self, shape, dtype):
            return np.frombuffer(self.payload, dtype).reshape(shape)

    async def strip(net):
        total = np.zeros(len(UNIVERSE), np.uint64)
        everywhere = {name: Store(UNIVERSE, table_rows(len(held))) for name, held in sets.items()}
        for name in set(sets) - coalition:
            table = np.frombuffer(sent[name, "a"], np.uint64)[:, None]
            total ^= everywhere[name].decode(table)[:, 0]
        for name in coalition:
            party = members[name]
            for seed in party._mask_seeds:
                total ^= protocol._mask(seed, 1, UNIVERSE)
            for other, holder in party._holding.items():
                if other not in coalition:
                    total ^= await holder.answer(Replay(sent[other, name]), 1, everywhere[other])
            for other, asker in party._asking.items():
                if other not in coalition:
                    questions[asker].store = everywhere[name]
                    total ^= await ask(asker, Replay(), 1, questions[asker])
        return set(np.flatnonzero(total == 0).tolist())

    return run_members(("coalition",), strip)["coalition"]


@pytest.mark.parametrize(
    ("parties", "coalition"),
    [("ab", "a"), ("abc", "a"), ("abc", "ab"), ("abc", "ac"), ("abcd", "ac"), ("abcd", "abd")],
)
def test_a_coalition_that_tries_every_id_recognises_only_the_common_ones(
    parties, coalition, monkeypatch
):
    # Every subset of the parties shares some ids. The leader, a, has the fewest.
    sets = {
        name: [*(n for n in range(320) if n >> bit & 1), *range(1000 * bit, 1001 * bit)]
        for bit, name in enumerate(parties)
    }
    common = set.intersection(*map(set, sets.values()))
    assert coalition_tests(sets, set(coalition), monkeypatch) == common != set()


def test_a_set_of_one_is_masked_afresh_after_its_fingerprint():
    transcript = recorded({"a": [1], "b": [2], "c": [3]}, collusion=1)
    tables = [m.payload for m in transcript if (m.sender, m.receiver) == ("c", "a")]
    store = Store(UNIVERSE[[3]], table_rows(1))
    first, second = (store.decode(np.frombuffer(table, np.uint64)[:, None]) for table in tables)
    assert first != second

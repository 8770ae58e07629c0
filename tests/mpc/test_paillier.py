import asyncio
import itertools

import numpy as np
import pytest
from phe import paillier as phe

from oddfellows.algorithms import limits
from oddfellows.mpc import paillier
from oddfellows.mpc.memory import MemoryNetworks
from oddfellows.mpc.network import together
from oddfellows.mpc.paillier import BlindPermuter, KeyPair
from support.members import run_members

MEMBERS = ("holder", "permuter")


@pytest.fixture(scope="module")
def key():
    return KeyPair()


def step(key, values, order, width, networks=None):
    async def protocol(net):
        if net.me == "holder":
            return await BlindPermuter(net.link("permuter"), key).submit(values, width)
        return await BlindPermuter(net.link("holder")).permute(np.array(order, int), width)

    return run_members(MEMBERS, protocol, networks)


def ciphertexts(message):
    return [int.from_bytes(row) for row in np.frombuffer(message.payload, "u1").reshape(-1, 768)]


def recorded(key, values, order):
    """Return the holder's shares, the ciphertexts that it sent, and those that came back."""
    networks = MemoryNetworks(MEMBERS, record=True)
    shares = step(key, np.array(values, np.uint64), order, 64, networks)
    _, sent, returned = networks.transcript
    return shares["holder"], ciphertexts(sent), ciphertexts(returned)


@pytest.mark.parametrize(("size", "width"), [(0, 8), (1, 1), (5, 13), (30, 64)])
def test_shares_add_up_to_the_permuted_values(key, size, width):
    random = np.random.default_rng(size)
    values = random.choice(np.array([0, 1, 2**63, 2**64 - 1, 12345], np.uint64), size)
    order = random.permutation(size)
    shares = step(key, values, order, width)
    ring = np.uint64(2**width - 1)
    assert (sum(shares.values()) & ring).tolist() == (values[order] & ring).tolist()


def test_the_key_has_3072_bits(key):
    assert asyncio.run(key.modulus()).bit_length() == 3072


def test_the_key_holder_cannot_match_outputs_to_inputs(key):
    """Adding a mask changes a ciphertext only modulo n²: modulo n, its randomness shows."""
    _, sent, (returned,) = recorded(key, [5, 6, 7], [2, 0, 1])
    modulus, slot = asyncio.run(key.modulus()), paillier._slot_bits(3, 64)
    for guess in itertools.permutations(sent):
        packed = 1
        for ciphertext in guess:
            packed = pow(packed, 1 << slot, modulus) * ciphertext % modulus
        assert packed != returned % modulus


def test_masks_hide_all_the_values_of_the_largest_committee(key):
    shares, _, (returned,) = recorded(key, [0] * 20, range(20))
    (plain,) = asyncio.run(key.decrypt([returned]))
    slot = paillier._slot_bits(20, 64)
    masks = [plain >> slot * place & (1 << slot) - 1 for place in range(20)]
    steps = 2 * limits.COMMITTEE * (limits.COMMITTEE - 1)
    assert 2 ** max(masks).bit_length() >= steps * 20 * 2 ** (64 + 40)
    assert len(set(shares.tolist())) == 20


def test_no_encryption_repeats_when_steps_share_a_prepared_key(key):
    async def encrypt():
        await key.prepare(10)
        return await together(key.encrypt([0] * 12) for _ in range(3))

    made = [*itertools.chain(*asyncio.run(encrypt()))]
    assert len(set(made)) == 36
    private = key._private
    fresh = phe.PaillierPrivateKey(private.public_key, private.p, private.q)
    assert {fresh.raw_decrypt(ciphertext) for ciphertext in made} == {0}


def test_the_estimate_counts_every_ciphertext(key):
    _, sent, returned = recorded(key, range(30), range(30))
    assert paillier.encryptions(30, 3) == 2 * 6 * (len(sent) + len(returned))
    assert paillier.encryptions(30, 1) == 0

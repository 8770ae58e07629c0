"""Blind and permute under Paillier encryption: the two-party step of MULTIPARTY_BP.

One member encrypts its values under its own key. The other puts the ciphertexts in its secret
order, packs them some 25 to a ciphertext, and adds a fresh encryption of random masks. The first
decrypts the masked values and the second keeps the masks, negated: shares of the permuted values.

Reveals: nothing but the number of values and their width. The masks hide the values of up to 128
    steps, all together, to within 2**-40; their fresh encryption hides which ones were packed.
Assumes: both follow the protocol, and the decisional composite residuosity assumption.
"""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gmpy2
import numpy as np
from phe import paillier

from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.randomness import Stream

KEY_BITS = 3072
STATISTICAL_BITS = 40
_STEP_BITS = 7  # The largest committee takes 84 steps to shuffle, and back again.
_KEY_BYTES = KEY_BITS // 8
_CIPHERTEXT_BYTES = 2 * _KEY_BYTES
_STEPS_A_TURN = 8  # A thread cannot be cancelled, so it gets a fraction of a second at a time.


class KeyPair:
    """One member's key for one job, made on first use. Its `BlindPermuter`s may all share it."""

    def __init__(self) -> None:
        self._private: Any = None
        self._making = asyncio.Lock()
        self._stream = Stream()
        self._zeros: list[int] = []

    async def modulus(self) -> int:
        async with self._making:
            if self._private is None:
                _, self._private = await asyncio.to_thread(
                    paillier.generate_paillier_keypair, n_length=KEY_BITS
                )
        return int(self._private.public_key.n)

    async def prepare(self, count: int) -> None:
        """Do nearly all the work of `count` encryptions, before the values are known."""
        await self.modulus()
        while len(self._zeros) < count:
            turn = min(_STEPS_A_TURN, count - len(self._zeros))
            bases = _draw(self._stream, turn, 2 * KEY_BITS)
            zeros = await _in_turns(self._encrypt_zero, bases)
            self._zeros.extend(zeros)

    async def encrypt(self, values: Sequence[int]) -> list[int]:
        await self.prepare(len(values))
        public = self._private.public_key
        return [
            public.raw_encrypt(value, r_value=1) * self._zeros.pop() % public.nsquare
            for value in values
        ]

    async def decrypt(self, ciphertexts: Sequence[int]) -> list[int]:
        return await _in_turns(self._private.raw_decrypt, ciphertexts)

    def _encrypt_zero(self, base: int) -> int:
        """Return a uniform n-th power modulo n², several times faster for knowing p and q.

        Modulo p², the n-th powers are exactly the p-th powers; and likewise for q.
        """
        key = self._private
        at_p, at_q = _power(base, key.p, key.psquare), _power(base, key.q, key.qsquare)
        lift = (at_q - at_p) * gmpy2.invert(key.psquare, key.qsquare) % key.qsquare
        return int(at_p + lift * key.psquare)


class BlindPermuter:
    """One end of the step. Each `permute` here meets a `submit` at the peer."""

    def __init__(self, link: Link, key: KeyPair | None = None) -> None:
        self._link = link
        self._key = key or KeyPair()

    async def permute(self, order: Array, width: int) -> Array:
        """Return my share, modulo 2**width, of the peer's values taken in this `order`."""
        size, stream = len(order), Stream()
        slot = _slot_bits(size, width)
        (modulus,) = await self._receive(1, _KEY_BYTES)
        public = paillier.PaillierPublicKey(modulus)
        masks = _draw(stream, size, slot - 1)
        packs = _packs(size, slot)

        def encrypt_masks(job: tuple[slice, int]) -> int:
            pack, base = job
            packed = sum(mask << slot * place for place, mask in enumerate(masks[pack]))
            zero = _power(base, modulus, public.nsquare)
            return int(public.raw_encrypt(packed, r_value=1) * zero % public.nsquare)

        # The masks need no input, so they are encrypted while the peer encrypts its values.
        bases = _draw(stream, len(packs), 2 * KEY_BITS)
        blinds = await _in_turns(encrypt_masks, list(zip(packs, bases, strict=True)))
        theirs = await self._receive(size, _CIPHERTEXT_BYTES)

        def blind(number: int) -> int:
            packed = 1
            for position in order[packs[number]][::-1]:
                shifted = _power(packed, 1 << slot, public.nsquare)
                packed = shifted * theirs[position] % public.nsquare
            return int(packed * blinds[number] % public.nsquare)

        await self._send(await _in_turns(blind, range(len(packs))), _CIPHERTEXT_BYTES)
        return _in_ring((-mask for mask in masks), width)

    async def submit(self, values: Array, width: int) -> Array:
        """Return my share, modulo 2**width, of these values taken in the peer's order."""
        slot = _slot_bits(len(values), width)
        await self._send([await self._key.modulus()], _KEY_BYTES)
        ciphertexts = await self._key.encrypt(_in_ring(values.tolist(), width).tolist())
        await self._send(ciphertexts, _CIPHERTEXT_BYTES)
        packs = _packs(len(values), slot)
        plain = await self._key.decrypt(await self._receive(len(packs), _CIPHERTEXT_BYTES))
        return _in_ring(
            (
                packed >> slot * place
                for packed, pack in zip(plain, packs, strict=True)
                for place in range(pack.stop - pack.start)
            ),
            width,
        )

    async def _send(self, numbers: Iterable[int], size: int) -> None:
        data = b"".join(number.to_bytes(size) for number in numbers)
        await self._link.send(np.frombuffer(data, np.uint8))

    async def _receive(self, count: int, size: int) -> list[int]:
        return [int.from_bytes(row) for row in await self._link.receive((count, size), np.uint8)]


def encryptions(size: int, committee: int) -> int:
    """Return the most encryptions that shuffling `size` values, and back again, takes in all."""
    step = size + len(_packs(size, _slot_bits(size, 64)))
    return 2 * committee * (committee - 1) * step


def _slot_bits(size: int, width: int) -> int:
    """Return the room for one masked value: the last bit takes the carry."""
    return width + STATISTICAL_BITS + _STEP_BITS + size.bit_length() + 1


def _packs(size: int, slot: int) -> list[slice]:
    room = (KEY_BITS - 1) // slot
    return [slice(start, min(start + room, size)) for start in range(0, size, room)]


def _draw(stream: Stream, count: int, bits: int) -> list[int]:
    rows = stream.draw((count, -(-bits // 8)), np.uint8)
    return [int.from_bytes(row) % (1 << bits) for row in rows]


def _in_ring(numbers: Iterable[int], width: int) -> Array:
    return np.array([number % (1 << width) for number in numbers], np.uint64)


def _power(base: int, exponent: int, modulus: int) -> int:
    # Unlike `powmod`, this lets the event loop run meanwhile.
    return int(gmpy2.powmod_base_list([base], exponent, modulus)[0])


async def _in_turns[T](step: Callable[[T], int], inputs: Sequence[T]) -> list[int]:
    results: list[int] = []
    for start in range(0, len(inputs), _STEPS_A_TURN):
        await asyncio.to_thread(results.extend, map(step, inputs[start : start + _STEPS_A_TURN]))
    return results

"""The first few oblivious transfers, from Diffie-Hellman on Curve25519.

This is the 1-out-of-N protocol of Naor and Pinkas ("Efficient Oblivious Transfer Protocols", 2001).
The chooser shifts its public key by a multiple of a point whose logarithm nobody knows. The sender
derives a key for each possible multiple, and the chooser can derive only the true one. Multiplying
points is the cost, so each such transfer carries three of the ordinary kind.

Reveals: to the chooser, one seed of each pair. To the sender, nothing: the point is uniform.
"""

import hashlib
from itertools import accumulate

import numpy as np
from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from oddfellows.mpc.errors import MemberError
from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.ot.blocks import BLOCK_BYTES
from oddfellows.mpc.randomness import Stream

_POINT_BYTES = 32
_SHIFT = sodium.crypto_core_ed25519_from_uniform(hashlib.sha256(b"oddfellows base OT").digest())
_TOGETHER = 3
_OPTIONS = 1 << _TOGETHER


async def offer_seeds(link: Link, count: int) -> tuple[Array, Array]:
    """Return both seeds of `count` transfers, each uint8 (count, 16)."""
    stream, groups = Stream(), -(-count // _TOGETHER)
    secret = _scalar(stream)
    public = sodium.crypto_scalarmult_ed25519_base_noclamp(secret)
    await link.send(np.frombuffer(public, np.uint8))
    shifts = _multiples(_multiply(link, secret, _SHIFT))
    seeds = stream.draw((2, groups, _TOGETHER, BLOCK_BYTES), np.uint8)
    places = np.arange(_TOGETHER)
    options = seeds[np.arange(_OPTIONS)[:, None] >> places & 1, :, places].transpose(2, 0, 1, 3)
    for group, point in enumerate(await link.receive((groups, _POINT_BYTES), np.uint8)):
        shifted = _multiply(link, secret, point.tobytes())
        for option, shift in zip(options[group], shifts, strict=True):
            option ^= _key(public, group, sodium.crypto_core_ed25519_sub(shifted, shift))
    await link.send(options)
    zeros, ones = seeds.reshape(2, -1, BLOCK_BYTES)[:, :count]
    return zeros, ones


async def choose_seeds(link: Link, choices: Array) -> Array:
    """Return the seed that each of the 0/1 `choices` picks, as uint8 (count, 16)."""
    stream, shifts = Stream(), _multiples(_SHIFT)
    padded = np.pad(choices, (0, -len(choices) % _TOGETHER))
    picks = padded.reshape(-1, _TOGETHER) @ (1 << np.arange(_TOGETHER))
    secrets = [_scalar(stream) for _ in picks]
    points = b"".join(
        sodium.crypto_core_ed25519_add(
            sodium.crypto_scalarmult_ed25519_base_noclamp(secret), shifts[pick]
        )
        for secret, pick in zip(secrets, picks, strict=True)
    )
    await link.send(np.frombuffer(points, np.uint8))
    public = (await link.receive(_POINT_BYTES, np.uint8)).tobytes()
    keys = [
        _key(public, group, _multiply(link, secret, public)) for group, secret in enumerate(secrets)
    ]
    options = await link.receive((len(picks), _OPTIONS, _TOGETHER, BLOCK_BYTES), np.uint8)
    seeds: Array = options[np.arange(len(picks)), picks] ^ np.stack(keys)
    return seeds.reshape(-1, BLOCK_BYTES)[: len(choices)]


def _scalar(stream: Stream) -> bytes:
    return sodium.crypto_core_ed25519_scalar_reduce(stream.draw(64, np.uint8).tobytes())


def _multiples(point: bytes) -> list[bytes]:
    return list(accumulate([point] * _OPTIONS, sodium.crypto_core_ed25519_add))


def _multiply(link: Link, scalar: bytes, point: bytes) -> bytes:
    try:
        return sodium.crypto_scalarmult_ed25519_noclamp(scalar, point)
    except CryptoError:
        raise MemberError(f"{link.peer} sent a point that is not in the group") from None


def _key(public: bytes, group: int, shared: bytes) -> Array:
    digest = hashlib.shake_256(public + group.to_bytes(4, "little") + shared)
    return np.frombuffer(digest.digest(_TOGETHER * BLOCK_BYTES), np.uint8).reshape(_TOGETHER, -1)

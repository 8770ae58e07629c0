"""The first few oblivious transfers, from Diffie-Hellman on Curve25519.

This is the protocol of Bellare and Micali as Naor and Pinkas batch it ("Efficient Oblivious
Transfer Protocols", 2001), with random messages. The chooser names two points that add up to one
whose logarithm nobody knows, so it can know the logarithm of only one. Neither side's message
depends on the other's, so it takes one round.

Reveals: to the chooser, one seed of each pair. To the sender, nothing: the point is uniform.
"""

import hashlib

import numpy as np
from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from oddfellows.mpc.errors import MemberError
from oddfellows.mpc.network import Array, Link
from oddfellows.mpc.ot.blocks import BLOCK_BYTES
from oddfellows.mpc.randomness import Stream

_POINT_BYTES = 32
_SUM = sodium.crypto_core_ed25519_from_uniform(hashlib.sha256(b"oddfellows base OT").digest())


async def offer_seeds(link: Link, count: int) -> tuple[Array, Array]:
    """Return both seeds of `count` transfers, each uint8 (count, 16)."""
    secret = _scalar(Stream())
    public = sodium.crypto_scalarmult_ed25519_base_noclamp(secret)
    await link.send(np.frombuffer(public, np.uint8))
    total = _multiply(link, secret, _SUM)
    points = await link.receive((count, _POINT_BYTES), np.uint8)
    zeros = [_multiply(link, secret, point.tobytes()) for point in points]
    ones = [sodium.crypto_core_ed25519_sub(total, zero) for zero in zeros]
    return _seeds(public, zeros), _seeds(public, ones)


async def choose_seeds(link: Link, choices: Array) -> Array:
    """Return the seed that each of the 0/1 `choices` picks, as uint8 (count, 16)."""
    stream = Stream()
    secrets = [_scalar(stream) for _ in choices]
    known = [sodium.crypto_scalarmult_ed25519_base_noclamp(secret) for secret in secrets]
    pairs = [(point, sodium.crypto_core_ed25519_sub(_SUM, point)) for point in known]
    points = b"".join(pair[choice] for pair, choice in zip(pairs, choices, strict=True))
    await link.send(np.frombuffer(points, np.uint8))
    public = (await link.receive(_POINT_BYTES, np.uint8)).tobytes()
    return _seeds(public, [_multiply(link, secret, public) for secret in secrets])


def _scalar(stream: Stream) -> bytes:
    return sodium.crypto_core_ed25519_scalar_reduce(stream.draw(64, np.uint8).tobytes())


def _multiply(link: Link, scalar: bytes, point: bytes) -> bytes:
    try:
        return sodium.crypto_scalarmult_ed25519_noclamp(scalar, point)
    except CryptoError:
        raise MemberError(f"{link.peer} sent a point that is not in the group") from None


def _seeds(public: bytes, shared: list[bytes]) -> Array:
    digests = b"".join(
        hashlib.sha256(public + index.to_bytes(4, "little") + point).digest()[:BLOCK_BYTES]
        for index, point in enumerate(shared)
    )
    return np.frombuffer(digests, np.uint8).reshape(-1, BLOCK_BYTES)

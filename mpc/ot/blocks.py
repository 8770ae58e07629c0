"""Arithmetic on 128-bit blocks: fixed-key AES, the hashes built on it, and transposition.

An array of blocks is uint64 with a last axis of 2. The hashes are those of Guo, Katz, Wang and
Yu, "Efficient and Secure Multiparty Computation from Fixed-Key Block Ciphers" (2020), tweaked
through the key as in their and Weng's "Better Concrete Security for Half-Gates Garbling" (2020).
"""

import hashlib

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from oddfellows.mpc.network import Array

BLOCK_BYTES = 16
SLICE = 1 << 13
"""Blocks to work on at a time, so that a step's few arrays stay in the processor's cache."""

_WHOLE = np.dtype((np.void, BLOCK_BYTES))
_ZERO = bytes(BLOCK_BYTES)


def whole(blocks: Array) -> Array:
    """View each block as one item. NumPy is slow to move or broadcast along an axis of 2."""
    return blocks.view(_WHOLE)[..., 0]


def halves(items: Array) -> Array:
    """Undo `whole`."""
    return items[..., None].view(np.uint64)


def repeat(blocks: Array, times: int) -> Array:
    """Return a flat array in which each block stands `times` times in a row."""
    return halves(np.repeat(whole(blocks), times))


class Permutation:
    """AES under a public key, which stands in for a random permutation. One for each purpose."""

    def __init__(self, purpose: bytes) -> None:
        key = hashlib.sha256(b"oddfellows " + purpose).digest()[:BLOCK_BYTES]
        # OpenSSL has vector code for decrypting CBC and none for ECB. Undoing the chain, which is
        # one XOR, leaves the bare cipher at twice the speed.
        self._cipher = Cipher(algorithms.AES128(key), modes.CBC(_ZERO)).decryptor()

    def __call__(self, blocks: Array) -> Array:
        words = np.ascontiguousarray(blocks).reshape(-1)
        space = np.empty(len(words) + 2, np.uint64)  # The library wants a spare block.
        self._cipher.update_into(words.view(np.uint8).data, space.view(np.uint8).data)
        self._cipher.update(_ZERO)
        space[2:-2] ^= words[:-2]
        return space[:-2].reshape(blocks.shape)


class TweakedHash:
    """H(x, i) = P_i(x) ^ x, which is correlation robust: H(x ^ delta, i) looks random beside x.

    The tweak i counts calls and picks the key, so that guessing at one slice's blocks is no help
    with another's. Both ends of a transfer hold one with the same `name`, and call it in step.
    """

    def __init__(self, name: bytes) -> None:
        self._name = name
        self._calls = 0

    def salt(self, salt: Array) -> None:
        """Take keys that no other session has, so that one guess cannot be tried against many."""
        self._name += salt.tobytes()

    def next_permutation(self) -> Permutation:
        self._calls += 1
        return Permutation(b"hash %d " % self._calls + self._name)

    def __call__(self, *versions: Array) -> list[Array]:
        """Hash each version of a slice of pseudorandom blocks. Versions share their tweak."""
        permute = self.next_permutation()
        hashes = [permute(blocks) for blocks in versions]
        for hashed, blocks in zip(hashes, versions, strict=True):
            hashed ^= blocks
        return hashes


def low_bits(blocks: Array) -> Array:
    return np.asarray(blocks.view(np.uint8)[..., 0] & 1)


def expand(seeds: Array, nbytes: int, start: int = 0) -> Array:
    """Stretch independent random seeds, uint8 (n, 16), to uint8 (n, nbytes).

    Block j of a seed s is P(s ^ j) ^ s ^ j, and the first one returned is block `start`.
    """
    permute = Permutation(b"expand")
    keys = np.ascontiguousarray(seeds).view(np.uint64)
    length = -(-nbytes // BLOCK_BYTES)
    strings = np.empty((len(keys), length, 2), np.uint64)
    for left in range(0, length, SLICE):
        width = min(SLICE, length - left)
        height = max(1, min(SLICE // width, len(keys)))
        counters = np.zeros((height, width, 2), np.uint64)
        counters[..., 0] = np.arange(start + left, start + left + width)
        for top in range(0, len(keys), height):
            inputs = repeat(keys[top : top + height], width).reshape(-1, width, 2)
            inputs ^= counters[: len(inputs)]
            tile = strings[top : top + height, left : left + width]
            np.bitwise_xor(permute(inputs), inputs, out=tile)
    return strings.reshape(len(keys), 2 * length).view(np.uint8)[:, :nbytes]


def transpose(matrix: Array) -> Array:
    """Transpose bits: uint64 (64 a, b) becomes (64 b, a). A word's low bit comes first."""
    bands, words = len(matrix) // 64, matrix.shape[1]
    squares = matrix.reshape(bands, 64, words)
    result = np.empty((words, 64, bands), np.uint64)
    width = max(1, min(words, SLICE // 16))
    height = SLICE // 16 // width
    for top in range(0, bands, height):
        for left in range(0, words, width):
            tile = squares[top : top + height, :, left : left + width].transpose(1, 0, 2).copy()
            _transpose_squares(tile.reshape(64, -1))
            target = result[left : left + width, :, top : top + height]
            if len(tile[0]) > 4:
                target[...] = tile.transpose(2, 0, 1)
            else:  # A copy whose innermost axis is short is slow.
                for band in range(len(tile[0])):
                    target[..., band] = tile[:, band].T
    return result.reshape(64 * words, bands)


def _transpose_squares(squares: Array) -> None:
    """Transpose, in place, the 64 by 64 bits in each column, by swapping ever smaller corners."""
    for size in (32, 16, 8, 4, 2, 1):
        pairs = squares.reshape(32 // size, 2, -1)
        upper, lower = pairs[:, 0], pairs[:, 1]
        swap = upper >> size
        swap ^= lower
        swap &= (2**64 - 1) // (2**size + 1)
        lower ^= swap
        swap <<= size
        upper ^= swap

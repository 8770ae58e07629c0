"""The one source of secret randomness: AES-CTR under keys from the operating system."""

import os

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import DTypeLike

from oddfellows.mpc.network import Array, Shape

SEED_BYTES = 16
_ZEROS = memoryview(bytes(1 << 17))  # Small enough to stay in the processor's cache.


class Stream:
    """Random arrays. Members who hold the same seed, and draw alike, get the same ones."""

    def __init__(self, seed: bytes | Array | None = None) -> None:
        key = os.urandom(SEED_BYTES) if seed is None else bytes(seed)
        self._cipher = Cipher(algorithms.AES128(key), modes.CTR(bytes(16))).encryptor()

    def draw(self, shape: int | Shape, dtype: DTypeLike = np.uint64) -> Array:
        """Return integers that are uniform over the whole of `dtype`."""
        array = np.empty(shape, dtype)
        space = array.reshape(-1).view(np.uint8).data
        for start in range(0, len(space), len(_ZEROS)):
            piece = space[start : start + len(_ZEROS)]
            self._cipher.update_into(_ZEROS[: len(piece)], piece)
        return array

    def seed(self) -> Array:
        """Return the seed of another stream."""
        return self.draw(SEED_BYTES, np.uint8)

    def permutations(self, batch: int, size: int) -> Array:
        """Return `batch` rows, each an exactly uniform permutation of `range(size)`."""
        while True:
            keys = self.draw((batch, size))
            order = np.argsort(keys, axis=1)
            # Equal keys would favour the order that they came in.
            if np.diff(np.take_along_axis(keys, order, axis=1), axis=1).all():
                return order

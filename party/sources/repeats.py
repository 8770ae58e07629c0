"""Finding repeated ids in 8 bytes a row."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddfellows.algorithms.encoding.cells import text_bytes

_ODD = np.uint64(0x9E3779B97F4A7C15)
_KEPT = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
_LONGEST = 256


def fingerprints(ids: pa.Array) -> NDArray[np.uint64]:
    """Hash each id, 8 bytes at a time. Ids whose hashes agree are suspects, to be compared."""
    if not len(ids):
        return np.empty(0, np.uint64)
    bounds, data = text_bytes(ids)
    padded = data.tobytes() + bytes(8)
    words = np.ndarray((len(padded) - 7,), np.uint64, padded, strides=(1,))
    starts, lengths = bounds[:-1], np.diff(bounds)
    hashes = lengths.astype(np.uint64) * _ODD
    for done in range(0, min(int(lengths.max()), _LONGEST), 8):
        rows = slice(None) if lengths.min() > done else np.flatnonzero(lengths > done)
        word = words[starts[rows] + done] & _KEPT[np.minimum(lengths[rows] - done, 8)]
        mixed = (hashes[rows] ^ word) * _ODD
        hashes[rows] = mixed ^ (mixed >> np.uint64(32))
    return hashes


def repeated(batches: list[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """Return the hashes that occur more than once."""
    hashes = np.concatenate(batches)
    hashes.sort()
    return np.unique(hashes[1:][hashes[1:] == hashes[:-1]])

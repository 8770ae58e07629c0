"""Categories as codes."""

import hashlib
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddfellows.algorithms.columns import Categorical, Hashed
from oddfellows.algorithms.encoding.cells import each_distinct
from oddfellows.algorithms.spelling import fold, plain_number

# SQLite keeps a truth as a number, so the two share a bucket.
_TRUTHS = {"true": "1", "false": "0"}


def codes(cells: pa.Array, column: Categorical) -> NDArray[np.unsignedinteger[Any]]:
    """Return each cell's index in `column.labels`, in the narrowest unsigned type that fits."""
    missing = column.size - 1
    return each_distinct(cells, lambda text: code(text, column), np.min_scalar_type(missing))


def code(text: str, column: Categorical) -> int:
    """Return the index in `column.labels` of one cell's text."""
    if not isinstance(column, Hashed):
        found = column.vocabulary.find(text)
        return column.size - (2 if fold(text) else 1) if found is None else found
    if not (folded := fold(text)):
        return column.size - 1
    plain = _TRUTHS.get(folded) or plain_number(folded)
    return int.from_bytes(hashlib.sha256(plain.encode()).digest()[:8]) % column.buckets

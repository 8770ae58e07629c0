"""Categories as codes."""

import hashlib
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddfellows.algorithms.columns import Categorical, Hashed
from oddfellows.algorithms.encoding.cells import each_distinct
from oddfellows.algorithms.spelling import fold, plain_number


def codes(cells: pa.Array, column: Categorical) -> NDArray[np.unsignedinteger[Any]]:
    """Return each cell's index in `column.labels`, in the narrowest unsigned type that fits."""
    missing = column.size - 1
    return each_distinct(cells, lambda text: code(text, column), np.min_scalar_type(missing))


def code(text: str, column: Categorical) -> int:
    """Return the index in `column.labels` of one cell's text."""
    folded = fold(text)
    if not folded:
        return column.size - 1
    if isinstance(column, Hashed):
        digest = hashlib.sha256(plain_number(folded).encode()).digest()
        return int.from_bytes(digest[:8]) % column.buckets
    found = column.vocabulary.find(folded)
    return column.size - 2 if found is None else found

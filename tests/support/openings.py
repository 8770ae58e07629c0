"""Records what the engine opens."""

import sys
from contextlib import contextmanager
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from oddfellows.mpc.engine import Engine


class Opening(NamedTuple):
    member: str
    to: tuple[str, ...]
    value: np.ndarray
    module: str
    """The last part of the name of the module that asked."""


@contextmanager
def recorded_openings():
    """Yield a list that gains an `Opening` each time that a member learns a value."""
    log = []
    real = Engine.open

    def recording(engine, value, to):
        module = sys._getframe(1).f_globals["__name__"].rpartition(".")[2]

        async def record():
            opened = await real(engine, value, to)
            if opened is not None:
                log.append(Opening(engine.me, tuple(to), opened, module))
            return opened

        return record()

    with patch.object(Engine, "open", recording):
        yield log

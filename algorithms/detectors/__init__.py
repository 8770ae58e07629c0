"""The count-based detectors. Each module here is one, and a job names it by its file's name."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, cast

from oddfellows.mpc.errors import InputError

if TYPE_CHECKING:
    from oddfellows.algorithms.counting.detector import Detector


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def find(name: str) -> Detector:
    if name not in names():
        raise InputError(f"no detector is called {name!r}", hint=f"use {' or '.join(names())}")
    return cast("Detector", importlib.import_module(f"{__name__}.{name}"))

"""Find outliers in data that several institutions hold and may not pool.

Most callers need only `simulate`, and the `Result` that it returns.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oddfellows.coordinator.launch import run_job as run_job
    from oddfellows.coordinator.result import Result as Result
    from oddfellows.estimators import DPDBSCAN as DPDBSCAN
    from oddfellows.estimators import DPM as DPM
    from oddfellows.mpc.errors import InputError as InputError
    from oddfellows.mpc.errors import MemberError as MemberError
    from oddfellows.mpc.errors import OddfellowsError as OddfellowsError
    from oddfellows.mpc.errors import RefusedError as RefusedError
    from oddfellows.party.sources import Source as Source
    from oddfellows.simulation import simulate as simulate

# Each name is imported on first use, so that the command line and the nodes start quickly.
_HOMES = {
    "DPDBSCAN": "estimators",
    "DPM": "estimators",
    "InputError": "mpc.errors",
    "MemberError": "mpc.errors",
    "OddfellowsError": "mpc.errors",
    "RefusedError": "mpc.errors",
    "Result": "coordinator.result",
    "Source": "party.sources",
    "run_job": "coordinator.launch",
    "simulate": "simulation",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__

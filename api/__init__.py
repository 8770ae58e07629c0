"""Find outliers in data that several institutions hold and may not pool.

Most callers need only `simulate`, and the `Result` that it returns.
"""

# Each name is imported on first use, so that the command line and the nodes start quickly.
lazy from oddfellows.coordinator.launch import run_job
lazy from oddfellows.coordinator.result import Result
lazy from oddfellows.estimators import DPDBSCAN, DPM
lazy from oddfellows.mpc.errors import InputError, MemberError, OddfellowsError, RefusedError
lazy from oddfellows.party.sources import Source
lazy from oddfellows.simulation import simulate

__all__ = [
    "DPDBSCAN",
    "DPM",
    "InputError",
    "MemberError",
    "OddfellowsError",
    "RefusedError",
    "Result",
    "Source",
    "run_job",
    "simulate",
]

"""What a node hands to a protocol."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from oddfellows.algorithms.plan import Cost, Plan
from oddfellows.algorithms.table import Table
from oddfellows.mpc.network import Network

if TYPE_CHECKING:
    from oddfellows.algorithms.outsourcing.deposit import Deposit


@dataclass(frozen=True)
class Seat:
    """One node's place in a job that every node has accepted."""

    plan: Plan
    net: Network
    table: Table | None
    """None at a helper."""
    begin: Callable[[str], None]
    """Marks the start of a phase: read, align, score or select."""
    commit: Callable[[Cost], Awaitable[None]]
    """Spends the plan's cost, plus this much more, once every node has agreed to spend its own.

    Every node calls it exactly once. Before it only public sizes may be sent, and a failure
    costs nobody anything.
    """
    deposits: list[Deposit] = field(default_factory=list)
    """At a server of an outsourced job, its shares of the owners' tables."""

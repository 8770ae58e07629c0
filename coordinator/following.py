"""Takes the nodes through a job, and works out who stopped it if it fails."""

import time
from collections.abc import Callable
from contextlib import suppress

from oddfellows.coordinator.calls import Calls
from oddfellows.federation import transport
from oddfellows.federation.identity import Membership
from oddfellows.federation.reach import diagnose
from oddfellows.mpc.errors import (
    InputError,
    MemberError,
    OddfellowsError,
    RefusedError,
    TableError,
)
from oddfellows.protos import node_pb2 as wire

PHASES = ("read", "align", "score", "select")
Progress = Callable[[str], object]
"""Hears each phase as the slowest node begins it."""

LAST_WORD_SECONDS = 2.5
"""How long the other nodes have, after a failure, to say what they spent."""

_ERRORS: dict[int, type[OddfellowsError]] = {
    wire.Stopped.BAD_INPUT: InputError,
    wire.Stopped.BAD_TABLE: TableError,
    wire.Stopped.REFUSED: RefusedError,
}


class Follower:
    def __init__(
        self, membership: Membership, nodes: tuple[str, ...], calls: Calls, progress: Progress
    ) -> None:
        self.finished: dict[str, wire.Finished] = {}
        self.phases = dict.fromkeys(PHASES, 0.0)
        self._membership, self._nodes, self._calls = membership, nodes, calls
        self._progress = progress
        self._accepted: set[str] = set()
        self._started = False
        self._stopped: dict[str, wire.Stopped] = {}
        self._lost: dict[str, MemberError | None] = {}
        """Nodes without a last word, and what is known of the cause."""
        self._reached = dict.fromkeys(nodes, 0)
        self._phase, self._since = PHASES[0], time.monotonic()

    def rehearse(self, offer: wire.Offer) -> dict[str, OddfellowsError | None]:
        self._calls.tell_all(wire.Order(offer=offer))
        self._await_answers(lambda: not self._pending)
        return {name: None if name in self.finished else self._error(name) for name in self._nodes}

    def run(self, offer: wire.Offer, *, budgeted: bool) -> None:
        """Raise unless every node finishes. If `budgeted`, the error says what was spent."""
        self._calls.tell_all(wire.Order(offer=offer))
        self._await_answers(lambda: self._failed or self._accepted >= set(self._pending))
        if not self._failed:
            self._started = True
            self._calls.tell_all(wire.Order(start=wire.Start()))
            self._progress(self._phase)
            self._listen(lambda: self._failed or not self._pending)
        if self._failed:
            raise self._abort(budgeted)

    @property
    def _failed(self) -> bool:
        return bool(self._stopped or self._lost)

    @property
    def _pending(self) -> list[str]:
        ended = {*self.finished, *self._stopped, *self._lost}
        return [name for name in self._nodes if name not in ended]

    def _await_answers(self, enough: Callable[[], bool]) -> None:
        self._listen(enough, transport.SILENCE_SECONDS)
        if not enough():
            for name in set(self._pending) - self._accepted:
                self._lost[name] = self._gone(name, "did not answer")

    def _listen(self, enough: Callable[[], bool], seconds: float | None = None) -> None:
        start = time.monotonic()
        with suppress(TimeoutError):
            while not enough():
                left = seconds and max(0, start + seconds - time.monotonic())
                name, report = self._calls.hear(left)
                if name in self._pending:
                    self._note(name, report)

    def _note(self, name: str, report: wire.Report | None) -> None:
        if report is None:
            was_there = name in self._accepted
            self._lost[name] = self._gone(name, "went away or fell silent") if was_there else None
        elif report.HasField("accepted") and name not in self._accepted:
            self._accepted.add(name)
        elif report.phase in PHASES:
            self._advance(name, PHASES.index(report.phase))
        elif report.HasField("finished"):
            self.finished[name] = report.finished
            self._advance(name, len(PHASES))
        elif report.HasField("stopped"):
            self._stopped[name] = report.stopped
        else:
            self._lost[name] = self._gone(name, "broke the protocol: it sent a report out of turn")

    def _advance(self, name: str, place: int) -> None:
        now = time.monotonic()
        self.phases[self._phase] += now - self._since
        self._since = now
        self._reached[name] = max(self._reached[name], place)
        slowest = min(self._reached.values())
        if slowest < len(PHASES) and PHASES[slowest] != self._phase:
            self._phase = PHASES[slowest]
            self._progress(self._phase)

    def _abort(self, budgeted: bool) -> OddfellowsError:
        self._calls.tell_all(wire.Order(abort=wire.Abort(cause=self._culprit())))
        self._listen(lambda: not self._pending, LAST_WORD_SECONDS)
        error = self._error(self._culprit())
        others = [
            self._error(name).message
            for name in self._nodes
            if name in self._stopped and self._stopped[name].code == wire.Stopped.REFUSED
        ]
        message = "\n".join(dict.fromkeys([error.message, *others]))
        spending = self._spending() if budgeted else ""
        return type(error)(message, hint=f"{error.hint}\n{spending}".strip())

    def _culprit(self) -> str:
        """A node that knows its own cause comes before one that lost a peer."""

        def remoteness(name: str) -> int:
            if name in self._lost:
                return 1
            code = self._stopped[name].code
            return {wire.Stopped.MEMBER_FAILED: 2, wire.Stopped.ABORTED: 3}.get(code, 0)

        failed = [name for name in self._nodes if name in self._lost or name in self._stopped]
        return min(failed, key=remoteness)

    def _error(self, name: str) -> OddfellowsError:
        if name in self._lost:
            return (
                self._lost[name]
                or diagnose(self._membership, self._membership.roster[name])
                or self._gone(name, "went away or fell silent")
            )
        stopped = self._stopped[name]
        if stopped.code == wire.Stopped.PRIVATE:
            return MemberError(
                f"{name} stopped the job",
                hint=f"the cause is in {name}'s own log, and `oddfellows party check` may show it",
            )
        # A node's text goes to a terminal, so it loses any control codes.
        message, hint = (
            "".join(letter for letter in text[:10_000] if letter.isprintable() or letter == "\n")
            for text in (stopped.message, stopped.hint)
        )
        named = message if message.startswith(f"{name} ") else f"{name}: {message}"
        return _ERRORS.get(stopped.code, MemberError)(named, hint=hint)

    def _gone(self, name: str, how: str) -> MemberError:
        return MemberError(
            f"{name} at {self._membership.roster[name].address} {how}",
            hint=f"check {name}'s node and its log, then run the job again",
        )

    def _spending(self) -> str:
        budgets = {name: stopped.budget for name, stopped in self._stopped.items()}
        if not self._started or wire.Stopped.UNTOUCHED in budgets.values():
            return "No budget was spent."
        if self.finished or wire.Stopped.SPENT in budgets.values():
            return "The job's cost was spent, and is not refunded."
        if len(budgets) == len(self._nodes):
            return "No budget was spent."
        return "The job's cost may have been spent: `oddfellows party budget` tells each site."

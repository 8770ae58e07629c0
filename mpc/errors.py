"""Expected failures. Each names its cause, and the next step where there is one."""

from typing import ClassVar


class OddfellowsError(Exception):
    """A failure to show to a person, without a traceback."""

    exit_status: ClassVar[int]

    def __init__(self, message: str, *, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class InputError(OddfellowsError):
    """Bad usage, or a bad job. The text rests on public facts, so any member may hear it."""

    exit_status = 2


class TableError(InputError):
    """A site's data is at fault. The text may describe private data, so it stays at the site."""


class RefusedError(OddfellowsError):
    """A site does not allow what was asked."""

    exit_status = 3


class MemberError(OddfellowsError):
    """A member was unreachable, fell silent, failed or broke the protocol."""

    exit_status = 4

"""Who computes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Committee:
    """The members who hold shares. A secret is safe while one of them keeps to itself.

    A committee of two may have a `dealer`, who must collude with neither.
    """

    members: tuple[str, ...]
    dealer: str | None = None

"""Secret values, and all that can be done to them without talking.

Each value knows its `holders`: the members whose shares may be other than zero. That is public,
and lets the engine skip products that are bound to be zero. A member's own input starts with
one holder and costs nothing to share.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oddfellows.mpc import ring
from oddfellows.mpc.network import Array, Shape


@dataclass(frozen=True, slots=True)
class Ints:
    """An array of integers modulo 2**width: the sum of the members' shares."""

    share: Array = field(repr=False)
    width: int
    holders: frozenset[str]

    @property
    def shape(self) -> Shape:
        return self.share.shape

    def __len__(self) -> int:
        return len(self.share)

    def linear(self, function: Callable[[Array], Any]) -> Ints:
        """Apply a public linear map, such as a sum or a rearrangement."""
        return Ints(np.asarray(function(self.share)), self.width, self.holders)

    def __getitem__(self, index: Any) -> Ints:
        return self.linear(lambda share: share[index])

    def reshape(self, *shape: int) -> Ints:
        return self.linear(lambda share: share.reshape(shape))

    def sum(self, axis: int) -> Ints:
        return self.linear(lambda share: share.sum(axis, dtype=share.dtype))

    def __neg__(self) -> Ints:
        return self.linear(np.negative)

    def __mul__(self, public: ArrayLike) -> Ints:
        return self.linear(lambda share: np.multiply(share, ring.elements(public, self.width)))

    def __add__(self, other: Ints) -> Ints:
        return Ints._joined((self, other), np.add(self.share, other.share))

    def __sub__(self, other: Ints) -> Ints:
        return Ints._joined((self, other), np.subtract(self.share, other.share))

    def narrow(self, width: int) -> Ints:
        """Keep the low `width` bits."""
        if width > self.width:
            raise ValueError("widening needs the carry out of the shares: use `compare.widen`")
        return Ints(ring.elements(self.share, width), width, self.holders)

    def shift_up(self, bits: int) -> Ints:
        """Multiply by 2**bits, in a ring that is wider by as much."""
        width = self.width + bits
        return Ints(ring.elements(self.share, width) << bits, width, self.holders)

    def loosen(self, width: int) -> Ints:
        """Travel beside wider values. The added bits are junk: `narrow` before any other use."""
        return Ints(ring.elements(self.share, width), width, self.holders)

    @staticmethod
    def concatenate(parts: Sequence[Ints], axis: int = 0) -> Ints:
        return Ints._joined(parts, np.concatenate([part.share for part in parts], axis))

    @staticmethod
    def total(parts: Sequence[Ints]) -> Ints:
        return sum(parts[1:], parts[0])

    @staticmethod
    def _joined(parts: Sequence[Ints], share: Array) -> Ints:
        if len({part.width for part in parts}) > 1:
            raise ValueError("shares from rings of different widths cannot be combined")
        return Ints(np.asarray(share), parts[0].width, _holders_of(parts))


@dataclass(frozen=True, slots=True)
class Bits:
    """Planes of bits: the XOR of the members' shares.

    A plane has one bit for each place in `shape`, packed into the words of the share's last axis.
    Indexing picks planes.
    """

    share: Array = field(repr=False)
    shape: Shape
    holders: frozenset[str]

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return len(self.share)

    def linear(self, function: Callable[[Array], Array]) -> Bits:
        """Apply a public map that is linear over XOR, such as a mask or a rearrangement."""
        return Bits(function(self.share), self.shape, self.holders)

    def __getitem__(self, planes: Any) -> Bits:
        return Bits(self.share[planes], self.shape, self.holders)

    def __xor__(self, other: Bits) -> Bits:
        return Bits(self.share ^ other.share, self.shape, self.holders | other.holders)

    @staticmethod
    def stack(parts: Sequence[Bits]) -> Bits:
        return Bits.concatenate([part[None] for part in parts])

    @staticmethod
    def concatenate(parts: Sequence[Bits], axis: int = 0) -> Bits:
        share = np.concatenate([part.share for part in parts], axis)
        return Bits(share, parts[0].shape, _holders_of(parts))


def _holders_of(parts: Sequence[Ints] | Sequence[Bits]) -> frozenset[str]:
    return frozenset().union(*(part.holders for part in parts))

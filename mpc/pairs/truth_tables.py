"""Any function of two members' very small numbers, by one oblivious transfer for each bit.

The offerer sends the 16 bits of the row that its number picks. Each entry is masked by its own bits
of the pads that its place would pick, so the chooser can unmask only the one at its own number.

Reveals: nothing. The result is XOR-shared.
"""

import numpy as np

from oddfellows.mpc.network import Array
from oddfellows.mpc.ot.transfers import Transfers
from oddfellows.mpc.randomness import Stream


class TruthTable:
    def __init__(self, values: Array) -> None:
        """`values` is square, by the offerer's number and then the chooser's. A row has 16 bits."""
        places = np.arange(len(values))
        self._bits, self._entry_bits = len(values).bit_length() - 1, 16 // len(values)
        self._mask = (1 << self._entry_bits) - 1

        def row(entries: Array) -> Array:
            return np.asarray((entries << self._entry_bits * places).sum(-1), np.uint16)

        self._ones = row(np.ones_like(places))
        self._with_bit = [row(self._mask * (places >> bit & 1)) for bit in range(self._bits)]
        # By the offerer's number, and by how the chooser's differs from its random choices.
        self._rows = row(values[:, places[:, None] ^ places])

    async def choose(self, transfers: Transfers, numbers: Array) -> Array:
        shape = (self._bits, *numbers.shape)
        _, chosen = await transfers.take(0, self._bits * numbers.size, 2)
        choices = chosen.choice.reshape(shape)
        flips = [choice ^ (numbers >> bit & 1) for bit, choice in enumerate(choices)]
        await transfers.link.send(np.packbits(flips))
        pad = np.bitwise_xor.reduce(chosen.pad.view(np.uint16).reshape(shape))
        rows = await transfers.link.receive(numbers.shape, np.uint16)
        entries = (rows ^ pad) >> self._entry_bits * _number(choices)
        return np.asarray(entries.astype(np.uint8) & self._mask)

    async def offer(self, transfers: Transfers, numbers: Array) -> Array:
        shape, count = (self._bits, *numbers.shape), self._bits * numbers.size
        offered, _ = await transfers.take(count, 0, 2)
        share = Stream().draw(numbers.shape, np.uint8) & self._mask
        rows = share * self._ones
        zeros, ones = (pads.view(np.uint16).reshape(shape) for pads in (offered.zero, offered.one))
        for zero, one, entries in zip(zeros, ones, self._with_bit, strict=True):
            rows ^= zero ^ ((zero ^ one) & entries)
        packed = await transfers.link.receive(-(-count // 8), np.uint8)
        flips = _number(np.unpackbits(packed, count=count).reshape(shape))
        await transfers.link.send(rows ^ self._rows.take(numbers * len(self._rows) + flips))
        return share


def _number(bits: Array) -> Array:
    return np.asarray(sum(bit * (1 << place) for place, bit in enumerate(bits)))

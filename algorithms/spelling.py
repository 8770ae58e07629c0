"""When two spellings are the same name or value."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal

Value = str | bool | int | float

_NUMBER = re.compile(r"[+-]?(\d{1,60}(\.\d{0,60})?|\.\d{1,60})(e[+-]?\d{1,2})?", re.ASCII)
_PLAIN = re.compile(r"-?[1-9]\d*(\.\d*[1-9])?", re.ASCII)
# SQLite has no booleans, and PostgreSQL exports them as letters.
_TRUTHS = {"true": ("1", "t"), "false": ("0", "f"), "1": ("true",), "0": ("false",)}


def fold(text: str) -> str:
    """Remove differences of letter case, surrounding spaces and Unicode form."""
    if text.isascii():
        return text.strip().lower()
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()).strip()


def is_number(folded: str) -> bool:
    return _NUMBER.fullmatch(folded) is not None


def plain_number(folded: str) -> str:
    """Give a number its one plain spelling, so that 3.0 is 3. Other text is unchanged."""
    if _PLAIN.fullmatch(folded) or not is_number(folded):
        return folded
    number = Decimal(folded)
    if not number:
        return "0"
    digits = f"{number:f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def spell(value: Value) -> str:
    """Write a value as a job file would."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def identity(value: Value) -> str:
    """Return what two listed values may not share."""
    return fold(value) if isinstance(value, str) else plain_number(spell(value))


class Vocabulary:
    """Finds the position of a cell's text among listed values."""

    def __init__(self, values: Sequence[Value]) -> None:
        self._exact = {identity(value): code for code, value in enumerate(values)}
        self._written = {spell(value): code for code, value in enumerate(values)}
        # The codes "250.0" and "250.00" may both be listed; then neither matches as a number.
        numbers = [plain_number(key) for key in self._exact]
        uses = Counter(numbers)
        self._loose = {
            alias: code for key, code in self._exact.items() for alias in _TRUTHS.get(key, ())
        }
        for number, code in zip(numbers, self._exact.values(), strict=True):
            if uses[number] == 1 or self._exact.get(number) == code:
                self._loose[number] = code

    def holds_as_written(self, texts: Iterable[str | None]) -> bool:
        return all(map(self._written.__contains__, texts))

    def find(self, text: str) -> int | None:
        if (code := self._written.get(text)) is not None:
            return code
        folded = fold(text)
        code = self._exact.get(folded)
        return self._loose.get(plain_number(folded)) if code is None else code

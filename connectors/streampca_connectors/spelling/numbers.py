"""Numbers as people, spreadsheets and monitoring tools spell them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from streampca_connectors.errors import ConnectorError
from streampca_connectors.spelling.units import SECONDS, unit
from streampca_connectors.values import MISSING

Decimal = Literal[".", ","]

PADDING = ' \t"'  # around a cell; polars keeps quotes that follow a space

_MARKS: tuple[Decimal, ...] = (".", ",")
_LONGEST = 64  # characters of a decorated number; it bounds the patterns' work on other text
_ENOUGH = 1000  # values that show the decimal mark, after which more would only cost time
_STRAYS = 2  # values with the other mark that may be slips of the pen, even in a small file
_TRUTH = {"true": 1.0, "false": 0.0}
_DECORATED = re.compile(
    r"(?P<before>[(+-]?)[$€£¥]? ?(?P<sign>-?)"
    r"(?P<digits>[.,]?\d[\d.,' ]*?)(?P<exponent>e[+-]?\d+)?"
    r" ?(?P<unit>[%$€£¥]?)(?P<after>[)-]?)",
    re.ASCII,
)
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{other}' ]\d{{3}})+)([{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_SUFFIXED = re.compile(r"([+\-\N{MINUS SIGN}]?[.,]?\d[\d.,'\s]*?(?:e[+-]?\d+)?)\s?([^\d\s.,]\D*)")
_DURATION = re.compile(r"(?:\d+(?:\.\d+)?(?:d|h|ms|m|s) ?){2,4}")  # such as 1m30s
_WINDOW = re.compile(r"\d+[smhd]")  # more likely a column's name, as load averages have
_UNIT_IN_NAME = re.compile(r".*[(\[](.+)[)\]]")
_NO_VALUE = MISSING | {"--", "undefined", "no data", "not supported", "not available", "unknown"}
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")


def unpadded(cell: str) -> str:
    """Text without the space around it, and without the quotes that polars keeps after a space."""
    text = cell.strip(" \t")
    return text[1:-1].strip(" \t") if len(text) > 1 and text[0] == text[-1] == '"' else text


def is_missing(cell: str) -> bool:
    return cell.strip(PADDING).strip("[]<>").lower() in _NO_VALUE


@lru_cache(4096)  # finding a layout asks again and again
def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark, and with or without a unit."""
    if is_missing(cell) or _WINDOW.fullmatch(cell):
        return False
    digits, _ = without_unit(cell)
    return any(number(digits, mark) is not None for mark in _MARKS)


def without_unit(cell: str) -> tuple[str, str]:
    """A cell's number and its unit, or the whole cell if it ends in no known unit.

    >>> without_unit("1.20 GiB"), without_unit("12 Main St")
    (('1.20', 'GiB'), ('12 Main St', ''))
    """
    parts = _SUFFIXED.fullmatch(cell) if len(cell) <= _LONGEST else None
    return (parts[1], parts[2]) if parts and unit(parts[2]) else (cell, "")


def number(cell: str, decimal: Decimal | None) -> float | None:
    """The value of a cell, or None if it spells no number. With no mark known, a comma is in doubt.

    >>> number("1.234,5", ","), number("(1,200)", "."), number("12.5%", "."), number("1,5", ".")
    (1234.5, -1200.0, 0.125, None)
    """
    if decimal is None:
        return None if "," in cell else number(cell, ".")
    if "_" not in cell and (decimal == "." or "." not in cell):
        try:
            return float(cell.replace(decimal, "."))
        except ValueError:
            pass
    cell = unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY).strip(PADDING).lower()
    parts = _DECORATED.fullmatch(cell) if len(cell) <= _LONGEST else None
    if not parts or not _DIGITS[decimal].fullmatch(parts["digits"]):
        return _TRUTH.get(cell)
    sign = _SIGNS.get(parts["before"] + parts["sign"] + parts["after"])
    digits = re.sub(rf"[^\d{decimal}]", "", parts["digits"]).replace(decimal, ".")
    value = float(digits + (parts["exponent"] or ""))
    return sign and sign * (value / 100 if parts["unit"] == "%" else value)


class NumberReader:
    """Reads one column in one unit: the one in its name, or else its cells' base unit.

    >>> reader = NumberReader("latency", ".", ["35 ms"])
    >>> reader.read("35 ms"), reader.read("1m30s"), reader.read("3 MiB"), reader.why_not("3 MiB")
    (0.035, 90.0, None, "is in another unit than '35 ms'")
    """

    def __init__(
        self, name: str, decimal: Decimal | None, sample: Iterable[str] = (), *, mixed: bool = False
    ) -> None:
        """A `mixed` column holds different metrics, each of which may have its own unit."""
        self.decimal = decimal
        self._mixed = mixed
        self._base = self._example = ""  # the first unit that was seen, and its cell
        named = found[1] if (found := _UNIT_IN_NAME.fullmatch(name)) else ""
        self._named, self._in_percent = unit(named) if named else None, named == "%"
        cells = [cell for cell in sample if not cell[-1:].isdigit()]
        stray = [cell for cell in cells if not self._fits(cell)]
        self.clash = f"{self._example!r} and {stray[0]!r}" if stray else None

    def read(self, cell: str) -> float | None:
        if not (cell[-1:].isdigit() or self._fits(cell)):
            return None
        if (value := number(cell, self.decimal)) is not None:
            return 100 * value if self._in_percent and cell.endswith("%") else value
        if _DURATION.fullmatch(cell):
            parts = re.findall(r"([\d.]+)([a-z]+)", cell)
            sizes = [(float(digits), unit(suffix, SECONDS)) for digits, suffix in parts]
            return sum(count * each.size for count, each in sizes if each) / self._size(SECONDS)
        digits, suffix = without_unit(cell)
        value, found = number(digits, self.decimal), suffix and unit(suffix, self._base)
        return value * found.size / self._size(found.base) if found and value is not None else None

    def why_not(self, cell: str) -> str:
        if not self._fits(cell):
            return f"is in another unit than {self._example!r}"
        return "is not a number" + " without the right --decimal" * is_number(cell)

    def _size(self, base: str) -> float:
        return self._named.size if self._named and base and self._named.base == base else 1.0

    def _fits(self, cell: str) -> bool:
        """Whether a cell has the column's base unit, or none. The first with a unit sets it."""
        if self._mixed:
            return True
        if _DURATION.fullmatch(cell):
            base = SECONDS
        elif found := (suffix := without_unit(cell)[1]) and unit(suffix, self._base):
            base = found.base
        else:
            base = "%" if cell.endswith("%") and is_number(cell) else ""
        if base and not self._base:
            self._base, self._example = base, cell
        return base in ("", self._base)


def find_decimal(cells: Iterable[tuple[int, str]], separator: str) -> Decimal | None:
    """The decimal mark of these (line, cell) pairs, or None if none shows one. Raises in doubt."""
    votes: Counter[Decimal] = Counter()
    examples: dict[Decimal | None, str] = {}  # None stands for a cell that suits both
    for line, cell in cells:
        if votes.total() == _ENOUGH:
            break
        if not ("," in cell or "." in cell) or cell.count(".") == 3:  # that is an IP address
            continue
        digits, _ = without_unit(cell)
        marks = [mark for mark in _MARKS if number(digits, mark) is not None]
        if len(marks) == 1 or (marks and separator == "," and "." in cell):
            votes[marks[0]] += 1
            examples.setdefault(marks[0], f"line {line}: {cell!r}")
        # Semicolons are used where the comma is taken, so there 1.234 may be thousands.
        elif marks and ("," in cell or separator == ";"):
            either = f"{number(digits, '.'):g} or {number(digits, ','):g}"
            examples.setdefault(None, f"line {line}: {cell!r} is {either}")
    if min(votes["."], votes[","]) > max(_STRAYS, votes.total() / 10):
        doubt = f"{examples['.']} has a decimal point, and {examples[',']} a decimal comma"
    elif None in examples and not votes:
        doubt = f"{examples[None]}, and no other value tells which"
    else:
        return None if not votes else "," if votes[","] > votes["."] else "."
    raise ConnectorError(f"{doubt}: pass --decimal . or --decimal ,")

"""Finding the column that a person means."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

from streampca_connectors.errors import SettingsError

Columns = Mapping[str, Sequence[object]]

_INDEXED = re.compile(r"(.*?)(\[.+)")


def plain(name: str) -> str:
    """A name without the differences that people overlook: case, spaces and dashes."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def resolve(sample: Columns, name: str, *, open_ended: bool = False) -> str:
    """The sample's own spelling of a name. If `open_ended`, an unknown one may yet turn up.

    >>> resolve({"Mem Used": [1.0]}, "mem_used"), resolve({"Load": [[1, 2]]}, "load[1]")
    ('Mem Used', 'Load[1]')
    """
    if name in sample:
        return name
    matches = [column for column in sample if plain(column) == plain(name)]
    if len(matches) == 1:
        return matches[0]
    if indexed := _INDEXED.fullmatch(name):
        for column in sample:
            if plain(column) == plain(indexed[1]) and length(sample[column]):
                return column + indexed[2]
            if ":" in indexed[2] and column.startswith(f"{indexed[1]}["):  # an array, flattened
                return name
    if open_ended:
        return name
    near = matches or get_close_matches(name, sample, 2) or [c for c in sample if name in c]
    advice = f"did you mean {listed(near)}?" if near else f"there are {listed(sample)}"
    raise SettingsError(f"no column is named {name!r}: {advice}")


def length(cells: Sequence[object]) -> int:
    """The length of a column's longest array, or 0."""
    return max((len(cell) for cell in cells if isinstance(cell, list)), default=0)


def listed(names: Iterable[str], most: int = 12) -> str:
    """Names for a message: few enough to read, and harmless to a terminal."""
    shown = [printable(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def printable(text: str) -> str:
    return text if text.isprintable() else repr(text)

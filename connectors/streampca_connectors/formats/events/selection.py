"""Field selection, for every format that has fields.

The chosen paths make a tree, and each object or array in it becomes a msgspec Struct. msgspec then
reads just those fields, skipping the rest of a record, and whole columns are copied out of the
Structs with no Python code per value. A record that the Structs cannot read is parsed into plain
values, and `adopt` builds the same Structs from those.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, compress, count, cycle, starmap
from operator import attrgetter, is_not
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from streampca_connectors.formats.cells import NUMBER, TEXT, TIME, BadRecord, FieldKind
from streampca_connectors.formats.paths import Route, Step

_MAX_STRUCT_KEYS = 2000  # msgspec finds a key by scanning, so past this a dict is the safer way
_NOT_IN_STRUCT_KEYS = re.compile(r'[\\"\x00-\x1f]')


class Leaf(NamedTuple):
    name: str
    kind: FieldKind
    column: int = -1  # in the matrix, for a number


_IGNORED = Leaf("", FieldKind(msgspec.Raw, None, lambda _, cell: None))


class Columns(NamedTuple):
    """The selected fields of some events."""

    values: NDArray[np.float64]  # events x features
    cells: dict[str, list[Any]]  # the fields that are not features, by path


class Selection:
    """What is wanted from one object or array, and from those inside it.

    An `example` of that object changes only the speed: msgspec expects keys in the Struct's order.
    """

    def __init__(self, routes: Iterable[tuple[Route, Leaf]], example: object = None) -> None:
        slots = _slots(routes, example if isinstance(example, dict) else {})
        self._steps, self._slots = list(slots), list(slots.values())
        self.slots = {step: slot for step, slot in slots.items() if slot is not _IGNORED}
        keys = [step for step in slots if isinstance(step, str)]
        fields = {f"f{place}": slot for place, slot in enumerate(self._slots)}
        leaves = {name: slot for name, slot in fields.items() if isinstance(slot, Leaf)}
        self._inner = {name: slot for name, slot in fields.items() if isinstance(slot, Selection)}
        self._cells = {name: leaf for name, leaf in leaves.items() if leaf.kind in (TEXT, TIME)}

        self._is_number = [name in leaves and leaves[name].kind is NUMBER for name in fields]
        self._ready = [float if number else None for number in self._is_number]  # needs no reading
        self._places = _index(np.flatnonzero(self._is_number).tolist())
        self._columns = _index([leaf.column for leaf in leaves.values() if leaf.kind is NUMBER])
        # "?" takes any object, so the other slots pass through as padding of the same width.
        self._pack = struct.Struct("".join("d" if n else "?7x" for n in self._is_number)).pack

        fits = len(keys) <= _MAX_STRUCT_KEYS and not _NOT_IN_STRUCT_KEYS.search("".join(keys))
        self.is_quick: bool = fits and all(inner.is_quick for inner in self._inner.values())
        self.is_array = not keys
        self.type: Any = msgspec.defstruct(
            "Event",
            [
                (name, slot.kind.type, slot.kind.absent)
                if isinstance(slot, Leaf)
                else (name, slot.type | None, None)
                for name, slot in fields.items()
            ],
            rename=dict(zip(fields, keys, strict=True)) if keys and fits else None,
            array_like=self.is_array,
            gc=False,
        )
        self._blank = self.type()

    def adopt(self, plain: Any, faults: list[BadRecord]) -> Any:
        """Select from plain values. A field that cannot be read is absent, and adds a fault."""
        if not isinstance(plain, list if self.is_array else dict):
            return None
        cells: list[Any] = (
            plain[: len(self._slots)] if isinstance(plain, list) else [*map(plain.get, self._steps)]
        )
        for place in compress(count(), map(is_not, map(type, cells), self._ready, strict=False)):
            cell = cells[place]
            if isinstance(slot := self._slots[place], Selection):
                cells[place] = slot.adopt(cell, faults)
            elif cell is None:
                cells[place] = slot.kind.absent
            elif isinstance(read := slot.kind.read(slot.name, cell), BadRecord):
                cells[place] = slot.kind.absent
                faults.append(read)
            else:
                cells[place] = read
        return self.type(*cells)

    def gather(self, events: Sequence[Any], columns: Columns) -> None:
        """Copy the events' fields into the gaps of `columns`. The most nested route wins."""
        for name, inner in self._inner.items():
            if any(found := list(map(attrgetter(name), events))):
                inner.gather([each or inner._blank for each in found], columns)
        for name, leaf in self._cells.items():
            found = list(map(attrgetter(name), events))
            if held := columns.cells.get(leaf.name):
                found = [new if old is None else old for old, new in zip(held, found, strict=True)]
            columns.cells[leaf.name] = found
        values = columns.values[:, self._columns]
        if (gaps := np.isnan(values)).any():
            np.copyto(values, self._numbers(events), where=gaps)
            columns.values[:, self._columns] = values

    def _numbers(self, events: Sequence[Any]) -> NDArray[np.float64]:
        try:
            packed = b"".join(starmap(self._pack, map(astuple, events)))
        except struct.error:  # there is a null, which numpy reads as NaN, at half the speed
            cells = compress(chain.from_iterable(map(astuple, events)), cycle(self._is_number))
            return np.fromiter(cells, np.float64).reshape(len(events), -1)
        return np.frombuffer(packed).reshape(len(events), -1)[:, self._places]


def _slots(
    routes: Iterable[tuple[Route, Leaf]], example: dict[Any, object]
) -> dict[Step, Leaf | Selection]:
    """What each key, or each place in an array, leads to.

    Where routes contradict each other, a value wins over an object, and an object over an array.
    """
    leaves: dict[Step, Leaf] = {}
    branches: dict[Step, list[tuple[Route, Leaf]]] = defaultdict(list)
    for route, leaf in routes:
        if len(route) == 1:
            leaves[route[0]] = leaf
        else:
            branches[route[0]].append((route[1:], leaf))
    inner = {step: Selection(rest, example.get(step)) for step, rest in branches.items()}
    slots: dict[Step, Leaf | Selection] = {**inner, **leaves}
    if keys := [key for key in {**example, **slots} if isinstance(key, str) and key in slots]:
        return {key: slots[key] for key in keys}
    return {place: slots.get(place, _IGNORED) for place in range(max(map(int, slots)) + 1)}


def _index(places: list[int]) -> slice | NDArray[np.intp]:
    """An index for these columns: a slice where possible, since that copies nothing."""
    if places and places == list(range(places[0], places[-1] + 1)):
        return slice(places[0], places[-1] + 1)
    return np.array(places, np.intp)

"""Stacked state: each stage declares arrays, and every key has one slot in each of them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streampca.inputs import Floats, Indices, has_gaps

_TINY = np.float64(1e-300)

type Array = Any  # of any element type: mypy takes minutes over `NDArray[Any]` in numpy's overloads
type Mask = NDArray[np.bool_]
type Axis = int | Callable[[int], int]  # a length, or how it follows from the number of features


def features(width: int) -> int:
    """The axis that has one entry for each feature. It always comes last."""
    return width


class Column:
    """A declared array. Like a `cached_property`, it acts only until its stage has that array."""

    def __init__(self, fill: Any, axes: tuple[Axis, ...], dtype: DTypeLike) -> None:
        self.fill = fill  # what a new key starts with
        self.axes, self.dtype = axes, dtype

    def __set_name__(self, stage: type, name: str) -> None:
        self.name = name

    def __get__(self, stage: Stage, owner: type) -> Array:
        """A restored key's array: a view of its record, or else a blank one."""
        fill, shape, dtype = stage.layout(stage.width)[self.name]
        array: Array
        if dtype is object:
            array = np.empty(1, object)
        elif stage.record is None:
            array = np.full((1, *shape), fill, dtype)
        else:
            array = stage.record[self.name]
        setattr(stage, self.name, array)
        return array


def column(fill: Any, *axes: Axis, dtype: DTypeLike = np.float64) -> Array:
    """Declare an array of a `Stage`, whose shape is the number of keys and then these axes."""
    return Column(fill, axes, dtype)


class Stage:
    """A part of the monitor, with the state that it keeps for every key.

    A restored key's stage is one `record`, a structured array with a field for each column. Its
    arrays are made as they are read, because most keys move into a larger stack before that.
    """

    record: Array | None = None

    def __init__(self, width: int) -> None:
        self.width = width

    @classmethod
    @cache
    def layout(cls, width: int) -> dict[str, tuple[Any, tuple[int, ...], DTypeLike]]:
        """Each array's name, with the fill, shape and type of one key's part of it."""
        return {
            name: (c.fill, tuple(a if isinstance(a, int) else a(width) for a in c.axes), c.dtype)
            for name, c in vars(cls).items()
            if isinstance(c, Column)
        }

    def resize(self, capacity: int, used: int) -> None:
        """Make room for this many keys. Slots past `used` take no memory until they are reset."""
        for name, (_, shape, dtype) in self.layout(self.width).items():
            array = np.empty((capacity, *shape), dtype)
            if used:
                array[:used] = getattr(self, name)[:used]
            setattr(self, name, array)
        self.record = None

    def reset(self, slots: Indices | int) -> None:
        for name, (fill, _, _) in self.layout(self.width).items():
            getattr(self, name)[slots] = fill

    def copy(self, slots: Indices, sources: list[tuple[Any, slice]]) -> None:
        """Fill these slots from the given slots of other stages of this kind and width."""
        records: list[Any] = [stage.record for stage, _ in sources if stage.record is not None]
        joined = None
        if len(records) == len(sources):  # `np.concatenate` is slow for structured arrays
            joined = np.frombuffer(b"".join([record.base for record in records]), records[0].dtype)
        for name, (_, _, dtype) in self.layout(self.width).items():
            if joined is None or dtype is object:
                parts = [getattr(stage, name)[part] for stage, part in sources]
                getattr(self, name)[slots] = np.concatenate(parts)
            else:
                getattr(self, name)[slots] = joined[name]

    def select(self, source: Any, columns: Indices) -> None:
        """Take what a one-key stage knows of the features at `columns`, where -1 is a new one."""
        kept = columns >= 0
        for name, declared in vars(type(self)).items():
            if not isinstance(declared, Column):
                continue
            if all(isinstance(axis, int) for axis in declared.axes):
                getattr(self, name)[0] = getattr(source, name)[0]
            elif declared.axes[-1] is features:
                ours, theirs = getattr(self, name)[0], getattr(source, name)[0]
                if ours.shape[:-1] == theirs.shape[:-1]:
                    ours[..., kept] = theirs[..., columns[kept]]


def running_sum(start: Floats, steps: Floats) -> Floats:
    """Page's CUSUM along each key's rows: a sum from `start` that is never let below zero.

    >>> running_sum(np.array([1.0]), np.array([[-3.0, 2.0, -1.0]]))
    array([[0., 2., 1.]])
    """
    totals: Floats = steps.cumsum(axis=1)
    totals += start[:, None]
    totals -= np.minimum(np.minimum.accumulate(totals, axis=1), 0.0)
    return totals


def within(values: Array, bound: Array | float) -> Floats:
    """`np.clip` to plus or minus the bound, without its cost on small arrays."""
    clipped: Floats = np.minimum(values, bound)
    np.maximum(clipped, -bound, out=clipped)
    return clipped


def gapless(values: Floats) -> Floats:
    """The values with zero for each NaN, or the same array if there is none."""
    return np.where(values == values, values, 0.0) if has_gaps(values) else values


def blend(old: Array, new: Array, share: Array | float) -> Floats:
    """Move this share of the way from `old` to `new`."""
    moved: Floats = old + share * (new - old)
    return moved


def ratio(numerator: Array, denominator: Array) -> Floats:
    """A quotient of weights, which is zero where both are."""
    quotient: Floats = numerator / np.maximum(denominator, _TINY)
    return quotient

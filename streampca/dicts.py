"""A stream's features, and the reading of its dicts, arrays and dataframes into rows of them."""

import math
import struct
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from streampca.errors import ConfigError
from streampca.frames import arranged, feature_names
from streampca.inputs import (
    LARGEST,
    MOST_FEATURES,
    Floats,
    Indices,
    as_matrix,
    default_features,
    out_of_range,
)

Event = Mapping[Any, Any]


class RowReader:
    """Turns events into float64 rows. A field's name is its key, as text.

    New fields make a new reader, so an event that is refused changes nothing. A single row is
    bytes, because appending those costs a fraction of making an array.

    >>> reader = RowReader(["a", "b"])
    >>> struct.unpack("2d", reader.read({"b": 2, "other": "ignored"}))
    (nan, 2.0)
    """

    def __init__(self, features: Sequence[str], fixed: bool = False) -> None:
        self.features = tuple(features)
        self.fixed = fixed  # whether other fields are ignored, and not taken on
        self._columns = {name: column for column, name in enumerate(self.features)}
        self._pack = struct.Struct(f"{len(self.features)}d").pack
        self._expect(self.features)

    def __reduce__(self) -> tuple[Any, ...]:
        return RowReader, (self.features, self.fixed)

    @classmethod
    def given(cls, features: Iterable[str] | None) -> RowReader:
        """The reader for a `features` setting: of those alone, or of whichever turn up."""
        if features is None:
            return cls(())
        names = () if isinstance(features, str) else tuple(map(str, features))
        if not names or len(set(names)) < len(names):
            raise ConfigError("features must be a list of one or more different names")
        return _fixed_reader(names)

    def exact(self, x: Event) -> bytes | None:
        """The row of an event that has a valid number for each feature and nothing else."""
        if type(x) is dict and len(x) == len(self.features):  # a defaultdict would invent values
            try:
                values = self._get(x)
                if math.hypot(*values) <= LARGEST:
                    return self._pack(*values)
            except KeyError, TypeError, ValueError, OverflowError:
                pass
        return None

    def read(self, x: Event) -> bytes:
        """The row of any event: NaN for what is absent or None, and nothing of unknown fields."""
        if row := self.exact(x):
            return row
        values, keys = [math.nan] * len(self.features), {}
        for key, value in _fields(x):
            column = self._columns.get(str(key))
            if column is not None:
                keys[column] = key
                if type(value) is not float or abs(value) > LARGEST:
                    value = _number(str(key), value)
                values[column] = value
        if self.fixed and len(x) and not keys:
            raise ValueError(f"the event has none of the features, such as {self.features[0]!r}")
        if len(keys) == len(values):  # remember the keys, so `exact` finds those that are not text
            self._expect([keys[column] for column in range(len(values))])
        return self._pack(*values)

    def read_new(self, x: Event) -> tuple[RowReader, bytes]:
        """The reader that includes an event's fields, and its row."""
        reader = self.including(key for key, _ in _fields(x))
        return reader, reader.read(x)

    def read_many(self, X: Any) -> tuple[RowReader, Floats]:
        """The reader that includes a batch's columns, and its rows, still to be checked."""
        reader, names, known = self, feature_names(X), self.features
        if names is None and not known:
            reader = RowReader(default_features(as_matrix(X).shape[1]))
        elif names is not None and names != known and not self.fixed:
            if known and known == default_features(len(known)) and set(known).isdisjoint(names):
                raise ValueError("x0, x1, ... came from an array: name its columns with features=")
            reader = self.including(names)
        elif names is not None and (absent := set(known).difference(names)):
            raise ValueError(f"the dataframe has no column {min(absent)!r}, which features= names")
        return reader, arranged(X, names, reader.features)

    def including(self, fields: Iterable[Hashable]) -> RowReader:
        """This reader, or one with the new fields added at the end."""
        if self.fixed:
            return self
        new = dict.fromkeys(name for name in map(str, fields) if name not in self._columns)
        if len(self.features) + len(new) > MOST_FEATURES:
            raise ValueError(f"there can be at most {MOST_FEATURES} features")
        return RowReader((*self.features, *new)) if new else self

    def columns(self, features: Sequence[str]) -> Indices:
        """Where each of these features is in a row, or -1: the argument of a `select`."""
        return np.array([self._columns.get(name, -1) for name in features], dtype=np.intp)

    def _expect(self, keys: Sequence[Hashable]) -> None:
        # Given one key, itemgetter returns a bare value and not a tuple.
        self._get = itemgetter(*keys) if len(keys) > 1 else lambda x: [x[key] for key in keys]


@lru_cache(maxsize=2)
def _fixed_reader(features: tuple[str, ...]) -> RowReader:
    """Cached, so that the monitors of a fleet share one reader."""
    return RowReader(features, fixed=True)


def _fields(x: Event) -> Iterable[tuple[Hashable, Any]]:
    if not hasattr(x, "items"):
        raise ValueError(
            f"expected an event's fields by name, as in a dict, got {type(x).__name__}: "
            "give arrays to `learn_many`, `transform_many` or `process`"
        )
    return x.items()


def _number(name: str, value: Any) -> float:
    if value is None or type(value).__name__ == "NAType":  # pandas' null
        return math.nan
    try:
        size = math.fabs(value)  # unlike float(), this refuses text
    except OverflowError:
        raise out_of_range(name, math.inf) from None
    except TypeError, ValueError:
        raise ValueError(f"feature {name!r} is a {type(value).__name__}, not a number") from None
    if size > LARGEST:
        raise out_of_range(name, float(value))
    return float(value)

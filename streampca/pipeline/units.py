"""Between the features that monitors see and the ones that people know.

A monitor's feature is named for how it was prepared: "bytes | rate | log". So a saved monitor
explains itself, and a feature that is prepared in a new way counts as a new one.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, get_args

import numpy as np
from msgspec.structs import replace

from streampca.inputs import Floats
from streampca.model import Model
from streampca.monitor import Blame, Drift, DriftDetail, Incident, Status
from streampca.monitor.results import Series
from streampca_connectors.values import MAX_VALUE

Step = Literal["rate", "log", "share"]

# Below about this size the log scale turns linear, so that it takes zero and negative values too.
_LINEAR = 0.001
_ZERO = math.log(_LINEAR)
_THEN = " | "


def prepared_name(name: str, steps: Sequence[str]) -> str:
    return _THEN.join([name, *steps])


def parse_name(feature: str) -> tuple[str, tuple[str, ...]]:
    """The name that people know, and the steps taken.

    >>> parse_name("in | out | rate | log")
    ('in | out', ('rate', 'log'))
    """
    parts = feature.split(_THEN)
    end = len(parts)
    while end > 1 and parts[end - 1] in get_args(Step):
        end -= 1
    return _THEN.join(parts[:end]), tuple(parts[end:])


def to_log(values: Floats) -> Floats:
    """log(x + 0.001), mirrored for negative x.

    >>> from_log(to_log(np.array([-5, 0, 0.02, 3e9]))).round(4).tolist()
    [-5.0, 0.0, 0.02, 3000000000.0]
    """
    return _ZERO + np.copysign(np.log1p(np.abs(values) / _LINEAR), values)


def from_log(values: Any) -> Any:
    size = np.minimum(np.abs(values - _ZERO), math.log(MAX_VALUE / _LINEAR))
    return np.copysign(np.expm1(size) * _LINEAR, values - _ZERO)


class Units:
    """Turns what a monitor with these features says into people's names and units.

    A rate stays a rate, per second, and a category a share. Only the log scale is undone.
    """

    def __init__(self, features: tuple[str, ...]) -> None:
        parsed = list(map(parse_name, features))
        self.names = tuple(name for name, _ in parsed)
        self.prepared = {name: steps for name, steps in parsed if steps}
        self.logs = [column for column, (_, steps) in enumerate(parsed) if "log" in steps]
        self._names = dict(zip(features, self.names, strict=True))
        self._logged = {features[column] for column in self.logs}

    @staticmethod
    def of(features: Sequence[str] | None) -> Units:
        return _cached(tuple(features or ()))

    def name(self, feature: str) -> str:
        return self._names.get(feature, feature)

    def values(self, values: Floats) -> Floats:
        """For one row, or rows x features."""
        if self.logs:
            values = values.copy()
            values[..., self.logs] = from_log(values[..., self.logs])
        return values

    def spread(self, usual: Floats, spread: Floats) -> Floats:
        """Takes both on the monitor's scale."""
        if self.logs:
            spread = spread.copy()
            spread[..., self.logs] = _spread(usual[..., self.logs], spread[..., self.logs])
        return spread

    def by_name(self, values: Mapping[str, float]) -> dict[str, float]:
        return {self.name(feature): self._value(feature, x) for feature, x in values.items()}

    def blame(self, blame: Blame) -> Blame:
        feature, share, *values = blame
        return Blame(self.name(feature), share, *(self._value(feature, x) for x in values))

    def incident(self, incident: Incident) -> Incident:
        if not self.prepared:
            return incident
        series, related = tuple(map(self._series, incident.sketch.series)), incident.sketch.related
        sketch = replace(incident.sketch, series=series, related=related and self.name(related))
        return replace(incident, blame=tuple(map(self.blame, incident.blame)), sketch=sketch)

    def drift(self, drift: Drift, usual: Mapping[str, float] | None = None) -> Drift:
        """A spread on the log scale is a factor, so it is shown around the monitor's `usual`."""
        if not self.prepared:
            return drift
        details = tuple(self._detail(detail, usual or {}) for detail in drift.details)
        return replace(drift, features=tuple(map(self.name, drift.features)), details=details)

    def status(self, status: Status) -> Status:
        """Its drift and its incident. Its model is left as it is."""
        if not self.prepared:
            return status
        model = status.model if self.logs and status.drift.details else None
        usual = dict(zip(model.features, model.mean.tolist(), strict=True)) if model else None
        incident = status.incident and self.incident(status.incident)
        return replace(status, drift=self.drift(status.drift, usual), incident=incident)

    def _value(self, feature: str, value: float) -> float:
        # The way there and back costs the last digits, and people should see the value they sent.
        return float(f"{from_log(value):.12g}") if feature in self._logged else value

    def _series(self, series: Series) -> Series:
        feature, spread = series.feature, series.spread
        if feature in self._logged:
            spread = tuple(_spread(np.array(series.usual), np.array(spread)).tolist())
        values, usual = (
            tuple(self._value(feature, x) for x in line) for line in (series.values, series.usual)
        )
        return Series(self.name(feature), values, usual, spread)

    def _detail(self, detail: DriftDetail, usual: Mapping[str, float]) -> DriftDetail:
        feature, figures = detail.feature, [detail.before, detail.after]
        if detail.kind in ("mean", "cluster"):
            figures = [self._value(feature, figure) for figure in figures]
        elif detail.kind == "variance" and feature in self._logged:
            figures = _spread(usual.get(feature, math.nan), np.array(figures)).tolist()
        before, after = figures
        other = detail.other and self.name(detail.other)
        return replace(detail, feature=self.name(feature), before=before, after=after, other=other)


def shown_model(model: Model) -> Model:
    """The model under people's names. Its numbers stay those of the prepared features."""
    units = Units.of(model.features)
    return dataclasses.replace(model, features=units.names, prepared=units.prepared)


def model_record(model: Model, key: str | None, version: int, time: float | None) -> bytes:
    """The model record, which says how each feature was prepared."""
    return shown_model(model).to_json(key, version, time).encode()


_cached = lru_cache(maxsize=64)(Units)


def _spread(usual: Any, spread: Any) -> Any:
    """Half the width of the band of one sigma, which is lopsided in the feature's own units."""
    return (from_log(usual + spread) - from_log(usual - spread)) / 2

"""The monitors of one run of `streampca score`, and what to say about them."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from streampca.errors import ConfigError
from streampca.monitor import Monitor, Scores, process_by_key
from streampca.views.text import counted
from streampca_connectors.batch import Batch
from streampca_connectors.files.names import listed


class Scorer:
    """A monitor for each key, or one under the key "". Bad settings raise on creation."""

    def __init__(
        self, features: Sequence[str], settings: Mapping[str, Any], max_keys: int, *, timed: bool
    ) -> None:
        self._new = partial(Monitor, features=features, **settings)
        self._new()
        for name in ("half_life", "window", "quarantine"):
            value = settings[name]
            if not timed and isinstance(value, str) and value != "auto":
                raise ConfigError(f"--{name.replace('_', '-')} {value} needs --time")
        self._max_keys = max_keys
        self.monitors: dict[str, Monitor] = {}
        self._rows = self._warming = self._anomalies = self._drifts = 0

    def process(self, batch: Batch) -> Scores:
        new = [key for key in dict.fromkeys(batch.keys or [""]) if key not in self.monitors]
        if len(self.monitors) + len(new) > self._max_keys:
            raise ConfigError(
                f"there are over {self._max_keys:,} keys: check that --key names what recurs, "
                "such as a host, or raise --max-keys"
            )
        self.monitors |= {key: self._new() for key in new}
        if batch.keys is None:
            scores = self.monitors[""].process(batch.values, t=batch.times)
        else:
            scores = process_by_key(self.monitors, batch.keys, batch.values, t=batch.times)
        self._rows += len(batch)
        self._warming += int(np.isnan(scores.score).sum())
        self._anomalies += int(scores.anomaly.sum())
        self._drifts += sum(change.event == "began" for change in scores.changes)
        return scores

    def summary(self) -> list[str]:
        scored = self._rows - self._warming
        keys = "" if "" in self.monitors else f" of {counted(len(self.monitors), 'key')}"
        read = f"Read {counted(self._rows, 'row')}{keys}"
        if not scored:
            done = max(monitor.status.warm_up for monitor in self.monitors.values())
            return [f"{read}: too few to score, as warm-up is only {done:.0%} done."]
        lines = [
            f"{read}: {self._warming:,} warmed up, {scored:,} scored, "
            f"{self._anomalies:,} anomalous ({self._anomalies / scored:.1%})."
        ]
        if self._drifts:
            drifting = {k: m.drift for k, m in self.monitors.items() if m.drift.detected}
            where = drifting[""].features if "" in drifting else drifting
            end = f"and lasts to the end in {listed(where)}" if drifting else "and ended"
            lines.append(f"Drift began {counted(self._drifts, 'time')}, {end}.")
        return lines

"""A pipeline to feed arrays to, and the records that it gives."""

import json

import numpy as np

from streampca.pipeline import MonitorFactory, Pipeline
from streampca.records import Origin, encode_each
from streampca_connectors.batch import Batch
from streampca_connectors.formats import EventSettings

EPOCH = 1.7e9


class Run:
    def __init__(self, features=("a", "b"), *, model=None, limits=None, seed=None, **events):
        events = EventSettings(features=tuple(features), **events)
        self.factory = MonitorFactory(events, events.numeric_features, model or {}, seed)
        self._limits = limits or {}
        self.pipeline = Pipeline(self.factory, **self._limits)
        self.scores, self.incidents, self.drifts, self.rejects, self.values = [], [], [], [], []
        self.rows = 0

    def send(self, X, keys=None, times=None, frozen=frozenset(), **texts):
        """By default the rows are a second apart."""
        positions = self.rows + np.arange(len(X))
        self.rows += len(X)
        times = EPOCH + (positions if times is None else np.asarray(times))
        keys = [keys] * len(X) if isinstance(keys, str) else keys
        batch = Batch(np.array(X, float), positions, times, keys, texts=texts)
        for scored in self.pipeline.process(batch, self.rejects, frozen):
            self.values.append(scored.values)
            self.scores += map(json.loads, encode_each(scored.score_records(Origin())))
            self.incidents += scored.incident_records(Origin())
            self.drifts += scored.drift_records(Origin())
        return self

    def restart(self):
        old, self.pipeline = self.pipeline, Pipeline(self.factory, **self._limits)
        self.pipeline.load(old.to_bytes())
        for key, monitor in sorted(old.monitors.items()):
            self.pipeline.add(key, self.factory.load(monitor.to_bytes()), old.key_state(key))

    def column(self, name):
        return np.array([record[name] for record in self.scores], float)

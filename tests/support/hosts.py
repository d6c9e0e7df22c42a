"""A rig whose input is a few hosts that each send an event a minute, with default settings."""

import json
from collections import defaultdict

import msgspec
import numpy as np

from streampca import Monitor
from tests.support.rig import EPOCH, Rig, correlated

FEATURES = ["x0", "x1", "x2", "x3"]


class Hosts(Rig):
    """Each host keeps to one partition. `path` is the config file."""

    def __init__(self, cluster, folder, partitions, *connection, **tables):
        super().__init__(cluster, *connection)
        self.keys, self.partitions, self.clock = ["web-1", "web-2", "db-1"], partitions, EPOCH
        self.history = defaultdict(list)  # the rows and times of each call of `send`, by key
        self.tables["model"] = {}
        self.create(partitions, events={"key": "host", "gather": False})
        self.path = self.save(folder / f"{self.name}.toml", **tables)

    def save(self, path, **tables):
        self.tables = self._with(tables)
        settings = [
            f"{table}.{name} = {json.dumps(value)}"
            for table, values in self.tables.items()
            for name, value in values.items()
        ]
        path.write_text("\n".join([f'name = "{self.name}"', *settings]))
        return path

    def send(self, minutes, faults=None):
        """`faults` maps a key to what is added to each of its rows."""
        times = self.clock + 60.0 * np.arange(minutes)
        self.clock += 60.0 * minutes
        events = defaultdict(list)
        for number, key in enumerate(self.keys):
            rows = correlated(minutes, seed=[number, int(self.clock)]) + (faults or {}).get(key, 0)
            self.history[key].append((rows, times))
            events[number % self.partitions] += [
                (
                    time,
                    msgspec.json.encode(dict(zip(FEATURES, row, strict=True), ts=time, host=key)),
                )
                for row, time in zip(rows.tolist(), times.tolist(), strict=True)
            ]
        for partition, found in events.items():
            self.write([event for _, event in sorted(found)], partition=partition)

    def expected(self, key, without=None):
        """The library's scores for the last `send`, having seen the earlier ones but for one."""
        monitor = Monitor(features=FEATURES)
        parts = [part for index, part in enumerate(self.history[key]) if index != without]
        return [monitor.process(rows, t=times) for rows, times in parts][-1].score

    def latest(self, key):
        """The worker's scores for the last `send`. A repeated record counts once."""
        scores = {r["time"]: r["score"] for r in self.read("scores") if r["key"] == key}
        return np.array([scores.get(time) for time in self.history[key][-1][1]], float)

    def incidents(self, event):
        return [r for r in self.read("incidents") if r["event"] == event and r["kind"] != "silent"]

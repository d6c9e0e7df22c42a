import numpy as np
import pytest

from streampca import Monitor
from streampca.monitor import process_by_key
from streampca.views.history import History
from streampca.worker.status.snapshot import CellView, PartitionView, Snapshot, Totals


class Scene:
    """Three keys with awkward names: one calm, one in an incident and one still warming up."""

    TROUBLED = "<script>alert(1)</script>"
    CALM = 'say "hi"\n&amp; =1+1'
    YOUNG = "__proto__"
    FEATURES = ("<b>cpu</b>", '<a href="//localhost/">mem</a>', "</script><!--", "%{x} &lt;")

    def __init__(self):
        keys = (self.CALM, self.YOUNG, self.TROUBLED)
        self.monitors = {key: Monitor(2, features=self.FEATURES) for key in keys}
        self.history, self.events = History(), 0
        self._random = np.random.default_rng(0)
        self.feed(self.CALM, 3000)
        self.feed(self.YOUNG, 5)
        self.feed(self.TROUBLED, 3000)
        self.feed(self.TROUBLED, 150, shift=[30, 0, 0, 0])

    def feed(self, key, count, shift=0):
        X = self._random.normal(size=(count, 4)) + self._random.normal(size=(count, 1)) + shift
        times = 1.7e9 + self.events + np.arange(count)
        keys = [key] * count
        self.history.record(process_by_key(self.monitors, keys, X, times), keys, times)
        self.events += count
        cells = {key: CellView(m.status, 0, 0, 0) for key, m in self.monitors.items()}
        self.snapshot = Snapshot(
            "shop",
            features=self.FEATURES,
            keyed=True,
            phase="running",
            partitions={0: PartitionView(self.events, 42, cells)},
            totals=Totals(self.events, rejects={"malformed": 7}),
        )


@pytest.fixture
def scene():
    return Scene()

"""A Monitor at one moment, for other threads to read."""

import math

import numpy as np
from msgspec import Struct

from streampca.model import Model
from streampca.monitor.drift import Drift
from streampca.monitor.engine import Engine
from streampca.monitor.grid import WARM_UP
from streampca.monitor.results import Incident


class Status(Struct, frozen=True):
    """It never changes, and costs the same however much has been learned."""

    n_samples: int = 0  # events accepted for learning
    events: int = 0  # those, and the ones scored while frozen
    anomalies: int = 0
    warm_up: float = 0.0  # from 0 to 1, when scores begin
    limit: float = math.nan
    alarm_rate: float = 0.0  # over the last few hundred events
    recent_max: float = 0.0  # the highest score among them, in limits
    quarantined: int = 0  # events that wait to be learned
    time: float | None = None  # of the latest events
    model: Model | None = None  # the one that is scoring
    drift: Drift = Drift()
    incident: Incident | None = None  # the one that is open

    @classmethod
    def of(cls, engine: Engine) -> Status:
        alarm, count, times = engine.alarm, engine.n_samples, engine.block.times
        limit = alarm.limit.value if engine.is_warm else math.nan
        recent = np.frombuffer(alarm.packed_recent)
        return cls(
            count,
            count + engine.unlearned,
            alarm.raised,
            min(count / WARM_UP, 1.0),
            limit,
            int(np.count_nonzero(recent > limit)) / len(recent) if len(recent) else 0.0,
            float(recent.max()) / limit if len(recent) else 0.0,
            engine.quarantine.count,
            float(times[-1]) if len(times) and not math.isnan(times[-1]) else engine.grid.time,
            engine.scorer.model if engine.scorer else None,
            engine.watch.verdict(engine.features),
        )

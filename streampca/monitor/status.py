"""A Monitor at one moment, for other threads to read."""

import math

import numpy as np
from msgspec import Struct

from streampca.model import Model
from streampca.monitor.baseline.calendar import SEEN
from streampca.monitor.drift.verdict import verdict
from streampca.monitor.incidents import tracker
from streampca.monitor.results import Drift, Incident, Knowledge, Level
from streampca.monitor.stack.block import WARM_UP, Note
from streampca.monitor.stack.stack import Stack


class Status(Struct, frozen=True):
    """It never changes, and costs the same however much has been learned."""

    n_samples: int = 0  # events accepted for learning
    events: int = 0  # those, and the ones scored while frozen
    anomalies: int = 0
    warm_up: float = 0.0  # from 0 to 1, when scores begin
    limit: float = math.nan
    alarm_rate: float = 0.0  # over the last block or two
    recent_max: float = 0.0  # the highest score among them, in limits
    quarantined: int = 0  # events of the present episode that are kept from the model
    time: float | None = None  # the stream's clock
    model: Model | None = None  # the one behind T² and SPE
    drift: Drift = Drift()
    incident: Incident | None = None  # the one that is open


def status_of(stack: Stack, slot: int) -> Status:
    block, limits, episode = stack.block, stack.limits, stack.evidence.episode[slot]
    learned, limit, notes = int(block.learned[slot]), float(limits.limit[slot]), block.view(slot)[1]
    (share, count), highest = limits.flagged[slot].tolist(), float(limits.highest[slot])
    if len(notes) and limit == limit:
        scores = notes[:, Note.SCORE]
        share = (share * count + np.count_nonzero(scores > limit)) / (count + len(scores))
        highest = max(highest, float(scores.max()) / limit)
    held = int(stack.evidence.held[slot])
    if episode and stack.settings.quarantine and not episode.adopted:
        latest = notes[episode.taken :]
        held += int(episode.holds(latest) @ latest[:, Note.LEARN])
    return Status(
        n_samples=learned,
        events=int(stack.clock.events[slot]),
        anomalies=int(block.anomalies[slot]),
        warm_up=min(learned / WARM_UP, 1.0),
        limit=limit,
        alarm_rate=float(share),
        recent_max=highest,
        quarantined=held,
        time=stack.time(slot),
        model=stack.pca.model[slot],
        drift=verdict(stack, slot),
        incident=tracker.open_incident(stack, slot),
    )


def knowledge_of(stack: Stack, slot: int) -> Knowledge:
    levels, names = stack.levels, stack.names
    count = 1 + int(levels.others[slot])
    means = (levels.shift[slot] + levels.scale[slot] * stack.features.usual[slot])[:count]
    usual, spread = (dict(zip(names, part.tolist(), strict=True)) for part in stack.usual(slot))
    known = [
        Level(
            {name: gap for name, gap in zip(names, offsets.tolist(), strict=True) if gap},
            current=level == 0,
            permanent=bool(levels.expires[slot, level] == np.inf),
        )
        for level, offsets in enumerate(means - means[0])
    ]
    weekdays, weekends = (stack.calendar.days[slot] >= SEEN).reshape(2, -1).mean(axis=1).tolist()
    return Knowledge(usual, spread, known, (5 * weekdays + 2 * weekends) / 7)

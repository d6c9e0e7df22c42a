"""One Model from one or more keys that watch parts of the same stream."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from streampca.model import Model
from streampca.monitor.pca import usual_textbook
from streampca.monitor.scoring.limit import Channel
from streampca.monitor.settings import AUTO_HALF_LIFE
from streampca.monitor.stack.stack import Slot
from streampca.monitor.update import present
from streampca.summaries.summary import Summary
from streampca.threads import single_threaded


@single_threaded
def pool(keys: Sequence[Slot]) -> Model | None:
    """The model of all that they have learned, unfinished blocks included, or None under two rows.

    They must have the same features and settings. Nothing in them changes.
    """
    counts, summary = [int(key.stack.block.learned[key.index]) for key in keys], _merged(keys)
    if summary.count < 2:
        return None
    lead = keys[counts.index(max(counts))]
    stack, scoring = lead.stack, lead.stack.pca.model[lead.index]
    chosen = stack.settings.n_components, stack.settings.standardize, scoring and scoring.components
    model = Model.of(summary, stack.names, sum(counts), *chosen)
    limits = np.array([_textbook_limits(key) for key in keys])
    if not (known := ~np.isnan(limits[:, 0])).any():
        return model
    mean = np.average(limits[known], axis=0, weights=np.array(counts)[known])
    t2, spe = (mean * usual_textbook(model) / stack.width).tolist()
    return dataclasses.replace(model, t2_limit=t2, spe_limit=spe)


def _textbook_limits(key: Slot) -> list[float]:
    limits, rate, slots = key.stack.limits, key.stack.settings.alarm_rate, np.array([key.index])
    return [limits.exceeded_by(slots, c, rate).item() for c in (Channel.T2, Channel.SPE)]


def _merged(keys: Sequence[Slot]) -> Summary:
    settings, memories = keys[0].stack.settings, [present(key.stack, key.index) for key in keys]
    if settings.span and settings.span.timed:  # they age on one clock, so this is exact
        first: Any = memories[0]
        for memory in memories[1:]:
            first.merge(memory)
        return memories[0].summary
    summaries = [memory.summary for memory in memories]
    times = np.array([key.stack.clock.time[key.index] for key in keys])
    if (settings.span or settings.automatic) and not np.isnan(times).any():
        # Forgetting by events stops when the events do, so an idle part must be faded by time.
        fades = np.exp2((times - times.max()) / AUTO_HALF_LIFE[0]).tolist()
        summaries = [summary.aged(fade) for summary, fade in zip(summaries, fades, strict=True)]
    return sum(summaries[1:], summaries[0])

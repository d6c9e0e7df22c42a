"""Drift is judged after each block: on all rows, less what the calendar explains, in any level."""

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.baseline.features import CLIP, FARTHEST
from streampca.monitor.drift import verdict
from streampca.monitor.drift.cluster import NARROWEST
from streampca.monitor.drift.figures import PAIRWISE, PROBES, figures_of
from streampca.monitor.learning import Training
from streampca.monitor.results import DriftChange
from streampca.monitor.stack.block import Note
from streampca.monitor.stack.columns import gapless, within
from streampca.monitor.stack.stack import Stack

FEWEST = 16  # rows: a block that was cut shorter than this says too little


def watch(stack: Stack, block: Training) -> list[tuple[int, DriftChange]]:
    detector, stats, season = stack.drift, stack.features, block.found.season
    length, judged = block.z.shape[1], stats.cap[block.rows.slots].any(axis=1)
    if length < FEWEST or not judged.any():
        return []
    chosen = slice(None) if judged.all() else judged
    slots, notes, seconds = (
        block.rows.slots[chosen],
        block.rows.notes[:, chosen],
        block.seconds[chosen],
    )
    u, times = _deseasonalised(stack, block)[chosen], notes[Note.TIME]
    if stack.width > PAIRWISE:
        _choose_probes(stack, slots)
    squared, scale = stats.sigma[slots] ** 2, stack.levels.scale[slots, 0] / detector.unit[slots]
    floor = (
        np.maximum(squared - stats.variance[slots], 1e-6 * squared) * within(scale, FARTHEST) ** 2
    )
    widening = None
    if season:  # on the first day of its kind, a feature with a cycle cannot be judged
        seen = stack.calendar.is_known(
            slots[:, None], gapless(notes[Note.LOCAL_TIME]), season.weekend[chosen]
        )
        widening = season.widening[chosen]
        if not seen.all():
            widening = np.where(
                seen[:, :, None] | (stack.calendar.trust[slots, None] == 0), widening, np.inf
            )
    figures = figures_of(u, widening, floor.clip(1e-30, 1e30), detector.probes[slots])

    calm, running = block.calm[chosen].all(axis=1), stack.clock.is_running(slots)
    sizes = detector.observe(slots, figures, u, times, calm, seconds, running)
    detector.age[slots] += stack.settings.half_lives(seconds, np.full(len(slots), float(length)))
    if stack.width >= NARROWEST:
        z = within(gapless(block.z[chosen]), CLIP)
        stack.cluster.observe(slots, z, notes, stack.correlation.gaussian[slots])
    return [
        (slot, DriftChange(0, event, drift, stack.time(slot)))
        for slot, event, drift in verdict.judge(stack, slots, sizes, times)
    ]


def _deseasonalised(stack: Stack, block: Training) -> Floats:
    """The values in the detector's units, without lone spikes or the daily cycle."""
    slots, found, calendar = block.rows.slots, block.found, stack.calendar
    centre, unit = found.usual - stack.drift.origin[slots, None], stack.drift.unit[slots, None]
    if found.season:
        cycle = found.season.offset + (calendar.trust[slots] * calendar.centre[slots])[:, None]
        scales = stack.levels.scale
        several = stack.levels.others[slots].any()
        centre = centre - cycle * (
            scales[slots[:, None], found.level] if several else scales[slots, :1]
        )
    u = block.lasting() * within(found.spread / unit, FARTHEST)
    u += within(centre / unit, FARTHEST)
    return u


def _choose_probes(stack: Stack, slots: Indices) -> None:
    for slot in slots[~stack.drift.probes[slots].any(axis=(1, 2))].tolist():
        scatter = stack.correlation.scatter[slot]
        leading = scatter.spectrum(1 / np.sqrt(scatter.diagonal() + 1e-30))[1][:PROBES]
        stack.drift.probes[slot, : len(leading)] = leading

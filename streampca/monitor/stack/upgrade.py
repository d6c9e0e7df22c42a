"""A key from a monitor of format 1, which had one summary and no calendar, levels or incidents."""

import numpy as np
from msgspec.structs import replace

from streampca.dicts import RowReader
from streampca.inputs import Floats
from streampca.monitor.baseline.features import nudge
from streampca.monitor.baseline.update import refresh
from streampca.monitor.batch import Batch
from streampca.monitor.drift.figures import PAIRWISE
from streampca.monitor.scoring.limit import Channel
from streampca.monitor.settings import Settings
from streampca.monitor.stack.clock import TICK
from streampca.monitor.stack.columns import ratio
from streampca.monitor.stack.stack import Slot, Stack, shared_names
from streampca.monitor.status import status_of
from streampca.state.format1 import monitor as old
from streampca.state.summaries import upgrade_memory, upgrade_summary
from streampca.summaries.covariance import FullScatter
from streampca.summaries.span import Span
from streampca.summaries.stored import restore_memory, restore_summary
from streampca.summaries.svd import LowRankScatter

# What was learned counts as no more than this many events, so that the new stages soon outweigh it.
INHERITED = 2000
# The old limit was of smoothed scores, and the fence is of single distances, which spread further.
# So the fence starts this many times as far out, and comes in as the new score is learned.
CAUTION = 2.0
_ONLY = np.zeros(1, np.intp)


def from_format_1(monitor: old.Monitor) -> tuple[Settings, RowReader, Slot | None]:
    settings, engine = _settings(monitor.settings), monitor.engine
    if engine is None:
        return settings, RowReader(()), None
    names = shared_names(engine.features)
    stack = Stack(settings, names)
    stack.add(1)
    stack.pca.memory[0] = restore_memory(upgrade_memory(engine.memory), len(names))
    stack.block.learned[0] = stack.clock.events[0] = engine.block.start
    if engine.basis:
        _clock(stack, engine)
        _limits(stack, engine.alarm, warm=engine.is_warm)
        _baseline(stack, engine, engine.basis)

    # The rows of the unfinished block are replayed, some with times and some perhaps without.
    rows, times = engine.rows, engine.times
    for run in np.split(np.arange(len(rows)), np.diff(np.isnan(times)).nonzero()[0] + 1):
        Batch(rows, times, None).run(stack, _ONLY, run, np.array([len(run)]), np.ones(1, bool))
    _drift(stack, engine)
    stack.clock.events[0] += engine.unlearned
    stack.block.anomalies[0] = engine.alarm.raised
    if engine.is_warm:
        stack.limits.limit[0] = engine.alarm.limit.value
    held = sum(slot.summary.count for slot in engine.quarantine.slots)
    stack.evidence.held[0] += held - status_of(stack, 0).quarantined if held else 0
    return settings, RowReader(names, monitor.fixed), Slot(stack, 0)


def _settings(was: old.Settings) -> Settings:
    spans = (Span(span.size, span.timed) if span else None for span in (was.half_life, was.window))
    half_life, window = (span.setting if span else None for span in spans)
    events, seconds = was.quarantine or (0, 0)
    stay = "auto" if events and seconds else Span(seconds or events, bool(seconds)).setting
    return Settings.parse(
        was.n_components,
        was.standardize,
        "auto" if was.automatic else half_life,
        window,
        was.alarm_rate,
        stay,
        was.solver,
        sensitivity="normal",
        calendar="auto",
        timezone="UTC",
        directions=None,
    )


def _clock(stack: Stack, engine: old.Engine) -> None:
    clock, (now, before) = stack.clock, (engine.grid.now, engine.grid.before)
    seconds = (now.seconds or 0.0) - (before.seconds or 0.0)
    clock.step[0] = seconds / max(now.events - before.events, 1) if seconds > 0 else TICK
    if engine.grid.time is not None:
        clock.time[0] = engine.grid.time
    stack.block.last[0] = engine.last


def _limits(stack: Stack, alarm: old.Alarm, *, warm: bool) -> None:
    limits, smoother, keep = stack.limits, stack.smoother, np.zeros(1)
    smoother.level[0], smoother.carry[0] = alarm.smoother.level, alarm.smoother.carry
    variance, autocorrelation = (
        2 / stack.width,
        alarm.smoother.lagged / (alarm.smoother.squared or 1.0),
    )
    smoother.moments[0] = np.log(stack.width), variance, 2 * variance * (1 - autocorrelation)
    histograms = alarm.limit, alarm.limit, alarm.t2, alarm.spe
    for channel, histogram in zip(Channel, histograms, strict=True):
        weights, values = histogram.weights, np.exp((np.arange(len(histogram.weights)) + 0.5) / 50)
        if not weights.sum():  # its features had just changed
            weights, values = np.ones(1), np.array([histogram.value])
        if not np.isfinite(values).all():
            continue
        if channel == Channel.DISTANCE:
            values = values + (CAUTION - 1) * np.maximum(values - stack.width, 0.0)
        values *= stack.width if channel >= Channel.T2 else 1
        weights = weights * min(1.0, INHERITED / 4 / weights.sum())
        limits.count(_ONLY, channel, values[None], weights[None], keep)
    if warm:
        limits.place(_ONLY, stack.settings.alarm_rate, smoother.carry, stack.block.learned)


def _baseline(stack: Stack, engine: old.Engine, basis: old.Basis) -> None:
    summary, habits = restore_summary(upgrade_summary(basis.summary), stack.width), basis.habits
    stats, sigma = stack.features, np.sqrt(summary.variances)
    unit = np.where(sigma > 1e-40, sigma, nudge(summary.mean))
    stack.levels.shift[0], stack.levels.scale[0] = summary.mean, unit
    stack.drift.origin[0], stack.drift.unit[0] = summary.mean, unit
    lighter = min(1.0, INHERITED / 2 / max(summary.weight, 1.0))
    stats.experience[0] = min(engine.block.start, INHERITED)
    stats.weight[0], stats.variance[0] = summary.seen * lighter, (sigma / unit) ** 2
    stats.total[0] = stats.variance[0]
    paired = habits.pairs >= 1
    stats.changes[0] = np.where(paired, ratio(habits.changes, habits.pairs), sigma > 0)
    stats.steps[0] = np.where(paired, ratio(habits.jumps, habits.pairs) / unit**2, 2.0).clip(max=4)
    stats.forecast(_ONLY, summary.mean[None], unit[None], np.zeros(1), np.ones(1))
    stack.correlation.scatter[0] = stack.plain.scatter[0] = _rescaled(
        summary.scatter, np.sqrt(lighter) / unit
    )
    refresh(stack, _ONLY)
    stack.pca.decompose(0, stack.names, stack.settings, basis.previous)


def _rescaled(
    scatter: FullScatter | LowRankScatter, factors: Floats
) -> FullScatter | LowRankScatter:
    if isinstance(scatter, LowRankScatter):
        return replace(scatter, rows=scatter.rows * factors, squares=scatter.squares * factors**2)
    return FullScatter(scatter.times(factors, None)[np.tril_indices(len(factors))])


def _drift(stack: Stack, engine: old.Engine) -> None:
    """Keep the reference and the verdict. Format 1 had no figures for missing values."""
    watch, drift, width = engine.watch, stack.drift, stack.width
    if not (seen := ~np.isnan(engine.traits.unit)).any():
        return
    drift.reset(0)
    drift.origin[0] = np.where(seen, engine.traits.origin, stack.levels.shift[0, 0])
    drift.unit[0] = np.where(seen, engine.traits.unit, stack.levels.scale[0, 0])
    figures = np.r_[: 2 * width, 3 * width : drift.count.shape[1]]
    reference, gaps = watch.reference, np.nan_to_num(watch.latest - watch.reference.mean)
    drift.count[0, figures], drift.reference[0, figures] = (
        reference.count.clip(max=10),
        reference.mean,
    )
    drift.noise[0, figures] = reference.squares / np.maximum(reference.count - 1, 1)
    drift.change[0, figures] = np.median(gaps, axis=0) * (reference.count > 0) if len(gaps) else 0
    drift.drifted[0, figures], drift.age[0] = watch.drifted, watch.age
    if width > PAIRWISE and engine.traits.probes is not None:
        drift.probes[0] = engine.traits.probes.T
    if watch.episode and watch.drifted.any():
        drift.raised[0], drift.peak[0] = True, watch.episode.peak
        drift.grew[0] = stack.clock.elapsed[0]
        began, now = watch.episode.began, engine.grid.now
        if engine.grid.time is None:
            drift.since[0] = began.events
        else:
            drift.since[0] = engine.grid.time - ((now.seconds or 0.0) - (began.seconds or 0.0))

"""The one rule for what is learned.

A calm row is learned, with each value clipped so that none can spoil what is known. A row of an
episode is held back, but for its features that took no part. An episode that holds steady, or that
someone accepts, is adopted as a new level.
"""

from typing import NamedTuple

import numpy as np

from streampca.inputs import Floats, Indices, has_gaps
from streampca.model import Model
from streampca.monitor import pca
from streampca.monitor.baseline.calendar import is_weekend
from streampca.monitor.baseline.features import CLIP, KNOWN, first_guess
from streampca.monitor.baseline.residuals import Residuals, measure
from streampca.monitor.drift import verdict
from streampca.monitor.drift.cluster import NARROWEST
from streampca.monitor.drift.detector import RUN, RUN_EVENTS, RUN_SECONDS
from streampca.monitor.drift.figures import FARTHEST, PAIRWISE, PROBES, figures_of
from streampca.monitor.incidents import tracker
from streampca.monitor.incidents.episode import Episode
from streampca.monitor.results import DriftChange, IncidentChange, Outcome
from streampca.monitor.scoring.limit import Channel
from streampca.monitor.stack.block import WARM_UP, Note, Rows
from streampca.monitor.stack.columns import Array, Mask, ratio
from streampca.monitor.stack.stack import Stack
from streampca.summaries.memory import Memory, fork

WILD = 4.0  # clips: a row with a value this far out is kept from the exact summary
LASTING = 1000.0  # sigmas: the most that a value teaches even when its neighbours bear it out
INVOLVED = 2.0  # the mean sigmas at which a feature takes part in an episode
_TOGETHER = 1 << 16  # values that are learned at a time, so that they stay in the cache


class Lesson(NamedTuple):
    """A block, measured, and what may be learned of it."""

    rows: Rows
    found: Residuals
    clipped: Floats  # the residuals, NaN where a value is missing
    calm: Mask  # keys x rows, as is the next
    exact: Mask  # the rows that the exact summary takes
    trust: Floats  # 1 for each value that may be learned; one column if all of a row's are alike
    seconds: Floats  # for each key, as are the next two
    fade: Floats
    exact_fade: Floats


def learn(stack: Stack, slots: Indices) -> list[tuple[int, IncidentChange | DriftChange]]:
    """Learn these keys' blocks, and begin their next ones."""
    lengths, changes = stack.block.length[slots], list[tuple[int, IncidentChange | DriftChange]]()
    for length in set(lengths.tolist()) - {0}:
        alike, most = slots[lengths == length], max(_TOGETHER // (length * stack.width), 1)
        for start in range(0, len(alike), most):
            changes += _learn(stack, stack.block.read(alike[start : start + most]))
    return changes


def adopt(
    stack: Stack, slot: int, episode: Episode, outcome: Outcome
) -> list[IncidentChange | DriftChange]:
    """End an episode whose rows have all been taken in, and take what it showed for normal."""
    change, runs = tracker.level_of(stack, slot, episode), stack.runs.peak[slot].copy()
    sample, changes = (
        episode.steady.rows[episode.steady.held],
        tracker.end(stack, slot, episode, outcome),
    )
    stack.runs.accept(slot, runs)
    drift = [each for _, each in learn(stack, np.array([slot]))]
    if episode.stale <= 0:
        now, permanent = float(stack.clock.elapsed[slot]), outcome == "accepted"
        stack.levels.add(slot, change, now, enter=True, permanent=permanent)
        _relearn_correlations(stack, slot, sample[:, 0])
    return [*changes, *drift]


def present(stack: Stack, slot: int) -> Memory:
    """A copy of the exact summary that has learned the unfinished block too."""
    memory: Memory = fork(stack.pca.memory[slot])
    if stack.block.length[slot]:
        rows = stack.block.read(np.array([slot]))
        if (episode := stack.evidence.episode[slot]) and stack.settings.quarantine:
            latest = rows.notes[:, 0, episode.taken :]
            latest[Note.HELD] = episode.holds(latest.T)
        _teach_exact(stack, _lesson(stack, rows), 0, memory)
    return memory


def _learn(stack: Stack, rows: Rows) -> list[tuple[int, DriftChange]]:
    slots, notes, clock, block = rows.slots, rows.notes, stack.clock, stack.block
    seconds = clock.learn(slots, notes[Note.RAW_TIME], clock.elapsed[slots] - block.began[slots])
    stack.limits.note_flags(slots, notes[Note.SCORE])
    stack.earlier.learn(rows)
    changes = []
    if (thawed := notes[Note.LEARN].any(axis=1)).any():
        part = rows if thawed.all() else Rows(slots[thawed], rows.values[thawed], notes[:, thawed])
        _meet_features(stack, part)
        lesson = _lesson(stack, part)._replace(seconds=seconds[thawed])
        _learn_exact(stack, lesson)
        changes = _watch_drift(stack, lesson)
        _learn_limits(stack, lesson)
        _learn_baseline(stack, lesson)
    for episode in filter(None, stack.evidence.episode[slots]):
        episode.taken = 0
    stack.evidence.held[slots] *= stack.evidence.active[slots]
    step = np.where(clock.is_running(slots), clock.step[slots], np.nan)
    block.restart(rows, clock.elapsed[slots], step, clock.events[slots])
    stack.history.revision[slots] += 1
    return changes


def _meet_features(stack: Stack, rows: Rows) -> None:
    """Give each feature that is seen for the first time its units."""
    slots = rows.slots
    if (new := stack.features.weight[slots] == 0).any():
        centre, sigma = first_guess(rows.values)
        keys, columns = (new & (centre == centre)).nonzero()
        at, centre, sigma = slots[keys], centre[keys, columns], sigma[keys, columns]
        stack.levels.shift[at, :, columns], stack.drift.origin[at, columns] = (
            centre[:, None],
            centre,
        )
        stack.levels.scale[at, :, columns], stack.drift.unit[at, columns] = sigma[:, None], sigma


def _lesson(stack: Stack, rows: Rows) -> Lesson:
    slots, notes, settings = rows.slots, rows.notes, stack.settings
    found, clips = (
        measure(stack, slots, rows.values, notes[Note.LOCAL_TIME]),
        stack.features.clips(slots),
    )
    z, thawed, held = found.z, notes[Note.LEARN] > 0, notes[Note.HELD] > 0
    if (new := stack.features.weight[slots] == 0).any():
        centre, sigma = first_guess(rows.values)
        z = np.where(new[:, None], (rows.values - centre[:, None]) / sigma[:, None], z)
    clipped, calm = np.maximum(np.minimum(z, clips), -clips), thawed & ~held
    exact = calm & ~(np.abs(z) > WILD * clips).any(axis=2) if settings.quarantine else thawed

    trust = thawed[:, :, None].astype(np.float64)
    if held.any():
        sizes = np.abs(np.nan_to_num(clipped)).clip(max=CLIP) * held[:, :, None]
        involved = sizes.sum(axis=1) > INVOLVED * held.sum(axis=1)[:, None]
        trust = trust * ~(held[:, :, None] & involved[:, None])
    if has_gaps(z):
        trust = trust * (z == z)
    if (faulty := stack.runs.faulty(slots)[:, 0] & stack.evidence.active[slots, None]).any():
        trust = trust * ~faulty[:, None]
    if (flat := stack.levels.flat[slots]).any():
        trust = trust * ~flat[np.arange(len(slots))[:, None], found.level]

    count = thawed.sum(axis=1).astype(np.float64)
    seconds = stack.clock.elapsed[slots] - stack.block.began[slots]
    # What a young monitor learned first, it learned with the least knowledge, so that fades fast.
    youth = (1 - ratio(count, stack.features.experience[slots] + count)) ** YOUTH
    fade = np.minimum(np.exp2(-settings.half_lives(seconds, count)).clip(0.5), youth)
    # A frozen stretch must leave the model as it was, so its time does not count.
    seconds_thawed = count * np.where(stack.clock.step[slots] > 0, stack.clock.step[slots], np.inf)
    exact_fade = np.exp2(-settings.half_lives(seconds_thawed, count, automatic=True))
    return Lesson(rows, found._replace(z=z), clipped, calm, exact, trust, seconds, fade, exact_fade)


YOUTH = 1.5


def _teach_exact(stack: Stack, lesson: Lesson, key: int, memory: Memory) -> None:
    exact, values = lesson.exact[key], lesson.rows.values[key]
    times = lesson.rows.notes[Note.RAW_TIME, key]
    if not exact.all():
        values, times = values[exact], times[exact]
    pca.teach(memory, stack.settings, values, times, float(lesson.exact_fade[key]))


def _learn_exact(stack: Stack, lesson: Lesson) -> None:
    slots = lesson.rows.slots
    for key, memory in enumerate(stack.pca.memory[slots].tolist()):
        _teach_exact(stack, lesson, key, memory)
    stale = pca.due(stack.pca, slots, lesson.exact.sum(axis=1))
    if len(tried := stale[stack.pca.model[slots[stale]].astype(bool)]):
        at, weights = slots[tried], lesson.exact[tried]
        found = pca.textbook(stack.pca.table[at], stack.pca.model[at], lesson.rows.values[tried])
        found *= (
            stack.width / np.array(list(map(pca.usual_textbook, stack.pca.model[at]))).T[..., None]
        )
        for channel, values in zip((Channel.T2, Channel.SPE), found, strict=True):
            stack.limits.count(at, channel, values, weights, np.full(len(at), 1 - pca.STALE / 2))
    for slot in slots[stale].tolist():
        model = stack.pca.model[slot]
        decompose(stack, slot, model and model.components)


def decompose(stack: Stack, slot: int, previous: Floats | None) -> None:
    """Renew the model behind T² and SPE, unless a short memory has been left with nothing."""
    summary, settings = stack.pca.memory[slot].summary, stack.settings
    if summary.count > 1 and summary.weight > 1:
        chosen = settings.n_components, settings.standardize, previous
        model = Model.of(summary, stack.names, summary.count, *chosen)
        stack.pca.adopt(slot, model, stack.rank(slot))
        stack.pca.unused[slot] = min(pca.STALE * summary.weight, pca.STALEST)


def _learn_limits(stack: Stack, lesson: Lesson) -> None:
    """Only rows that a baseline has measured have scores, and empty ones all score alike."""
    slots, notes = lesson.rows.slots, lesson.rows.notes
    rows = lesson.calm & stack.features.cap[slots].any(axis=1)[:, None]
    if has_gaps(lesson.clipped):
        rows &= ~np.isnan(lesson.clipped).all(axis=2)
    fade, count = np.where(rows.any(axis=1), lesson.fade, 1.0), rows.sum(axis=1)
    distances, rate = notes[Note.DISTANCE], stack.settings.alarm_rate
    # No limit guards the first scores, so the few that are far above the rest are left out.
    first = np.isnan(stack.limits.limit[slots, None])
    typical = np.partition(distances, distances.shape[1] // 2)[:, distances.shape[1] // 2, None]
    rows &= ~first | (distances < 10 * np.maximum(typical, 3))
    stack.limits.learn(slots, notes[Note.SCORE], distances, rows, fade, rate)
    weight = stack.limits.histograms[slots, Channel.DISTANCE].sum(axis=1)
    reach = np.fmin(distances, 7.5 * stack.limits.limit[slots, None])
    stack.smoother.learn(slots, reach, rows, ratio(count, weight).clip(max=1.0))
    if (warm := stack.block.learned[slots] >= WARM_UP).any():
        at = slots[warm]
        stack.limits.place(at, rate, stack.smoother.carry[at], stack.block.learned[at])


def _learn_baseline(stack: Stack, lesson: Lesson) -> None:
    rows, found, clipped, calm, _, trust, seconds, fade, _ = lesson
    slots, stats, limits = rows.slots, stack.features, stack.limits
    z = np.nan_to_num(clipped) * trust if trust.shape[2] > 1 else clipped * trust
    if stack.settings.calendar and len(timed := stack.clock.is_running(slots).nonzero()[0]):
        _learn_calendar(stack, lesson, timed, z)
    stats.experience[slots] += rows.notes[Note.LEARN].sum(axis=1)
    share = stats.learn(slots, z, trust, fade, seconds)
    stats.learn_habits(slots, rows.values, z, np.abs(clipped) >= CLIP, trust, share)
    now, step = stack.clock.elapsed[slots], stack.clock.step[slots]
    stack.levels.learn(slots, found.level, calm, now, step)
    cap = np.sqrt(np.minimum(SPIKE * (limits.fence[slots] - limits.median[slots]), 1e4))
    stats.forecast(slots, stack.levels.shift[slots, 0], stack.levels.scale[slots, 0], seconds, cap)

    stack.correlation.learn(slots, clipped, calm, np.where(calm.any(axis=1), fade, 1.0))
    refresh(stack, slots)
    stack.tolerance.fade(slots, slow := np.exp2(-seconds / SLOW))
    if (quiet := ~stack.evidence.active[slots]).any():
        ignored = stats.weight[slots[quiet], None] < KNOWN
        if stack.directions is not None:
            ignored = ignored | ~stack.directions.any(axis=0)
        young = stack.block.learned[slots[quiet], None, None] < WARM_UP
        stack.runs.learn(slots[quiet], slow[quiet], ignored | young)


SPIKE = 2.0
SLOW = 14 * 86400.0


def refresh(stack: Stack, slots: Indices) -> None:
    """Bring what follows from the features' statistics up to date."""
    stats, correlation = stack.features, stack.correlation
    judged = stats.cap[slots] > 0
    share = correlation.share[slots] = stats.variance[slots] / stats.sigma[slots] ** 2 * judged
    correlation.unjudged[slots] = stack.width - judged.sum(axis=1)
    correlation.refresh(slots)
    steady = (stats.cap[slots] > 1e20) & (stats.changes[slots] > 0)
    stack.smoother.weigh_jumps(slots, stats.steps[slots], share, steady)


def _learn_calendar(stack: Stack, lesson: Lesson, keys: Indices, z: Floats) -> None:
    """What lasts is learned in full at a time of day that is new, or where it came before."""
    chosen = slice(None) if len(keys) == len(z) else keys
    slots, notes, found = lesson.rows.slots[chosen], lesson.rows.notes[:, chosen], lesson.found
    calendar, local, z = stack.calendar, notes[Note.LOCAL_TIME], z[chosen]
    trust = lesson.trust[chosen] * (local == local)[:, :, None]
    local, season = np.nan_to_num(local), found.season
    weekend = season.weekend[chosen] if season else is_weekend(local)
    unseen = ~calendar.is_known(slots[:, None], local, weekend)
    if (whole := (unseen | (notes[Note.HELD] > 1)) & (notes[Note.LEARN] > 0)).any():
        lasting = _borne_out(found.z[chosen], lesson.clipped[chosen])
        whole = whole[:, :, None] & (lasting == lasting)
        z, trust = np.where(whole, lasting, z), np.maximum(trust, whole)
    usual, sigma = stack.features.usual[slots, None], stack.features.sigma[slots, None]
    y = z * sigma
    if season:
        y = y * season.widening[chosen] + season.offset[chosen]
        if len(open := (calendar.settled[slots] != local[:, -1] // 86400).nonzero()[0]):
            calendar.rule_out(slots[open], local[open, ::8], y[open, ::8], sigma[open])
    y += usual
    y = np.clip(y, -FARTHEST, FARTHEST, out=y) * trust
    calendar.learn(slots, local, weekend, y, trust, stack.clock.step[slots])


def _borne_out(z: Floats, clipped: Floats) -> Floats:
    """The residuals, clipped only as far as their neighbours are not as large."""
    sizes = np.abs(z)
    if not (sizes > CLIP).any():
        return clipped
    padded = (
        np.concatenate((sizes[:, 1:2], sizes, sizes[:, -2:-1]), axis=1) if z.shape[1] > 1 else sizes
    )
    around = np.fmin(padded[:, :-2], padded[:, 2:]) if z.shape[1] > 1 else sizes
    bounds = np.fmax(np.minimum(around, LASTING), np.abs(clipped))
    return np.maximum(np.minimum(z, bounds), -bounds)


def _watch_drift(stack: Stack, lesson: Lesson) -> list[tuple[int, DriftChange]]:
    """Drift is judged on all rows, less what the calendar explains, and whatever their level."""
    rows, found, detector = lesson.rows, lesson.found, stack.drift
    slots, length = rows.slots, rows.values.shape[1]
    keys = (stack.features.cap[slots].any(axis=1) & (length >= 16)).nonzero()[0]
    if not len(keys):
        return []
    chosen = slice(None) if len(keys) == len(slots) else keys
    unit, widening = detector.unit[slots, None], None
    u = _borne_out(found.z, lesson.clipped) * found.spread + (
        found.usual - detector.origin[slots, None]
    )
    if found.season:
        u -= found.season.offset * stack.levels.scale[slots[:, None], found.level]
        widening = found.season.widening[chosen]
    u /= unit
    u, slots = np.clip(u, -FARTHEST, FARTHEST, out=u)[chosen], slots[chosen]
    stats, scale = stack.features, stack.levels.scale[slots, 0] / detector.unit[slots]
    floor = np.maximum(
        stats.sigma[slots] ** 2 - stats.variance[slots], 1e-6 * stats.sigma[slots] ** 2
    )
    floor = (floor * scale * scale).clip(1e-30, 1e30)
    if stack.width > PAIRWISE:
        _choose_probes(stack, slots)
    figures, notes = figures_of(u, widening, floor, detector.probes[slots]), rows.notes[:, chosen]
    seconds, calm = lesson.seconds[chosen], lesson.calm[chosen].all(axis=1)
    needed = np.minimum(RUN_SECONDS / np.maximum(seconds, 1e-9), RUN_EVENTS / length)
    detector.track_onsets(slots, u, notes[Note.TIME])
    sizes = detector.observe(slots, figures, calm, np.maximum(needed, RUN))
    detector.age[slots] += stack.settings.half_lives(seconds, np.full(len(slots), float(length)))
    if stack.width >= NARROWEST:
        z = np.nan_to_num(lesson.clipped[chosen]).clip(-CLIP, CLIP)
        stack.cluster.observe(Rows(slots, u, notes), z, stack.correlation.gaussian[slots])
    return [
        (slot, DriftChange(0, event, drift, stack.time(slot)))
        for slot, event, drift in verdict.judge(stack, slots, sizes, notes[Note.TIME])
    ]


def _choose_probes(stack: Stack, slots: Indices) -> None:
    for slot in slots[~stack.drift.probes[slots].any(axis=(1, 2))].tolist():
        scatter = stack.correlation.scatter[slot]
        leading = scatter.spectrum(1 / np.sqrt(scatter.diagonal() + 1e-30))[1][:PROBES]
        stack.drift.probes[slot, : len(leading)] = leading


def _relearn_correlations(stack: Stack, slot: int, values: Array) -> None:
    """If an adopted episode's rows are still far out, it is how they move together that changed."""
    slots = np.array([slot])
    if len(values) < 4:
        return
    found = measure(stack, slots, values[None], np.full((1, len(values)), np.nan))
    if np.median(found.distances) > stack.limits.fence[slot]:
        weight = max(float(stack.correlation.scatter[slot].diagonal().max()), 1.0)
        z, fade = found.counted.clip(-CLIP, CLIP), np.array([min(len(values) / weight, 1.0)])
        stack.correlation.learn(slots, z, np.ones((1, len(values)), bool), fade)
        refresh(stack, slots)

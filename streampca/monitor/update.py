"""The end of a block, where each stage learns what `learning.py` allows."""

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor import pca
from streampca.monitor.baseline import update as baseline
from streampca.monitor.baseline.calendar import SLOTS
from streampca.monitor.baseline.features import KNOWN
from streampca.monitor.baseline.levels import Change
from streampca.monitor.drift import update as drift
from streampca.monitor.incidents.episode import Episode
from streampca.monitor.learning import Training, training
from streampca.monitor.results import DriftChange
from streampca.monitor.scoring.limit import Channel
from streampca.monitor.stack.block import WARM_UP, Note, Rows
from streampca.monitor.stack.clock import DAY
from streampca.monitor.stack.stack import Stack
from streampca.summaries.memory import Memory, fork

RARE = 14 * DAY  # the half-life of what is seldom seen: the longest runs, and earlier episodes
_TOGETHER = 1 << 17  # values that are learned at a time, so that they stay in the cache


def learn(stack: Stack, slots: Indices) -> list[tuple[int, DriftChange]]:
    """Learn these keys' blocks, and begin their next ones."""
    lengths, changes = stack.block.length[slots], []
    for length in set(lengths.tolist()) - {0}:
        alike, most = slots[lengths == length], max(_TOGETHER // (length * stack.width), 1)
        for start in range(0, len(alike), most):
            changes += _learn(stack, stack.block.read(alike[start : start + most]))
    return changes


def adopt(
    stack: Stack, slot: int, episode: Episode, level: Change | None, *, permanent: bool
) -> list[DriftChange]:
    """Take what an episode shows for normal, and learn its rows from now on."""
    stack.runs.accept(slot, stack.runs.peak[slot])  # before learning clears the peaks
    changes = learn(stack, np.array([slot]))  # what is known may change only between blocks
    if level:
        now = float(stack.clock.elapsed[slot])
        stack.levels.add(slot, level, now, enter=True, permanent=permanent)
        if stack.calendar.days[slot].sum() < 2 * SLOTS:  # it took the episode for its first day's
            stack.calendar.reset(slot)
    episode.adopted, stack.limits.patience[slot] = True, 0.0
    return [change for _, change in changes]


def present(stack: Stack, slot: int) -> Memory:
    """A copy of the exact summary that has learned the unfinished block too."""
    memory: Memory = fork(stack.pca.memory[slot])
    if stack.block.length[slot]:
        rows = stack.block.read(np.array([slot]))
        if (episode := stack.evidence.episode[slot]) and stack.settings.quarantine:
            latest = rows.notes[:, 0, episode.taken :]
            latest[Note.HELD] = episode.holds(latest.T) & (not episode.adopted)
        _teach_exact(stack, training(stack, rows, np.zeros(1)), [memory])
    return memory


def _learn(stack: Stack, rows: Rows) -> list[tuple[int, DriftChange]]:
    slots, notes, clock, changes = rows.slots, rows.notes, stack.clock, []
    seconds = clock.elapsed[slots] - stack.block.began[slots]
    seconds = clock.learn(slots, notes[Note.RAW_TIME], seconds)
    stack.limits.note_flags(slots, notes[Note.SCORE])
    stack.earlier.learn(rows)
    if (thawed := notes[Note.LEARN].any(axis=1)).any():
        part = rows if thawed.all() else Rows(slots[thawed], rows.values[thawed], notes[:, thawed])
        baseline.meet_features(stack, part)
        block = training(stack, part, seconds[thawed])
        _learn_exact(stack, block)
        changes = drift.watch(stack, block)
        _learn_limits(stack, block)
        baseline.learn(stack, block)
        _learn_rare(stack, part.slots, np.exp2(-block.seconds / RARE))

    for episode in filter(None, stack.evidence.episode[slots]):
        episode.taken = 0
    stack.evidence.held[slots] *= stack.evidence.active[slots]
    step = np.where(clock.is_running(slots), clock.step[slots], np.nan)
    stack.block.restart(rows, clock.elapsed[slots], step, clock.events[slots])
    stack.history.revision[slots] += 1
    return changes


def _teach_exact(stack: Stack, block: Training, memories: list[Memory]) -> None:
    rows, settings, step = block.rows, stack.settings, stack.clock.step[block.rows.slots]
    # The time that a frozen stretch took does not count, so that it leaves the model as it was.
    count = rows.notes[Note.LEARN].sum(axis=1)
    seconds = count * np.where(step > 0, step, DAY)
    fades = np.exp2(-settings.half_lives(seconds, count, automatic=True)).tolist()
    wholes = block.exact.all(axis=1).tolist()
    for key, (memory, fade, whole) in enumerate(zip(memories, fades, wholes, strict=True)):
        chosen = slice(None) if whole else block.exact[key]
        times = rows.notes[Note.RAW_TIME, key, chosen]
        pca.teach(memory, settings, rows.values[key, chosen], times, fade)


def _learn_exact(stack: Stack, block: Training) -> None:
    """Teach the exact summaries, and renew the stale models and the limits of T² and SPE."""
    slots, models = block.rows.slots, stack.pca.model
    _teach_exact(stack, block, stack.pca.memory[slots].tolist())
    stale = stack.pca.spend(slots, block.exact.sum(axis=1))
    if len(keys := stale[models[slots[stale]].astype(bool)]):
        at, fade = slots[keys], np.full(len(keys), 0.75)
        found = pca.textbook(stack.pca.table[at], models[at], block.rows.values[keys])
        found *= stack.width / np.array(list(map(pca.usual_textbook, models[at]))).T[..., None]
        for channel, values in zip((Channel.T2, Channel.SPE), found, strict=True):
            stack.limits.count(at, channel, values, block.exact[keys], fade)
    for slot in slots[stale].tolist():
        previous = models[slot] and models[slot].components
        stack.pca.decompose(slot, stack.names, stack.settings, previous)


def _learn_limits(stack: Stack, block: Training) -> None:
    """Only rows that a baseline has measured have scores, and empty ones all score alike."""
    (slots, values, notes), limits, rate = block.rows, stack.limits, stack.settings.alarm_rate
    rows = block.calm & stack.features.cap[slots].any(axis=1)[:, None]
    if block.trust.shape[2] > 1:
        rows &= ~np.isnan(values).all(axis=2)
    surged = (~block.calm & (notes[Note.HELD] == 0) & (notes[Note.LEARN] > 0)).sum(axis=1)
    limits.spend_patience(slots, notes[Note.SCORE], surged, stack.clock.step[slots])
    fade = block.fade * block.youth  # a young baseline's scores say even less of later ones
    scores, distances = notes[Note.SCORE], notes[Note.DISTANCE]
    rows, share = limits.learn(slots, scores, distances, rows, fade, rate)
    stack.smoother.learn(slots, block.found.scored, limits.limit[slots], rows, share)
    if len(warm := slots[stack.block.learned[slots] >= WARM_UP]):
        limits.place(warm, rate, stack.smoother.carry[warm], stack.block.learned[warm])


def _learn_rare(stack: Stack, slots: Indices, fade: Floats) -> None:
    stack.tolerance.fade(slots, fade)
    quiet = ~stack.evidence.active[slots]
    at = slots[quiet]
    ignored = (stack.features.weight[at] < KNOWN) | (stack.block.learned[at, None] < WARM_UP)
    if stack.directions is not None:
        ignored |= ~stack.directions.any(axis=0)
    stack.runs.learn(at, fade[quiet], ignored[:, None], stack.features.changes[at] < 0.5)

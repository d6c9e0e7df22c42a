"""The stages in order, over a piece of a batch: some keys, and equally many rows of each."""

from typing import NamedTuple

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor import learning, update
from streampca.monitor.baseline.residuals import Residuals, measure
from streampca.monitor.incidents import tracker
from streampca.monitor.results import DriftChange, IncidentChange
from streampca.monitor.stack.block import SHORTEST, Note
from streampca.monitor.stack.columns import Array, Mask
from streampca.monitor.stack.stack import Stack


class Piece(NamedTuple):
    """Each is keys x rows, and the values have the features too."""

    slots: Indices
    values: Floats
    times: Floats  # NaN if there are none
    local: Floats
    positions: Array | None  # None for the numbers of the events
    learn: Mask  # for each key


class Scored(NamedTuple):
    """A key's rows are good up to its count. The rest must be given again."""

    counts: Indices
    scores: Floats
    limits: Floats  # for each key, as is the next
    incidents: Array
    residuals: Residuals
    before: Floats


type Changes = list[tuple[int, IncidentChange | DriftChange]]  # with the slot of each


def step(stack: Stack, piece: Piece) -> tuple[Scored, Indices]:
    """Score each key's rows up to the first that needs attention, and name the keys with one."""
    slots, values = piece.slots, piece.values
    block, limits, sums = stack.block, stack.limits, stack.evidence
    before = np.concatenate((block.last[slots, None], values[:, :-1]), axis=1)

    clock = stack.clock.read(slots, piece.times)
    residuals = measure(stack, slots, values, piece.local)  # the baseline and the distance
    limit = limits.limit[slots]
    scores, levels = stack.smoother.read(slots, residuals.scored, values, before, limit)
    median, distances = limits.median[slots, None], residuals.distances
    fences = (distances - median) / (limits.fence[slots, None] - median)
    runs, stale = stack.runs.read(slots, values, before)
    weighed = sums.read(slots, fences, stale, clock.ticks, stack.clock.step[slots])

    number = np.arange(1, values.shape[1] + 1)
    events, length = stack.clock.events[slots, None] + number, block.length[slots, None] + number
    due = weighed.due | _is_full(stack, slots[:, None], length, clock.elapsed)
    due |= (clock.elapsed >= sums.due_at[slots, None]) | (events >= sums.due_after[slots, None])
    stopped = due.any(axis=1)
    counts = np.where(stopped, due.argmax(axis=1) + 1, len(number))

    last = np.arange(len(slots)), counts - 1
    positions = events - 1 if piece.positions is None else piece.positions
    notes = np.zeros((*distances.shape, len(Note)))
    for note, column in enumerate((
        piece.times, piece.local, clock.time, positions.view(np.float64), piece.learn[:, None],
        distances, scores, weighed.excess, stale, weighed.evidence, weighed.calm,
    )):  # fmt: skip
        notes[:, :, note] = column
    block.append(slots, values, notes, counts)
    block.learned[slots] += counts * piece.learn
    block.anomalies[slots] += (scores > limit[:, None]).cumsum(axis=1)[last]
    stack.clock.advance(slots, clock, counts)
    stack.runs.advance(slots, values, runs, counts)
    stack.smoother.level[slots] = levels[last]
    sums.evidence[slots], sums.calm[slots] = weighed.evidence[last], weighed.calm[last]
    scored = Scored(
        counts, scores + 0 * limit[:, None], limit, sums.incident[slots], residuals, before
    )
    return scored, slots[stopped]


def attend(stack: Stack, slots: Indices) -> Changes:
    """Move these keys' episodes on, and learn the blocks that are full."""
    sums = stack.evidence
    changes: Changes = []
    for slot in slots[sums.active[slots] | (sums.evidence[slots] >= sums.trigger[slots])].tolist():
        changes += [(slot, change) for change in _attend_episode(stack, slot)]
    full = slots[_is_full(stack, slots, stack.block.length[slots], stack.clock.elapsed[slots])]
    return changes + update.learn(stack, full)


def _attend_episode(stack: Stack, slot: int) -> list[IncidentChange | DriftChange]:
    episode = stack.evidence.episode[slot] or tracker.begin(stack, slot)
    tracker.take_in(stack, slot, episode)
    if tracker.is_over(stack, slot):
        return [*tracker.end(stack, slot, episode, "absorbed" if episode.adopted else "recovered")]
    changes = tracker.review(stack, slot, episode)
    drift = []
    if tracker.has_lasted(stack, slot, episode):
        adopted, as_level = learning.adoption(stack, slot, episode)
        if adopted:
            level = tracker.level_of(stack, slot, episode) if as_level else None
            drift = update.adopt(stack, slot, episode, level, permanent=False)
        tracker.wait_again(stack, slot, episode)
    tracker.schedule(stack, slot, episode)
    return [*changes, *drift]


def _is_full(stack: Stack, slots: Indices, length: Array, elapsed: Floats) -> Mask:
    late = (elapsed >= stack.block.deadline[slots]) & (length >= SHORTEST)
    full: Mask = (length >= stack.block.size[slots]) | late
    return full

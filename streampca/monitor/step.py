"""The stages in order, over a piece of a batch: some keys, and equally many rows of each."""

from typing import NamedTuple

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor import learning
from streampca.monitor.baseline.residuals import Residuals, measure
from streampca.monitor.incidents import tracker
from streampca.monitor.results import DriftChange, IncidentChange
from streampca.monitor.scoring.smoothing import squared_jumps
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
    scores, levels = smooth(stack, slots, values, before, residuals)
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

    limit, last = limits.limit[slots], (np.arange(len(slots)), counts - 1)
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


def smooth(
    stack: Stack, slots: Indices, values: Floats, before: Floats, residuals: Residuals
) -> list[Floats]:
    """The rows' scores, and the smoother's level after each."""
    raised, weights = residuals.distances, stack.smoother.jump_weights[slots, None]
    if weights.any():
        raised = raised + squared_jumps(values, before, residuals.spread, weights).sum(axis=2)
    limit = np.fmin(stack.limits.limit[slots], np.inf)
    return stack.smoother.read(slots, raised, residuals.distances, limit)


def attend(stack: Stack, slots: Indices) -> Changes:
    """Move these keys' episodes on, and learn the blocks that are full."""
    sums = stack.evidence
    changes: Changes = []
    for slot in slots[sums.active[slots] | (sums.evidence[slots] >= sums.trigger[slots])].tolist():
        changes += [(slot, change) for change in _attend_episode(stack, slot)]
    full = slots[_is_full(stack, slots, stack.block.length[slots], stack.clock.elapsed[slots])]
    return changes + learning.learn(stack, full)


def _attend_episode(stack: Stack, slot: int) -> list[IncidentChange | DriftChange]:
    episode = stack.evidence.episode[slot] or tracker.begin(stack, slot)
    tracker.take_in(stack, slot, episode)
    if tracker.is_over(stack, slot):
        return [*tracker.end(stack, slot, episode, "recovered")]
    if tracker.has_lasted(stack, slot, episode):
        return learning.adopt(stack, slot, episode, "absorbed")
    return [*tracker.review(stack, slot, episode)]


def _is_full(stack: Stack, slots: Indices, length: Array, elapsed: Floats) -> Mask:
    late = (elapsed >= stack.block.deadline[slots]) & (length >= SHORTEST)
    full: Mask = (length >= stack.block.size[slots]) | late
    return full

"""The stages in order, over a piece of a batch: some keys, and equally many rows of each."""

from typing import NamedTuple

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor import learning, update
from streampca.monitor.baseline.residuals import Residuals, measure
from streampca.monitor.incidents import tracker
from streampca.monitor.incidents.evidence import Weighed
from streampca.monitor.results import DriftChange, IncidentChange
from streampca.monitor.stack.block import SHORTEST, Note
from streampca.monitor.stack.clock import Reading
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
    slots, values, limit = piece.slots, piece.values, stack.limits.limit[piece.slots]
    before = np.concatenate((stack.block.last[slots, None], values[:, :-1]), axis=1)

    clock = stack.clock.read(slots, piece.times)
    residuals = measure(stack, slots, values, piece.local)  # the baseline and the distance
    scores, levels = stack.smoother.read(slots, residuals.scored, values, before, limit)
    fences = stack.limits.in_fences(slots, residuals.distances)
    runs, stale = stack.runs.read(slots, values, before)
    weighed = stack.evidence.read(slots, fences, stale, clock.ticks, stack.clock.step[slots])

    # Nothing has changed so far. Each key now moves on to its first row that needs attention.
    due = weighed.due | _is_due(stack, slots, clock)
    stopped = due.any(axis=1)
    counts = np.where(stopped, due.argmax(axis=1) + 1, values.shape[1])
    last = np.arange(len(slots)), counts - 1
    notes = _notes(stack, piece, clock, residuals.distances, scores, stale, weighed)
    stack.block.append(slots, values, notes, counts)
    stack.block.learned[slots] += counts * piece.learn
    stack.block.anomalies[slots] += (scores > limit[:, None]).cumsum(axis=1)[last]
    stack.clock.advance(slots, clock, counts)
    stack.runs.advance(slots, values, runs, counts)
    stack.smoother.level[slots] = levels[last]
    stack.evidence.evidence[slots] = weighed.evidence[last]
    stack.evidence.calm[slots] = weighed.calm[last]

    scores[np.isnan(limit)] = np.nan  # during warm-up
    incidents = stack.evidence.incident[slots]
    return Scored(counts, scores, limit, incidents, residuals, before), slots[stopped]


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


def _is_due(stack: Stack, slots: Indices, clock: Reading) -> Mask:
    """The rows at which a block is full, or an episode's timer runs out."""
    at, number = slots[:, None], np.arange(1, clock.elapsed.shape[1] + 1)
    due = _is_full(stack, at, stack.block.length[at] + number, clock.elapsed)
    due |= clock.elapsed >= stack.evidence.due_at[at]
    due |= stack.clock.events[at] + number >= stack.evidence.due_after[at]
    return due


def _notes(
    stack: Stack,
    piece: Piece,
    clock: Reading,
    distances: Floats,
    scores: Floats,
    stale: Mask,
    weighed: Weighed,
) -> Floats:
    """Keys x rows x `Note`."""
    positions = piece.positions
    if positions is None:
        positions = stack.clock.events[piece.slots, None] + np.arange(scores.shape[1])
    columns = {
        Note.RAW_TIME: piece.times,
        Note.LOCAL_TIME: piece.local,
        Note.TIME: clock.time,
        Note.POSITION: positions.view(np.float64),
        Note.LEARN: piece.learn[:, None],
        Note.DISTANCE: distances,
        Note.SCORE: scores,
        Note.EXCESS: weighed.excess,
        Note.STALE: stale,
        Note.EVIDENCE: weighed.evidence,
        Note.CALM: weighed.calm,
    }
    notes = np.zeros((*scores.shape, len(Note)))
    for note, column in columns.items():
        notes[:, :, note] = column
    return notes


def _is_full(stack: Stack, slots: Indices, length: Array, elapsed: Floats) -> Mask:
    late = (elapsed >= stack.block.deadline[slots]) & (length >= SHORTEST)
    full: Mask = (length >= stack.block.size[slots]) | late
    return full

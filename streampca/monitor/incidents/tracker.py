"""The life of an episode: it begins, takes in rows, opens as an incident, and ends."""

import math
from typing import TYPE_CHECKING

import numpy as np

from streampca.inputs import Floats
from streampca.monitor.baseline.levels import Change
from streampca.monitor.baseline.residuals import measure
from streampca.monitor.incidents.episode import WORST, Episode
from streampca.monitor.incidents.evidence import BARS, CALM, SPARSE, WATCH
from streampca.monitor.incidents.history import Closed
from streampca.monitor.incidents.runs import MISSING, STUCK
from streampca.monitor.incidents.sample import Sample
from streampca.monitor.results import (
    Incident,
    IncidentChange,
    IncidentEvent,
    IncidentKind,
    Outcome,
)
from streampca.monitor.scoring.blame import blame, partner
from streampca.monitor.scoring.smoothing import squared_jumps
from streampca.monitor.stack.block import Note
from streampca.monitor.stack.clock import DAY
from streampca.monitor.stack.columns import ratio

if TYPE_CHECKING:
    from streampca.monitor.stack.stack import Stack

SWINGS = 0.6  # of its usual swings: what a feature keeps when only the hours of its cycle move
SLOW = 20.0  # seconds between events, from which a block is long enough for a morning to outrun it
SUDDEN = 4.0  # times the distances just before it: an episode that starts so is no daily cycle


def begin(stack: Stack, slot: int) -> Episode:
    """Begin an episode at the row where the evidence last left zero."""
    values, notes = stack.block.view(slot)
    quiet = (notes[:, Note.EVIDENCE] == 0).nonzero()[0]
    first = int(quiet[-1]) + 1 if len(quiet) else 0
    step, rows = float(stack.clock.step[slot]), len(notes) - first
    start = _first_time(stack, slot, notes[first:])
    if notes[first, Note.STALE]:  # the run began before it was too long
        faulty = stack.runs.faulty(slot).any(axis=0)
        earlier = max(float(stack.runs.run[slot, faulty].max(initial=0)) + 1 - rows, 0.0)
        timed = notes[first, Note.RAW_TIME] == notes[first, Note.RAW_TIME]
        start -= earlier * (step * float(stack.clock.direction[slot]) if timed else 1)

    lead_in = np.concatenate((stack.earlier.values[slot], values[:first]))
    times = np.hstack((stack.earlier.times[slot], notes[:first, [Note.TIME, Note.LOCAL_TIME]].T))
    kept = (times[0] == times[0]).nonzero()[0][:: -max(first // 24, 1)][::-1]
    empty = before = Sample.empty(stack.width)
    if len(kept):
        parts = _measured(stack, slot, lead_in[kept], times[1, kept])[:3]
        before = empty.plus(times[:, kept], np.zeros(len(kept), bool), parts)
    began, blank = float(stack.clock.elapsed[slot]) - (rows - 1) * step, np.zeros((3, stack.width))
    since = began, began, int(stack.clock.events[slot]) - rows
    episode = Episode(start, before, empty, empty, blank[:2].copy(), blank, *since, first)
    if _may_be_dawn(stack, slot, notes, first):
        episode.adopted, stack.limits.patience[slot] = True, 0.0
    stack.evidence.episode[slot], stack.evidence.active[slot] = episode, True
    return episode


def take_in(stack: Stack, slot: int, episode: Episode) -> None:
    """Add the block's latest rows to the episode, and mark those that must not be learned."""
    values, notes = (part[episode.taken :] for part in stack.block.view(slot))
    if not len(notes):
        return
    episode.taken += len(notes)
    excess, stale = np.maximum(notes[:, Note.EXCESS], 0.0), notes[:, Note.STALE] > 0
    unusual = excess > 0
    episode.stale += int((stale & ~unusual).sum()) - int(unusual.sum())
    held = episode.holds(notes)
    *parts, counted, plain = _measured(stack, slot, values, notes[:, Note.LOCAL_TIME])
    times, shared = notes[:, [Note.TIME, Note.LOCAL_TIME]].T, episode.steady is episode.during
    episode.during = episode.during.plus(times, held, parts)
    episode.steady = episode.during if shared else episode.steady.plus(times, held, parts)

    faulty = stack.runs.faulty(slot)
    episode.evidence[0] += ratio(faulty.any(axis=0) * stale.sum(), faulty.any(axis=0).sum())
    if not episode.adopted and (rows := (unusual | stale).nonzero()[0]).size:
        _blame(stack, slot, episode, notes[rows], [part[rows] for part in (*parts, counted, plain)])
    if not episode.openings:
        kinds = faulty.sum(axis=1)
        stale_kind: IncidentKind = "missing" if kinds[MISSING] >= kinds[STUCK] else "stuck"
        episode.kind = stale_kind if episode.stale > 0 else "unusual"
        episode.recurs = stack.history.recurs(slot, episode)
    step = float(stack.clock.step[slot])
    episode.area += float(np.maximum(excess, stale).sum()) * step / 60
    episode.peak = max(episode.peak, float(notes[:, Note.EVIDENCE].max()))
    last = (notes[:, Note.CALM] == 0).nonzero()[0]
    if len(last) or episode.end is None:
        after = notes[int(last[-1]) + 1 if len(last) else 0 :]
        episode.end = _first_time(stack, slot, after) if len(after) else None
    if stack.settings.quarantine and not episode.adopted:
        notes[:, Note.HELD] = held * (1 + episode.recurs)
        stack.evidence.held[slot] += int(held @ notes[:, Note.LEARN])


def review(stack: Stack, slot: int, episode: Episode) -> list[IncidentChange]:
    """Open the incident if the evidence is enough, or tell of it again if it has doubled."""
    sums, sensitivity = stack.evidence, stack.settings.sensitivity
    event: IncidentEvent | None = None
    evidence, length = float(sums.evidence[slot]), float(stack.clock.elapsed[slot]) - episode.began
    worth = _worth(stack, slot, episode)
    latest = stack.block.view(slot)[1][-1:]
    for name, bar in BARS.items():
        if evidence * worth >= bar * (1 - 1e-9) and name not in episode.openings:
            episode.openings[name] = _first_time(stack, slot, latest)
    if sensitivity in episode.openings and not episode.id:
        stack.history.opened[slot] += 1
        stack.history.revision[slot] += 1
        episode.id = sums.incident[slot] = int(stack.history.opened[slot])
        episode.frozen, event = not latest[0, Note.LEARN], "opened"
    elif episode.id and length >= 2 * episode.told:
        event = "updated"
    if event:
        episode.told = max(length, 60.0)
        episode.related = partner(stack.correlation.gaussian[slot], episode.lead, stack.width)
    return [IncidentChange(0, event, episode.incident(stack.names, sensitivity))] if event else []


def schedule(stack: Stack, slot: int, episode: Episode) -> None:
    """Set the points at which the episode is next looked at."""
    sums, worth = stack.evidence, _worth(stack, slot, episode)
    evidence = float(sums.evidence[slot])
    # While a bar is still ahead, look again soon: another feature may take the blame.
    ahead = [bar / max(worth, 1e-9) for name, bar in BARS.items() if name not in episode.openings]
    soon = evidence + max(WATCH, evidence / 4)
    sums.trigger[slot] = min(*ahead, soon) if ahead else np.inf
    seconds, events = stack.settings.steady_for
    sums.due_at[slot] = episode.began + 2 * episode.told if episode.id else np.inf
    sums.due_after[slot] = np.inf
    if (until := episode.waiting_since + seconds) > stack.clock.elapsed[slot]:
        sums.due_at[slot] = min(sums.due_at[slot], until)
    else:
        sums.due_after[slot] = episode.waiting_from + events
    if episode.adopted:  # it is over as soon as what was learned has shown itself to fit
        sums.calm_for[slot] = min(max(seconds, events * stack.clock.step[slot]) / 4, CALM)


def _worth(stack: Stack, slot: int, episode: Episode) -> float:
    """What a unit of its evidence counts for, given the features that it blames."""
    factor = stack.tolerance.factor[slot] * np.where(stack.features.is_sparse(slot), SPARSE, 1.0)
    return float((episode.shares / factor).sum())


def is_over(stack: Stack, slot: int) -> bool:
    return bool(stack.evidence.calm[slot] >= stack.evidence.calm_for[slot])


def has_lasted(stack: Stack, slot: int, episode: Episode) -> bool:
    """Whether it has gone on for the quarantine, and is neither ending nor frozen."""
    seconds, events = stack.settings.steady_for
    now, count = float(stack.clock.elapsed[slot]), int(stack.clock.events[slot])
    if now < episode.waiting_since + seconds or count < episode.waiting_from + events:
        return False
    if stack.evidence.calm[slot] > 0:  # it may be ending, so wait for the next row of evidence
        episode.waiting_from = count + 1 - math.ceil(events)
        return False
    if not stack.block.view(slot)[1][-1, Note.LEARN]:
        wait_again(stack, slot, episode)
        return False
    return True


def wait_again(stack: Stack, slot: int, episode: Episode) -> None:
    episode.steady = Sample.empty(stack.width)
    episode.waiting_since = float(stack.clock.elapsed[slot])
    episode.waiting_from = int(stack.clock.events[slot])


def is_new_cycle(stack: Stack, slot: int, episode: Episode) -> bool:
    """Whether the features swing as they always did, but not at the hours that they used to."""
    sample = episode.steady
    if not (stack.calendar.active[slot] and len(sample.times) >= 8):
        return False
    found = measure(stack, np.array([slot]), sample.rows[None, :, 0], sample.local[None])
    within = np.median(found.plain_distances) < stack.limits.fence[slot]
    return bool(within and sample.gain(episode.leading) > SWINGS)


def end(stack: Stack, slot: int, episode: Episode, outcome: Outcome) -> list[IncidentChange]:
    """End the episode, whose rows have all been taken in."""
    history = stack.history
    if outcome == "recovered":
        if not episode.recurs:  # which the calendar learns instead
            stack.tolerance.learn(slot, episode.peak * episode.shares)
        history.note(slot, episode)
    if episode.end is None or outcome == "accepted":
        episode.end = _first_time(stack, slot, stack.block.view(slot)[1][-1:])
    stack.evidence.reset(slot)
    stack.history.revision[slot] += 1
    if not episode.id:
        return []
    incident = episode.incident(stack.names, stack.settings.sensitivity, outcome)
    runs = stack.runs.peak[slot].copy() if stack.runs.faulty(slot).any() else None
    history.keep(slot, Closed(incident, level_of(stack, slot, episode), runs))
    return [IncidentChange(0, "closed", incident)]


def open_incident(stack: Stack, slot: int) -> Incident | None:
    """As of the last time that its episode took in rows, which is at most a block ago."""
    episode: Episode | None = stack.evidence.episode[slot]
    return (
        episode.incident(stack.names, stack.settings.sensitivity)
        if episode and episode.id
        else None
    )


def level_of(stack: Stack, slot: int, episode: Episode) -> Change | None:
    """The level that would have explained the episode, unless it is of another kind."""
    if episode.stale > 0 or not episode.evidence.any():
        return None
    sample = episode.steady if len(episode.steady.times) >= 8 else episode.during
    values, local = sample.rows[None, :, 0], sample.local[None]
    found = measure(stack, np.array([slot]), values, local, any_level=False)
    rows = np.stack(np.broadcast_arrays(values[0], found.usual[0], found.spread[0]), axis=1)
    shift, scale = stack.levels.shift[slot, 0], stack.levels.scale[slot, 0]
    return sample._replace(rows=rows).change(
        shift, scale, episode.leading, stack.correlation.gaussian[slot]
    )


def _measured(
    stack: Stack, slot: int, values: Floats, local: Floats
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """One key's values, what was usual, the spread, and the residuals that count."""
    found = measure(stack, np.array([slot]), values[None], local[None])
    rows = np.arange(len(values))
    usual, spread = (np.broadcast_to(part[0], values.shape) for part in found[:2])
    return values, usual, spread, found.counted[0], found.out_of_range((0 * rows, rows))


def _blame(stack: Stack, slot: int, episode: Episode, notes: Floats, parts: list[Floats]) -> None:
    """Share out the evidence of these rows, and remember the worst of them."""
    values, usual, spread, z, plain = parts
    moves = np.zeros_like(z)
    if len(episode.before.rows):
        was, was_usual, _ = episode.before.rows[-1]
        moves = squared_jumps(values - usual - (was - was_usual), stack.smoother.jump_weights[slot])
    contributions, implied = blame(
        stack.gaussians(np.array([slot])), np.zeros(len(z), np.intp), z, plain, moves
    )
    shares = ratio(contributions, contributions.sum(axis=1, keepdims=True))
    excess = np.maximum(notes[:, Note.EXCESS], 0.0)
    rising = np.where(np.abs(z) > 2, z > 0, z > implied)
    episode.evidence += [excess @ (shares * rising), excess @ (shares * ~rising)]

    distances, positions = notes[:, Note.DISTANCE], notes[:, Note.POSITION].copy().view(np.int64)
    order = (-distances).argsort(kind="stable")[:WORST]
    if not episode.worst or distances[order[0]] > episode.worst[0][0]:
        at = order[0]
        episode.worst_row = np.array([values[at], usual[at] + implied[at] * spread[at], usual[at]])
    found = zip(distances[order].tolist(), positions[order].tolist(), strict=True)
    episode.worst = sorted([*episode.worst, *found], key=lambda pair: -pair[0])[:WORST]


def _may_be_dawn(stack: Stack, slot: int, notes: Floats, first: int) -> bool:
    """Whether an episode crept up on a slow stream's first day, when it may be the daily cycle."""
    clock, distances = stack.clock, notes[:, Note.DISTANCE]
    young = clock.is_running(slot) and clock.elapsed[slot] < DAY and clock.step[slot] >= SLOW
    if not young or notes[first, Note.STALE]:
        return False
    if first < 3:
        return bool(stack.limits.flagged[slot, 0] > 0.1)
    return bool(distances[first:].max() < SUDDEN * distances[max(first - 5, 0) : first].mean())


def _first_time(stack: Stack, slot: int, notes: Floats) -> float:
    """The first of these rows' times that was believed, or else the clock's."""
    times = notes[:, Note.TIME]
    believed = times[times == times]
    if len(believed):
        return float(believed[0])
    time = float(stack.clock.time[slot])
    return float(stack.clock.events[slot] - 1) if math.isnan(time) else time

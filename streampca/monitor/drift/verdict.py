"""When drift begins, ends and is accepted, and a verdict that a person can act on."""

import math
from typing import TYPE_CHECKING

import numpy as np

from streampca.inputs import Floats, Indices
from streampca.monitor.drift.detector import GROWS, SETTLES, SETTLES_UNTIMED
from streampca.monitor.drift.figures import KINDS, subjects
from streampca.monitor.results import Drift, DriftDetail, DriftEvent
from streampca.monitor.stack.clock import TICK

if TYPE_CHECKING:
    from streampca.monitor.stack.stack import Stack

NAMED = 5  # features


def judge(
    stack: Stack, slots: Indices, sizes: Floats, times: Floats
) -> list[tuple[int, DriftEvent, Drift]]:
    """Follow each key's largest change, in bars, after a block with these times."""
    detector, changes = stack.drift, list[tuple[int, DriftEvent, Drift]]()
    sizes = np.maximum(sizes, stack.cluster.found(slots))
    detector.verdict[slots] = None
    for key in ((sizes > 0) | detector.raised[slots]).nonzero()[0].tolist():
        slot, size = int(slots[key]), float(sizes[key])
        was, now = detector.raised[slot], stack.clock.elapsed[slot]
        if not was or size > 1.05 * detector.peak[slot] + GROWS:
            detector.peak[slot], detector.grew[slot] = size, now
        settles = SETTLES if stack.clock.is_running(slots[key]) else SETTLES_UNTIMED * TICK
        detector.raised[slot] = size > 0
        if not was:
            detector.since[slot] = _onset(stack, slot, times[key])
        if not (was and size):
            changes.append((slot, "ended" if was else "began", verdict(stack, slot)))
        elif now - detector.grew[slot] >= settles:
            changes.append((slot, "rebaselined", accept(stack, slot, afresh=False)))
    return changes


def accept(stack: Stack, slot: int, *, afresh: bool) -> Drift:
    """Start a new reference from the present, and return the drift that this accepts."""
    accepted = verdict(stack, slot)
    stack.drift.accept(np.array([slot]), afresh=afresh)
    stack.cluster.reset(slot)
    return accepted


def verdict(stack: Stack, slot: int) -> Drift:
    drift: Drift | None = stack.drift.verdict[slot]
    if drift is None:
        drift = stack.drift.verdict[slot] = _describe(stack, slot)
    return drift


def _describe(stack: Stack, slot: int) -> Drift:
    detector, cluster, width = stack.drift, stack.cluster, stack.width
    change, sigma = detector.change[slot], detector.sigma(slot)
    sizes = np.abs(change)
    figures = (
        float((sizes[:width] / sigma).max()),
        math.exp(change[width + sizes[width : 2 * width].argmax()]),
        # Two features with correlation r put (1 ± r) / 2 of their variance on their two axes.
        float(sizes[3 * width :].max(initial=0.0)) / 2,
    )
    if not detector.raised[slot]:
        return Drift(False, *figures)
    details = [_detail(stack, slot, *each) for each in _explaining(stack, slot)]
    share, examples = None, tuple[int, ...]()
    if cluster.found(slot):
        share = float(cluster.share[slot])
        examples = tuple(dict.fromkeys(p for p in cluster.examples[slot].tolist() if p >= 0))
        details += _cluster_details(stack, slot)
    names = tuple(dict.fromkeys(detail.feature for detail in details))[:NAMED]
    kinds = tuple(dict.fromkeys(detail.kind for detail in details))
    named = tuple(detail for detail in details if detail.feature in names)
    since = float(detector.since[slot])
    return Drift(
        True, *figures, names, kinds, since if since == since else None, named, share, examples
    )


def _worst_first(stack: Stack, slot: int) -> Indices:
    drifted, bars = stack.drift.drifted[slot].nonzero()[0], stack.drift.bars(np.array([slot]))[0][0]
    sizes = np.abs(stack.drift.change[slot] / bars)[drifted]
    ordered: Indices = drifted[np.argsort(-sizes, kind="stable")]
    return ordered


def _explaining(stack: Stack, slot: int) -> list[tuple[int, int]]:
    """The drifted figures that account for the rest, each with the feature that it is about."""
    drifted = _worst_first(stack, slot)
    kinds, first, second = subjects(stack.width)[:, drifted]
    own = kinds < 3
    # A feature that has itself changed accounts for the changes in its correlations.
    links = ~own & ~np.isin(first, first[own]) & ~np.isin(second, first[own])
    pairs = np.stack((first[links], second[links]), axis=1)
    squares = np.broadcast_to(stack.drift.change[slot, drifted[links], None] ** 2, pairs.shape)
    totals = np.bincount(pairs[pairs >= 0], squares[pairs >= 0])  # a culprit is in many pairs
    culprits = np.argsort(-totals, kind="stable")[: min(np.count_nonzero(totals), NAMED)].tolist()
    return [
        *list(zip(drifted[own].tolist(), first[own].tolist(), strict=True))[: 3 * NAMED],
        *((int(drifted[links][(pairs == c).any(axis=1).argmax()]), c) for c in culprits),
    ]


def _detail(stack: Stack, slot: int, figure: int, feature: int) -> DriftDetail:
    detector, (kind, *pair) = stack.drift, subjects(stack.width)[:, figure].tolist()
    before = float(detector.reference[slot, figure])
    values = np.array([before, before + detector.change[slot, figure]])
    if KINDS[kind] == "mean":
        values = detector.origin[slot, feature] + detector.unit[slot, feature] * values
        cycle = stack.calendar.trust[slot, feature] * stack.calendar.centre[slot, feature]
        values += cycle * stack.levels.scale[slot, 0, feature]
    elif KINDS[kind] == "variance":
        values = detector.unit[slot, feature] * np.exp(values / 2)
    other = next((stack.names[c] for c in pair if c >= 0 and c != feature), None)
    return DriftDetail(stack.names[feature], KINDS[kind], values[0].item(), values[1].item(), other)


def _cluster_details(stack: Stack, slot: int) -> list[DriftDetail]:
    centre, (usual, spread) = stack.cluster.centre[slot], stack.usual(slot)
    return [
        DriftDetail(stack.names[c], "cluster", usual[c].item(), (usual + centre * spread)[c].item())
        for c in np.argsort(-np.abs(centre))[:NAMED].tolist()
    ]


def _onset(stack: Stack, slot: int, times: Floats) -> float:
    """When the worst change began: to the row for a mean, and else to the block."""
    detector, drifted = stack.drift, _worst_first(stack, slot)
    if not len(drifted):
        return float(stack.cluster.since[slot])
    for figure in drifted[drifted < stack.width].tolist():
        onset = detector.onsets[slot, int(detector.change[slot, figure] < 0), figure]
        if onset == onset:
            return float(onset)
    times = times[times == times]
    if not len(times):
        return math.nan
    return float(times[-1] - (times[-1] - times[0]) * abs(int(detector.run[slot, drifted[0]])))

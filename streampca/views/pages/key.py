"""A key's own page: its score, its drift, and its model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from streampca.monitor import Drift, Status
from streampca.pipeline import Units, shown_model
from streampca.records import IncidentRecord
from streampca.views import text, wording
from streampca.views.axis import Axis
from streampca.views.content import Chart, DriftPanel, Fact, KeyPage, ModelPanel
from streampca.views.figures import components
from streampca.views.figures.score import score
from streampca.views.history.journal import DriftPeriod
from streampca.views.history.recording import Recording
from streampca.views.pages.overview import count_facts, is_changing


class Resolution(NamedTuple):
    """The most that a key's figures hold."""

    points: int = 1024
    dots: int = 512
    loadings: tuple[int, int] = 24, 10  # features, components


class KeyEvidence(NamedTuple):
    """All that is known about one key."""

    key: str
    status: Status  # in its monitor's terms
    recording: Recording | None  # None for a key that was restored, and has sent nothing since
    incidents: Sequence[IncidentRecord]
    drifts: Sequence[DriftPeriod]
    notes: Sequence[str] = ()


def key_page(known: KeyEvidence, axis: Axis, resolution: Resolution) -> KeyPage:
    key, status, recording, incidents, drifts, notes = known
    facts = count_facts(recording.counts) if recording else []
    last = recording.last if recording else status.time
    if last is not None:
        facts.append(axis.fact("Last event", last))
    page = KeyPage(key=key, facts=facts, notes=notes)
    if status.warm_up < 1:
        note = "Nothing is scored until enough events have shown what is normal."
        done = f"{math.floor(100 * status.warm_up)}%"
        page.progress = Fact("Not judged yet: warming up", done, note, fill=status.warm_up)
        return page
    if recording and len(recording.points):
        periods = [(r.start, r.end) for r in incidents], [drift.span for drift in drifts]
        hint = f"as a multiple of its limit, {axis.caption}; drag to zoom, double-click to go back"
        page.score = Chart("Score", hint, score(recording, *periods, axis, resolution.points))
    units = Units.of(status.model.features if status.model else ())
    in_incident = any(r.end is None and r.kind != "silent" for r in incidents)
    page.drift = _drift(units.status(status).drift, in_incident, axis)
    page.model = _model(status, recording, resolution)
    return page


def _model(status: Status, recording: Recording | None, most: Resolution) -> ModelPanel | None:
    if status.model is None:
        return None
    clouds = {}
    if recording and recording.sample["values"].shape[1] == len(status.model.features):
        sample = recording.sample[:: len(recording.sample) // (most.dots + 1) + 1]
        rows, flagged = sample["values"], sample["anomaly"]
        clouds = {"ordinary": rows[~flagged], "anomalous": rows[flagged]}
    about = "a sample, in the first two components"
    return components.panel(shown_model(status.model), clouds, about, most.loadings)


def _drift(drift: Drift, in_incident: bool, axis: Axis) -> DriftPanel:
    def size(kind: str, label: str, value: str, fill: float) -> Fact:
        return Fact(label, value, "", "warn" if kind in drift.kinds else "plain", min(fill, 1))

    # A full bar is a change that nobody would dispute: 3 sigmas, 4 times the variance, half of it.
    spread = abs(math.log(drift.variance_ratio, 4)) if drift.variance_ratio > 0 else 1
    shift, turn = drift.mean_shift, drift.subspace_change
    sizes = [
        size("mean", "Mean shift", f"{text.number(round(shift, 2))} sigma", shift / 3),
        size("variance", "Variance ratio", text.times(drift.variance_ratio), spread),
        size("subspace", "Subspace change", f"{turn:.0%}", turn * 2),
    ]
    changes = [wording.change(detail) for detail in drift.details]
    if drift.detected:
        since = "" if drift.since is None else axis.period(drift.since, None)
        verdict = Fact("drifting", "", since, "warn")
        changes = changes or [wording.changes((), drift.features)]
        if drift.share:
            changes.append(f"the new cluster is {drift.share:.1%} of the events")
    elif is_changing(drift):
        verdict = Fact("pending", "", "A change shows, and has not yet lasted.", "warn")
    elif in_incident:
        verdict = Fact("pending", "", "An incident is open, and may yet prove lasting.", "warn")
    else:
        verdict = Fact("no drift", "", "No change is beyond the usual swings.", "good")
    return DriftPanel(verdict, changes, sizes)

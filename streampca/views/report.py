"""Reports: one HTML file each, which needs no network, and whose size has a limit."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

import numpy as np
from msgspec import Struct

from streampca.model import Model
from streampca.monitor import Monitor, Status
from streampca.records import IncidentRecord
from streampca.views import text
from streampca.views.axis import Axis, extent
from streampca.views.content import Fact, Fit, Frame, KeyRow, Label, Overview
from streampca.views.document import pack, standalone
from streampca.views.figures import components
from streampca.views.history import History
from streampca.views.history.journal import DriftPeriod
from streampca.views.history.recording import Recording
from streampca.views.history.rows import renumber
from streampca.views.pages.incident import incident_page
from streampca.views.pages.key import KeyEvidence, Resolution, key_page
from streampca.views.pages.lines import Lines, drift_lines
from streampca.views.pages.overview import count_facts, overview, state_of
from streampca.views.sample import Sample

MAX_MEGABYTES = 15
DOCUMENT_BYTES = 12_500_000  # the rest is for plotly and the page
FINE_KEYS = 50  # the worst keys are drawn in full, and the others more coarsely
COARSE = Resolution(points=96, dots=48, loadings=(12, 6))
FIT_LOADINGS = 200, 20  # features, components
SILENT_STEPS, SILENT_SECONDS = 10, 300  # a key is silent once it has missed both


def score_report(
    history: History,
    monitors: Mapping[str, Monitor],
    *,
    title: str,
    notes: Sequence[str] = (),
    facts: Sequence[Fact] = (),
    labels: Sequence[tuple[str, float, float]] = (),
    timezone: str = "UTC",
) -> str:
    """What the monitors found in a file. Without keys, the one key is "".

    `facts` are shown after the totals, and `labels` are known faults: key, start and end.
    """
    counts = history.counts()
    axis, journal = Axis(history.row_numbers is None, timezone), history.journal
    statuses = {key: monitor.status for key, monitor in monitors.items()}
    recordings = {key: found for key in statuses if (found := history.read(key))}
    if history.row_numbers:
        journal, statuses = renumber(history.row_numbers, journal, statuses, recordings)
    times = [np.append(r.points["time"], [r.first, r.last]) for r in recordings.values()]
    span = extent(np.concatenate(times)) if times else None
    end = span[1] if span else 0.0

    incidents, drifts = journal.incidents(), journal.drift_periods()
    frame = Frame(
        title=text.printable(title),
        state=Fact("Report"),
        tiles=[*count_facts(counts), *facts],
        notes=[*map(text.printable, notes)],
    )
    first = overview(
        frame,
        {key: _row(key, statuses[key], recordings.get(key), axis, end) for key in statuses},
        Lines(axis).ranked(incidents),
        drift_lines(drifts, axis),
        axis=axis,
        span=span,
        keyed=bool(statuses.keys() - {""}),
        labels=[Label(key or "", *map(axis.place, period)) for key, *period in labels],
        unknown="This report has nothing by that name.",
        omitted=f"Figures are left out here, to keep the report under {MAX_MEGABYTES} MB.",
    )

    def incident_pages() -> Iterator[tuple[str, Struct]]:
        for line in first.incidents:
            if record := journal.incident(line.id):
                yield f"incident/{line.id}", incident_page(record, axis, end)

    def key_pages() -> Iterator[tuple[str, Struct]]:
        own_incidents, own_drifts = _by_key(incidents, drifts)
        for place, key in enumerate(key for key in _worst_first(first) if key in statuses):
            known = KeyEvidence(
                key, statuses[key], recordings.get(key), own_incidents[key], own_drifts[key]
            )
            yield f"key/{key}", key_page(known, axis, Resolution() if place < FINE_KEYS else COARSE)

    pages = (page for pair in zip_longest(incident_pages(), key_pages()) for page in pair if page)
    return standalone(first.title, _within_limit(first, pages))


def fit_report(model: Model, sample: Sample, *, title: str, notes: Sequence[str] = ()) -> str:
    """A fitted model, and how the sampled rows lie in it."""
    drawn = 0 if sample.rows is None else len(sample.rows)
    about = f"{drawn:,} of {model.n_samples:,} rows, in the first two components"
    about += f", coloured by {sample.label}" if sample.label else ""
    panel = components.panel(model, sample.clouds(), about, FIT_LOADINGS)
    share = f"explain {model.explained_variance_ratio.sum():.1%} of the variance" if panel else ""
    fit = Fit(
        title=text.printable(title),
        state=Fact("Fit report"),
        tiles=[
            Fact("Rows", f"{model.n_samples:,}"),
            Fact("Features", f"{len(model.features):,}"),
            Fact("Components", f"{len(model.components):,}", share),
        ],
        warnings=[] if panel else ["No feature varies."],
        notes=[*map(text.printable, notes)],
        model=panel,
    )
    return standalone(fit.title, {"overview/": pack(fit)})


def _row(key: str, status: Status, recording: Recording | None, axis: Axis, end: float) -> KeyRow:
    if recording and axis.timed and recording.counts.rows > 1:
        step = (recording.last - recording.first) / (recording.counts.rows - 1)
        if end - recording.last > max(SILENT_STEPS * step, SILENT_SECONDS):
            return KeyRow(key, "silent", axis.place(recording.last))
    return KeyRow(key, state_of(status))


def _by_key(
    incidents: Sequence[IncidentRecord], drifts: Sequence[DriftPeriod]
) -> tuple[Mapping[str, list[IncidentRecord]], Mapping[str, list[DriftPeriod]]]:
    own_incidents, own_drifts = defaultdict(list), defaultdict(list)
    for record in incidents:
        own_incidents[record.key or ""].append(record)
    for drift in drifts:
        own_drifts[drift.began.key or ""].append(drift)
    return own_incidents, own_drifts


def _worst_first(first: Overview) -> dict[str, None]:
    lines = *first.incidents, *first.drifts
    return dict.fromkeys([*(line.key for line in lines), *(row.key for row in first.keys)])


def _within_limit(first: Overview, pages: Iterator[tuple[str, Struct]]) -> dict[str, str]:
    """The overview, which lists everything, and as many of the pages as fit beside it."""
    documents = {"overview/": pack(first)}
    room = DOCUMENT_BYTES - len(documents["overview/"])
    for name, page in pages:
        packed = pack(page)
        room -= len(name.encode()) + len(packed) + len('["",""],')
        if room < 0:
            note = f"To stay under {MAX_MEGABYTES} MB, the least severe pages have no figures."
            first.notes = [*first.notes, note]
            return documents | {"overview/": pack(first)}
        documents[name] = packed
    return documents

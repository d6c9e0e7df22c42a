"""An incident's own page: what broke, when and by how much."""

import math
import shlex

from streampca.records import IncidentRecord, Position
from streampca.views import text, wording
from streampca.views.axis import Axis
from streampca.views.content import Chart, Fact, IncidentPage
from streampca.views.figures import evidence
from streampca.views.pages.lines import incident_line

DRAWN_SHARE = 0.08  # of the blame: a feature with less has seldom done anything to see

_KINDS = {
    "stuck": "The value stopped changing, which it seldom does.",
    "missing": "Events kept coming, without this field.",
    "silent": "Nothing can be judged while no events come. Silence pages nobody.",
}
_OUTCOMES = {
    "recovered": "It went back to normal.",
    "absorbed": "It did not go back: it held steady for so long that it became the new normal.",
    "accepted": "Someone accepted it as normal.",
}


def incident_page(
    record: IncidentRecord, axis: Axis, now: float, config_path: str | None = None
) -> IncidentPage:
    """With the path of a worker's config, the page offers the command that accepts it."""
    explanation = [
        _KINDS.get(record.kind),
        _OUTCOMES.get(record.outcome or ""),
        record.frozen and "It opened during a freeze, so it paged nobody.",
        record.backlog and "It was found in a backlog of old events, so it paged nobody.",
    ]
    acceptable = record.kind != "silent" and record.outcome != "accepted"
    return IncidentPage(
        incident_line(record, axis),
        " ".join(part for part in explanation if part),
        [*_size(record), *_times(record, axis, now)],
        _charts(record, axis),
        [_position(position, in_file=config_path is None) for position in record.positions],
        _command(record, config_path) if config_path and acceptable else None,
    )


def _size(record: IncidentRecord) -> list[Fact]:
    if not record.blame or not math.isfinite(record.blame[0].value):
        return []
    first = record.blame[0]
    broken = record.kind == "unusual" and wording.breaks_relation(first)
    reference = first.expected if broken else first.usual
    value, normal = text.contrast(first.value, reference)
    worst = Fact(
        "Stuck at" if record.kind == "stuck" else "At its worst", value, first.feature, "bad"
    )
    if not math.isfinite(reference):
        return [worst]
    difference = first.value - reference
    ratio = first.value / reference if reference > 0 and first.value >= 0 else math.nan
    relative = text.times(ratio) if ratio >= 2 else f"{ratio - 1:+.0%}" if ratio >= 0 else ""
    return [
        worst,
        Fact("Expected", normal, "from the other features")
        if broken
        else Fact("Usual", normal, "at that time"),
        Fact("Difference", "+" * (difference > 0) + text.number(difference), relative),
    ]


def _times(record: IncidentRecord, axis: Axis, now: float) -> list[Fact]:
    facts = [axis.fact("Began", record.start), axis.fact("Noticed", record.opened)]
    if record.end is None:
        return [*facts, Fact("Open for", axis.length(record.start, max(now, record.opened)))]
    length = axis.length(record.start, record.end) if record.end != record.start else "one event"
    return [*facts, axis.fact("Ended", record.end), Fact("Lasted", length)]


def _charts(record: IncidentRecord, axis: Axis) -> list[Chart]:
    """Each blamed feature. A broken relation comes before them, and the related feature after."""
    sketch = record.sketch
    series = {series.feature: series for series in sketch.series} if sketch.times else {}
    causes = [*record.blame[:1], *(b for b in record.blame[1:] if b.share >= DRAWN_SHARE)]
    hints = {b.feature: f"{b.share:.0%} of the blame" for b in causes if b.feature in series}
    pairs = []
    if hints and sketch.related in series and wording.breaks_relation(record.blame[0]):
        blamed, related = series[next(iter(hints))], series[sketch.related]
        hints.setdefault(related.feature, f"{blamed.feature} usually moves with it")
        figure = evidence.relation(record, blamed, related)
        title = f"{blamed.feature} against {related.feature}"
        pairs.append(Chart(title, "they usually move together", figure))
    charts = [
        Chart(feature, hint, evidence.feature(record, series[feature], axis))
        for feature, hint in hints.items()
    ]
    return [*pairs, *charts]


def _position(position: Position, in_file: bool) -> str:
    if in_file:
        return f"row {position.offset + 1:,}"
    topic = f"{position.topic}, " if position.topic else ""
    return f"{topic}partition {position.partition}, offset {position.offset}"


def _command(record: IncidentRecord, config_path: str) -> str:
    key = ["--key", record.key] if record.key else []
    return shlex.join(["streampca", "accept", config_path, *key, "--incident", record.id])

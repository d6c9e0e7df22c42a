"""The first page: each key's state, the verdict on them all, and the lists."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import asdict, replace

from streampca.monitor import Drift, Status
from streampca.views import text
from streampca.views.axis import Axis
from streampca.views.content import (
    Fact,
    Frame,
    IncidentLine,
    KeyRow,
    Label,
    Line,
    Overview,
    State,
    Tone,
)
from streampca.views.history.recording import Counts

# From most to least in need of a look.
STATES: dict[State, Fact] = {
    "incident": Fact("incident", tone="bad"),
    "silent": Fact("silent", tone="warn"),
    "drifting": Fact("drifting", tone="warn"),
    "pending": Fact("change pending", tone="warn"),
    "warming": Fact("not judged yet"),
    "normal": Fact("normal", tone="good"),
    "elsewhere": Fact("not held here"),
}
URGENCY = {state: place for place, state in enumerate(STATES)}  # the lowest is the most urgent

_CAVEATS: dict[State, str] = {
    "silent": "silent",
    "drifting": "drifting",
    "pending": "showing a change that is not yet confirmed",
    "warming": "not judged yet",
}

# Changes of these sizes are shown as pending until the monitor confirms them or they pass.
PENDING_SHIFT, PENDING_VARIANCE, PENDING_TURN = 2.0, 4.0, 0.4


def is_changing(drift: Drift) -> bool:
    return (
        drift.mean_shift >= PENDING_SHIFT
        or drift.variance_ratio >= PENDING_VARIANCE
        or drift.subspace_change >= PENDING_TURN
    )


def state_of(status: Status) -> State:
    """What a key's monitor says of it, apart from incidents."""
    if status.warm_up < 1:
        return "warming"
    if status.drift.detected:
        return "drifting"
    return "pending" if is_changing(status.drift) else "normal"


def count_facts(counts: Counts) -> list[Fact]:
    rows, scored, anomalies = counts
    unscored = f"{rows - scored:,} not scored" if scored < rows else "all scored"
    return [
        Fact("Events", f"{rows:,}", unscored),
        Fact("Anomalies", f"{anomalies:,}", f"{anomalies / scored:.2%} of those scored")
        if scored
        else Fact("Anomalies", "n/a", "nothing scored yet"),
    ]


def overview(
    frame: Frame,
    held: Mapping[str, KeyRow],
    incidents: list[IncidentLine],
    drifts: list[Line],
    *,
    axis: Axis,
    span: tuple[float, float] | None,
    keyed: bool,
    unknown: str,
    omitted: str,
    labels: Sequence[Label] = (),
) -> Overview:
    """`held` are the keys whose monitors are at hand. Any others are known only by their lines."""
    keys = key_rows(held, incidents, drifts)
    states = Counter(row.state for row in keys)
    # A key that is in an incident may be drifting too.
    states["drifting"] = len({line.key for line in drifts if line.end is None} - held.keys())
    states["drifting"] += sum(row.state == "drifting" for row in held.values())
    judged = bool(incidents or drifts) or any(row.state != "warming" for row in keys)
    times = [*map(axis.place, span or ()), *_times(incidents), *_times(drifts)]
    tiles = [*(_state_facts(states, len(keys), judged) if keyed else ()), *frame.tiles]
    return Overview(
        **asdict(replace(frame, tiles=tiles)),
        verdict=_verdict(incidents, states, keyed, judged),
        judged=judged,
        keyed=keyed,
        timed=axis.timed,
        axis=axis.caption,
        span=(min(times), max(times)) if times else None,
        states=STATES,
        keys=keys,
        incidents=incidents,
        drifts=drifts,
        labels=labels,
        unknown=unknown,
        omitted=omitted,
    )


def key_rows(
    held: Mapping[str, KeyRow], incidents: Sequence[IncidentLine], drifts: Sequence[Line]
) -> list[KeyRow]:
    """Every key, the most urgent first, and then by name."""
    rows = {line.key: KeyRow(line.key, "elsewhere") for line in (*incidents, *drifts)}
    rows |= {line.key: KeyRow(line.key, "drifting") for line in drifts if line.end is None}
    rows |= held
    for line in incidents:
        state: State = "silent" if line.kind == "silent" else "incident"
        if line.end is None and rows[line.key].state != "silent":
            rows[line.key] = KeyRow(line.key, state)
    return sorted(rows.values(), key=lambda row: (URGENCY[row.state], row.key))


def _times(lines: Iterable[Line]) -> list[float]:
    return [time for line in lines for time in (line.start, line.end) if time is not None]


def _state_facts(states: Counter[State], keys: int, judged: bool) -> list[Fact]:
    def among(label: str, state: State, tone: Tone, note: str = "") -> Fact:
        found = states[state]
        if not judged and state != "warming":
            return Fact(label, "n/a", "not judged yet")
        note = note or f"of {text.counted(keys, 'key')}"
        return Fact(label, f"{found:,}", note, tone if found else "plain")

    pending = f"and {states['pending']:,} pending" if states["pending"] else ""
    return [
        among("In incident", "incident", "bad"),
        among("Drifting", "drifting", "warn", pending),
        among("Silent", "silent", "warn"),
        among("Not judged yet", "warming", "plain"),
    ]


def _verdict(lines: list[IncidentLine], states: Counter[State], keyed: bool, judged: bool) -> Fact:
    if not judged:
        note = "Scoring starts once enough events have shown what is normal."
        return Fact("Not judged yet", note=note if states else "No event has come.")
    ends = [line.end for line in lines if line.kind != "silent"]
    still_open, closed = ends.count(None), len(ends) - ends.count(None)
    if still_open:
        label = text.counted(still_open, "open incident") + f", {closed:,} closed" * bool(closed)
    else:
        label = f"{text.counted(closed, 'incident')}, none open" if closed else "No incidents"
    caveats = [
        f"{_subject(states[state], keyed)} {caveat}."
        for state, caveat in _CAVEATS.items()
        if states[state]
    ]
    return Fact(label, note=" ".join(caveats), tone="bad" if still_open else "plain")


def _subject(count: int, keyed: bool) -> str:
    return "The stream is" if not keyed else "1 key is" if count == 1 else f"{count:,} keys are"

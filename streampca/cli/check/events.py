"""What `check` makes of the newest events: whether the config reads them, and reads them right."""

from collections import Counter
from collections.abc import Generator
from typing import Literal

import numpy as np

from streampca.cli.sampling import TopicSample
from streampca_connectors.batch import Batch
from streampca_connectors.files.names import listed
from streampca_connectors.formats import METRIC_FORMATS, EventSettings, Samples
from streampca_connectors.inference.pooling import pooled_columns, pooled_series, summed

Level = Literal["ok", "note", "FAULT"]
type Step[T] = Generator[tuple[Level, str], None, T]  # findings, and then what was learned
type Findings = Step[None]

FAULTY_SHARE = 0.5  # of rejects: above it the config is more likely to be wrong than the events
NAMED = 5  # features in one line
MANY_KEYS = 500

ADVICE = {
    "malformed": "check events.format",
    "no_features": "check events.features",
    "not_a_number": "check events.features",
    "bad_time": "check events.time and events.time_unit",
    "bad_key": "check events.key",
    "unknown_schema": "check events.registry",
}
SEE_INIT = "`streampca init` lists the fields of a topic"
JOIN = "`streampca init` writes a config that joins them, or events.where selects one"


def _keys_in(decoded: Batch | Samples) -> set[str]:
    if isinstance(decoded, Samples):
        return {decoded.catalogue.keys[code] for code in np.unique(decoded.codes).tolist()} - {""}
    return set(decoded.keys or ())


def event_findings(
    sample: TopicSample, decoded: Batch | Samples, events: EventSettings, features: tuple[str, ...]
) -> Findings:
    total, used, rejects = len(sample), len(np.unique(decoded.positions)), decoded.rejects
    examples = {reject.reason: reject.detail for reject in rejects}
    level: Level = "FAULT" if len(rejects) > FAULTY_SHARE * (len(rejects) + used) else "note"
    for reason, count in Counter(reject.reason for reject in rejects).most_common():
        advice = f": {ADVICE[reason]}" if reason in ADVICE else ""
        yield level, f"{count} of {total} records are {reason}{advice} ({examples[reason]!r})"
    if not used:
        if not rejects:
            settings = "events.features and events.where" if events.joining else "events.where"
            yield "FAULT", f"all {total} records are tombstones or left out: check {settings}"
        return
    keys = _keys_in(decoded)
    yield "ok", f"events: {used} of the newest {total} records" + f", {len(keys)} keys" * bool(keys)
    if absent := [features[at] for at in np.flatnonzero(~_present(decoded, len(features)))]:
        names = listed(absent, NAMED)
        yield "FAULT", f"no sampled event has {names}: check events.features; {SEE_INIT}"
    if len(keys) == len(decoded) > MANY_KEYS:
        advice = "events.key should name a source, not an event"
        yield "note", f"every sampled event has its own key: {advice}"
    yield from _pooling(sample, decoded, events)


def _present(decoded: Batch | Samples, width: int) -> np.ndarray:
    if isinstance(decoded, Batch):
        return ~np.isnan(decoded.values).all(axis=0)
    return np.isin(np.arange(width), np.array(decoded.catalogue.columns)[decoded.codes])


def _pooling(sample: TopicSample, decoded: Batch | Samples, events: EventSettings) -> Findings:
    join = events.join
    if events.format not in METRIC_FORMATS and not (join and join.name):
        _, cells = sample.cells(events.format, events.registry)
        if fault := pooled_columns(cells, events):
            yield "FAULT", f"{fault}: {JOIN}"
    elif isinstance(decoded, Samples) and join and join.name and (fault := pooled_series(decoded)):
        yield "FAULT", f"{fault}: add the field that tells them apart to events.join.labels"
    if isinstance(decoded, Samples) and (sums := summed(decoded.catalogue)):
        advice = "a label in braces selects one" if events.key else "events.key may be missing"
        yield "note", f"these are sums of several series: {listed(sums, NAMED)}; {advice}"

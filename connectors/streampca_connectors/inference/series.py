"""Samples of metrics: their key, their step, and which series become features."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import replace
from difflib import get_close_matches
from statistics import median

import numpy as np
from numpy.typing import NDArray

from streampca_connectors.errors import ConnectorError, SettingsError
from streampca_connectors.files.names import listed, resolve
from streampca_connectors.files.spool import recoded
from streampca_connectors.formats import EventSettings, JoinSettings, Samples, Series, selectors
from streampca_connectors.formats.metrics.samples import Catalogue, label_name
from streampca_connectors.inference.choices import Inference, Overrides
from streampca_connectors.inference.columns import FEW
from streampca_connectors.inference.features import choose_features
from streampca_connectors.inference.pooling import summed
from streampca_connectors.inference.preparation import Readings, preparation
from streampca_connectors.inference.sources import PLACES, is_surely_source, source_rank
from streampca_connectors.values import key_of

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_USUAL_STEPS = np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 86400])
_STALE_STEPS = 3  # of the slowest metric, for which its value holds
_DEFAULT_STALE = 300  # seconds


def infer_series(shape: EventSettings, samples: Samples, asked: Overrides) -> Inference:
    """`shape` says how the samples were read, and their catalogue has every series."""
    if not (series := samples.catalogue.series):
        advice = ": check --where" if asked.where else ""
        raise ConnectorError(f"the sample holds no numeric series{advice}")
    if asked.key is None:
        key = _find_key(series, pooled=asked.pooled)
    else:
        key = tuple(_known_label(series, name) for name in asked.key)
    keyed = [s for s in series if key_of([dict(s.labels).get(name) for name in key]) is not None]
    if asked.features is None:
        features, left_out = choose_features(keyed, key)
        keyless = sorted({each.name for each in series} - {each.name for each in keyed})
        left_out |= dict.fromkeys(keyless, f"has no {listed(key)}")
    else:
        features, left_out = [_known_metric(series, name) for name in asked.features], {}
    events = replace(shape, features=tuple(features), key=key[0] if len(key) == 1 else key)

    catalogue = Catalogue(events)
    samples = recoded(samples, catalogue)  # as the join will get them
    rows = _rows_by_feature(samples)
    readings = {n: Readings.of(samples.values[at], samples.codes[at]) for n, at in rows.items()}
    clocks = [Readings.of(samples.times[at], samples.codes[at]) for at in rows.values()]
    join, notes = _timing(shape.joining or JoinSettings(), clocks, asked.every)

    pairs = zip(catalogue.columns, catalogue.series, strict=True)
    kinds = {features[column]: each.kind for column, each in pairs if each.kind != "untyped"}
    rates, logs = preparation(readings, {name: kind == "counter" for name, kind in kinds.items()})
    logs = tuple(name for name in logs if kinds.get(name) != "mean")  # their values are sums
    found = Inference(replace(events, join=join), asked, left_out, notes=notes + _sums(catalogue))
    found.prepare(rates, logs)
    found.constant = [name for name, each in readings.items() if each.is_constant()]
    return found


def _rows_by_feature(samples: Samples) -> dict[str, NDArray[np.intp]]:
    """The places of each feature's samples, in time order."""
    features = samples.catalogue.features
    columns = np.array(samples.catalogue.columns, np.intp)[samples.codes]
    order = np.lexsort((samples.times, columns))
    ends = np.searchsorted(columns[order], np.arange(1, len(features)))
    return dict(zip(features, np.split(order, ends), strict=True))


def _sums(catalogue: Catalogue) -> list[str]:
    selected = {each.name for each in map(Series.parse, catalogue.features) if each.labels}
    rests = [name for name in catalogue.features if name in selected]
    sums = {
        "Sums of the series that no other feature selects": rests,
        "Sums of several series": [name for name in summed(catalogue) if name not in rests],
    }
    return [f"{what}: {listed(names)}" for what, names in sums.items() if names]


def has_enough_steps(samples: Samples) -> bool:
    """Whether most series have enough samples to show their step, and whether they are counters."""
    counts = np.bincount(samples.codes)
    return bool(len(samples) and np.median(counts[counts > 0]) > FEW)


def _known_label(series: Sequence[Series], name: str) -> str:
    labels = dict.fromkeys((label for each in series for label, _ in each.labels), ())
    try:
        return resolve(labels, label_name(name))
    except SettingsError:
        raise SettingsError(f"no label is named {name!r}: there are {listed(labels)}") from None


def _known_metric(series: Sequence[Series], selector: str) -> str:
    names = dict.fromkeys(each.name for each in series)
    if (name := Series.parse(selector).name) not in names:
        near = get_close_matches(name, names, 3)
        advice = f"did you mean {listed(near)}?" if near else f"there are {listed(names)}"
        raise SettingsError(f"no metric is named {name!r}: {advice}")
    return selector


def _find_key(series: Sequence[Series], *, pooled: bool) -> tuple[str, ...]:
    """The label that is called like a source, or else one whose values share the same metrics."""
    metrics: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for each in series:
        for label, value in each.labels:
            metrics[label][value].add(each.name)
    counts = Counter(label for each in series for label, _ in each.labels)
    common = [label for label, count in counts.items() if 2 * count >= len(series)]
    names = len({each.name for each in series})

    def is_source(label: str) -> bool:
        if is_surely_source(label):
            return True
        shared = median(len(found) for found in metrics[label].values()) > names / 2
        is_telling = names > 1 or source_rank(label) is not None
        return len(metrics[label]) > 1 and counts[label] == len(series) and shared and is_telling

    def rank(label: str) -> tuple[float, int]:
        found = source_rank(label)
        return np.inf if found is None else found, -len(metrics[label])

    if not (sources := list(filter(is_source, common))):
        return ()
    key = (min(sources, key=rank),)
    features = selectors(series, key)
    if pooled and len(features) == 1:  # one metric of many hosts: the hosts are the features
        return ()
    places = [label for label in common if PLACES.fullmatch(label) and label not in key]
    for label in places:
        if counts[label] == len(series) and len(selectors(series, (label, *key))) < len(features):
            return (label, *key)
    return key


def _timing(
    join: JoinSettings, clocks: list[Readings], every: str | None
) -> tuple[JoinSettings, list[str]]:
    """The step of the faster metrics. A low quantile is not misled by the holes in a sample."""
    gaps = [clock.steps().values for clock in clocks]
    steps = [np.quantile(g[g > 0], 0.25, method="lower") for g in gaps if np.any(g > 0)]
    if not steps:
        note = f"No series has two samples yet, so the step is a guess: {join.every}"
        return replace(join, every=every or join.every), [] if every else [note]
    stale = _STALE_STEPS * _rounded(max(steps))
    step = _rounded(np.quantile(steps, 0.25, method="lower"))
    join = replace(join, every=every or _duration(step))
    join = replace(join, stale=_duration(stale)) if stale > _DEFAULT_STALE else join
    twice = sum(np.count_nonzero(g == 0) for g in gaps) / sum(map(len, gaps))
    note = f"{twice:.0%} of the samples repeat a series and time, and only one of each is used."
    return join, [note] if twice > 0.05 else []


def _rounded(seconds: float) -> float:
    """A usual step if one is near, or else two digits.

    >>> _rounded(59.2), _rounded(0.2504), _rounded(44.96)
    (60.0, 0.25, 45.0)
    """
    near = _USUAL_STEPS[np.abs(seconds / _USUAL_STEPS - 1) < 0.1]
    if seconds % 60 == 0:
        return float(seconds)
    return float(near[0]) if len(near) else max(float(f"{seconds:.2g}"), _UNITS["ms"])


def _duration(seconds: float) -> str:
    """A step as a config writes it.

    >>> _duration(120), _duration(90), _duration(0.25)
    ('2m', '90s', '250ms')
    """
    unit = next((name for name, size in _UNITS.items() if seconds % size == 0), "ms")
    return f"{round(seconds / _UNITS[unit])}{unit}"

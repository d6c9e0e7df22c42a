"""Samples of metrics: their key, their step, and which series become features."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import replace
from difflib import get_close_matches
from statistics import median

import numpy as np

from streampca_connectors.errors import ConnectorError, SettingsError
from streampca_connectors.files.names import listed, resolve
from streampca_connectors.formats import EventSettings, JoinSettings, Samples, Series, selectors
from streampca_connectors.formats.metrics.samples import Catalogue, label_name
from streampca_connectors.inference.choices import Inference, Overrides
from streampca_connectors.inference.columns import FEW
from streampca_connectors.inference.features import choose_features
from streampca_connectors.inference.pooling import summed
from streampca_connectors.inference.preparation import Readings, preparation
from streampca_connectors.inference.sources import PLACES, is_surely_source, source_rank

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_USUAL_STEPS = np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 86400])
_STALE_STEPS = 3  # of the slowest metric, for which its value holds
_DEFAULT_STALE = 300  # seconds


def infer_series(shape: EventSettings, samples: Samples, asked: Overrides) -> Inference:
    """`shape` says how the samples were read, and their catalogue has every series."""
    if not (series := samples.catalogue.series):
        raise ConnectorError(
            "the sample holds no numeric series" + " that --where wants" * bool(asked.where)
        )
    labels = dict.fromkeys((name for each in series for name, _ in each.labels), ())
    if asked.key is None:
        key = _find_key(series, pooled=asked.pooled)
    else:
        key = tuple(_label(labels, name) for name in asked.key)
    keyed = [each for each in series if all(dict(each.labels).get(name) for name in key)]
    left_out = {s.name: f"has no {listed(key)}" for s in set(series).difference(keyed)}
    if asked.features is None:
        features, dropped = choose_features(keyed, key)
        left_out = dict(sorted(left_out.items())) | dropped
    else:
        features, left_out = [_known(series, selector) for selector in asked.features], {}
    events = replace(shape, features=tuple(features), key=key[0] if len(key) == 1 else key or None)

    # From here on, the samples are as the join will get them.
    catalogue = Catalogue(events)
    codes = {each: catalogue.code(each) for each in keyed}
    columns = np.array(
        [-1 if (c := codes.get(s, -1)) < 0 else catalogue.columns[c] for s in series]
    )
    order = np.argsort(samples.times, kind="stable")
    order = order[np.argsort(columns[samples.codes[order]], kind="stable")]
    ends = np.searchsorted(columns[samples.codes[order]], np.arange(len(features) + 1))
    rows = {name: order[ends[at] : ends[at + 1]] for at, name in enumerate(features)}
    readings = {n: Readings.of(samples.values[at], samples.codes[at]) for n, at in rows.items()}
    gaps = [
        Readings.of(samples.times[at], samples.codes[at]).steps().values for at in rows.values()
    ]

    kinds = {
        features[c]: each.kind for c, each in zip(catalogue.columns, catalogue.series, strict=True)
    }
    declared = {name: kind == "counter" for name, kind in kinds.items() if kind != "untyped"}
    rates, logs = preparation(readings, declared)
    join, notes = _timing(shape.joining or JoinSettings(), gaps, asked.every)
    selected = {each.name for each in map(Series.parse, features) if each.labels}
    if rest := [name for name in features if name in selected]:
        notes.append(f"Sums of the series that no other feature selects: {listed(rest)}")
    if sums := [name for name in summed(catalogue) if name not in rest]:
        notes.append(f"Sums of several series: {listed(sums)}")
    if rates and asked.pooled:
        notes.append(f"Ever rising, so better used as a rate: {listed(rates)}")
    events = replace(
        events,
        join=join,
        rates=rates if asked.rates is None else asked.rates,
        logs=tuple(n for n in logs if kinds[n] != "mean") if asked.logs is None else asked.logs,
    )
    moves = {name: found.steps().values for name, found in readings.items()}
    constant = [name for name, steps in moves.items() if len(steps) >= FEW and not steps.any()]
    return Inference(events, asked, left_out, constant, notes)


def has_enough_steps(samples: Samples) -> bool:
    """Whether most series have enough samples to show their step, and whether they are counters."""
    counts = np.bincount(samples.codes)
    return bool(len(samples) and np.median(counts[counts > 0]) > FEW)


def _label(labels: dict[str, tuple[()]], name: str) -> str:
    try:
        return resolve(labels, label_name(name))
    except SettingsError:
        raise SettingsError(f"no label is named {name!r}: there are {listed(labels)}") from None


def _known(series: Sequence[Series], selector: str) -> str:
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
    join: JoinSettings, gaps: list[np.ndarray], every: str | None
) -> tuple[JoinSettings, list[str]]:
    """The step of the faster metrics. A low quantile is not misled by the holes in a sample."""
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
    if len(near) or seconds % 60 == 0:
        return float(near[0] if len(near) and seconds % 60 else seconds)
    return max(float(f"{seconds:.2g}"), _UNITS["ms"])


def _duration(seconds: float) -> str:
    """
    >>> _duration(120), _duration(90), _duration(0.25)
    ('2m', '90s', '250ms')
    """
    unit = next((name for name, size in _UNITS.items() if seconds % size == 0), "ms")
    return f"{round(seconds / _UNITS[unit])}{unit}"

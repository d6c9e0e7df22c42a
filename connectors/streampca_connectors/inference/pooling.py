"""Whether settings would put the values of different metrics into one feature."""

from collections import Counter, defaultdict

import numpy as np

from streampca_connectors.files import CellSample
from streampca_connectors.files.names import listed
from streampca_connectors.formats import Catalogue, EventSettings, Samples
from streampca_connectors.formats.metrics.samples import label_name
from streampca_connectors.inference.choices import Overrides
from streampca_connectors.inference.columns import TEXT, Columns, columns_for
from streampca_connectors.inference.long import find_join
from streampca_connectors.inference.sources import PLACES, is_surely_source
from streampca_connectors.inference.wide import time_column

_CLASHING = 0.05  # of the samples. A few may be a producer's retries


def pooled_columns(sample: CellSample, events: EventSettings) -> str | None:
    """For events that are taken as rows: a feature that is several metrics of one key, if any."""
    columns = columns_for(sample, events.where)
    keys = columns.groups(*events.key_parts).tolist()
    naming = [name for name in _naming(columns, events) if name not in events.key_parts]
    for feature in (name for name in events.numeric_features if name in columns.numbers):
        rows = np.flatnonzero(~np.isnan(columns.numbers[feature])).tolist()
        for name in naming:
            seen: dict[int, set[str]] = defaultdict(set)
            for row in rows:
                seen[keys[row]].add(str(columns.cells[name][row]))
            if len(values := max(seen.values(), key=len, default=set())) > 1:
                shown = listed(sorted(values), 4)
                return f"{feature} pools different metrics, whose {name} is {shown}"
    return None


def _naming(columns: Columns, events: EventSettings) -> list[str]:
    """The columns that say what was measured. To pool what several hosts measured is a choice."""
    tags = [name for name in columns.of_kind(TEXT) if label_name(name) != name]
    if "name" in columns.cells and any(name.startswith("fields.") for name in columns.cells):
        names, labels = ["name"], tags  # Telegraf's JSON
    elif join := find_join(columns, events.time or time_column(columns), Overrides()):
        names, labels = list(join.name_fields), list(join.labels)
    else:
        return []
    places = [n for n in labels if is_surely_source(n) or PLACES.fullmatch(n)]
    # Of several such columns only the best names the source: beside a host, a device is its disk.
    return names + [n for n in labels if n not in places or n.endswith("device")]


def summed(catalogue: Catalogue) -> list[str]:
    """The features under which some key has several series."""
    places = Counter(zip(catalogue.keys, catalogue.columns, strict=True))
    columns = sorted({column for (_, column), count in places.items() if count > 1})
    return [catalogue.features[column] for column in columns]


def pooled_series(samples: Samples) -> str | None:
    """For samples: a series that has different values at one time, and so is really several."""
    order = np.lexsort((samples.times, samples.codes))
    codes, times, values = samples.codes[order], samples.times[order], samples.values[order]
    clashes = (np.diff(codes) == 0) & (np.diff(times) == 0) & (np.abs(np.diff(values)) > 0)
    if np.count_nonzero(clashes) <= _CLASHING * len(samples):
        return None
    series = samples.catalogue.series[np.bincount(codes[1:][clashes]).argmax()]
    return f"{listed([str(series)])} pools different metrics, as it has several values at one time"

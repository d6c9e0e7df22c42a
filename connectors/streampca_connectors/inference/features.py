"""Which series become features: one for each, as far as a model for every key stays small."""

import re
from collections import defaultdict
from collections.abc import Sequence

from streampca_connectors.formats import Series, selectors

COMFORTABLE = 64  # features. Past this, the parts of a whole give way to the whole
MOST = 256  # features: a key's memory and its warm-up grow with their number
SHARED = 0.25  # of a metric's keys must have a series, for it to be a feature by itself

_NO_MEASUREMENT = re.compile(r".*_(bucket|created|info)|ALERTS.*|scrape_.*")
_WHOLE = re.compile(r"(cpu-|_)?total|all", re.IGNORECASE)
_CORE = re.compile(r"cpu|core|cpu\.logical_number")  # labels whose series are alike


def choose_features(
    series: Sequence[Series], key: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """Selectors, and the metrics that were left out with the reason."""
    by_name: dict[str, list[Series]] = defaultdict(list)
    for each in series:
        by_name[each.name].append(each)
    left_out = {n: "no measurement" for n in by_name if _NO_MEASUREMENT.fullmatch(n)}
    if len(left_out) == len(by_name):
        left_out = {}
    groups = {name: group for name, group in by_name.items() if name not in left_out}

    def keys(group: Sequence[Series]) -> int:
        return len({tuple(dict(each.labels).get(label) for label in key) for each in group})

    def features(name: str, group: Sequence[Series]) -> dict[str, int]:
        """Series that few keys have, such as a container's interface, are added up."""
        everyone = keys(group)
        found = {selector: keys(some) for selector, some in selectors(group, key).items()}
        shared = {
            selector: count for selector, count in found.items() if count >= SHARED * everyone
        }
        return shared if len(shared) == len(found) else shared | {str(Series(name)): everyone}

    chosen = {name: features(name, group) for name, group in groups.items()}
    if sum(map(len, chosen.values())) > COMFORTABLE:
        for name, group in groups.items():
            if wholes := [s for s in chosen[name] if _is_whole(Series.parse(s))]:
                left_out |= {s: "part of a total" for s in chosen[name] if s not in wholes}
                chosen[name] = {selector: chosen[name][selector] for selector in wholes}
            elif (merged := list(map(_without_core, group))) != group:
                chosen[name] = features(name, list(dict.fromkeys(merged)))
    counts = {selector: count for found in chosen.values() for selector, count in found.items()}
    # The metrics that most keys have come first, and of those the ones with the fewest series.
    sizes = {selector: len(found) for found in chosen.values() for selector in found}
    kept = set(sorted(counts, key=lambda selector: (-counts[selector], sizes[selector]))[:MOST])
    left_out |= {s: f"past {MOST} features: pass --features" for s in counts if s not in kept}
    return [selector for selector in counts if selector in kept], left_out


def _is_whole(selector: Series) -> bool:
    return any(_WHOLE.fullmatch(value) for _, value in selector.labels)


def _without_core(series: Series) -> Series:
    return series._replace(labels=tuple(p for p in series.labels if not _CORE.fullmatch(p[0])))

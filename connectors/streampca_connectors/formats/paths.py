r"""Paths name the fields of an event: `cpu`, `mem.used`, `load[0]`, `disks[1].free`, `emb[0:384]`.

`mem.used` may be a field of an object or one key with a dot in it, and producers write both, so a
path stands for several routes into an event. `\.` is a dot that never leads into an object.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from streampca_connectors.errors import SettingsError
from streampca_connectors.formats.settings import EventSettings
from streampca_connectors.values import MAX_FEATURES

MAX_STEPS = 32  # far deeper than events nest, and far from Python's limit on recursion

Step = str | int  # the key of an object, or a place in an array
Route = tuple[Step, ...]

_DOT = re.compile(r"(?<!\\)\.")
_INDEX = re.compile(r"\[(\d{1,5})\]\Z")
_RANGE = re.compile(r"(.*)\[(\d{0,9}):(\d{1,9})\]", re.DOTALL)


class Field(NamedTuple):
    name: str
    routes: list[Route]  # the most nested first


def field(path: str) -> Field:
    """The routes of a path: nested down to some depth, with the rest as one key.

    >>> field("disks[1].io.read").routes
    [('disks', 1, 'io', 'read'), ('disks', 1, 'io.read'), ('disks[1].io.read',)]
    """
    parts = [part.replace("\\.", ".") for part in _DOT.split(path)]
    nested: Route = ()
    routes: list[Route] = []
    for depth, part in enumerate(parts):
        steps = _steps(part)
        if isinstance(steps[0], str):
            routes.append((*nested, ".".join(parts[depth:])))
        nested += steps
        if len(nested) > MAX_STEPS:
            raise SettingsError(f"events: the path {path[:80]!r} has over {MAX_STEPS} steps")
    return Field(path, list(dict.fromkeys([nested, *reversed(routes)])))


def look_up(event: object, routes: Sequence[Route], absent: object = None) -> Any:
    """What the first route that leads to something finds among dicts and lists."""
    for route in routes:
        found: Any = event
        try:
            for step in route:
                if type(found) not in (dict, list):  # text can be indexed too
                    raise LookupError
                found = found[step]
        except LookupError, TypeError:
            continue
        return found
    return absent


def features(paths: Sequence[str]) -> list[Field]:
    """One field for each feature, with ranges spelled out.

    >>> [feature.name for feature in features(["cpu", "emb[0:2]"])]
    ['cpu', 'emb[0]', 'emb[1]']
    """
    fields: list[Field] = []
    for path in paths:
        for feature in _expand(path):
            if len(fields) == MAX_FEATURES:
                raise SettingsError(f"events.features: the limit is {MAX_FEATURES:,} features")
            fields.append(feature)
    for name, count in Counter(feature.name for feature in fields).items():
        if count > 1:
            raise SettingsError(f"events.features names {name!r} more than once")
    return fields


def numeric_features(settings: EventSettings) -> list[Field]:
    """The features that are not categories, once the lists that refer to features are checked."""
    fields = features(settings.numeric_features)
    names = {feature.name for feature in fields}
    for setting, listed, known in (
        ("rates", settings.rates or (), names),
        ("logs", settings.logs, names),
        ("categories", settings.categories, settings.features),
    ):
        for feature in (feature for path in listed for feature in _expand(path)):
            if feature.name not in known:
                fault = "a category" if feature.name in settings.features else "not in features"
                raise SettingsError(f"events.{setting} names {feature.name!r}, which is {fault}")
    return fields


def _expand(path: str) -> Iterator[Field]:
    if not (match := _RANGE.fullmatch(path)):
        yield field(path)
        return
    array, start, stop = match[1], int(match[2] or 0), int(match[3])
    if not start < stop <= MAX_FEATURES:
        raise SettingsError(
            f"events.features: the range in {path!r} must be [start:stop], "
            f"with start < stop <= {MAX_FEATURES:,}"
        )
    routes = field(array).routes if array else [()]
    for index in range(start, stop):
        yield Field(f"{array}[{index}]", [(*route, index) for route in routes])


def _steps(part: str) -> Route:
    indices: Route = ()
    while len(indices) <= MAX_STEPS and (match := _INDEX.search(part)):
        part, indices = part[: match.start()], (int(match[1]), *indices)
    return (part, *indices) if part or not indices else indices

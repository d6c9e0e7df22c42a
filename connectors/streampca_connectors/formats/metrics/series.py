"""Series, and the selectors that name them as features: `disk.used_percent{path="/"}`."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from sys import intern
from typing import Literal, NamedTuple, Self

from streampca_connectors.errors import SettingsError

type Labels = tuple[tuple[str, str], ...]  # sorted by name

# What the format says of a series. A "delta" is already per second. A "mean" is the running sum of
# a histogram, and comes with its running count.
type SeriesKind = Literal["untyped", "gauge", "counter", "delta", "mean"]

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_BARE = r'[^\s"=,{}!~]+'
_MATCHER = re.compile(rf"\s*({_QUOTED}|{_BARE})\s*=\s*({_QUOTED}|{_BARE})\s*(?:,\s*|\Z)")
_SELECTOR = re.compile(rf"({_QUOTED}|[^{{]+)(?:\{{(.*)\}})?", re.DOTALL)


class Series(NamedTuple):
    """One metric of one thing. As a selector, it stands for every series that has its labels."""

    name: str
    labels: Labels = ()
    kind: SeriesKind = "untyped"

    @classmethod
    def of(cls, name: str, labels: Mapping[str, str], kind: SeriesKind = "untyped") -> Self:
        return cls(name, sorted_labels(labels), kind)

    @classmethod
    def parse(cls, selector: str) -> Self:
        """Read a selector. Quotes are needed only around spaces and punctuation.

        >>> Series.parse('disk.free{path=/, mode="r w"}')
        Series(name='disk.free', labels=(('mode', 'r w'), ('path', '/')), kind='untyped')
        """
        try:
            if not (match := _SELECTOR.fullmatch(selector)) or _MATCHER.sub("", match[2] or ""):
                raise ValueError
            pairs = _MATCHER.findall(match[2] or "")
            labels = {_unquoted(name): _unquoted(value) for name, value in pairs}
            return cls(_unquoted(match[1]), tuple(sorted(labels.items())))
        except ValueError:
            raise SettingsError(
                f'events.features: {selector!r} must look like name or name{{label="value"}}'
            ) from None

    @property
    def id(self) -> int:
        """A signed 64-bit hash of the name and labels, the same in every process."""
        digest = hashlib.blake2b(json.dumps(self[:2]).encode(), digest_size=8).digest()
        return int.from_bytes(digest, signed=True)

    def __str__(self) -> str:
        name = self.name if re.fullmatch(r'[^"{]+', self.name) else _quoted(self.name)
        pairs = ",".join(
            f"{label if re.fullmatch(_BARE, label) else _quoted(label)}={_quoted(value)}"
            for label, value in self.labels
        )
        return f"{name}{{{pairs}}}" if pairs else name


def sorted_labels(labels: Mapping[str, str]) -> Labels:
    """An empty label is the same as none, as in Prometheus."""
    return tuple(sorted((intern(name), intern(text)) for name, text in labels.items() if text))


def selectors(series: Iterable[Series], key: Sequence[str] = ()) -> dict[str, list[Series]]:
    """Short selectors that keep each key's series apart, with the series that each one selects.

    >>> disks = [Series.of("free", {"host": h, "path": p}) for h in "ab" for p in ("/", "/var")]
    >>> list(selectors([*disks, Series.of("load", {"host": "a"})], ["host"]))
    ['free{path="/"}', 'free{path="/var"}', 'load']
    """
    by_name: dict[str, list[Series]] = defaultdict(list)
    for each in series:
        by_name[each.name].append(each)
    found: dict[str, list[Series]] = defaultdict(list)
    for name, group in by_name.items():
        rows = [dict(each.labels) for each in group]
        needed = sorted(_distinguishing(rows, key))
        for each, row in zip(group, rows, strict=True):
            found[str(Series(name, tuple((n, row.get(n, "")) for n in needed)))].append(each)
    return dict(found)


def _distinguishing(rows: list[dict[str, str]], key: Sequence[str]) -> list[str]:
    """Labels that tell these rows apart, given their key.

    Of two that do so equally well, the one with fewer values is shared by more keys: all hosts have
    the same paths, on differently named devices.
    """

    def distinct(names: Sequence[str]) -> int:
        return len({tuple(row.get(name, "").strip() for name in names) for row in rows})

    names = sorted({name for row in rows for name in row}.difference(key))
    chosen: list[str] = []
    wanted = distinct([*key, *names])
    while distinct([*key, *chosen]) < wanted:
        chosen.append(
            max(names, key=lambda n: (distinct([*key, *chosen, n]), -distinct([n]), n == "path"))
        )
    return chosen


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _unquoted(text: str) -> str:
    return str(json.loads(text)) if text.startswith('"') else text

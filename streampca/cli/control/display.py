"""What `streampca inspect` prints for people. Plain lines, since there may be 10,000 of them."""

from collections.abc import Iterator, Sequence
from itertools import islice

from rich.filesize import decimal

from streampca.cli.control.contents import Contents, Key, Level
from streampca.records import IncidentRecord
from streampca.views import wording
from streampca.views.text import counted, moment, name, number, printable

FEATURES_IN_A_ROW = 3
LISTED_INCIDENTS = 10
DETAILED_UP_TO = 16  # partitions of one key


def lines(contents: Contents) -> Iterator[str]:
    keys, names = contents.keys, {key.key for key in contents.keys}
    yield f"{contents.source}: format {contents.format}, {decimal(contents.size)}"
    for freeze in contents.freezes:
        whom = "Every key" if freeze.key is None else name(freeze.key)
        yield f"{whom} is frozen until {_when(freeze.until)} UTC"
    if contents.partitions:
        rows = [
            [f"{figure:,}" for figure in (p.partition, p.position or 0, p.keys)] + [decimal(p.size)]
            for p in contents.partitions
        ]
        yield ""
        yield from _table(["partition", "position", "keys", "size"], rows)
    if deferred := max((p.deferred_commands for p in contents.partitions), default=0):
        yield f"{counted(deferred, 'command')} will be obeyed on catching up with the input."
    if len(names) == 1 and len(keys) <= DETAILED_UP_TO:
        for key in keys:
            yield ""
            yield from _detail(key, in_worker=bool(contents.partitions))
    elif keys:
        yield ""
        yield from _overview(keys)
    yield ""
    yield f"{counted(len(names), 'key')}. Times are UTC." + " --key shows more." * (len(names) > 1)


def _overview(keys: Sequence[Key]) -> Iterator[str]:
    """The keys that need a look come last, where a terminal leaves them in sight."""
    head = [
        "key",
        "warm-up",
        "events",
        "last seen",
        "limit",
        "levels",
        "calendar",
        "usual",
        "state",
    ]
    rows = [
        [
            name(key.key or "", 40),
            f"{key.warm_up:.0%}",
            f"{key.events:,}",
            _when(key.last_seen or key.time),
            number(key.limit),
            str(len(key.levels)),
            f"{key.calendar:.0%}",
            ", ".join(
                f"{name(feature, 20)} {number(value)}"
                for feature, value in islice(key.usual.items(), FEATURES_IN_A_ROW)
            ),
            "; ".join(_states(key)) or "normal",
        ]
        for key in sorted(
            keys, key=lambda key: (bool(key.incident or key.silence), key.drift.detected)
        )
    ]
    return _table(head, rows)


def _states(key: Key) -> Iterator[str]:
    if key.warm_up < 1:
        yield "warming up"
    for record in filter(None, (key.incident, key.silence)):
        yield f"incident {record.id}: {wording.what(record)}"
    if key.drift.detected:
        yield f"drift: {wording.changes(key.drift.details, key.drift.features)}"
    if key.frozen_until:
        yield "frozen"


def _detail(key: Key, in_worker: bool) -> Iterator[str]:
    place = "restored, awaiting an event" if key.partition is None else f"partition {key.partition}"
    yield name(key.key or "the stream") + f" ({place})" * in_worker
    drift = wording.changes(key.drift.details, key.drift.features)
    opened = [_incident(record) for record in (key.incident, key.silence) if record]
    facts = [
        ["warm-up", f"{key.warm_up:.0%}"],
        ["events", f"{key.events:,}, the latest dated {_when(key.time)}"],
        *([["last seen", _when(key.last_seen)]] if key.last_seen else []),
        ["limit", number(key.limit)],
        ["calendar", f"{key.calendar:.0%} of the week"],
        *(["level", _level(level)] for level in key.levels),
        *(["incident", line] for line in opened or ["none open"]),
        ["drift", f"{drift}, since {_when(key.drift.since)}" if key.drift.detected else "none"],
        ["freeze", f"until {_when(key.frozen_until)}" if key.frozen_until else "none"],
    ]
    closed = [each for each in key.incidents or () if each.end is not None]
    facts += (["earlier", _incident(each)] for each in closed[::-1][:LISTED_INCIDENTS])
    yield from _table(facts[0], facts[1:])
    yield ""
    rows = [[name(f, 60), number(x), number(key.spread.get(f))] for f, x in key.usual.items()]
    yield from _table(["feature", "usual", "spread"], rows)


def _level(level: Level) -> str:
    moves = (f"{f} {'+' * (x > 0)}{number(x)}" for f, x in level.offsets.items() if x)
    text = "the current one" if level.current else f"another, at {', '.join(moves)}"
    return text + " (accepted)" * level.permanent


def _incident(record: IncidentRecord) -> str:
    end = "" if record.end is None else f" to {_when(record.end)}, {record.outcome}"
    return f"{record.id}: {wording.what(record)}, from {_when(record.start)}{end}"


def _when(time: float | None) -> str:
    """A monitor that was given no times counts rows, which are far fewer than today's seconds."""
    return "n/a" if time is None else moment(time, timed=1e8 < time < 1e11)


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    for row in (head, *rows):
        yield printable("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())

"""Many monitors at once: one for each key of a stream, or for each part of one key's events."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from streampca.dicts import RowReader
from streampca.model import Model
from streampca.monitor.batch import Batch
from streampca.monitor.monitor import Monitor
from streampca.monitor.pooling import pool
from streampca.monitor.scores import Scores
from streampca.monitor.settings import Settings
from streampca.monitor.stack.block import USUAL, Note
from streampca.monitor.stack.stack import Slot, Stack, shared_names
from streampca.summaries.memory import most_components
from streampca.threads import single_threaded


@single_threaded
def process_by_key(
    monitors: Mapping[str, Monitor],
    keys: Sequence[str],
    X: Any,
    t: Any = None,
    positions: Any = None,
) -> Scores:
    """`Monitor.process`, where each row goes to `monitors[key]`. All must have the same features.

    The scores are in the order of the rows. Monitors with the same settings come to share their
    arrays, so that a batch costs little more for each key that it has. Use them on one thread.
    """
    distinct = dict.fromkeys(keys)
    if not distinct:
        return Scores((), Batch(np.zeros((0, 0)), None, None))
    chosen = list(map(monitors.__getitem__, distinct))
    reader, batch = chosen[0]._check(X, t, positions)
    if len(keys) != len(batch.values):
        raise ValueError(f"there are {len(keys)} keys for {len(batch.values)} rows")
    codes = np.arange(len(keys))
    if len(distinct) < len(keys):
        numbers = dict(zip(distinct, range(len(distinct)), strict=True))
        kind = np.min_scalar_type(len(distinct))  # numpy sorts short integers in linear time
        codes = np.fromiter(map(numbers.__getitem__, keys), kind, len(keys))

    order, sizes = codes.argsort(kind="stable"), np.bincount(codes)
    learn = ~np.fromiter(map(attrgetter("frozen"), chosen), bool, len(chosen))
    groups = _stacked(chosen, reader, timed=t is not None)
    slots = np.fromiter(map(attrgetter("_slot.index"), chosen), np.intp, len(chosen))
    for stack, members in groups:
        rows = order if len(groups) == 1 else order[np.isin(codes[order], members)]
        batch.run(stack, slots[members], rows, sizes[members], learn[members])
    return Scores(reader.features, batch)


def pooled_model(monitors: Iterable[Monitor]) -> Model | None:
    """One model of what these like monitors have learned, or None if that is under two rows."""
    keys = [monitor._slot for monitor in monitors if monitor._slot]
    return pool(keys) if keys else None


def memory_per_key(n_features: int, **settings: Any) -> int:
    """About how many bytes a trained monitor of a fleet takes."""
    parsed = Monitor(**settings)._settings
    stack = Stack(parsed, ("",) * n_features)
    arrays = sum(
        math.prod(shape) * np.dtype(dtype).itemsize
        for stage in stack.stages.values()
        for _, shape, dtype in stage.layout(n_features).values()
    )
    held, axes = (
        most_components(n_features, parsed.solver, k) for k in (None, parsed.n_components)
    )
    summaries = 65 if parsed.window else 1
    triangle = n_features * (n_features / 2 if held == n_features else 2 * held)
    rows = max(USUAL, min(n_features, 512)) * (n_features + len(Note))
    return int(arrays + 8 * ((summaries + 1) * triangle + (held + axes) * n_features + rows))


def _stacked(monitors: list[Monitor], reader: RowReader, timed: bool) -> list[tuple[Stack, Any]]:
    """Bring like monitors into one stack. Returns each stack, and the places of its members."""
    if None not in (slots := list(map(attrgetter("_slot"), monitors))):
        stacks = set(map(attrgetter("stack"), slots))
        if len(stacks) == 1 and (stack := stacks.pop()).names == reader.features:
            return [(stack, slice(None))]

    alike: dict[Settings, list[int]] = defaultdict(list)
    for place, monitor in enumerate(monitors):
        if monitor._reader.features not in ((), reader.features) and place:
            raise ValueError("the monitors have different features: give each the same `features`")
        alike[monitor._settings].append(place)
    for places in alike.values():
        monitors[places[0]]._check_timed(timed)
    for monitor in monitors:
        if monitor._reader.features != reader.features:
            monitor._revise(reader, monitor._settings)
    return [
        (_unite([monitors[place] for place in places], reader.features), np.array(places))
        for places in alike.values()
    ]


def _unite(monitors: list[Monitor], names: tuple[str, ...]) -> Stack:
    """Move these like monitors into the largest stack that any of them is in."""
    stacks = Counter(monitor._slot.stack for monitor in monitors if monitor._slot)
    stack = max(stacks, key=attrgetter("used"), default=None)
    stack = stack or Stack(monitors[0]._settings, shared_names(names))
    moving = [(m, m._slot) for m in monitors if m._slot and m._slot.stack is not stack]
    new = [monitor for monitor in monitors if not monitor._slot]
    stack.reserve(len(moving) + len(new))
    while moving:  # a few at a time, so that the stacks that they leave are freed on the way
        some, moving = moving[:256], moving[256:]
        for (monitor, _), index in zip(some, stack.gather([slot for _, slot in some]), strict=True):
            monitor._slot = Slot(stack, int(index))
    for monitor, index in zip(new, stack.add(len(new)).tolist() if new else (), strict=True):
        monitor._slot = Slot(stack, index)
    return stack

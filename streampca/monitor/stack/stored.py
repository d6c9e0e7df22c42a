"""One key to and from its stored structs."""

from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import asdict, astuple, replace

from streampca.dicts import RowReader
from streampca.inputs import Floats
from streampca.model import Model
from streampca.monitor.baseline.levels import LEVELS, Change
from streampca.monitor.incidents.episode import Episode
from streampca.monitor.incidents.history import Closed
from streampca.monitor.incidents.sample import Sample
from streampca.monitor.results import Blame, Incident, Series, Sketch
from streampca.monitor.settings import Settings
from streampca.monitor.stack import upgrade
from streampca.monitor.stack.block import Note
from streampca.monitor.stack.records import restore_stage, stage_state
from streampca.monitor.stack.stack import Slot, Stack, shared_names
from streampca.state import monitor as state
from streampca.state import pack, reading, unpack
from streampca.state.arrays import check_shapes
from streampca.state.monitor import StageState
from streampca.state.summaries import SpanState
from streampca.summaries.covariance import FullScatter
from streampca.summaries.span import Span
from streampca.summaries.stored import memory_state, restore_memory, restore_span, span_state
from streampca.summaries.svd import LowRankScatter

# A column of objects is not in its stage's record. It has a field of its own, or is made anew.
STORED_APART = {
    *("block.values", "block.notes", "correlation.scatter", "plain.scatter"),
    *("evidence.episode", "history.closed", "pca.memory", "pca.model"),
}
DERIVED = {"correlation.gaussian", "plain.gaussian", "pca.table", "drift.verdict"}

_SLOW, _FAST = (
    [
        field.name
        for field in msgspec.structs.fields(part)
        if field.type in (StageState, StageState | None)
    ]
    for part in (state.Learned, state.Fast)
)
_MISMATCH = "its two parts were saved at different times"


class Stored(NamedTuple):
    settings: Settings
    reader: RowReader
    slot: Slot | None


def whole(key: Stored) -> bytes:
    return pack(state.KIND, state.MonitorState(_slow(key), _fast(key.slot)))


def slow_part(key: Stored) -> bytes:
    return pack(state.SLOW_KIND, _slow(key))


def fast_part(key: Stored) -> bytes:
    return pack(state.FAST_KIND, _fast(key.slot))


@reading(state.KIND)
def read_whole(data: bytes | memoryview) -> Stored:
    found = unpack(state.KIND, data, state.MonitorState, _upgraded)
    return _restored(found.slow, found.fast)


@reading(state.KIND)
def read_parts(slow: bytes | memoryview, fast: bytes | memoryview) -> Stored:
    optional: Any = state.Fast | None
    return _restored(
        unpack(state.SLOW_KIND, slow, state.Slow), unpack(state.FAST_KIND, fast, optional)
    )


def _upgraded(old: Any) -> state.MonitorState:
    key = Stored(*upgrade.from_format_1(old))
    return state.MonitorState(_slow(key), _fast(key.slot))


def _slow(key: Stored) -> state.Slow:
    learned = None
    if key.slot:
        stack, slot = key.slot.stack, key.slot.index
        stages: dict[str, Any] = {name: stage_state(stack.stages[name], slot) for name in _SLOW}
        if not stack.calendar.days[slot].any():
            stages["calendar"] = None
        held, model = stack.correlation.scatter[slot], stack.pca.model[slot]
        plain = stack.plain.scatter[slot]
        fields = state.ModelState.__struct_fields__
        learned = state.Learned(
            **stages,
            scatter=_scatter_state(held),
            plain_scatter=None if plain is held else _scatter_state(plain),
            memory=memory_state(stack.pca.memory[slot]),
            model=model and state.ModelState(*(getattr(model, name) for name in fields)),
            closed=list(map(_closed_state, stack.history.closed[slot] or ())),
        )
    return state.Slow(_settings_state(key.settings), key.reader.features, key.reader.fixed, learned)


def _fast(key: Slot | None) -> state.Fast | None:
    if not key:
        return None
    stack, slot, stored = key.stack, key.index, None
    if episode := stack.evidence.episode[slot]:
        fields = asdict(episode)
        fields |= {
            name: state.SampleState(*fields[name]) for name in ("before", "during", "steady")
        }
        if episode.steady is episode.during:
            fields["steady"] = None
        stored = state.EpisodeState(**fields)
    return state.Fast(
        revision=int(stack.history.revision[slot]),
        **{name: stage_state(stack.stages[name], slot) for name in _FAST},
        values=memoryview(bytes(stack.block.values[slot])),
        notes=memoryview(bytes(stack.block.notes[slot])),
        episode=stored,
    )


def _restored(slow: state.Slow, fast: state.Fast | None) -> Stored:
    settings, names, learned = _settings(slow.settings), shared_names(slow.features), slow.learned
    reader = RowReader.given(names) if slow.fixed else RowReader(names)
    if learned is None and fast is None:
        return Stored(settings, reader, None)
    if learned is None or fast is None:
        raise ValueError(_MISMATCH)
    stack, width = Stack(settings, names), len(names)
    stack.used = stack.capacity = 1
    for part, stages in ((learned, _SLOW), (fast, _FAST)):
        for name in stages:
            if found := getattr(part, name):
                restore_stage(stack.stages[name], found)
    if fast.revision != stack.history.revision[0]:
        raise ValueError(_MISMATCH)

    memory = stack.pca.memory[0] = restore_memory(learned.memory, width)
    like = memory.template.scatter
    held = stack.correlation.scatter[0] = _scatter(like, learned.scatter, width)
    stack.plain.scatter[0] = (
        _scatter(like, learned.plain_scatter, width) if learned.plain_scatter else held
    )
    stack.refresh_gaussians(np.zeros(1, np.intp))
    if not 0 <= stack.levels.others[0] < LEVELS:
        raise ValueError("it has too many levels")
    if learned.model:
        stack.pca.adopt(0, Model(names, solver=like.solver, **asdict(learned.model)), settings)
    stack.history.closed[0] = tuple(map(_closed, learned.closed))

    length = int(stack.block.length[0])
    sizes = fast.values.nbytes / width, fast.notes.nbytes / len(Note)
    if sizes != (8 * length,) * 2 or length >= stack.block.size[0]:
        raise ValueError("its unfinished block is of the wrong size")
    stack.block.values[0], stack.block.notes[0] = bytearray(fast.values), bytearray(fast.notes)
    stack.evidence.episode[0] = fast.episode and _episode(fast.episode, width)
    if stack.evidence.active[0] != bool(fast.episode):
        raise ValueError("its episode is missing")
    return Stored(settings, reader, Slot(stack, 0))


def _scatter_state(held: FullScatter | LowRankScatter) -> list[Floats]:
    return [held.rows, held.squares] if isinstance(held, LowRankScatter) else [held.packed]


def _scatter(
    like: FullScatter | LowRankScatter, arrays: list[Floats], width: int
) -> FullScatter | LowRankScatter:
    if isinstance(like, FullScatter):
        check_shapes(like.packed.shape, *arrays)
        return FullScatter(*arrays)
    rows, diagonal = arrays
    check_shapes((len(rows), width), rows)
    check_shapes((width,), diagonal)
    return replace(like, rows=rows, squares=diagonal)


@lru_cache(maxsize=4)
def _settings_state(settings: Settings) -> state.SettingsState:
    values: Any = (span_state(v) if isinstance(v, Span) else v for v in astuple(settings))
    return state.SettingsState(*values)


@lru_cache(maxsize=4)
def _settings(stored: state.SettingsState) -> Settings:
    values: Any = (restore_span(v) if isinstance(v, SpanState) else v for v in astuple(stored))
    return Settings.parse(**Settings(*values).arguments())


def _episode(stored: state.EpisodeState, width: int) -> Episode:
    fields = asdict(stored)
    for name in ("before", "during", "steady"):
        sample = fields[name] = Sample(*astuple(fields[name])) if fields[name] else fields["during"]
        check_shapes((len(sample.times), 3, width), sample.rows)
    check_shapes((2, width), stored.evidence)
    check_shapes((3, width), stored.worst_row)
    return Episode(**fields)


def _closed_state(closed: Closed) -> state.ClosedState:
    fields = asdict(closed.incident)
    sketch = fields.pop("sketch")
    series = {each.feature: np.array(astuple(each)[1:]) for each in sketch.series}
    drawn = {"times": sketch.times, "series": series, "related": sketch.related}
    return state.ClosedState(**fields, **drawn, level=closed.change, runs=closed.runs)


def _closed(stored: state.ClosedState) -> Closed:
    fields = asdict(stored)
    series = (
        Series(name, *map(tuple, rows.tolist())) for name, rows in fields.pop("series").items()
    )
    fields["sketch"] = Sketch(fields.pop("times"), tuple(series), fields.pop("related"))
    fields["blame"] = tuple(Blame(*each) for each in stored.blame)
    level, runs = fields.pop("level"), fields.pop("runs")
    return Closed(Incident(**fields), level and Change(*level), runs)

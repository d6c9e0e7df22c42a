"""Changes that people make to a running Monitor: a new normal, other features, other settings."""

import numpy as np
from msgspec.structs import replace

from streampca.errors import ConfigError
from streampca.inputs import Indices
from streampca.monitor import update
from streampca.monitor.baseline.update import refresh
from streampca.monitor.drift import verdict
from streampca.monitor.drift.figures import subjects
from streampca.monitor.incidents import tracker
from streampca.monitor.incidents.episode import Episode
from streampca.monitor.incidents.history import Closed
from streampca.monitor.pca import memory_for
from streampca.monitor.results import Drift, Incident
from streampca.monitor.settings import Settings
from streampca.monitor.stack.block import Note
from streampca.monitor.stack.stack import Slot, Stack, shared_names
from streampca.summaries.memory import Memory, fork
from streampca.summaries.scatter import take_columns
from streampca.summaries.svd import LowRankScatter


def accept(stack: Stack, slot: int, id: int) -> Incident:
    """Make a level that never expires from the incident with this id, which may have closed."""
    episode: Episode | None = stack.evidence.episode[slot]
    if episode and episode.id == id:
        _accept_episode(stack, slot, episode)
    elif episode:
        tracker.take_in(stack, slot, episode)
    closed: list[Closed] = list(stack.history.closed[slot])
    place = [each.incident.id for each in closed].index(id)
    incident, change, runs = closed[place]
    if incident.outcome != "accepted":
        update.learn(stack, np.array([slot]))  # what is known may change only between blocks
        if change:
            stack.levels.keep(slot, change, float(stack.clock.elapsed[slot]))
        if runs is not None:
            stack.runs.accept(slot, runs)
        closed[place] = Closed(replace(incident, outcome="accepted"), change, runs)
        stack.history.closed[slot] = tuple(closed)
        stack.history.revision[slot] += 1
    return closed[place].incident


def rebaseline(stack: Stack, slot: int) -> Drift:
    """Accept any drift, and an episode that is going on, without waiting for either to last."""
    accepted = verdict.verdict(stack, slot)
    if episode := stack.evidence.episode[slot]:
        _accept_episode(stack, slot, episode)
    verdict.accept(stack, slot, afresh=True)
    stack.history.revision[slot] += 1
    return accepted


def _accept_episode(stack: Stack, slot: int, episode: Episode) -> None:
    tracker.take_in(stack, slot, episode)
    level = tracker.level_of(stack, slot, episode)
    tracker.end(stack, slot, episode, "accepted")
    update.adopt(stack, slot, episode, level, permanent=True)


def revised(old: Slot, names: tuple[str, ...], columns: Indices, settings: Settings) -> Slot:
    """A key with these settings and features, which are at these columns of its own or new (-1).

    Raises a `ConfigError` that names any setting which cannot change, and then changes nothing.
    """
    memory = _reconfigured(old.stack.pca.memory[old.index], old, settings)
    source = Stack(old.stack.settings, old.stack.names)
    source.gather([old])
    stack, slots = Stack(settings, shared_names(names)), np.zeros(1, np.intp)
    stack.add(1)
    for name, stage in stack.stages.items():
        stage.select(source.stages[name], columns)
    stack.pca.memory[0] = memory
    if names != source.names:
        _select(stack, source, columns)
    if settings.duration:  # rows that came without times take the clock's
        times = stack.block.view(0)[1][:, Note.RAW_TIME]
        times[np.isnan(times)] = stack.time(0) or 0.0
    if not settings.calendar:
        stack.calendar.reset(0)
    if settings.alarm_rate != source.settings.alarm_rate:
        stack.limits.place(slots, settings.alarm_rate, stack.smoother.carry, stack.block.learned)
    if (episode := stack.evidence.episode[0]) and episode.id:  # an open incident stays open
        episode.openings.setdefault(
            settings.sensitivity, episode.openings[source.settings.sensitivity]
        )
    if model := stack.pca.model[0]:
        stack.pca.model[0] = None
        stack.pca.decompose(0, stack.names, settings, take_columns(model.components, columns))
    refresh(stack, slots)
    stack.drift.verdict[0] = None
    stack.history.revision[0] += 1
    return Slot(stack, 0)


def _select(stack: Stack, source: Stack, columns: Indices) -> None:
    """Rearrange the state that is not a plain array of features."""
    stack.pca.memory[0].select(columns)
    stack.correlation.scatter[0] = source.correlation.scatter[0].select(columns)
    stack.plain.scatter[0] = source.plain.scatter[0].select(columns)
    stack.block.values[0] = bytearray(take_columns(source.block.view(0)[0], columns, np.nan))
    places = np.full(source.width, -1)
    places[columns[columns >= 0]] = (columns >= 0).nonzero()[0]
    stack.history.leads[0] = np.where(
        stack.history.leads[0] < 0, -1, places[stack.history.leads[0]]
    )
    if closed := stack.history.closed[0]:
        stack.history.closed[0] = tuple(each.select(columns, places) for each in closed)
    if episode := stack.evidence.episode[0]:
        stack.evidence.episode[0] = episode.select(columns)

    before = {frozenset(pair): at for at, pair in enumerate(subjects(source.width)[1:].T.tolist())}
    pairs = subjects(stack.width)[1:]
    pairs = np.where(pairs >= 0, columns[np.maximum(pairs, 0)], pairs).T.tolist()
    figures = np.array([before.get(frozenset(pair), -1) for pair in pairs])
    for name in ("count", "reference", "noise", "swing", "change", "run", "drifted"):
        getattr(stack.drift, name)[0] = take_columns(getattr(source.drift, name)[0], figures, 0)
    stack.drift.raised[0] &= stack.drift.drifted[0].any()
    stack.cluster.reset(0)
    stack.limits.widen(0, source.width)


def _reconfigured(memory: Memory, old: Slot, new: Settings) -> Memory:
    """A copy of the memory that forgets by the new settings."""
    was, held = old.stack.settings, memory.template.scatter
    if new.solver not in ("auto", held.solver):
        raise ConfigError(f"solver cannot become {new.solver!r}: {held.solver!r} learned the state")
    if isinstance(held, LowRankScatter):
        if new.standardize != was.standardize:
            raise ConfigError("standardize cannot change, because the svd solver learned the state")
        if isinstance(new.n_components, int) and new.n_components > held.rank:
            raise ConfigError(f"n_components cannot pass the {held.rank} that the svd solver kept")
    if (new.half_life, new.window) == (was.half_life, was.window):
        return fork(memory)
    changed = memory_for(new, old.stack.width, held.solver)
    if (known := memory.summary).count:
        changed.add(known, old.stack.time(old.index))
    return changed

"""One pass of a file or a topic through the pipeline, and what to tell a person about it."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from streampca.cli import options
from streampca.cli.reading import say
from streampca.cli.score.request import Request
from streampca.cli.score.sources import Source, open_source
from streampca.errors import ConfigError
from streampca.monitor import Monitor
from streampca.monitor.results import Incident
from streampca.pipeline import UNKEYED, MonitorFactory, Pipeline, Scored, Units, joined
from streampca.pipeline.prepare import Preparation
from streampca.records import IncidentRecord, Origin
from streampca.views.text import counted
from streampca.worker.config import Config, load_config, seconds
from streampca.worker.seed import StateFile, load_seed
from streampca_connectors.batch import Reject
from streampca_connectors.files.names import listed
from streampca_connectors.formats import EventSettings

MAX_KEYS = 10_000


@contextmanager
def start(
    request: Request, keep: Sequence[str] = (), sensitivity: str | None = None
) -> Iterator[ScoringRun]:
    """Open the source, and set up the monitors. `sensitivity` overrules every other say on it."""
    options.check_output(request.report, request.source)
    config = load_config(request.config) if request.config else None
    seed = load_seed(request.state) if request.state else {}
    saved = Monitor.from_bytes(next(iter(seed.values()))) if seed else None
    with open_source(request, config, saved, UNKEYED in seed, tuple(keep)) as (source, events):
        yield ScoringRun(request, config, source, events, seed, saved, sensitivity)


class ScoringRun:
    """Bad settings raise on creation."""

    def __init__(
        self,
        request: Request,
        config: Config | None,
        source: Source,
        events: EventSettings,
        seed: Mapping[str, bytes],
        saved: Monitor | None,
        sensitivity: str | None,
    ) -> None:
        self._request, self._config, self._source = request, config, source
        self.events = events
        self.origin: Origin = getattr(source, "origin", Origin())
        self.timed = bool(events.time or events.joining or self.origin.topics)
        settings = (config.model.arguments() if config else {}) | request.monitor_settings()
        self._check_durations(settings)
        like = saved or Monitor()
        self.sensitivity: str = settings.get("sensitivity", like.sensitivity)
        self.timezone: str = settings.get("timezone", like.timezone)
        settings |= {"sensitivity": sensitivity} if sensitivity else {}

        numeric = source.features
        if saved:
            _check_features(events, numeric, saved)
        self._factory = MonitorFactory(events, numeric, settings, seed)
        limit = config.keys.limit * getattr(source, "partitions", 1) if config else MAX_KEYS
        self._limit = request.max_keys or limit
        idle = seconds(config.keys.idle) if config else math.inf
        self.pipeline = Pipeline(self._factory, self._limit, idle)
        self.history = None
        if request.report:
            from streampca.views.history import History

            self.history = History(math.inf)
        self.rows = self._warming = self._anomalies = self._drifts = self._turned_away = 0
        self._incidents = 0
        self._join_notes: list[str] = []

    def batches(self, frozen: bool = False, bar: bool = True) -> Iterator[Scored]:
        pieces, features = self._source.read(bar=bar), self._source.features
        for batch in joined(pieces, self.events, features, self._note_late):
            rejects: list[Reject] = []
            for scored in self.pipeline.process(batch, rejects, {None} if frozen else set()):
                self._check_room(rejects)
                self._count(scored)
                yield scored
            self._check_room(rejects)
            self._turned_away += len(rejects)

    def open_incidents(self) -> Iterator[tuple[str, Incident]]:
        """Each key's incident that lasts to the end, in people's units."""
        for key, monitor in self.pipeline.monitors.items():
            if incident := monitor.status.incident:
                yield key, Units.of(monitor.features).incident(incident)

    def summary(self, incidents: bool = True) -> list[str]:
        monitors, scored = self.pipeline.monitors, self.rows - self._warming
        keys = "" if UNKEYED in monitors else f" of {counted(len(monitors), 'key')}"
        read = f"Read {counted(self.rows, 'row')}{keys}"
        if not scored:
            done = max((monitor.status.warm_up for monitor in monitors.values()), default=0)
            return [*self.notes(), f"{read}: too few to score, as warm-up is only {done:.0%} done."]
        lines = [
            *self.notes(),
            f"{read}: {self._warming:,} warmed up, {scored:,} scored, "
            f"{self._anomalies:,} anomalous ({self._anomalies / scored:.1%}).",
        ]
        if cold := [key for key, monitor in monitors.items() if not monitor.is_warm]:
            lines.append(f"Never scored, for too few rows to learn from: {listed(cold)}.")
        if incidents:
            lines.append(f"Opened {counted(self._incidents, 'incident')}.")
        if self._drifts:
            drifting = {k: m for k, m in monitors.items() if m.drift.detected}
            only = drifting.get(UNKEYED)
            where = map(Units.of(only.features).name, only.drift.features) if only else drifting
            end = f"and lasts to the end in {listed(where)}" if drifting else "and ended"
            lines.append(f"Drift began {counted(self._drifts, 'time')}, {end}.")
        return lines

    def notes(self) -> list[str]:
        """What was read and not scored."""
        turned_away = f"Rejected {counted(self._turned_away, 'row')} of keys past keys.limit."
        return self._join_notes + [turned_away] * bool(self._turned_away)

    def save(self, path: Path) -> None:
        """Keys that were loaded and had no row are saved as they were."""
        trained = {key: monitor.to_bytes() for key, monitor in self.pipeline.monitors.items()}
        StateFile.of({**self._factory.seed, **trained}).save(path)

    def write_report(self, incidents: Iterable[IncidentRecord], **more: Any) -> None:
        """If one was asked for. `more` goes to `score_report`."""
        if not (self.history and (path := self._request.report)):
            return
        from streampca.views.report import score_report

        self.history.add(incidents)
        notes = [*self._source.describe(), *self._source.notes(), *self.notes()]
        title, monitors = Path(self._source.name).name, self.pipeline.monitors
        page = score_report(
            self.history, monitors, title=title, notes=notes, timezone=self.timezone, **more
        )
        path.write_text(page, encoding="utf-8", errors="replace")
        say(f"Wrote {path}")

    def _count(self, scored: Scored) -> None:
        self.rows += len(scored)
        self._warming += int(np.isnan(scored.score).sum())
        self._anomalies += int(scored.anomaly.sum())
        self._drifts += sum(change.event == "began" for change in scored.changes)
        self._incidents += sum(change.event == "opened" for change in scored.incident_changes)
        if self.history:
            self.history.record(scored.scores, scored.keys, scored.times, scored.positions)
            self.history.add(scored.drift_records(self.origin))

    def _check_room(self, rejects: Sequence[Reject]) -> None:
        """A config says what to do at its limit. Without one, so many keys are likely a mistake."""
        if (rejects or self.pipeline.evicted) and (self._request.max_keys or not self._config):
            raise ConfigError(
                f"there are over {self._limit:,} keys: check that --key names what recurs, "
                "such as a host, or raise --max-keys"
            )

    def _check_durations(self, settings: Mapping[str, Any]) -> None:
        for name in ("half_life", "window", "quarantine"):
            value = settings.get(name)
            if not self.timed and isinstance(value, str) and value != "auto":
                if self._config:
                    raise ConfigError(f"{name} is {value}, so a file needs events.time")
                raise ConfigError(f"--{name.replace('_', '-')} {value} needs --time")

    def _note_late(self, late: int) -> None:
        self._join_notes.append(
            f"Left out {counted(late, 'sample')} that came after their rows had closed: "
            "sort the input by time, or raise events.join.lateness."
        )


def _check_features(events: EventSettings, numeric: Sequence[str], saved: Monitor) -> None:
    """A worker would adapt its monitors. For one run, other features are likelier a slip."""
    known = tuple(saved.features or saved.model.features)
    wanted = Preparation(events, numeric).features_for(known)
    if set(wanted) != set(known):
        lacking, extra = (
            listed(sorted(set(a) - set(b))) for a, b in ((known, wanted), (wanted, known))
        )
        differences = [f"only they have {lacking}"] * bool(lacking)
        differences += [f"only the input has {extra}"] * bool(extra)
        raise ConfigError(f"the saved monitors have other features: {', and '.join(differences)}")

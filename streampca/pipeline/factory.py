"""Making monitors that fit today's config: new ones, seeded ones and stored ones."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from streampca import monitor as library
from streampca.errors import ConfigError, StateError
from streampca.model import Model
from streampca.monitor import Monitor
from streampca.pipeline.categories import Category
from streampca.pipeline.keys import UNKEYED
from streampca.pipeline.units import Step, parse_name, prepared_name
from streampca_connectors.formats import EventSettings, paths


class MonitorFactory:
    """Raises on creation if the settings or the seed cannot be used.

    Args:
        events: Says which features are rates, logs and categories.
        numeric: The columns of each batch.
        settings: The arguments of `Monitor`.
        seed: Saved monitors for new keys to start from.
    """

    def __init__(
        self,
        events: EventSettings,
        numeric: Sequence[str],
        settings: Mapping[str, Any],
        seed: Mapping[str, bytes] | None = None,
    ) -> None:
        self.events = events
        self.features = (*numeric, *events.categories)  # as the config names them
        self.seed = seed or {}
        listed: dict[Step, set[str]] = {
            "rate": {field.name for field in paths.features(events.rates or ())},
            "log": {field.name for field in paths.features(events.logs)},
        }
        self._numeric = [
            prepared_name(name, [step for step in listed if name in listed[step]])
            for name in numeric
        ]
        self._settings = dict(settings)
        if unknown := set(settings.get("directions") or ()).difference(self.features):
            raise ConfigError(f"model.directions names {min(unknown)!r}, which is not a feature")
        try:
            blank = self.new(self.prepared(map(Category, events.categories)))
        except ConfigError as error:
            raise ConfigError(f"[model]: {error}") from None
        self._settings_of = attrgetter("features", *settings)
        self._wanted = self._settings_of(Monitor.from_bytes(blank.to_bytes()))  # as they load
        self._check_seed()

    def prepared(self, categories: Iterable[Category]) -> tuple[str, ...]:
        """The features of a monitor."""
        return (*self._numeric, *(name for each in categories for name in each.features))

    def new(self, features: tuple[str, ...]) -> Monitor:
        return Monitor(features=features, **self._arguments(features))

    def load(self, saved: bytes) -> Monitor:
        return self.fit(Monitor.from_bytes(saved))

    def fit(self, monitor: Monitor) -> Monitor:
        """A stored monitor under today's config, with whatever it knows that still applies."""
        if self._settings_of(monitor) == self._wanted:  # adapting costs several times a load
            return monitor
        known = (Category.among(field, monitor.features or ()) for field in self.events.categories)
        return self.adapt(monitor, self.prepared(known))

    def adapt(self, monitor: Monitor, features: tuple[str, ...]) -> Monitor:
        return monitor.adapted(features, **self._arguments(features))

    def _arguments(self, features: tuple[str, ...]) -> dict[str, Any]:
        """The settings, with each direction under the prepared name or names of its feature."""
        if not (given := self._settings.get("directions")):
            return self._settings
        directions = {}
        for feature in features:
            name, steps = parse_name(feature)
            source = name.partition("=")[0] if "share" in steps else name
            if source in given:
                directions[feature] = given[source]
        return self._settings | {"directions": directions}

    def _check_seed(self) -> None:
        if not self.seed:
            return
        try:
            if (list(self.seed) == [UNKEYED]) == bool(self.events.key_parts):
                trained = "without" if self.events.key_parts else "with"
                raise ConfigError(f"they were trained {trained} a key, unlike these events")
            self.load(next(iter(self.seed.values())))  # all were trained alike
        except (ConfigError, StateError) as error:
            raise type(error)(f"the saved monitors cannot be used: {error}") from None


def pooled_model(monitors: Sequence[Monitor]) -> Model | None:
    """One model of a key's monitors, whose partitions may have chosen different categories."""
    features = max((tuple(m.features or ()) for m in monitors), key=len, default=())
    return library.pooled_model(
        monitor if tuple(monitor.features or ()) == features else monitor.adapted(features)
        for monitor in monitors
    )

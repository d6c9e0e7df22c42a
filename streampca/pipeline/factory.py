"""Making monitors that fit today's config: new ones, seeded ones and stored ones."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from streampca import monitor as library
from streampca.errors import ConfigError, StateError
from streampca.model import Model
from streampca.monitor import Monitor
from streampca.pipeline.keys import UNKEYED
from streampca.pipeline.prepare import Preparation, source_of
from streampca_connectors.formats import EventSettings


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
        self._numeric = tuple(numeric)
        self._preparation = self.preparation()
        self._settings = dict(settings)
        if unknown := set(settings.get("directions") or ()).difference(self.features):
            raise ConfigError(f"model.directions names {min(unknown)!r}, which is not a feature")
        try:
            blank = self.new(self._preparation.features)
        except ConfigError as error:
            raise ConfigError(f"[model]: {error}") from None
        self._settings_of = attrgetter("features", *settings)
        self._wanted = self._settings_of(Monitor.from_bytes(blank.to_bytes()))  # as they load
        self._check_seed()

    def preparation(self) -> Preparation:
        """One with no state yet."""
        return Preparation(self.events, self._numeric)

    def new(self, features: tuple[str, ...]) -> Monitor:
        return Monitor(features=features, **self._arguments(features))

    def load(self, saved: bytes) -> Monitor:
        return self.fit(Monitor.from_bytes(saved))

    def fit(self, monitor: Monitor) -> Monitor:
        """A stored monitor under today's config, with whatever it knows that still applies."""
        if self._settings_of(monitor) == self._wanted:  # adapting costs several times a load
            return monitor
        return self.adapt(monitor, self._preparation.features_for(monitor.features or ()))

    def adapt(self, monitor: Monitor, features: tuple[str, ...]) -> Monitor:
        return monitor.adapted(features, **self._arguments(features))

    def _arguments(self, features: tuple[str, ...]) -> dict[str, Any]:
        """The settings, with each direction under the prepared name or names of its feature."""
        if not (given := self._settings.get("directions")):
            return self._settings
        directions = {f: given[source_of(f)] for f in features if source_of(f) in given}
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

"""Making monitors that fit today's config: new ones, seeded ones and stored ones."""

from operator import attrgetter

from streampca.errors import ConfigError, StateError
from streampca.monitor import Monitor
from streampca.views.text import names
from streampca.worker.checkpoints.layout import Head, Shape
from streampca.worker.config import Config
from streampca.worker.seed import load_seed
from streampca.worker.status.snapshot import UNKEYED

START_AFRESH = "or change `name` (and state.file, if set) to start afresh"
NAMED = 10  # features in a message


class Blueprint:
    """Raises on creation if the `[model]` table or the seed cannot be used."""

    def __init__(self, config: Config, features: tuple[str, ...]) -> None:
        self.shape = Shape(config.kafka.topic, config.events.key, features, config.model)
        self._arguments = config.model.arguments()
        try:
            blank = Monitor(features=features, **self._arguments)
        except ConfigError as error:
            raise ConfigError(f"[model]: {error}") from None
        self._settings_of = attrgetter("features", *self._arguments)
        self._wanted = self._settings_of(Monitor.from_bytes(blank.to_bytes()))  # as they load
        self._seed: dict[str, bytes] = {}
        if config.state.seed:
            self._take_seed(config.state.seed)

    def new(self, key: str) -> Monitor:
        if key in self._seed:
            return self._load(self._seed[key])
        return Monitor(features=self.shape.features, **self._arguments)

    def revive(self, saved: bytes) -> Monitor:
        """A monitor from a checkpoint, keeping whatever still applies."""
        try:
            return self._load(saved)
        except ConfigError as error:
            raise ConfigError(
                f"the stored state does not fit the config: {error}. Undo that, {START_AFRESH}"
            ) from None

    def check(self, head: Head) -> str | None:
        """Refuse state that the config cannot take on. Return a warning if features are lost."""
        shape = head.shape
        for setting, was, now in (
            ("kafka.topic", shape.topic, self.shape.topic),
            ("events.key", shape.key if head.cells else self.shape.key, self.shape.key),
        ):
            if was != now:
                raise ConfigError(
                    f"{setting} is {now or 'not set'}, but was {was or 'not set'} when the stored "
                    f"state was learned: change it back, {START_AFRESH}"
                )
        if not head.cells or shape == self.shape:
            return None
        self.revive(Monitor(features=shape.features, **shape.model.arguments()).to_bytes())
        if not (lost := sorted(set(shape.features).difference(self.shape.features))):
            return None
        return (
            f"events.features no longer has {names(lost, NAMED)}: "
            "each key forgets that for good at its next event"
        )

    def _load(self, saved: bytes) -> Monitor:
        monitor = Monitor.from_bytes(saved)
        if self._settings_of(monitor) == self._wanted:  # adapting costs several times a load
            return monitor
        return monitor.adapted(self.shape.features, **self._arguments)

    def _take_seed(self, path: str) -> None:
        try:
            self._seed = load_seed(path)
            if (list(self._seed) == [UNKEYED]) != (self.shape.key is None):
                raise ConfigError("train it with --key if events.key is set, and without if not")
            if self._seed:
                self.new(next(iter(self._seed)))  # all were trained alike, so one speaks for all
        except (ConfigError, StateError) as error:
            raise type(error)(f"state.seed cannot be used: {error}") from None

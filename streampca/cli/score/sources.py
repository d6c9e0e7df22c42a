"""What a run reads: a file by inference, by a config or as saved monitors need it; or a topic."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import replace
from pathlib import Path
from typing import Protocol

from streampca.cli import options
from streampca.cli.reading import open_input
from streampca.cli.score.request import Request
from streampca.errors import ConfigError
from streampca.monitor import Monitor
from streampca.pipeline.prepare import settings_behind
from streampca.worker.config import Config
from streampca_connectors.batch import Batch
from streampca_connectors.files import Conventions
from streampca_connectors.formats import EventSettings, Samples
from streampca_connectors.inference import Overrides


class Source(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def features(self) -> tuple[str, ...]:
        """The numeric columns of what it reads."""

    def read(self, *, bar: bool = True) -> Iterator[Batch | Samples]: ...

    def describe(self) -> list[str]: ...

    def notes(self) -> list[str]: ...


@contextmanager
def open_source(
    request: Request,
    config: Config | None,
    saved: Monitor | None,
    unkeyed: bool,
    keep: tuple[str, ...],
) -> Iterator[tuple[Source, EventSettings]]:
    """The source, and the settings for its events. `unkeyed` is said of the saved monitors."""
    conventions = Conventions(request.encoding, request.header, request.decimal, request.dates)
    is_topic = (
        config and request.source in config.kafka.topics and not Path(request.source).is_file()
    )
    if (request.since or request.until) and not is_topic:
        raise ConfigError("--since and --until are for a topic: give it as SOURCE, with --config")
    if not config:
        asked = replace(options.overrides(**request.event_options()), keep=keep)
        if unkeyed and asked.key is None:
            asked = replace(asked, key=())
        features = saved.features if saved else None
        with open_like(request.source, conventions, asked, features) as opened:
            yield opened
        return

    if given := [name for name, value in request.event_options().items() if value]:
        raise ConfigError(f"--{given[0]} cannot be used with --config, whose [events] decides it")
    events = replace(config.events, keep=tuple(dict.fromkeys(config.events.keep + keep)))
    if is_topic:
        from streampca.cli.score.topic import TopicRange
        from streampca_connectors.kafka import connect

        with connect(config.kafka, config.name) as cluster:
            config = replace(config, events=events)
            yield TopicRange(cluster, config, request.since, request.until), events
    else:
        with open_input(request.source, conventions, events) as source:
            yield source, source.events


@contextmanager
def open_like(
    file: str, conventions: Conventions, asked: Overrides, features: Sequence[str] | None
) -> Iterator[tuple[Source, EventSettings]]:
    """Open a file. Unless the user names features, read those of a saved monitor or model."""
    categories: tuple[str, ...] = ()
    keep = asked.keep
    if features and asked.features is None:
        known = settings_behind(features)
        categories = known.categories
        asked = replace(
            asked,
            features=known.numeric_features,
            rates=known.rates if asked.rates is None else asked.rates,
            logs=known.logs if asked.logs is None else asked.logs,
            keep=keep + categories,
        )
    with open_input(file, conventions, asked) as source:
        found = source.events
        yield (
            source,
            replace(found, features=found.features + categories, categories=categories, keep=keep),
        )

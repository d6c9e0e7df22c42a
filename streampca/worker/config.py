"""The worker's settings: a TOML file, with environment variables laid over it."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from streampca.errors import ConfigError
from streampca.records import MAX_TOPICS
from streampca.summaries.span import Span
from streampca.worker.inputs.start import moment
from streampca.worker.tables import override, refuse_unknown
from streampca_connectors.formats import EventSettings
from streampca_connectors.kafka import KafkaSettings

Role = Literal[
    "scores", "incidents", "models", "drift", "rejects", "state", "rows", "control", "answers"
]
Length = int | float | str  # a number of events, a duration such as "6h", "auto", or inf

START_AFRESH = "or change `name` (and state.file, if set) to start afresh"

# What Kafka allows in a topic's name, with room left for the longest suffix.
_TOPIC_PREFIX = re.compile(r"[A-Za-z0-9._-]{1,200}")


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the config file."""


class ModelSettings(Table, frozen=True):
    """The arguments of `Monitor`. TOML has no None, so "all" and `inf` stand for it."""

    n_components: int | float | Literal["all"] = 0.9
    standardize: bool = True
    half_life: Length = "auto"
    window: Length | None = None
    alarm_rate: float = 0.01
    quarantine: Length = "auto"
    solver: Literal["auto", "covariance", "svd"] = "auto"
    sensitivity: Literal["low", "normal", "high"] = "normal"
    calendar: Literal["auto", "off"] = "auto"
    timezone: str = "UTC"
    directions: dict[str, Literal["up", "down", "none"]] | None = None

    def arguments(self) -> dict[str, Any]:
        arguments = msgspec.structs.asdict(self)
        if self.n_components == "all":
            arguments["n_components"] = None
        return arguments


class KeySettings(Table, frozen=True):
    limit: Annotated[int, Meta(ge=1)] = 10_000  # for each input partition
    idle: str = "7d"  # silence after which a trained key may make room for a new one
    silence: str = "15m"  # the shortest that opens a "silent" incident


class OutputSettings(Table, frozen=True):
    scores: Literal["all", "anomalies"] = "all"
    models_interval: str = "10s"


class StateSettings(Table, frozen=True):
    interval: str = "10s"
    file: str | None = None  # instead of the state topic
    seed: str | None = None  # trained monitors for new keys to start from


class HttpSettings(Table, frozen=True):
    listen: str = "127.0.0.1:9464"
    metric_keys: Annotated[int, Meta(ge=0)] = 200  # keys that get series of their own


class LogSettings(Table, frozen=True):
    level: Literal["debug", "info", "warning", "error"] = "info"
    format: Literal["text", "json"] = "text"


class Config(Table, frozen=True):
    name: str  # the consumer group, and the prefix of the worker's topics
    kafka: KafkaSettings
    events: EventSettings
    model: ModelSettings = ModelSettings()
    keys: KeySettings = KeySettings()
    output: OutputSettings = OutputSettings()
    state: StateSettings = StateSettings()
    http: HttpSettings = HttpSettings()
    log: LogSettings = LogSettings()

    def topic(self, role: Role) -> str:
        return f"{self.name}.{role}"

    def secrets(self) -> list[str]:
        """The passwords and tokens for the log to mask."""
        registry = self.events.registry
        found = [*self.kafka.secrets(), *(registry.secrets() if registry else [])]
        return sorted({secret for secret in found if secret})


def load_config(path: str | os.PathLike[str], environ: Mapping[str, str] = os.environ) -> Config:
    """Read a config file. `STREAMPCA_TABLE__KEY` in the environment overrides `key` in `table`."""
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None
    override(document, Config, environ)
    return parse_config(document)


def parse_config(document: Mapping[str, Any]) -> Config:
    """Check a config given as nested dicts, or raise a `ConfigError` that names the setting."""
    refuse_unknown(document, Config)
    try:
        config = msgspec.convert(document, Config)
    except msgspec.ValidationError as error:
        fault, _, place = str(error).partition(" - at `$.")
        raise ConfigError(f"{place.rstrip('`') or 'config'}: {fault}") from None
    if not _TOPIC_PREFIX.fullmatch(config.name):
        raise ConfigError("name may hold only letters, digits, '.', '_' and '-', up to 200 of them")
    topics = config.kafka.topics
    if not set(topics).isdisjoint(map(config.topic, get_args(Role))):
        raise ConfigError("kafka.topic is one of this worker's own topics: choose another name")
    if len(topics) > MAX_TOPICS:
        raise ConfigError(f"kafka.topic may list up to {MAX_TOPICS} topics")
    if len(topics) > 1 and config.events.gather is False:
        raise ConfigError("events.gather cannot be false with several topics in kafka.topic")
    moment(config.kafka.start, "kafka.start")
    seconds(config.keys.silence, "keys.silence")
    seconds(config.keys.idle, "keys.idle")
    seconds(config.output.models_interval, "output.models_interval")
    seconds(config.state.interval, "state.interval")
    return config


def seconds(duration: str, setting: str = "this") -> float:
    """The length of a duration, or a `ConfigError` that names the setting.

    >>> seconds("1.5m")
    90.0
    """
    try:
        return Span.parse(setting, duration).size
    except ConfigError:
        raise ConfigError(f'{setting} must be a duration such as "30s", "5m" or "7d"') from None

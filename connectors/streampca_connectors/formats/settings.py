"""The `[events]` table: what the records look like, and which of their fields matter."""

from typing import Literal, get_args

import msgspec

from streampca_connectors.oauth import OAuthSettings
from streampca_connectors.values import TimeUnit

RECORD_KEY = "@key"  # as `key`: the Kafka record's own key, in place of a field

MetricFormat = Literal["influx", "telegraf", "prometheus", "otlp"]
FormatName = Literal[
    "json",
    "connect",
    "msgpack",
    "avro",
    "protobuf",
    "float32",
    "float64",
    "float32be",
    "float64be",
    MetricFormat,
]
METRIC_FORMATS: tuple[MetricFormat, ...] = get_args(MetricFormat)
FRAMED_FORMATS = ("avro", "protobuf")  # those that need a registry
VECTORS: dict[FormatName, str] = {
    "float32": "<f4",
    "float32be": ">f4",
    "float64": "<f8",
    "float64be": ">f8",
}


class RegistrySettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A Schema Registry, and how to log in to it."""

    url: str
    context: str = ""  # the part of the registry in which to look ids up
    username: str | None = None
    password: str | None = None
    password_file: str | None = None
    token: str | None = None
    token_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    oauth: OAuthSettings | None = None

    def secrets(self) -> list[str]:
        """The passwords and tokens for a log to mask."""
        found = [self.password, self.token, *(self.oauth.secrets() if self.oauth else [])]
        return [secret for secret in found if secret]

    def __repr__(self) -> str:
        return "RegistrySettings(...)"  # even the URL may have been given with a password in it

    def __rich_repr__(self) -> list[tuple[str, object]]:
        return []


class JoinSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """How records that each hold part of a row become one row for each key and step.

    The metric formats name their own series, and need none of `name`, `value` and `labels`.
    """

    name: str | tuple[str, ...] | None = None  # the fields that name a record's metric
    value: str | None = None  # a number or an object of numbers; by default, the record's numbers
    labels: tuple[str, ...] = ()  # more fields that tell one series from another
    every: str = "10s"
    lateness: str = "30s"  # how long after its step a row waits for samples
    stale: str = "5m"  # how long a value holds without a newer one

    @property
    def name_fields(self) -> tuple[str, ...]:
        return _several(self.name)


class EventSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Fields are named by paths, such as `mem.used`. With a join, features select series."""

    features: tuple[str, ...]
    key: str | tuple[str, ...] | None = None
    time: str | None = None
    time_unit: TimeUnit = "auto"
    format: FormatName = "json"
    where: dict[str, str | int | bool] = {}
    rates: tuple[str, ...] | None = None  # by default, the series whose format calls them counters
    logs: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    gather: Literal["auto"] | bool = "auto"
    join: JoinSettings | None = None
    registry: RegistrySettings | None = None

    def __post_init__(self) -> None:
        if self.key == ():
            msgspec.structs.force_setattr(self, "key", None)

    @property
    def key_parts(self) -> tuple[str, ...]:
        return _several(self.key)

    @property
    def key_fields(self) -> tuple[str, ...]:
        return tuple(part for part in self.key_parts if part != RECORD_KEY)

    @property
    def uses_record_key(self) -> bool:
        return RECORD_KEY in self.key_parts

    @property
    def numeric_features(self) -> tuple[str, ...]:
        return tuple(feature for feature in self.features if feature not in self.categories)

    @property
    def text_fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.categories + self.keep))

    @property
    def joining(self) -> JoinSettings | None:
        """The join in force: a metric format has one even without the table."""
        return self.join or (JoinSettings() if self.format in METRIC_FORMATS else None)


def _several(names: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names or ()

"""The commented config that `init` prints. It holds no secret, and names stay names in it."""

import json
import textwrap
from collections.abc import Iterator, Sequence

import msgspec

from streampca.worker.config import Config
from streampca_connectors.formats import METRIC_FORMATS, RECORD_KEY, JoinSettings
from streampca_connectors.formats.settings import FRAMED_FORMATS
from streampca_connectors.inference import Inference

# What is copied from the environment. A list of what is safe stays safe when settings are added.
_LOGIN = ("username", "password_file", "ca_file", "cert_file", "key_file")
_KAFKA = ("tls", "sasl", *_LOGIN)
_REGISTRY = ("url", "token_file", *_LOGIN)


def config_text(config: Config, found: Inference) -> str:
    return "\n".join(_lines(config, found)) + "\n"


def _lines(config: Config, found: Inference) -> Iterator[str]:
    yield "# Written by `streampca init`. Try it with `streampca check`, then `streampca run`."
    yield _setting("name", config.name, "the consumer group, and the prefix of the output topics")
    yield "\n[kafka]"
    yield _setting("brokers", config.kafka.brokers)
    yield _setting("topic", config.kafka.topic)
    yield from _copied(config.kafka, _KAFKA)
    yield "\n[events]"
    yield from _events(found)
    if join := found.events.joining:
        yield from _join(join)
    if found.events.format in FRAMED_FORMATS and found.events.registry:
        yield "\n[events.registry]"
        yield from _copied(found.events.registry, _REGISTRY)
    yield "\n[model]  # the defaults need no tuning"
    yield "# " + _setting(
        "alarm_rate", config.model.alarm_rate, "the share of normal events to flag"
    )
    yield "# " + _setting("half_life", "7d", "how soon the past fades: a duration, or events")
    yield "\n[http]"
    yield _setting("listen", config.http.listen, "/metrics, /healthz, /readyz and the live page")


def _events(found: Inference) -> Iterator[str]:
    events = found.events
    for note in found.remarks(constants=False):
        yield from textwrap.wrap(note, 98, initial_indent="# ", subsequent_indent="#   ")
    yield _setting("format", events.format)
    if events.where:
        pairs = ", ".join(f"{_toml(path)} = {_toml(value)}" for path, value in events.where.items())
        yield f"where = {{ {pairs} }}  # other events are skipped"
    if events.key:
        whose = "the record's own key: " if events.key == RECORD_KEY else ""
        yield _setting("key", events.key, f"{whose}one model for each value; remove for one in all")
    else:
        yield "# " + _setting(
            "key", found.possible_key or "host", "one model for each of its values"
        )
    if events.time:
        yield _setting("time", events.time, "remove to use the record's timestamp")
    elif events.format not in METRIC_FORMATS:
        yield "# " + _setting("time", "ts", "without this, the record's timestamp is used")
    yield _setting("gather", events.gather, "bring each key's events together across partitions")
    yield from _list("features", events.features, "", found.constant)
    if events.rates or events.joining:  # a format's own counters are rates unless this says no
        yield from _list("rates", events.rates or (), "counters, modelled per second")
    if events.logs:
        yield from _list("logs", events.logs, "skewed, and modelled on a log scale")


def _join(join: JoinSettings) -> Iterator[str]:
    yield "\n[events.join]"
    if join.name:
        yield _setting("name", join.name, "names each record's metric")
    if join.value:
        yield _setting("value", join.value)
    if join.labels:
        yield _setting("labels", join.labels, "tell one series from another")
    yield _setting("every", join.every, "one row for each key and step")
    yield _setting("lateness", join.lateness, "how long a row waits for its samples")
    yield _setting("stale", join.stale, "how long a value holds without a newer one")


def _list(name: str, items: Sequence[str], remark: str, constant: Sequence[str] = ()) -> list[str]:
    if not items:
        return [_setting(name, [], remark)]
    lines = [f"    {_toml(item)}," + "  # constant" * (item in constant) for item in items]
    return [f"{name} = [" + (remark and f"  # {remark}"), *lines, "]"]


def _copied(settings: msgspec.Struct, names: tuple[str, ...]) -> list[str]:
    return [_setting(name, value) for name in names if (value := getattr(settings, name))]


def _setting(name: str, value: object, remark: str = "") -> str:
    return f"{name} = {_toml(value)}" + (remark and f"  # {remark}")


def _toml(value: object) -> str:
    """JSON's strings, numbers and booleans are TOML's too, once unprintables are escaped."""
    if isinstance(value, str) and '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"  # as a selector is best read
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)

"""`streampca init`: sample a file or a topic, and write a config for it."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from streampca.cli import options
from streampca.errors import ConfigError

_NOT_IN_TOPIC = re.compile(r"[^A-Za-z0-9._-]+")
_FILE_ENDING = re.compile(r"(\.(csv|tsv|txt|json|jsonl|ndjson|lp|parquet|gz))+$", re.IGNORECASE)


def init(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="FILE_OR_TOPICS", help="A file, - for standard input, or topics."),
    ],
    brokers: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", show_default="127.0.0.1:9092")
    ] = None,
    registry: Annotated[
        str | None, typer.Option(metavar="URL", help="The Schema Registry, for Avro or Protobuf.")
    ] = None,
    features: options.FeaturesOption = None,
    key: options.KeyOption = None,
    time: options.TimeOption = None,
    metric: options.MetricOption = None,
    every: options.EveryOption = None,
    rates: options.RatesOption = None,
    logs: options.LogsOption = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A topic's format, such as avro or float32.", show_default="found"
        ),
    ] = None,
    where: options.WhereOption = None,
    decimal: options.DecimalOption = None,
    dates: options.DatesOption = None,
    header: options.HeaderOption = None,
    encoding: options.EncodingOption = "utf-8-sig",
) -> None:
    """Sample a file or a topic, and print a commented config to keep with `> streampca.toml`.

    A login for the brokers or the registry comes from the environment, as it does for `run`.
    """
    from streampca.cli.init.draft import config_text
    from streampca.cli.init.topic import infer_topics
    from streampca.cli.reading import open_input, say, write
    from streampca.pipeline import Join
    from streampca.worker.config import Config, parse_config
    from streampca.worker.tables import override
    from streampca_connectors.files import Conventions
    from streampca_connectors.formats import decoder_for
    from streampca_connectors.kafka import connect

    source, is_file = sources[0], any(map(_is_file, sources))
    if is_file and len(sources) > 1:
        raise ConfigError("name one file, or any number of topics")
    if is_file and format:
        raise ConfigError("--format is for a topic: a file shows its own")
    stem = _FILE_ENDING.sub("", Path(source).name) if is_file else source
    topic = _NOT_IN_TOPIC.sub("-", stem).strip("-.")[:190] if is_file else source
    document: dict[str, Any] = {"kafka": {}, "events": {}}
    override(document, Config, os.environ)
    document["kafka"] |= {"brokers": brokers} if brokers else {}
    document["kafka"]["topic"] = sources if len(sources) > 1 else topic or "events"
    document["events"] |= {"features": []} | ({"format": format} if format else {})
    if registry:
        document["events"].setdefault("registry", {})["url"] = registry
    # Not the topic's own name, which some other program's consumer group may well have.
    config = parse_config({"name": f"{topic[:190] or 'events'}-pca", **document})

    asked = options.overrides(
        features, key, time, metric=metric, every=every, where=where, rates=rates, logs=logs
    )
    if is_file:
        with open_input(source, Conventions(encoding, header, decimal, dates), asked) as file:
            assert file.inference is not None
            found = file.inference
    else:
        with connect(config.kafka, config.name) as cluster:
            found = infer_topics(cluster, config, asked, config.events.format if format else None)
        say(*found.describe())
    # These raise if the options contradict each other, as they would in a worker.
    Join(found.events, decoder_for(found.events).features)
    write(config_text(config, found).encode())


def _is_file(source: str) -> bool:
    """Whether to take it for a file, even a missing one: a slip should not wait for a broker."""
    exists = Path(source).exists() and not Path(source).is_dir()
    return (
        source == "-" or exists or bool(_FILE_ENDING.search(source) or _NOT_IN_TOPIC.search(source))
    )

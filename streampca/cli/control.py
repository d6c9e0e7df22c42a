"""`streampca rebaseline` and `streampca freeze`: commands to running workers, through Kafka."""

import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from streampca.errors import ConfigError
from streampca_connectors.errors import ConnectorError

ConfigArgument = Annotated[Path, typer.Argument(help="The worker's TOML config.")]
KeyOption = Annotated[
    str | None, typer.Option(metavar="K", help="One key.", show_default="all keys")
]

LONGEST_FREEZE = 365 * 24 * 3600  # seconds; anything longer is a slip of the unit


def rebaseline(config: ConfigArgument, key: KeyOption = None) -> None:
    """Tell the workers to accept the present as normal."""
    _send(config, "rebaseline", key, time.time())
    typer.echo(f"Asked the workers to rebaseline {_which(key)}.", err=True)


def freeze(
    config: ConfigArgument,
    duration: Annotated[
        str, typer.Option("--for", metavar="DURATION", help="Such as 2h. 0 ends a freeze.")
    ],
    key: KeyOption = None,
) -> None:
    """Tell the workers to keep scoring but learn nothing, as for maintenance."""
    from streampca.worker.config import seconds

    length = 0.0 if duration in ("0", "0s") else seconds(duration, "--for")
    if length > LONGEST_FREEZE:
        raise ConfigError("--for may be at most 365d")
    now = time.time()
    _send(config, "freeze", key, now, now + length)
    end = datetime.fromtimestamp(now + length, UTC)
    wish = (
        f"freeze {_which(key)} until {end:%F %T} UTC"
        if length
        else f"end the freeze of {_which(key)}"
    )
    rest = " A freeze of every model still applies to it." if key and not length else ""
    typer.echo(f"Asked the workers to {wish}.{rest}", err=True)


def _which(key: str | None) -> str:
    return "every model" if key is None else f"key {key!r}"


def _send(
    path: Path,
    name: Literal["rebaseline", "freeze"],
    key: str | None,
    now: float,
    until: float | None = None,
) -> None:
    from streampca.worker.config import load_config
    from streampca.worker.control.protocol import Command
    from streampca_connectors.kafka import connect

    config = load_config(path)
    if key is not None and config.events.key is None:
        raise ConfigError(f"--key needs a model for each key, and {path} sets no events.key")
    topic = config.topic("control")
    with connect(config.kafka) as cluster:
        if cluster.describe(topic) is None:
            raise ConnectorError(f"topic {topic} does not exist: no worker has run with this name")
        with closing(cluster.producer()) as producer:
            command = Command(command=name, key=key, time=now, until=until)
            producer.send(topic, [command.encode()], partition=0)
            producer.flush()

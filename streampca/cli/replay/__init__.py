"""`streampca replay`: a file's rows, sent to the input topic as the config expects its events."""

from contextlib import ExitStack, closing
from typing import Annotated

import typer

from streampca.cli.control import ConfigArgument
from streampca.cli.options import (
    DatesOption,
    DecimalOption,
    EncodingOption,
    FileArgument,
    HeaderOption,
)
from streampca_connectors.errors import ConnectorError

PATIENCE = 60.0  # seconds: long enough for a broker to restart


def replay(
    file: FileArgument,
    config: ConfigArgument,
    key: Annotated[
        str | None,
        typer.Option(metavar="F", help='The column of record keys, if events.key is "@key".'),
    ] = None,
    partitions: Annotated[
        int, typer.Option(min=1, metavar="N", help="For the topic, if it has to be created.")
    ] = 1,
    decimal: DecimalOption = None,
    dates: DatesOption = None,
    header: HeaderOption = None,
    encoding: EncodingOption = "utf-8-sig",
) -> None:
    """Send a file to the worker's (first) input topic. Each key keeps to one partition."""
    from streampca.cli.reading import say
    from streampca.cli.replay.records import records_of
    from streampca.views.text import counted
    from streampca.worker.config import load_config
    from streampca_connectors.files import Conventions, open_table
    from streampca_connectors.formats import METRIC_FORMATS, FormatName
    from streampca_connectors.kafka import connect

    settings = load_config(config)
    topic, sent = settings.kafka.topics[0], 0
    events = settings.events
    format: FormatName | None = None if events.format in METRIC_FORMATS else "json"
    with (
        open_table(file, Conventions(encoding, header, decimal, dates), format) as table,
        connect(settings.kafka, settings.name) as cluster,
        ExitStack() as stack,
    ):
        batches = records_of(table, events, key, stack)
        if found := cluster.describe(topic):
            if partitions > found.partitions:
                say(
                    f"Topic {topic} exists, and keeps its {counted(found.partitions, 'partition')}."
                )
            partitions = found.partitions
        elif settings.kafka.create_topics:
            cluster.create(topic, partitions)
            say(f"Created topic {topic} with {counted(partitions, 'partition')}.")
        else:
            raise ConnectorError(f"topic {topic} does not exist, and kafka.create_topics is off")
        with closing(cluster.producer()) as producer:
            try:
                for values, keys in batches:
                    if keys:
                        producer.send(topic, values, keys)
                    else:  # dealt out in turn, so that each partition spans the whole file
                        for turn in range(min(partitions, len(values))):
                            producer.send(
                                topic, values[turn::partitions], None, (sent + turn) % partitions
                            )
                    producer.flush(PATIENCE)  # so that the count is true, whatever stops the run
                    sent += len(values)
            finally:
                say(f"Sent {counted(sent, 'record' if events.joining else 'event')} to {topic}.")

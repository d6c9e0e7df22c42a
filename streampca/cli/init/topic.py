"""Inference on live topics, checked against what a worker would make of their records."""

from copy import replace

from streampca.cli.sampling import TopicSample
from streampca.worker.config import Config
from streampca.worker.gathering.rule import decide_gathering
from streampca_connectors.errors import ConnectorError
from streampca_connectors.files.names import printable
from streampca_connectors.formats import FormatName
from streampca_connectors.inference import Inference, Overrides, infer
from streampca_connectors.kafka import Cluster


def infer_topics(
    cluster: Cluster, config: Config, asked: Overrides, format: FormatName | None
) -> Inference:
    topics, registry = config.kafka.topics, config.events.registry
    for topic in topics:
        if cluster.describe(topic) is None:
            raise ConnectorError(
                f"there is no file {topic}, and no such topic at {config.kafka.brokers}"
            )
    if not (sample := TopicSample(cluster, topics)):
        raise ConnectorError(
            f"the topic {topics[0]} is empty: send it some events, or sample a file"
        )
    format, cells = sample.cells(format or ("json" if asked.declines_join else None), registry)

    def attempt(asked: Overrides) -> Inference:
        found = infer(format, cells, lambda e: sample.series(replace(e, registry=registry)), asked)
        found.events = replace(found.events, registry=registry)
        decoded = sample.decode(found.events)
        untimed = [reject for reject in decoded.rejects if reject.reason == "bad_time"]
        if len(untimed) > len(decoded) and found.events.time and asked.time is None:
            found = attempt(replace(asked, time=""))
            found.notes.insert(0, f"Not used as the time: {printable(untimed[0].detail)}")
        elif rejects := decoded.rejects:
            found.notes.append(
                f"{len(rejects):,} of the {len(sample):,} sampled records would be rejected. "
                f"The first: {printable(rejects[0].detail)}"
            )
        return found

    found = attempt(asked)
    if found.events.joining and asked.features is None:  # the order of arrival means nothing
        features, rates = sorted(found.events.features), sorted(found.events.rates or ())
        found.events = replace(found.events, features=tuple(features), rates=tuple(rates))
    if format.startswith("float"):
        found.notes.append("Packed floats do not say what they are: check the format.")
    if decision := decide_gathering(replace(config, events=found.events), cluster):
        found.events = replace(found.events, gather=decision.gather)
        found.notes.append(
            f"{'Gathering' if decision.gather else 'Not gathering'}: {decision.reason}."
        )
    return found

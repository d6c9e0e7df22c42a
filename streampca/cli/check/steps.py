"""What `check` looks at, in the order that a worker would meet it."""

import uuid

from streampca.cli.check.events import Findings, Step, event_findings
from streampca.cli.sampling import TopicSample
from streampca.errors import ConfigError, StateError
from streampca.worker import topics
from streampca.worker.checkpoints.reading import latest_heads, stored_plan
from streampca.worker.checkpoints.shape import check_shape
from streampca.worker.config import Config
from streampca.worker.context import expected_memory, monitor_factory
from streampca.worker.gathering.rule import decide_gathering
from streampca.worker.plan import advice_on, check_plan, rows_partitions
from streampca_connectors.errors import ConnectorError, SettingsError, Unavailable
from streampca_connectors.formats import decoder_for
from streampca_connectors.kafka import Cluster, connect

NO_ANSWER = ": check kafka.brokers, and that kafka.tls and kafka.sasl match that listener"


def findings(config: Config) -> Findings:
    """A config that no cluster could honour raises, as it would in `run`."""
    numeric = decoder_for(config.events).features
    features = monitor_factory(config, numeric).features
    topics.model_bytes(config, numeric)
    yield "ok", f"config: {len(features)} features"
    kafka = config.kafka
    with connect(kafka, config.name) as cluster:
        try:
            inputs = {name: cluster.describe(name) for name in kafka.topics}
        except SettingsError:
            raise
        except ConnectorError as error:
            yield "FAULT", f"{error}{NO_ANSWER if isinstance(error, Unavailable) else ''}"
            return
        yield "ok", f"connection: {kafka.brokers} over {kafka.protocol}, with {cluster.client}"
        if kafka.protocol == "SASL_PLAINTEXT":
            yield "note", "the sign-in is not encrypted: set kafka.tls = true"
        for name, found in inputs.items():
            if found is None:
                yield "FAULT", f"topic {name} does not exist: create it, or check kafka.topic"
                return
            yield "ok", f"topic {name}: {found.partitions} partitions"
        widest = max(found.partitions for found in inputs.values() if found)
        rows = (yield from _guarded(_gathering(cluster, config, widest))) or 0
        for spec in topics.specs(config, numeric, widest, 0 if config.state.file else rows):
            yield from _guarded(_own_topic(cluster, config, spec))
        if config.state.file is None:
            yield from _guarded(_transactions(cluster, config))
        yield from _guarded(_state(cluster, config, features))
        yield from _guarded(_events(cluster, config, numeric))
        yield "ok", expected_memory(config, features)


def _gathering(cluster: Cluster, config: Config, widest: int) -> Step[int]:
    """What the stored state does, or a new worker will do, against what the events need.

    Returns the number of partitions of gathered rows, or 0.
    """
    decision, wanted = decide_gathering(config, cluster), config.events.gather
    try:
        stored = stored_plan(config, cluster)
    except OSError:
        stored = None  # the step for the state says so
    if stored:
        check_plan(config, stored)
        if advice := decision and advice_on(stored, decision):
            yield "note", advice
        else:
            yield "ok", f"{'' if stored.gather else 'not '}gathering, as the stored state does"
        return stored.partitions
    gathers = wanted is True
    if wanted == "auto" and decision:
        gathers = decision.gather
        yield "ok", f"a new worker will {'' if gathers else 'not '}gather: {decision.reason}"
    elif wanted is False and decision and decision.gather and decision.certain:
        advice = f"events.gather is false, but {decision.reason}: each part would be scored alone"
        yield "FAULT" if config.events.joining or config.events.rates else "note", advice
    return gathers * rows_partitions(config, widest)


def _guarded[T](step: Step[T]) -> Step[T | None]:
    """One refusal need not hide the next."""
    try:
        return (yield from step)
    except (ConnectorError, ConfigError, StateError) as error:
        yield "FAULT", str(error)
        return None


def _own_topic(cluster: Cluster, config: Config, spec: topics.TopicSpec) -> Findings:
    found = cluster.describe(spec.name)
    if fault := topics.fault(config, spec, found):
        yield "FAULT", fault
    elif found is None:
        yield "ok", f"topic {spec.name}: the worker will create it"
    elif spec.role == "state" and found.compacted is None:
        yield "note", f"topic {spec.name} must be compacted, which this user is not allowed to see"
    else:
        yield "ok", f"topic {spec.name}"


def _transactions(cluster: Cluster, config: Config) -> Findings:
    cluster.transactions(f"{config.name}.check-{uuid.uuid4().hex}").close()
    yield "ok", "transactions"


def _state(cluster: Cluster, config: Config, features: tuple[str, ...]) -> Findings:
    try:
        heads = latest_heads(config, cluster)
    except OSError as error:
        yield "note", f"the stored state was not compared with the config: {error}"
        return
    for warning in filter(None, dict.fromkeys(check_shape(config, features, h) for h in heads)):
        yield "note", warning
    if heads:
        yield "ok", "the stored state fits the config"


def _events(cluster: Cluster, config: Config, numeric: tuple[str, ...]) -> Findings:
    if not (sample := TopicSample(cluster, config.kafka.topics)):
        yield "note", f"topic {config.kafka.topics[0]} is empty, so no event was checked"
        return
    yield from event_findings(sample, sample.decode(config.events), config.events, numeric)

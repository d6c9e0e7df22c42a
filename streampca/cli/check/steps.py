"""What `check` looks at, in the order that a worker would meet it."""

import uuid
from collections import Counter
from collections.abc import Iterator
from typing import Literal

import numpy as np

from streampca.errors import ConfigError, StateError
from streampca.worker import topics
from streampca.worker.checkpoints.reading import latest_heads
from streampca.worker.checkpoints.shape import check_shape
from streampca.worker.config import Config
from streampca.worker.context import monitor_factory
from streampca.worker.inputs.decoding import RecordDecoder
from streampca_connectors.errors import ConnectorError, SettingsError, Unavailable
from streampca_connectors.kafka import Cluster, connect

Level = Literal["ok", "note", "FAULT"]
Findings = Iterator[tuple[Level, str]]

SAMPLE_RECORDS = 1000
FAULTY_SHARE = 0.5  # of rejects: above it the config is more likely to be wrong than the events
NAMED = 5  # features in one line

ADVICE = {
    "malformed": "check events.format",
    "no_features": "check events.features",
    "not_a_number": "check events.features",
    "bad_time": "check events.time and events.time_unit",
    "bad_key": "check events.key",
    "unknown_schema": "check events.registry",
}
NO_ANSWER = ": check kafka.brokers, and that kafka.tls and kafka.sasl match that listener"
SEE_INIT = "`streampca init` lists the fields of a topic"


def findings(config: Config) -> Findings:
    """A config that no cluster could honour raises, as it would in `run`."""
    decoder = RecordDecoder(config.events)
    features = monitor_factory(config, decoder.features).features
    topics.model_bytes(config, decoder.features)
    yield "ok", f"config: {len(decoder.features)} features"
    kafka = config.kafka
    with connect(kafka) as cluster:
        try:
            found = cluster.describe(kafka.topic)
        except SettingsError:
            raise
        except ConnectorError as error:
            yield "FAULT", f"{error}{NO_ANSWER if isinstance(error, Unavailable) else ''}"
            return
        yield "ok", f"connection: {kafka.brokers} over {kafka.protocol}, with {cluster.client}"
        if kafka.protocol == "SASL_PLAINTEXT":
            yield "note", "the sign-in is not encrypted: set kafka.tls = true"
        if found is None:
            yield "FAULT", f"topic {kafka.topic} does not exist: create it, or check kafka.topic"
            return
        yield "ok", f"topic {kafka.topic}: {found.partitions} partitions"
        for plan in topics.plans(config, decoder.features, found.partitions):
            yield from _guarded(_own_topic(cluster, config, plan))
        if config.state.file is None:
            yield from _guarded(_transactions(cluster, config), ", or set state.file")
        yield from _guarded(_state(cluster, config, features))
        yield from _guarded(_events(cluster, config, decoder))


def _guarded(step: Findings, other_way: str = "") -> Findings:
    """One refusal need not hide the next."""
    try:
        yield from step
    except (ConnectorError, ConfigError, StateError) as error:
        yield "FAULT", f"{error}{other_way}"


def _own_topic(cluster: Cluster, config: Config, plan: topics.Plan) -> Findings:
    found = cluster.describe(plan.name)
    if fault := topics.fault(config, plan, found):
        yield "FAULT", fault
    elif found is None:
        yield "ok", f"topic {plan.name}: the worker will create it"
    elif plan.role == "state" and found.compacted is None:
        yield "note", f"topic {plan.name} must be compacted, which this user is not allowed to see"
    else:
        yield "ok", f"topic {plan.name}"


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


def _events(cluster: Cluster, config: Config, decoder: RecordDecoder) -> Findings:
    sample = cluster.sample(config.kafka.topic, SAMPLE_RECORDS)
    if not (total := sum(map(len, sample))):
        yield "note", f"topic {config.kafka.topic} is empty, so no event was checked"
        return
    decoded = [decoder.decode(records) for records in sample]
    values = np.concatenate([each.values for each in decoded])
    rejects = [reject for each in decoded for reject in each.rejects]
    examples = {reject.reason: reject.detail for reject in rejects}
    level: Level = "FAULT" if len(rejects) > FAULTY_SHARE * (len(rejects) + len(values)) else "note"
    for reason, count in Counter(reject.reason for reject in rejects).most_common():
        advice = f": {ADVICE[reason]}" if reason in ADVICE else ""
        yield level, f"{count} of {total} records are {reason}{advice} ({examples[reason]!r})"
    if not len(values):
        if not rejects:
            yield "FAULT", f"all {total} records are tombstones or left out: check events.where"
        return
    keys = {key for each in decoded for key in each.keys or ()}
    yield (
        "ok",
        f"events: {len(values)} of the newest {total} records" + f", {len(keys)} keys" * bool(keys),
    )
    if absent := [decoder.features[i] for i in np.flatnonzero(np.isnan(values).all(axis=0))]:
        names = ", ".join(absent[:NAMED]) + f" and {len(absent) - NAMED} more" * (
            len(absent) > NAMED
        )
        yield "FAULT", f"no sampled event has {names}: check events.features; {SEE_INIT}"
    if len(keys) == len(values) > SAMPLE_RECORDS // 2:
        yield (
            "note",
            "every sampled event has its own key: events.key should name a source, not an event",
        )

"""Client settings that both clients take, by their Java names. `kafka.options` overrides them."""

from streampca_connectors.kafka.settings import KafkaSettings, Option
from streampca_connectors.kafka.types import TIMEOUT

ABORT_TIMEOUT = 2.0  # seconds spent on tidying up, which the brokers would do later anyway

COMMON: dict[str, Option] = {
    "client.id": "streampca",
    "reconnect.backoff.max.ms": 1000,  # carry on soon after an outage, however long it was
    "allow.auto.create.topics": False,  # an automatic state topic would not be compacted
}

CONSUMER: dict[str, Option] = {
    "enable.auto.commit": False,
    "isolation.level": "read_committed",
    "fetch.max.bytes": 8 << 20,  # bounds memory with many partitions; a larger record still passes
}

PRODUCER: dict[str, Option] = {
    "enable.idempotence": True,  # retries neither repeat nor reorder records
    "linger.ms": 1,  # callers send whole batches, so waiting longer would only add latency
    "batch.size": 256 << 10,  # few requests, and still well under the brokers' default limit
}

FETCH_WAIT_MS = 100  # a seek has to wait for the fetch in flight
METADATA_MS = round(TIMEOUT * 1000)  # how soon added partitions are noticed


def member(settings: KafkaSettings, group: str) -> dict[str, Option]:
    """The settings of a group member."""
    session = round(settings.session_timeout * 1000)
    return {
        "group.id": group,
        "session.timeout.ms": session,
        "heartbeat.interval.ms": min(session // 4, 1000),  # also how soon a rebalance is noticed
        # Nothing polls during a checkpoint.
        "max.poll.interval.ms": round(max(300, 2 * settings.transaction_timeout) * 1000),
    }


def transactional(settings: KafkaSettings, transactional_id: str) -> dict[str, Option]:
    """The settings of a transactional producer."""
    return {
        "transactional.id": transactional_id,
        "transaction.timeout.ms": round(settings.transaction_timeout * 1000),
        "retry.backoff.ms": 20,  # one transaction often has to wait for the last one's markers
    }

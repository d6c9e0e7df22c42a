"""The ACLs that docs/security.md lists are enough, and a missing one is named."""

import json
import re
from pathlib import Path

import pytest
from confluent_kafka import admin

from streampca.cli.check.steps import findings
from streampca.worker import topics
from streampca.worker.config import parse_config
from streampca.worker.loop import Worker
from streampca_connectors.kafka import KafkaSettings, Refused, connect
from tests.kafka.scene import Scene, until
from tests.support.secure_broker import PASSWORD

PAGE = Path(__file__).parents[3] / "docs" / "security.md"
ROW = re.compile(r"^\| (Topic|Group|TransactionalId) \| `(\S+)`( \(prefix\))? \| (.+?) \|", re.M)


def documented(config):
    """One ACL for each operation in the page's table."""
    for kind, name, prefix, operations in ROW.findall(PAGE.read_text()):
        for operation in operations.split(", "):
            yield admin.AclBinding(
                re.sub("(?<=.)(?=[A-Z])", "_", kind).upper(),
                name.replace("<name>", config.name).replace("<topic>", config.kafka.topic),
                "PREFIXED" if prefix else "LITERAL",
                "User:limited",
                "*",
                re.sub("(?<=.)(?=[A-Z])", "_", operation).upper(),
                "ALLOW",
            )


@pytest.fixture
def gather():
    return False


@pytest.fixture
def config(own_broker, client, topic, gather):
    kafka = {
        "brokers": own_broker.addresses["SASL"],
        "topic": topic,
        "client": client,
        "create_topics": False,
        "ca_file": str(own_broker.folder / "ca.pem"),
        "sasl": "PLAIN",
        "username": "limited",
        "password": PASSWORD,
    }
    events = {"features": ["a", "b"], "gather": gather}
    return parse_config({"name": f"w-{topic}", "kafka": kafka, "events": events})


@pytest.fixture
def operator(own_broker, config, topic):
    """Makes the topics beforehand, and grants ACLs."""
    with Scene(
        connect(KafkaSettings(brokers=own_broker.address, topic=topic, client="kafka-python")),
        topic,
    ) as scene:
        scene.fill([b'{"a": %d, "b": %d}' % (n, n % 7) for n in range(50)] + [b"{"])
        for spec in topics.specs(config, ["a", "b"], 1, rows=int(config.events.gather)):
            scene.cluster.create(spec.name, spec.partitions, spec.settings())
        client = admin.AdminClient({"bootstrap.servers": own_broker.address, "log_level": 0})

        def grant(acls):
            for done in client.create_acls(acls).values():
                done.result()
            anything = admin.AclBindingFilter("ANY", None, "ANY", None, None, "ANY", "ANY")
            until(lambda: set(acls) <= set(client.describe_acls(anything).result()))

        scene.grant = grant
        yield scene


def work(config):
    with connect(config.kafka, config.name) as cluster:
        Worker(config, cluster).run(until_end=True)


@pytest.mark.parametrize("gather", [False, True])
def test_the_documented_acls_are_enough_and_the_broker_logs_no_denial(config, operator, own_broker):
    logged = len(own_broker.log.read_text())
    operator.grant(list(documented(config)))
    assert not [text for level, text in findings(config) if level == "FAULT"]
    work(config)
    operator.fill([b'{"a": 1, "b": 2}'])
    work(config)
    assert len(operator.reader({0: 0}, config.topic("scores")).read(51)) == 51
    assert (
        json.loads(operator.cluster.sample(config.topic("models"), 1)[-1].values[-1])["n_samples"]
        > 0
    )
    assert not re.findall(".*is Denied.*", own_broker.log.read_text()[logged:])


@pytest.mark.parametrize(
    ("resource", "operation", "words"),
    [
        ("{topic}", "READ", "TOPIC_AUTHORIZATION_FAILED"),
        ("{name}", "READ", "GROUP_AUTHORIZATION_FAILED"),
        ("{name}.", "WRITE", "TRANSACTIONAL_ID_AUTHORIZATION_FAILED"),
        ("{name}.scores", "WRITE", "TOPIC_AUTHORIZATION_FAILED"),
        ("{name}.state", "WRITE", "TOPIC_AUTHORIZATION_FAILED"),
    ],
)
def test_a_missing_acl_stops_the_worker_and_is_named(
    config, operator, own_broker, resource, operation, words
):
    name = resource.format(topic=config.kafka.topic, name=config.name)
    missing = (name, admin.AclOperation[operation])
    operator.grant([acl for acl in documented(config) if (acl.name, acl.operation) != missing])
    with pytest.raises(Refused, match=words):
        work(config)
    assert re.search(f"is Denied .*:{re.escape(name)}", own_broker.log.read_text())


def test_the_optional_acls_allow_what_the_page_says(config, operator):
    operator.grant(list(documented(config)))
    state, new = config.topic("state"), f"{config.name}.new"
    with connect(config.kafka) as cluster:
        assert cluster.describe(state).compacted is None
        with pytest.raises(Refused):
            cluster.create(new, 1)
        prefix = "TOPIC", f"{config.name}.", "PREFIXED", "User:limited", "*"
        rights = "DESCRIBE_CONFIGS", "CREATE", "ALTER"
        operator.grant([admin.AclBinding(*prefix, right, "ALLOW") for right in rights])
        cluster.create(new, 1, {"cleanup.policy": "compact"})
        cluster.grow(new, 2)
        assert cluster.describe(new)[::2] == (2, True)

"""Topics that are missing, unfit, or changed behind the worker's back."""

import threading
import time
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, TopicPartition

from streampca import ConfigError
from streampca.worker import topics
from streampca_connectors.errors import Unavailable
from streampca_connectors.formats import Decoder
from tests.support.rig import correlated, model_error, wait_for

ROWS = correlated(400)


@pytest.fixture
def admin(broker):
    with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as client:
        yield client


def recreate(rig, admin):
    rig.close()
    admin.delete_topics([rig.topic])
    wait_for(lambda: rig.cluster.describe(rig.topic) is None)
    rig.create()


def test_expired_offsets_are_reported(rig, admin, caplog):
    rig.create().send(ROWS[:100])
    rig.run()
    rig.send(ROWS[100:])
    admin.delete_records({TopicPartition(rig.topic, 0): 250})
    totals = rig.run().snapshot.totals
    assert (totals.gaps, totals.lost_events, totals.events) == (1, 150, 150)
    assert "150 records expired unread" in caplog.text


def test_a_recreated_topic_is_read_from_its_start_even_if_it_is_longer(rig, admin, caplog):
    rig.create().send(ROWS[:100])
    rig.run()
    recreate(rig, admin)
    rig.send(ROWS[100:])
    assert rig.run().snapshot.totals.gaps == 1
    assert "recreated" in caplog.text
    assert model_error(rig.model(), ROWS) < 1e-9


def test_a_topic_recreated_under_a_running_worker(rig, admin):
    rig.create(state={"interval": "100ms"}).send(ROWS[:300])
    with rig.running() as worker:
        scored = wait_for(lambda: worker.snapshot.totals.events == 300 and time.time())
        wait_for(lambda: (worker.snapshot.checkpointed_at or 0) > scored)
        recreate(rig, admin)
        rig.send(ROWS[300:])
        wait_for(lambda: worker.snapshot.totals.events >= 400 and not worker.snapshot.unready())
    assert worker.snapshot.totals.gaps >= 1
    rig.run()
    assert model_error(rig.model(), ROWS) < 1e-9


def test_added_partitions_are_read_from_their_start(rig):
    quick = {"metadata.max.age.ms": 500, "topic.metadata.refresh.interval.ms": 500}
    if rig.tables["kafka"]["client"] == "kafka-python":
        del quick["topic.metadata.refresh.interval.ms"]
    rig.create(kafka={"options": quick}).send(ROWS[:100])
    with rig.running() as worker:
        rig.cluster.grow(rig.topic, 3)
        rig.close()
        rig.send(ROWS[100:], partitions=range(3))
        wait_for(lambda: len(worker.snapshot.partitions) == 3 and worker.snapshot.lag == 0)
        wait_for(lambda: sum(p.position for p in worker.snapshot.partitions.values()) == 400)
    assert model_error(rig.model(), ROWS) < 1e-9
    assert rig.cluster.describe(f"{rig.name}.state").partitions == 3


def test_topics_made_beforehand_are_enough(rig):
    rig.create(2, kafka={"create_topics": False}).send(ROWS, partitions=range(2))
    with pytest.raises(ConfigError, match=f"{rig.name}.scores does not exist.*partitions=2"):
        rig.run()
    for spec in topics.specs(rig.config(), rig.config().events.features, 2):
        rig.cluster.create(spec.name, 2 if spec.role == "state" else 1, spec.settings())
    rig.run()
    assert len(rig.read("scores")) == 400


def test_a_state_topic_that_is_not_compacted_is_refused(rig):
    rig.create().cluster.create(f"{rig.name}.state", 1)
    with pytest.raises(ConfigError, match=r"cleanup\.policy to compact"):
        rig.run()


def test_a_models_topic_that_is_too_small_is_refused(rig):
    rig.create().cluster.create(f"{rig.name}.models", 1)
    with pytest.raises(ConfigError, match=r"max\.message\.bytes.*model\.n_components"):
        rig.run(events={"features": ["x[0:400]"]})


def test_a_missing_input_topic_is_waited_for_unless_the_run_has_an_end(memory):
    with pytest.raises(Unavailable, match="does not exist"):
        memory.run()
    threading.Timer(0.2, memory.create).start()
    with memory.running() as worker:
        assert list(worker.snapshot.partitions) == [0]


def test_a_registry_outage_pauses_the_worker_and_rejects_nothing(memory, monkeypatch):
    def unreachable(*_):
        raise Unavailable("the schema registry does not answer")

    memory.create(2)
    with memory.running() as worker:
        with monkeypatch.context() as outage:
            outage.setattr(Decoder, "decode", unreachable)
            memory.send(ROWS[:200], partitions=range(2))
            assert "registry" in wait_for(lambda: worker.snapshot.unready())
            memory.send(ROWS[200:], partitions=range(2))
            wait_for(lambda: worker.snapshot.lag == 400)
        wait_for(lambda: worker.snapshot.totals.events == 400)
    assert (len(memory.read("scores")), memory.read("rejects")) == (400, [])
    assert model_error(memory.model(), ROWS) < 1e-9

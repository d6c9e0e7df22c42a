"""Workers on three brokers, one of which is lost."""

import logging
from contextlib import ExitStack, closing, contextmanager

import pytest

from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import KafkaSettings, connect
from tests.support.rig import Rig, correlated, wait_for

CLIENTS = ["kafka-python", "confluent"]
PARTITIONS = range(3)
TABLES = {"events": {"gather": False}, "state": {"interval": "100ms"}}


@contextmanager
def rigs_on(brokers):
    """One for each client. They share a test, because each failover takes a while."""
    with ExitStack() as opened:
        rigs = []
        for client in CLIENTS:
            settings = KafkaSettings(brokers=brokers.address, topic="-", client=client)
            cluster = opened.enter_context(connect(settings))
            rigs.append(opened.enter_context(closing(Rig(cluster, brokers.address, client))))
        yield rigs


@contextmanager
def working(rigs):
    with ExitStack() as opened:
        yield [opened.enter_context(rig.running(**TABLES)) for rig in rigs]


def send_and_await(rigs, workers, partitions):
    """Send some events, and wait until they are scored and in a checkpoint."""
    for rig in rigs:
        rig.send(correlated(60, seed=rig.sent), partitions=partitions)
    for rig, worker in zip(rigs, workers, strict=True):
        wait_for(lambda r=rig, w=worker: w.snapshot.totals.events >= r.sent)
        saved = worker.snapshot.checkpointed_at
        wait_for(lambda w=worker, saved=saved: w.snapshot.checkpointed_at != saved)


def test_the_loss_of_a_coordinator_and_leader_costs_no_restore(three_brokers, caplog):
    caplog.set_level(logging.INFO, "streampca")
    with rigs_on(three_brokers) as rigs, working([rig.create(3) for rig in rigs]) as workers:
        send_and_await(rigs, workers, PARTITIONS)
        caplog.clear()
        victim = three_brokers.transaction_coordinator()
        led_by_others = [
            [p for p in PARTITIONS if three_brokers.leader(rig.topic, p) is not victim]
            for rig in rigs
        ]
        with three_brokers.without(victim):
            for rig, partitions in zip(rigs, led_by_others, strict=True):
                rig.send(correlated(60), partitions=partitions)  # so a checkpoint starts at once
            send_and_await(rigs, workers, PARTITIONS)
        send_and_await(rigs, workers, PARTITIONS)
        said = [r for r in caplog.records if r.name.startswith("streampca.")]
        assert not [r.getMessage() for r in said if r.levelno > logging.INFO]
        assert not [r.getMessage() for r in said if "restored" in r.getMessage()]
    for rig in rigs:
        assert len(rig.read("scores")) == rig.model()["n_samples"] == rig.sent


def test_a_partition_without_a_leader_stops_no_other(three_brokers, caplog):
    with rigs_on(three_brokers) as rigs:
        for rig in rigs:
            three_brokers.create(rig.topic, [[1], [2], [3]], {"min.insync.replicas": "1"})
            rig.send(correlated(30), partitions=[0])
        with ExitStack() as outage:
            with working(rigs) as workers:
                send_and_await(rigs, workers, PARTITIONS)
                outage.enter_context(three_brokers.without(three_brokers.nodes[3], gracefully=True))
                wait_for(lambda: caplog.text.count("[2] of") == len(rigs))
                send_and_await(rigs, workers, [0, 1])
                assert not [worker for worker in workers if worker.snapshot.totals.recoveries]
            for cluster, topic in ((rig.cluster, rig.topic) for rig in rigs):
                assert cluster.layout(topic).leaderless == {2}
                assert {records.partition for records in cluster.sample(topic, 9)} == {0, 1}
                cluster.patience = 1
                with pytest.raises(Unavailable, match=r"no leader answers for partitions \[2\]"):
                    cluster.watermarks(topic)
                del cluster.patience
            for rig in rigs:
                rig.sent_before, rig.sent = rig.sent, 0  # a new worker counts from 0
            with working(rigs) as workers:
                send_and_await(rigs, workers, [0, 1])
                outage.close()
                send_and_await(rigs, workers, PARTITIONS)
        for rig in rigs:
            assert rig.model()["n_samples"] == rig.sent_before + rig.sent

"""A cluster as people run one: three brokers, three copies of everything, and two needed."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support.broker import Broker
from tests.support.rig import wait_for

REPLICATED = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    # Kafka's own values, which decide how long a failover takes.
    "broker.heartbeat.interval.ms": 2000,
    "broker.session.timeout.ms": 9000,
}
GROUPS, TRANSACTIONS = "__consumer_offsets", "__transaction_state"
PATIENCE = 180  # seconds


class ThreeBrokers(ExitStack):
    """Each is a controller too. At first, node 1 coordinates every group and transaction."""

    def __init__(self):
        super().__init__()
        self.nodes = {node: Broker(properties=REPLICATED, node=node) for node in (1, 2, 3)}
        self.address = ",".join(broker.address for broker in self.nodes.values())
        voters = ",".join(broker.voter for broker in self.nodes.values())
        for broker in self.nodes.values():
            broker.cluster_id = self.nodes[1].cluster_id
            broker.properties["controller.quorum.voters"] = voters

    def __enter__(self):
        try:
            with ThreadPoolExecutor() as pool:  # none starts without a majority
                list(pool.map(self.enter_context, self.nodes.values()))
        except BaseException:
            self.close()
            raise
        self._admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        for topic in (GROUPS, TRANSACTIONS):
            self.create(topic, [[1, 2, 3]], {"cleanup.policy": "compact"})
        return self

    def leader(self, topic, partition=0):
        return self.nodes[self._topics()[topic].partitions[partition].leader]

    def transaction_coordinator(self):
        return self.leader(TRANSACTIONS)

    def create(self, topic, replicas, config):
        """A topic whose partitions are each on just these nodes."""
        new = NewTopic(topic, len(replicas), replica_assignment=replicas, config=config)
        self._admin.create_topics([new])[topic].result()
        wait_for(lambda: topic in self._topics())

    @contextmanager
    def without(self, broker, gracefully=False):
        """The broker is down inside this block, and has caught up when it ends."""
        broker.stop(gracefully)
        try:
            yield
        finally:
            broker.start()
            wait_for(self._in_sync, PATIENCE)

    def _in_sync(self):
        partitions = [p for topic in self._topics().values() for p in topic.partitions.values()]
        return all(p.leader >= 0 and len(p.isrs) == len(p.replicas) for p in partitions)

    def _topics(self):
        def ask():
            try:
                return self._admin.list_topics(timeout=2).topics
            except KafkaException:
                return None

        return wait_for(ask, PATIENCE)

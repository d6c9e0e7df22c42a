"""Things that brokers store and serve, and at which a client would stop."""

import time

from kafka import KafkaProducer
from kafka.record import MemoryRecords

from streampca_connectors.kafka import KafkaSettings, connect
from tests.kafka.scene import Scene, settle, until

ODD = b"\xff\xfe"


class OddName(str):
    """Neither client will write such a name knowingly. Those in other languages do."""

    def encode(self, *_):
        return ODD


def test_a_header_name_that_is_not_text_stops_nothing(real):
    real.fill([])
    with KafkaProducer(bootstrap_servers=real.address, linger_ms=1000) as writer:
        writer.send(real.topic, b"before", headers=[("name", b"1")])
        writer.send(real.topic, ODD, ODD, headers=[(OddName("??"), b"2")])
        writer.send(real.topic, b"after", headers=[("name", b"3")])
    reader = real.reader({0: 0})
    assert reader.read(3) == [b"before", ODD, b"after"]
    for _ in range(50):  # Python calls the client differently once the code is hot
        headers = [each for records in reader.records for each in records.headers()]
        assert headers[::2] == [[("name", b"1")], [("name", b"3")]]


def has_emptied_marker(folder):
    for segment in folder.glob("*.log"):
        try:
            batches = MemoryRecords(segment.read_bytes())
        except FileNotFoundError:  # compaction has just replaced it
            continue
        if any(b.is_control_batch and not b.records_count for b in iter(batches.next_batch, None)):
            return True
    return False


def test_markers_that_compaction_emptied_are_passed(own_broker, client, topic):
    eager = {"segment.ms": "1", "delete.retention.ms": "0", "min.cleanable.dirty.ratio": "0"}
    settings = KafkaSettings(brokers=own_broker.address, topic=topic, client=client)
    with Scene(connect(settings), topic) as scene:
        scene.fill([])
        scene.cluster.create(f"{topic}.state", 1, {"cleanup.policy": "compact", **eager})
        settle([member := scene.member()], 1)
        # A producer that is fenced leaves a marker, which is kept for its epoch but emptied.
        fenced = scene.transactions()
        fenced.write(scene.state(b"aborted"))
        fenced._producer.flush()
        scene.transactions()
        transactions = scene.transactions("b")

        def checkpoint():
            transactions.commit(scene.state(b"new"), member.consumer, {0: 0})
            time.sleep(0.05)

        until(lambda: has_emptied_marker(own_broker.data / f"{topic}.state-0"), checkpoint)
        assert set(scene.saved()) == {b"new"}

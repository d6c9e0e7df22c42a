"""Kill, add, remove and pause workers, take their brokers away, and check that nothing was lost.

python -m tests.support.chaos --client confluent --brokers 3 --kills 100 --events 1000000
"""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter, deque
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import numpy as np

from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import KafkaSettings, connect
from tests.support.broker import Broker
from tests.support.processes import Forked
from tests.support.rig import Rig, correlated, model_error, wait_for
from tests.support.three_brokers import ThreeBrokers

PARTITIONS = range(4)
KEYS = np.array(["a", "b", "c"])  # each one is in every partition, so every model is a merge
FAILOVERS = ["kill_leader", "kill_coordinator", "rolling_restart"]
MOST_WORKERS = 3
PATIENCE = 300  # seconds

# Checkpoints follow each other closely, so that many kills land inside one.
HURRIED = {
    "kafka": {"session_timeout": 2, "transaction_timeout": 5},
    "state": {"interval": "20ms"},
    "output": {"models_interval": "500ms"},
}


class Place(msgspec.Struct, frozen=True):
    partition: int
    offset: int


class Chaos:
    """Each blow falls while events are being scored, once the workers are over the last one."""

    def __init__(self, rig, broker, folder, seed=0):
        events = {"key": "host", "gather": False}
        self.rig = rig.create(len(PARTITIONS), events=events, **HURRIED)
        self.broker = broker
        self.folder = folder
        self.random = random.Random(seed)
        self.workers = []
        self.paused = None
        self.held_back = []  # events for a blow to send while a broker is down

    def run(self, kills, events):
        """Raises `AssertionError` unless every promise held. Returns what was done and found."""
        replicated = isinstance(self.broker, ThreeBrokers)
        outages = FAILOVERS if replicated else ["restart_broker"]
        others = ["add", "pause", "remove", *outages] * max(kills // 12, 1)
        blows = ["kill"] * kills + others
        self.random.shuffle(blows)
        rows = correlated(events)
        keys = np.random.default_rng(0).choice(KEYS, events)
        try:
            self.add()
            for blow, share in zip(blows, np.array_split(range(events), len(blows)), strict=True):
                first, *rest = [(rows[part], keys[part]) for part in np.array_split(share, 8)]
                self._send_and_await(*first)
                self.held_back = [rest.pop() for _ in range(3 if blow in FAILOVERS else 0)]
                for part_rows, part_keys in rest:
                    self.rig.send(part_rows, part_keys.tolist(), PARTITIONS)
                time.sleep(self.random.uniform(0, 0.05))
                getattr(self, blow)()
            self._resume()
            while self.workers:
                self._stop(self.workers[0])
            self.workers.append(self.rig.spawn(self.folder, "--until-end", launch=Forked))
            assert self.workers[0].wait(PATIENCE) == 0
        except AssertionError as failure:
            failure.add_note(self._state_topic())
            raise
        finally:
            for worker in self.workers:
                worker.kill()
                worker.wait()
        return {**Counter(blows), **self._verify(rows, keys)}

    def add(self):
        if len(self.workers) == MOST_WORKERS:
            self._stop(self._pick())
        self.workers.append(self.rig.spawn(self.folder, launch=Forked))

    def remove(self):
        self._stop(self._pick())
        if not self.workers:
            self.add()

    def kill(self):
        worker = self._pick()
        worker.kill()
        worker.wait()
        self.workers.remove(worker)
        self.add()

    def pause(self):
        """The worker wakes only when others have taken over all its partitions."""
        if len(self.workers) == 1:
            self.add()
        self.paused = self.workers[0]
        self.paused.send_signal(signal.SIGSTOP)

    def restart_broker(self):
        self.broker.stop()
        self.broker.start()
        wait_for(self._scored, PATIENCE)

    def kill_leader(self):
        topic = f"{self.rig.name}.{self.random.choice(['input', 'scores', 'state'])}"
        self._carry_on_without(self.broker.leader(topic, self.random.choice(PARTITIONS)))

    def kill_coordinator(self):
        self._carry_on_without(self.broker.transaction_coordinator())

    def rolling_restart(self):
        for node in self.broker.nodes.values():
            with self.broker.without(node, gracefully=True):
                self._send_and_await(*self.held_back.pop())

    def _carry_on_without(self, node):
        with self.broker.without(node):
            while self.held_back:
                self._send_and_await(*self.held_back.pop())

    def _send_and_await(self, rows, keys):
        before = wait_for(self._scored, PATIENCE)
        self.rig.send(rows, keys.tolist(), PARTITIONS)
        wait_for(lambda: (now := self._scored()) and min(np.subtract(now, before)) > 0, PATIENCE)
        self._resume()

    def _scored(self):
        assert all(worker.poll() is None for worker in self.workers), "a worker died by itself"
        return self.rig.scored()

    def _state_topic(self):
        """Tells a transaction that hangs on the broker from a reader that is stuck."""
        topic = f"{self.rig.name}.state"
        ends = {p: mark.high for p, mark in self.rig.cluster.watermarks(topic).items()}
        found = [f"{topic} ends at {ends}"]
        for client in ("confluent", "kafka-python"):
            settings = KafkaSettings(brokers=self.broker.address, topic=topic, client=client)
            with connect(settings) as cluster, closing(cluster.consumer(topic)) as reader:
                reader.seek(dict.fromkeys(PARTITIONS, 0))
                with suppress(Unavailable):
                    deque(reader.drain(), maxlen=0)
                found.append(f"{client} reads up to {reader.positions}")
        return "; ".join(found)

    def _resume(self):
        if self.paused:
            self.paused.send_signal(signal.SIGCONT)
            self.paused = None

    def _pick(self):
        return self.random.choice(self.workers)

    def _stop(self, worker):
        # A signal that comes before Python has even started ends any program with an error.
        wait_for(lambda: worker.log.stat().st_size, PATIENCE)
        worker.terminate()
        assert worker.wait(PATIENCE) == 0
        self.workers.remove(worker)

    def _verify(self, rows, keys):
        models = self.rig.models()
        assert {key: model["n_samples"] for key, model in models.items()} == Counter(keys.tolist())
        error = max(model_error(model, rows[keys == key]) for key, model in models.items())
        assert error < 1e-9
        scored = [msgspec.json.decode(value, type=Place) for _, value in self.rig.records("scores")]
        marks = self.rig.cluster.watermarks(self.rig.topic)
        assert set(scored) == {Place(p, offset) for p in marks for offset in range(marks[p].high)}
        return {"events": len(rows), "repeated scores": len(scored) - len(rows), "error": error}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--client", choices=["confluent", "kafka-python"], default="confluent")
    parser.add_argument("--brokers", type=int, choices=[1, 3], default=3)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="streampca-chaos-"))
    print(f"The workers' logs are in {folder}", flush=True)
    brokers = Broker() if options.brokers == 1 else ThreeBrokers()
    with brokers as broker, connect(KafkaSettings(brokers=broker.address, topic="-")) as cluster:
        chaos = Chaos(Rig(cluster, broker.address, options.client), broker, folder, options.seed)
        print(chaos.run(options.kills, options.events))


if __name__ == "__main__":
    main()

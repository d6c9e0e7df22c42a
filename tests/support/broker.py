"""Real Apache Kafka brokers on loopback, in KRaft mode, from the jars that Maven resolves.

`python -m tests.support.broker --port 9092` runs one in the foreground.
"""

import argparse
import base64
import contextlib
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

HOST = "127.0.0.1"
POM = Path(__file__).with_name("pom.xml")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "streampca"
START_SECONDS = 120

# A short-lived JVM on a small machine does best with the quick compiler and the simple collector.
JAVA = [
    "java",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    "-Dorg.slf4j.simpleLogger.log.kafka.authorizer.logger=info",  # denials
]

PROPERTIES = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    "log.index.size.max.bytes": 1 << 20,
    # Waits that suit a fleet would only slow the tests down.
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    # No shorter: Kafka 4.4 loses the markers of a transaction that it aborts while still starting.
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 4000,
    "broker.heartbeat.interval.ms": 200,
    "broker.session.timeout.ms": 3000,
    "log.cleaner.backoff.ms": 200,
    "log.segment.delete.delay.ms": 1000,
}


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def classpath():
    """The broker's jars, which Maven fetches once into the user's cache."""
    jars = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not jars.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            fetched = Path(scratch, "jars")
            goal = ["validate", "dependency:copy-dependencies", f"-DoutputDirectory={fetched}"]
            _run(["mvn", "--batch-mode", "--quiet", "--file", POM, *goal])
            with contextlib.suppress(OSError):  # another process got there first
                fetched.rename(jars)
    return str(jars / "*")


def new_cluster_id():
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def _run(command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


class Broker:
    """A broker that runs inside a `with` block. Its data outlives `stop`, but not the block.

    `listeners` maps the names of further listeners to their security protocols, and `addresses`
    says where each one is.
    """

    def __init__(self, port=None, listeners=None, properties=None, format_options=(), node=1):
        self.node, self.cluster_id = node, new_cluster_id()
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.addresses = {name: f"{HOST}:{free_port()}" for name in protocols}
        if port:
            self.addresses["PLAINTEXT"] = f"{HOST}:{port}"
        self.address = self.addresses["PLAINTEXT"]
        self.voter = f"{node}@{self.addresses['CONTROLLER']}"
        urls = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        self.properties = {
            **PROPERTIES,
            "node.id": node,
            "listeners": urls,
            "advertised.listeners": urls,
            "listener.security.protocol.map": ",".join(f"{n}:{p}" for n, p in protocols.items()),
            "controller.quorum.voters": self.voter,
            **(properties or {}),
        }
        self._format_options = format_options
        self._process = None

    def __enter__(self):
        self._java = [*JAVA, "-cp", classpath()]
        self._folder = Path(tempfile.mkdtemp(prefix="streampca-broker-"))
        self.log, self.data = self._folder / "broker.log", self._folder / "data"
        self._config = self._folder / "server.properties"
        properties = {**self.properties, "log.dirs": self.data}
        self._config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        options = [f"--cluster-id={self.cluster_id}", f"--config={self._config}"]
        try:
            _run(
                [*self._java, "kafka.tools.StorageTool", "format", *options, *self._format_options]
            )
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        """Start, or start again on the same ports and data, and wait until it serves."""
        with self.log.open("w") as output:
            command = [*self._java, "kafka.Kafka", self._config]
            self._process = subprocess.Popen(command, stdout=output, stderr=output)
        deadline = time.monotonic() + START_SECONDS
        while "Kafka Server started" not in self.log.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the broker did not start:\n{self.log.read_text()[-4000:]}")
            time.sleep(0.05)

    def stop(self, gracefully=False):
        """Kill it, as a crash would, or let it hand its partitions over first."""
        if self._process:
            self._process.send_signal(signal.SIGTERM if gracefully else signal.SIGKILL)
            self._process.wait()

    @contextlib.contextmanager
    def stalled(self):
        """Connections stay open inside this block, but nothing is answered."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def wait(self):
        return self._process.wait()


def main():
    parser = argparse.ArgumentParser(description="Run Apache Kafka on loopback until Ctrl-C.")
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    if missing := [name for name in ("java", "mvn") if not shutil.which(name)]:
        sys.exit(f"error: the broker needs Java 25 and Maven 3.10, and {missing[0]} is not on PATH")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Kafka. The first run downloads its jars.", file=sys.stderr)
    with contextlib.suppress(KeyboardInterrupt), Broker(port) as broker:
        print(f"Kafka is on {broker.address}. Ctrl-C stops it and drops its data.", file=sys.stderr)
        sys.exit(f"error: the broker exited with status {broker.wait()}")


if __name__ == "__main__":
    main()

"""The worker: a loop that polls, scores and checkpoints, and goes back a step on any failure."""

import gc
import logging
import time
from contextlib import ExitStack, closing

from streampca.errors import StateError
from streampca.state.checkpoint import InputPlan
from streampca.views.history import History
from streampca.worker.assignment import Assignment
from streampca.worker.checkpoints.restore import refusal
from streampca.worker.checkpoints.stores import Store, open_store
from streampca.worker.config import Config
from streampca.worker.context import Context, expected_memory, monitor_factory
from streampca.worker.inputs.decoding import RecordDecoder
from streampca.worker.inputs.metadata import Metadata
from streampca.worker.inputs.topic import Waiting
from streampca.worker.plan import InputPlanner
from streampca.worker.runtime import tuned
from streampca.worker.status.reporter import Reporter
from streampca.worker.status.snapshot import Phase, Snapshot
from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka import Cluster, Consumer, Group

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1  # a poll returns as soon as a record arrives, so this only paces an idle loop
RETRY_SECONDS = 0.5


class Worker:
    """Call `run` on one thread. `stop`, `snapshot` and `history` are safe from any other."""

    def __init__(self, config: Config, cluster: Cluster) -> None:
        self._config = config
        self._cluster = cluster
        self._decoder = RecordDecoder(config.events)
        self._factory = monitor_factory(config, self._decoder.features)
        self._metadata = Metadata(cluster, config, self._factory.features)
        self._reporter = Reporter(config, cluster.client, self._factory.features)
        self._context: Context | None = None  # once the plan is settled
        self._consumer: Consumer | None = None
        self._assignment: Assignment | None = None
        self._known_keys: set[str] = set()  # of the last assignment
        self._stopping = False
        self.history = History()

    @property
    def snapshot(self) -> Snapshot:
        return self._reporter.snapshot

    def run(self, until_end: bool = False) -> None:
        """Work until `stop`, or with `until_end` until what is in the topic now has been read."""
        log.info("%s", expected_memory(self._config, self._factory.features))
        with tuned(), ExitStack() as opened:
            opened.callback(self._show, "stopped")
            store = opened.enter_context(closing(open_store(self._config, self._cluster)))
            if not (context := self._start(store, until_end)):
                return
            topic = context.scored_topic or self._config.kafka.topics[0]
            consumer = self._cluster.consumer(topic, Group(self._config.name, self._hand_over))
            self._context, self._consumer = context, opened.enter_context(closing(consumer))
            opened.callback(self._release)
            self._loop(context, consumer, store)

    def stop(self) -> None:
        """Ask `run` to checkpoint, publish and return. A signal handler may call this."""
        self._stopping = True

    def _loop(self, context: Context, consumer: Consumer, store: Store) -> None:
        while not self._stopping:
            try:
                if self._metadata.due:
                    self._metadata.refresh()
                polled = consumer.poll(*self._poll_limits())
                if not self._assignment and consumer.assignment is not None:
                    self._take_over(context, consumer, store)
                if self._assignment:
                    self._assignment.score(polled)
                    if self._assignment.finished:
                        return self._assignment.finish()
                    self._assignment.keep_up()
                self._show("running" if self._assignment else "joining")
            except Unavailable as error:
                self._recover(error)
        return self._finish()

    def _poll_limits(self) -> tuple[float, int]:
        """How long to wait, and for how many records."""
        if not self._assignment:
            return POLL_SECONDS, 1
        return 0.0 if self._assignment.busy else POLL_SECONDS, self._assignment.source.poll_limit

    def _start(self, store: Store, until_end: bool) -> Context | None:
        """Wait for the brokers, the input and a plan. None if there will be nothing to do."""
        planner = InputPlanner(self._config, self._cluster, store, self._metadata)
        while not self._stopping:
            try:
                self._metadata.refresh()
                if plan := planner.settle():
                    return self._follow(plan, until_end)
                if until_end:
                    break
                self._show("deciding")
                time.sleep(RETRY_SECONDS)
            except StateError as error:
                raise refusal(store, error) from error
            except Unavailable as error:
                if until_end:
                    raise
                self._recover(error)
        return None

    def _follow(self, plan: InputPlan, until_end: bool) -> Context:
        if plan.gather and not self._config.state.file:
            self._metadata.add_rows(plan.partitions)
        return Context(
            config=self._config,
            cluster=self._cluster,
            decoder=self._decoder,
            factory=self._factory,
            metadata=self._metadata,
            plan=plan,
            counters=self._reporter.counters,
            history=self.history,
            pulse=self._pulse,
            committing=self._reporter.committing,
            ends=self._metadata.ends() if until_end else None,
        )

    def _take_over(self, context: Context, consumer: Consumer, store: Store) -> None:
        self._show("restoring")
        if self._known_keys:
            gc.collect()  # a failure's traceback may still hold the last assignment's cells
        self._assignment = Assignment(context, consumer, store)
        for key in self._known_keys - self._keys():
            self.history.forget(key)

    def _hand_over(self) -> None:
        """Leave the next owner a fresh checkpoint, so that it repeats no scores."""
        try:
            if self._assignment:
                self._assignment.checkpoint()
        except Unavailable as error:
            self._reporter.counters.totals.recoveries += 1
            log.warning("the partitions move on from an earlier checkpoint: %s", error)
        finally:
            self._release()

    def _recover(self, error: Unavailable) -> None:
        if self._assignment and not isinstance(error, Waiting):
            log.warning("going back to the last checkpoint: %s", error)
            self._reporter.counters.totals.recoveries += 1
            self._release()
        elif not self._stopping:
            log.warning("waiting: %s", error)
        self._show("waiting", str(error))
        time.sleep(RETRY_SECONDS)

    def _finish(self) -> None:
        try:
            if self._assignment:
                self._metadata.refresh()  # fails far sooner than a flush would
                self._assignment.finish()
        except Unavailable as error:
            log.warning("stopping without a last checkpoint, so some scores will repeat: %s", error)

    def _release(self) -> None:
        if self._assignment:
            self._known_keys = self._keys()
            assignment, self._assignment = self._assignment, None
            assignment.close()

    def _keys(self) -> set[str]:
        partitions = self._assignment.partitions.values() if self._assignment else ()
        return {key for partition in partitions for key in partition.monitors}

    def _pulse(self) -> None:
        if self._consumer and not self._assignment:  # it is restoring
            if self._stopping:
                raise Waiting("stopping")
            self._consumer.keep_alive()
        self._reporter.pulse()

    def _show(self, phase: Phase, problem: str | None = None) -> None:
        if not self._reporter.is_due(phase):
            return
        fields = self._assignment.status(tuple(self.snapshot.watched)) if self._assignment else {}
        if context := self._context:
            fields |= {"gathered": context.gathered, "partition_count": context.partition_count}
        self._reporter.show(phase, problem, **fields)

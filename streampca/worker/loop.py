"""The worker: a loop that polls, scores and checkpoints, and goes back a step on any failure."""

import gc
import logging
import time
from contextlib import ExitStack, closing
from dataclasses import replace

from streampca.views.history import History
from streampca.worker.assignment import Assignment
from streampca.worker.blueprint import Blueprint
from streampca.worker.checkpoints.stores import Store, open_store
from streampca.worker.config import Config
from streampca.worker.context import Context
from streampca.worker.inputs.survey import Survey, Waiting
from streampca.worker.runtime import tuned
from streampca.worker.status.snapshot import Phase, Snapshot
from streampca.worker.status.tally import Tally
from streampca_connectors.errors import Unavailable
from streampca_connectors.formats import Decoder
from streampca_connectors.kafka import Cluster, Consumer, Group
from streampca_connectors.kafka.types import POLL_RECORDS

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1  # a poll returns as soon as a record arrives, so this only paces an idle loop
RETRY_SECONDS = 0.5
SNAPSHOT_SECONDS = 0.5
KEYED_POLL_RECORDS = 20_000  # each key in a batch has a fixed cost, which a larger batch spreads
POLL_VALUES = 2_000_000  # bounds a batch of wide events to 16 MB of float64


class Worker:
    """Call `run` on one thread. `stop`, `snapshot` and `history` are safe from any other."""

    def __init__(self, config: Config, cluster: Cluster) -> None:
        decoder = Decoder(config.events)
        features, keyed = decoder.features, config.events.key is not None
        self.history = History()
        self.snapshot = Snapshot(
            name=config.name,
            client=cluster.client,
            features=features,
            keyed=keyed,
            key_limit=config.keys.limit,
            metric_keys=config.http.metric_keys,
            alarm_rate=config.model.alarm_rate,
        )
        self._survey = Survey(cluster, config, features)
        self._tally = Tally(features)
        self._context = Context(
            *(config, cluster, decoder, Blueprint(config, features)),
            *(self._survey, self._tally, self.history, self._pulse),
        )
        records = KEYED_POLL_RECORDS if keyed else POLL_RECORDS
        self._poll_limit = min(records, POLL_VALUES // len(features))
        self._assignment: Assignment | None = None
        self._known_keys: set[str] = set()  # of the last assignment
        self._stopping = False
        self._show("starting")

    def run(self, until_end: bool = False) -> None:
        """Work until `stop`, or with `until_end` until what is in the topic now has been read."""
        config, cluster = self._context.config, self._context.cluster
        with tuned(), ExitStack() as opened:
            opened.callback(self._show, "stopped")
            store = opened.enter_context(closing(open_store(config, cluster)))
            if not self._connect(patient=not until_end):
                return
            marks = self._survey.marks
            ends = {number: mark.high for number, mark in marks.items()} if until_end else None
            group = Group(config.name, self._hand_over)
            consumer = opened.enter_context(closing(cluster.consumer(config.kafka.topic, group)))
            opened.callback(self._release)
            self._loop(consumer, store, ends)

    def stop(self) -> None:
        """Ask `run` to checkpoint, publish and return. A signal handler may call this."""
        self._stopping = True

    def _loop(self, consumer: Consumer, store: Store, ends: dict[int, int] | None) -> None:
        while not self._stopping:
            try:
                if self._survey.due:
                    self._survey.refresh()
                if self._assignment:
                    self._assignment.keep_up()
                self._poll(consumer, store)
                if self._assignment and ends is not None and self._assignment.has_reached(ends):
                    return self._assignment.publish()
                self._show("running" if self._assignment else "joining")
            except Unavailable as error:
                self._recover(error)
        return self._finish()

    def _poll(self, consumer: Consumer, store: Store) -> None:
        polled = consumer.poll(POLL_SECONDS, self._poll_limit)
        if not self._assignment and consumer.assignment is not None:
            self._take_over(consumer, store)
        if self._assignment:
            self._assignment.score(polled)

    def _connect(self, patient: bool) -> bool:
        """Wait for the brokers and the input topic. False if stopped first."""
        while not self._stopping:
            try:
                self._survey.refresh()
                return True
            except Waiting as error:
                if not patient:
                    raise
                self._recover(error)
        return False

    def _take_over(self, consumer: Consumer, store: Store) -> None:
        self._show("restoring")
        if self._known_keys:
            gc.collect()  # a failure's traceback may still hold the last assignment's cells
        self._assignment = Assignment(self._context, consumer, store)
        for key in self._known_keys - self._keys():
            self.history.forget(key)

    def _hand_over(self) -> None:
        """Leave the next owner a fresh checkpoint, so that it repeats no scores."""
        try:
            if self._assignment:
                self._assignment.checkpoint()
        except Unavailable as error:
            self._tally.totals.recoveries += 1
            log.warning("the partitions move on from an earlier checkpoint: %s", error)
        finally:
            self._release()

    def _recover(self, error: Unavailable) -> None:
        if self._assignment and not isinstance(error, Waiting):
            log.warning("going back to the last checkpoint: %s", error)
            self._tally.totals.recoveries += 1
            self._release()
        elif not self._stopping:
            log.warning("waiting: %s", error)
        self._show("waiting", str(error))
        time.sleep(RETRY_SECONDS)

    def _finish(self) -> None:
        try:
            if self._assignment:
                self._survey.refresh()  # fails far sooner than a flush would
                self._assignment.publish()
        except Unavailable as error:
            log.warning("stopping without a last checkpoint, so some scores will repeat: %s", error)

    def _release(self) -> None:
        if self._assignment:
            self._known_keys = self._keys()
            assignment, self._assignment = self._assignment, None
            assignment.close()

    def _keys(self) -> set[str]:
        partitions = self._assignment.partitions.values() if self._assignment else ()
        return {key for partition in partitions for key in partition.cells.monitors}

    def _pulse(self) -> None:
        if self._stopping and self.snapshot.phase == "restoring":
            raise Waiting("stopping")
        self._show(self.snapshot.phase, self.snapshot.problem)

    def _show(self, phase: Phase, problem: str | None = None) -> None:
        old, now = self.snapshot, time.monotonic()
        if phase == old.phase != "starting" and now - old.taken < SNAPSHOT_SECONDS:
            return
        if phase == "running" and old.phase == "waiting":
            log.info("running again")
        tally, assignment = self._tally, self._assignment
        ends = {number: mark.high for number, mark in self._survey.marks.items()}
        owned = assignment.partitions if assignment else {}
        self.snapshot = replace(
            old,
            phase=phase,
            problem=problem,
            partitions={n: partition.view(ends.get(n, 0)) for n, partition in owned.items()},
            totals=replace(tally.totals),
            absent_features=tally.absent,
            last_event_at=tally.last_event_at,
            event_age=tally.event_age,
            checkpointed_at=tally.checkpointed_at,
            checkpoint_seconds=tally.checkpoint_seconds,
            checkpoint_interval=assignment.pace.interval if assignment else old.checkpoint_interval,
            published_at=tally.published_at if 0 in owned else None,
            taken=now,
        )

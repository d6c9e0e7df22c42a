"""A Kafka cluster as seen through one client: its topics, and a source of readers and writers."""

import math
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Self

from streampca_connectors.errors import Unavailable
from streampca_connectors.kafka.consumer import Consumer, Group
from streampca_connectors.kafka.producer import Producer, Transactions
from streampca_connectors.kafka.types import TIMEOUT, Records, Topic, TopicLayout, Watermarks
from streampca_connectors.kafka.waiting import attempts, in_background, retry

EARLIEST, LATEST = -2, -1  # Kafka's own stand-ins for a timestamp
LEADER_TIMEOUT = 1.5  # seconds that `available` gives a leader to answer

type Question[Answer] = Callable[[list[int], float], Mapping[int, Answer]]  # partitions, timeout


class Cluster(ABC):
    """Safe to share between threads, unlike the consumers and producers that it opens.

    Any call that needs the brokers raises `Unavailable` if they do not answer in time, and
    `Refused` if they turn down the credentials or an ACL is missing. A question that meets a dead
    broker is put again, to another.
    """

    client: str  # its name and version, for the start-up line
    patience = TIMEOUT  # seconds for which a question is put again

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reachable(self, timeout: float = 2.0) -> bool:
        """Whether any broker answers a request now."""
        with suppress(Unavailable):
            self._retry(self._ping, min(timeout, self.patience))
            return True
        return False

    def layout(self, topic: str) -> TopicLayout | None:
        """None if there is no such topic. Asking never creates one."""
        return self._retry(partial(self._layout, topic), self.patience)

    def describe(self, topic: str) -> Topic | None:
        """Like `layout`, but with the settings of the topic that matter."""
        if (layout := self.layout(topic)) is None:
            return None
        ask = partial(self._config, topic)  # the brokers would log a denial, so it is not risked
        return Topic.of(layout, self._retry(ask, self.patience) if layout.shows_config else {})

    def watermarks(
        self, topic: str, partitions: Iterable[int] | None = None, committed: bool = False
    ) -> dict[int, Watermarks]:
        """The first and end offsets of these partitions, or of all.

        With `committed`, a partition ends where its oldest open transaction begins.
        """
        return self._ask_all(topic, partitions, partial(self._watermarks, topic, committed))

    def available(self, topic: str) -> dict[int, Watermarks]:
        """The committed watermarks of the partitions whose leaders answer at once."""
        layout, question = self._existing(topic), partial(self._watermarks, topic, True)
        return _ask_leaders(layout, range(layout.partitions), question, LEADER_TIMEOUT)

    def offsets_at(
        self, topic: str, time: float, partitions: Iterable[int] | None = None
    ) -> dict[int, int]:
        """Each partition's first record stamped at or after this time, or else its committed end.

        The time is in seconds since the epoch, and may be infinite.
        """
        marks = self.watermarks(topic, partitions, committed=True)
        if time <= 0 or time == math.inf:
            return {p: mark.high if time > 0 else mark.low for p, mark in marks.items()}
        question = partial(self._offsets, topic, math.ceil(round(time * 1000, 3)), True)
        found = self._ask_all(topic, marks, question)
        return {p: mark.high if found[p] < 0 else found[p] for p, mark in marks.items()}

    def between(self, topic: str, since: float, until: float) -> Iterator[Records]:
        """The committed records from `offsets_at` one time up to `offsets_at` the other."""
        starts = self.offsets_at(topic, since)
        return self._read(topic, starts, self.offsets_at(topic, until, starts))

    def sample(self, topic: str, count: int) -> list[Records]:
        """About `count` of the newest committed records, evenly from the partitions with any."""
        layout = self._existing(topic)
        led = set(range(layout.partitions)) - layout.leaderless
        marks = self.watermarks(topic, led or None, committed=True)
        ends = {p: high for p, (low, high) in marks.items() if high > low}
        starts = {p: max(marks[p].low, end - 1 - count // len(ends)) for p, end in ends.items()}
        return list(self._read(topic, starts, ends))

    @abstractmethod
    def consumer(self, topic: str, group: Group | None = None) -> Consumer:
        """A member of `group`, or without one a reader of whichever partitions it seeks."""

    @abstractmethod
    def producer(self) -> Producer: ...

    @abstractmethod
    def transactions(self, transactional_id: str) -> Transactions:
        """Raises `Refused` if the brokers have no transactions."""

    @abstractmethod
    def create(self, topic: str, partitions: int, config: Mapping[str, str] | None = None) -> None:
        """Create a topic with the brokers' default replication, unless it exists."""

    @abstractmethod
    def grow(self, topic: str, partitions: int) -> None:
        """Add partitions until there are at least this many."""

    @abstractmethod
    def close(self) -> None:
        """Close its own connections. Consumers and producers are closed by their users."""

    # What an adapter provides. Each is one attempt, which ends within its `timeout`.

    @abstractmethod
    def _connect(self) -> object:
        """Make ready for the attempts below. If this fails, there is no other broker to try."""

    @abstractmethod
    def _ping(self, timeout: float) -> object: ...

    @abstractmethod
    def _layout(self, topic: str, timeout: float) -> TopicLayout | None: ...

    @abstractmethod
    def _config(self, topic: str, timeout: float) -> Mapping[str, str]: ...

    @abstractmethod
    def _offsets(
        self, topic: str, stamp: int, committed: bool, partitions: list[int], timeout: float
    ) -> dict[int, int]:
        """Kafka's ListOffsets: `stamp` is milliseconds, `EARLIEST` or `LATEST`. -1 is "none"."""

    def _watermarks(
        self, topic: str, committed: bool, partitions: list[int], timeout: float
    ) -> dict[int, Watermarks]:
        lows = self._offsets(topic, EARLIEST, committed, partitions, timeout)
        highs = self._offsets(topic, LATEST, committed, partitions, timeout)
        return {p: Watermarks(lows[p], highs[p]) for p in partitions}

    def _retry[Answer](self, ask: Callable[[float], Answer], patience: float) -> Answer:
        self._connect()
        return retry(ask, patience)

    def _existing(self, topic: str) -> TopicLayout:
        if (layout := self.layout(topic)) is None:
            raise Unavailable(f"topic {topic} does not exist")  # it may be on its way back
        return layout

    def _ask_all[Answer](
        self, topic: str, partitions: Iterable[int] | None, question: Question[Answer]
    ) -> dict[int, Answer]:
        """An answer for each partition, from whoever leads it by then."""
        chosen = None if partitions is None else set(partitions)
        answers: dict[int, Answer] = {}
        for timeout in attempts(self.patience):
            layout = self._existing(topic)
            wanted = set(range(layout.partitions)) if chosen is None else chosen
            answers |= _ask_leaders(layout, wanted - answers.keys(), question, timeout)
            if not (silent := wanted - answers.keys()):
                return dict(sorted(answers.items()))
        raise Unavailable(f"no leader answers for partitions {sorted(silent)} of topic {topic}")

    def _read(
        self, topic: str, starts: Mapping[int, int], ends: Mapping[int, int]
    ) -> Iterator[Records]:
        with closing(self.consumer(topic)) as reader:
            reader.seek(starts)
            yield from reader.drain(ends=ends)

    def _await_partitions(self, topic: str, partitions: int) -> None:
        """The controller confirms a change a moment before the brokers have heard of it."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            with suppress(Unavailable):
                if len(self.available(topic)) >= partitions:
                    return
            if time.monotonic() > deadline:
                raise Unavailable(f"the brokers do not show the change to topic {topic} yet")
            time.sleep(0.02)


def _ask_leaders[Answer](
    layout: TopicLayout, partitions: Iterable[int], question: Question[Answer], timeout: float
) -> dict[int, Answer]:
    """Ask all the leaders at once, so that one which is silent costs only its own answers."""
    by_leader = defaultdict(list)
    for partition in partitions:
        if (leader := layout.leaders.get(partition)) is not None:
            by_leader[leader].append(partition)
    answers: dict[int, Answer] = {}
    for asked in [in_background(partial(question, led, timeout)) for led in by_leader.values()]:
        with suppress(Unavailable):
            answers |= asked.result()
    return dict(sorted(answers.items()))
